package wal

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// Origin says which logs continue a snapshot: those of one history, from a number on.
// The zero Origin stands for no snapshot.
type Origin struct{ History, Log uint64 }

// Imported is the origin of a snapshot that names none, which is then known by its checksum.
// Such a history is odd, and one that began empty is even.
func Imported(checksum uint64) Origin { return Origin{checksum | 1, 1} }

// A found log has had its header read.
type found struct {
	logFile
	history uint64
	size    int64
}

func (f found) isEmpty() bool { return f.size <= fileHeaderSize }

// Recover gives apply the records of each frame that follows the snapshot, and opens the log.
// It changes no file until all have been read without a fault.
func (d *Dir) Recover(from Origin, log *slog.Logger, apply func(records []byte) error) (*Log, error) {
	logs, err := d.survey()
	if err != nil {
		return nil, err
	}
	if from == (Origin{}) {
		from = Origin{rand.Uint64()&^1 | 2, 1}
		if len(logs) > 0 && logs[0].history%2 == 0 && !logs[0].provisional {
			from.History = logs[0].history
		}
	}
	chain, err := d.chain(logs, from)
	if err != nil {
		return nil, err
	}
	if len(chain) == 0 && from.Log > 1 {
		log.Warn("starting from the snapshot alone, since no log continues it", "missing", d.Path(logName(from.Log)))
	}
	var end int64
	for i, f := range chain {
		var continued bool
		end, continued, err = d.replay(f, apply)
		switch {
		case err != nil:
			return nil, err
		case continued && i == len(chain)-1:
			return nil, d.errMissing(f.number + 1)
		case continued:
			continue
		case i+1 < len(chain) && !chain[i+1].provisional:
			return nil, fmt.Errorf("%s: offset %d: it is cut short, and %s continues it", d.Path(f.name), end, chain[i+1].name)
		}
		if lost := f.size - end; lost > 0 || i+1 < len(chain) && !chain[i+1].isEmpty() {
			log.Warn("trimming the torn tail of the log", "file", d.Path(f.name), "offset", end, "bytes", lost)
		}
		chain = chain[:i+1]
		break
	}
	l, err := d.resume(from, chain, end)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnwritable, err)
	}
	return l, nil
}

func (d *Dir) survey() (all []found, err error) {
	logs, err := d.logs()
	if err != nil {
		return nil, err
	}
	for _, log := range logs {
		f := found{logFile: log}
		if err := d.readHeader(&f); err == nil {
			all = append(all, f)
		} else if !f.provisional || f.size < 0 || !f.isEmpty() { // else it was being made
			return nil, fmt.Errorf("%s: offset 0: %w", d.Path(log.name), err)
		}
	}
	slices.SortFunc(all, func(a, b found) int { return cmp.Compare(a.number, b.number) })
	return all, nil
}

func (d *Dir) readHeader(f *found) error {
	f.size = -1
	file, err := os.Open(d.Path(f.name))
	if err != nil {
		return err
	}
	defer file.Close()
	f.size, err = file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	header := make([]byte, fileHeaderSize)
	if _, err := file.ReadAt(header, 0); err != nil {
		return fmt.Errorf("reading its header: %w", err)
	}
	at, err := parseFileHeader(header)
	f.history = at.History
	if err == nil && at.Log != f.number {
		return fmt.Errorf("it was made as %s", logName(at.Log))
	}
	return err
}

const toStartFromSnapshot = "to start from " + SnapshotName + " alone, and lose the writes in the logs, move the logs away"

func (d *Dir) errMissing(number uint64) error {
	return fmt.Errorf("%s is missing, or %s is not the one that the logs continue; %s", d.Path(logName(number)), SnapshotName, toStartFromSnapshot)
}

// chain picks the logs that continue a snapshot. Any other must be older than it, or hold nothing.
func (d *Dir) chain(logs []found, from Origin) (chain []found, err error) {
	for _, f := range logs {
		switch next := from.Log + uint64(len(chain)); {
		case f.history == from.History && f.number == next:
			chain = append(chain, f)
		case f.isEmpty() || f.history == from.History && f.number < from.Log:
		case f.history != from.History:
			return nil, fmt.Errorf("%s continues another %s than the one in its directory; %s", d.Path(f.name), SnapshotName, toStartFromSnapshot)
		default:
			return nil, d.errMissing(next)
		}
	}
	return chain, nil
}

// replay returns where a log's last whole frame ends, and whether that hands over to the next log.
func (d *Dir) replay(f found, apply func([]byte) error) (end int64, continued bool, err error) {
	file, err := os.Open(d.Path(f.name))
	if err != nil {
		return 0, false, err
	}
	defer file.Close()
	size := f.size - fileHeaderSize
	end, continued, err = readFrames(io.NewSectionReader(file, fileHeaderSize, size), size, d.ExpectFrame, apply)
	end += fileHeaderSize
	if err != nil {
		err = fmt.Errorf("%s: offset %d: %w", d.Path(f.name), end, err)
	}
	return end, continued, err
}

// resume tidies the directory, and opens the last log of a chain at its end.
func (d *Dir) resume(from Origin, chain []found, end int64) (*Log, error) {
	// Making a file shows that snapshots will be possible. A full disk must not keep the data from being read.
	probe, err := d.open(partialSnapshot, os.O_CREATE|os.O_TRUNC)
	if err == nil {
		err = probe.Close()
	}
	if err != nil && !IsOutOfSpace(err) {
		return nil, err
	}
	err = cmp.Or(d.remove(partialSnapshot), d.removeLogs(func(log logFile) bool {
		return !slices.ContainsFunc(chain, func(f found) bool { return f.logFile == log })
	}))
	if err == nil && len(chain) == 0 {
		chain, end = []found{{logFile: logFile{provisionalName(from.Log), from.Log, true}}}, fileHeaderSize
		err = d.startHistory(from)
	}
	l := &Log{dir: d, reserve: reserve{dir: d}}
	for i := 0; i < len(chain) && err == nil; i++ {
		if i == len(chain)-1 {
			chain[i].size = end
		}
		err = l.reopen(chain[i], from.History)
	}
	return l, err
}

func (d *Dir) startHistory(from Origin) error {
	s, err := d.createLog(from)
	if err != nil {
		return err
	}
	_ = syncDirectory(filepath.Dir(d.path)) // in case the directory is new; its parent may be closed to us
	return s.close()
}

// reopen makes a log the current one, synced and under its final name.
func (l *Log) reopen(f found, history uint64) error {
	if l.current != nil {
		if err := l.current.close(); err != nil {
			return err
		}
	}
	file, err := l.dir.open(f.name, 0)
	if err != nil {
		return err
	}
	err = cmp.Or(file.Truncate(f.size), file.Sync())
	if err == nil && f.provisional {
		err = l.dir.confirm(f.number)
	}
	if err != nil {
		return cmp.Or(err, file.Close())
	}
	l.current = newSegment(Origin{history, f.number}, file, f.size)
	l.size.Add(f.size)
	return nil
}
