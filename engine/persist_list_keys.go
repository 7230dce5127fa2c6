package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// ErrTooManyKeys ends a listing whose names would take too much memory.
var ErrTooManyKeys = errors.New("there are too many to list")

// ListSavedKeys returns the wanted keys of a data directory, which a Tiercel may be using, in order. After an
// error they are those found so far. It keeps no values, so a key that the log has emptied is still listed.
func ListSavedKeys(ctx context.Context, dir string, wanted func(db int, key []byte) bool) ([]cache.Key, error) {
	s := savedKeys{wanted: wanted, found: map[cache.Key]bool{}}
	from, err := s.readSnapshot(ctx, filepath.Join(dir, wal.SnapshotName))
	if _, missing := os.Stat(dir); err == nil && !errors.Is(missing, fs.ErrNotExist) {
		err = wal.Read(dir, from, func(records []byte) error { return errors.Join(ctx.Err(), s.replay(records)) })
	}
	return slices.SortedFunc(maps.Keys(s.found), func(a, b cache.Key) int { return strings.Compare(a.Name, b.Name) }), err
}

type savedKeys struct {
	wanted func(db int, key []byte) bool
	found  map[cache.Key]bool
	reader recordReader
}

func (s *savedKeys) add(db int, key []byte) error {
	const mostKeys = 100_000
	if s.wanted(db, key) {
		s.found[cache.Key{DB: db, Name: string(key)}] = true
	}
	if len(s.found) >= mostKeys {
		return ErrTooManyKeys
	}
	return nil
}

func (s *savedKeys) readSnapshot(ctx context.Context, path string) (from wal.Origin, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return from, nil
	} else if err != nil {
		return from, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return from, err
	}
	// Only loading a collection finds its end, so each passes through a scratch engine.
	scratch := New(Options{})
	defer scratch.Close()
	scratch.lock()
	defer scratch.unlock()
	d := &value.Loader{Decoder: rdb.OpenFile(watchedReader{file, func(int) error { return ctx.Err() }}, info.Size(), rdb.UsualWindow)}
	for item := new(rdb.Item); d.Next(item); {
		switch item.Kind {
		case rdb.Aux:
			readOrigin(d, item, &from)
			continue
		case rdb.Function:
			d.Bytes()
			continue
		}
		if item.ExpireAt == 0 || item.ExpireAt > time.Now().UnixMilli() {
			if err := s.add(item.DB, item.Key); err != nil {
				return from, err
			}
		}
		tempDB := scratch.ks.NewTempDB()
		d.Load(tempDB, item.Key, item.Kind)
		tempDB.Discard()
		for scratch.ks.Objects.Collect(keyspace.EntriesPerStep) { // maintenance is locked out meanwhile
		}
	}
	if err := d.Err(); err != nil {
		return from, fmt.Errorf("%s: %w", path, err)
	}
	return cmp.Or(from, wal.Imported(d.Checksum())), nil
}

// replay follows which keys the logged commands write and remove.
func (s *savedKeys) replay(records []byte) error {
	r := &s.reader
	for r.rest = records; len(r.rest) > 0; {
		if err := r.next(); err != nil {
			return err
		}
		spec := r.call.Spec
		if spec == command.FlushAll || spec == command.FlushDB {
			maps.DeleteFunc(s.found, func(key cache.Key, _ bool) bool { return spec == command.FlushAll || key.DB == r.db })
		}
		leaves := spec == command.Rename || spec == command.RenameNX || spec == command.Move || spec == command.GetDel
		for i, key := range spec.AppendKeys(nil, r.call.Args) {
			name := r.call.Args[key.Index]
			if spec == command.Del || spec == command.Unlink || leaves && i == 0 {
				delete(s.found, cache.Key{DB: r.db, Name: string(name)})
			} else if key.Access&command.RO == 0 {
				if err := s.add(r.db, name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
