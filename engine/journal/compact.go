package journal

import (
	"cmp"
	"fmt"
	"io"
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
	if _, err = file.WriteAt(fileHeader(at), 0); err == nil {
		err = cmp.Or(file.Sync(0), syncDirectory(d.path))
	}
	if err != nil {
		return nil, cmp.Or(err, file.Close(), d.remove(provisionalName(at.Log)))
	}
	return newSegment(at, file, fileHeaderSize), nil
}

func newSegment(at Origin, file File, size int64) *segment {
	return &segment{Origin: at, file: file, written: size, appended: size, reserved: size}
}

// Compact replaces the snapshot and all logs so far with a new snapshot, and returns its size.
// Only one may run at a time.
//
// Write calls begin once, at the instant that the snapshot shows and as it would call Append.
// Later batches go to a new log. The snapshot must record the origin, for Recover.
// What it replaces goes to Free, with hurry.
func (l *Log) Compact(write func(to io.Writer, from Origin, begin func()) error, hurry func() bool) (size int64, err error) {
	if err := l.finishSwitch(); err != nil {
		return 0, err
	}
	from, replaced := Origin{l.current.History, l.current.Log + 1}, l.dir.hold()
	defer func() {
		for _, file := range replaced {
			if err == nil {
				Free(file, hurry)
			} else {
				_ = file.Close() // nothing was written through it
			}
		}
	}()
	size, err = l.dir.writeSnapshot(func(to io.Writer) error {
		next, err := l.dir.createLog(from)
		if err != nil {
			return err
		}
		if err := write(to, from, func() { l.switchTo(next) }); err != nil {
			if l.current != next {
				return cmp.Or(err, next.close(), l.dir.remove(provisionalName(from.Log)))
			}
			return err
		}
		return l.finishSwitch()
	})
	if err != nil {
		return 0, err
	}
	l.writing.Lock()
	l.size.Store(l.current.written)
	l.writing.Unlock()
	l.mu.Lock()
	if l.unsynced < from.Log {
		l.syncFailure = nil
	}
	l.mu.Unlock()
	return size, l.dir.removeLogs(func(log logFile) bool { return log.number < from.Log })
}

func (l *Log) switchTo(next *segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enqueue(NewBatch())
	l.current.end = l.appended.Load()
	l.previous, l.current = l.current, next
	l.size.Add(fileHeaderSize)
}

// finishSwitch leaves one log open, under its final name.
func (l *Log) finishSwitch() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.previous == nil {
		return nil
	}
	through := l.appended.Load()
	if err := l.Write(through); err != nil {
		return err
	}
	return l.syncFiles(through, 0)
}
