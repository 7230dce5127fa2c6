package wal

import (
	"io"
	"os"
	"time"
)

// backOff sleeps after disk I/O, for a multiple of the time that it took. It leaves the device to
// the log, and in a virtual machine keeps the host's work for it from using up the processors' quota.
func backOff(times int, began time.Time) {
	const longest = 20 * time.Millisecond
	time.Sleep(min(time.Duration(times)*time.Since(began), longest))
}

// Free closes a file that has lost its name, and first gives its space back in small steps, with pauses
// between unless hurry holds. All at once, the kernel would be long at dropping its cached pages,
// freeing its blocks and discarding them on the device.
func Free(file *os.File, hurry func() bool) {
	const piece, backoffPerStep = 2 << 20, 9
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd) // 0 after an error
	if size <= piece || !isOursAlone(file) {
		return
	}
	// The first piece stays. A power cut may bring a log's name back, and its header must then be there.
	for ; size > piece; size -= piece {
		began := time.Now()
		if file.Truncate(max(size-piece, piece)) != nil {
			return
		}
		if !hurry() {
			backOff(backoffPerStep, began)
		}
	}
}

// hold opens the snapshot and the logs, so that taking their names away frees nothing yet.
// One that it cannot open is freed with its name.
func (d *Dir) hold() (files []*os.File) {
	logs, _ := d.logs()
	for _, f := range append(logs, logFile{name: SnapshotName}) {
		if f.provisional { // the next one
			continue
		}
		if file, err := os.OpenFile(d.Path(f.name), os.O_WRONLY, 0); err == nil {
			files = append(files, file)
		}
	}
	return files
}
