package client

import (
	"io"
	"os"
)

// A spill is a temporary file for those replies of a batch that neither fit in memory nor may be lost.
// It has no name, so nobody else can open it and it goes with the process.
type spill struct {
	file *os.File
	err  error // after which nothing more is written
	// start is that of the reply that is being written, and size its end so far.
	start, size int64
	replies     map[int]*io.SectionReader
}

func newSpill() *spill {
	s := &spill{replies: map[int]*io.SectionReader{}}
	s.file, s.err = createUnnamed()
	return s
}

// spillDirectories prefers /var/tmp to /tmp, which is often kept in memory.
func spillDirectories() []string {
	if dir := os.Getenv("TMPDIR"); dir != "" {
		return []string{dir}
	}
	return []string{"/var/tmp", "/tmp", "."}
}

func createUnnamed() (file *os.File, err error) {
	for _, dir := range spillDirectories() {
		if file, err = os.CreateTemp(dir, "tiercel-reply-"); err == nil {
			_ = os.Remove(file.Name()) // the file works all the same
			break
		}
	}
	return file, err
}

// CheckSpill returns why a reply could not be spilled now, or nil.
func CheckSpill() error {
	file, err := createUnnamed()
	if err != nil {
		return err
	}
	return file.Close()
}

func (s *spill) write(piece []byte) {
	if s.err == nil {
		_, s.err = s.file.Write(piece)
		s.size += int64(len(piece))
		if s.err != nil {
			_ = s.file.Truncate(s.start) // to leave a full disk no fuller
		}
	}
}

func (s *spill) endReply(reply int) {
	if s.err == nil {
		s.replies[reply], s.start = io.NewSectionReader(s.file, s.start, s.size-s.start), s.size
	}
}

// close does not wait, since the system takes a while to free a large file.
func (s *spill) close() {
	if s.file != nil {
		go s.file.Close()
	}
}
