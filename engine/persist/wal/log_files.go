package wal

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// A log has a provisional name until the one before it is synced to its end. So the switch does not
// wait for a sync, and a power cut in the meantime is not taken for damage.
const (
	logSuffix         = ".log"
	provisionalSuffix = ".next"
)

func logName(number uint64) string { return fmt.Sprintf("%08d%s", number, logSuffix) }

func provisionalName(number uint64) string { return logName(number) + provisionalSuffix }

func (d *Dir) confirm(number uint64) error {
	err := d.rename(provisionalName(number), logName(number))
	if os.IsNotExist(err) { // an earlier attempt got as far as the rename
		if _, missing := os.Stat(d.Path(logName(number))); missing == nil {
			return syncDirectory(d.path)
		}
	}
	return err
}

// A logFile is a log as the directory lists it.
type logFile struct {
	name        string
	number      uint64
	provisional bool
}

func (d *Dir) logs() (logs []logFile, err error) {
	entries, err := os.ReadDir(d.path)
	for _, entry := range entries {
		name, provisional := strings.CutSuffix(entry.Name(), provisionalSuffix)
		if number, err := strconv.ParseUint(strings.TrimSuffix(name, logSuffix), 10, 63); err == nil && name == logName(number) {
			logs = append(logs, logFile{entry.Name(), number, provisional})
		}
	}
	return logs, err
}

// removeLogs removes those for which obsolete holds.
func (d *Dir) removeLogs(obsolete func(logFile) bool) error {
	logs, err := d.logs()
	for _, log := range logs {
		if obsolete(log) {
			err = cmp.Or(err, d.remove(log.name))
		}
	}
	return err
}

// createLog makes a log without frames, under its provisional name.
func (d *Dir) createLog(at Origin) (*segment, error) {
	file, err := d.open(provisionalName(at.Log), os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	_, err = file.WriteAt(fileHeader(at), 0)
	if err == nil {
		err = cmp.Or(file.Sync(), syncDirectory(d.path))
	}
	if err != nil {
		return nil, cmp.Or(err, file.Close(), d.remove(provisionalName(at.Log)))
	}
	return newSegment(at, file, fileHeaderSize), nil
}

// A segment is one log file.
type segment struct {
	Origin
	file File
	// Up to these offsets it is written, appended to and reserved.
	written, appended, reserved int64
	renewAt                     int64    // the offset from which more must be reserved
	end                         Position // of its last frame, once it has a successor
}

func newSegment(at Origin, file File, size int64) *segment {
	return &segment{Origin: at, file: file, written: size, appended: size, reserved: size}
}

// close frees the space beyond what is written.
func (s *segment) close() error { return cmp.Or(s.file.Truncate(s.written), s.file.Close()) }
