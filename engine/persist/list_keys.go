package persist

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/persist/snapshot"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// errTooManyKeys ends a listing whose names would take too much memory.
var errTooManyKeys = errors.New("there are too many to list")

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
		return errTooManyKeys
	}
	return nil
}

func (s *savedKeys) readSnapshot(ctx context.Context, path string) (wal.Origin, error) {
	var tooMany error
	from, err := readSnapshot(path, func(int) error { return ctx.Err() }, func(file *rdb.Decoder, _ fs.FileInfo) (wal.Origin, error) {
		return snapshot.ScanKeys(file, func(item *rdb.Item) (more bool) {
			if item.ExpireAt == 0 || item.ExpireAt > time.Now().UnixMilli() {
				tooMany = s.add(item.DB, item.Key)
			}
			return tooMany == nil
		})
	})
	return from, cmp.Or(tooMany, err)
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
