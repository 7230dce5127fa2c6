package propagate

import (
	"bytes"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

type touch struct {
	db, start, end int
	// wasKept says that the key existed and was no copy, so that a restart would bring it back.
	wasKept, changed bool
	long             bool // its name is a digest
}

// Touch implements keyspace.Log.
func (s *Stream) Touch(db *keyspace.DB, key []byte, wasKept bool) {
	if db.Number >= 0 {
		name, long := nameFor(key)
		s.touches = append(s.touches, touch{db: db.Number, start: len(s.names), end: len(s.names) + len(name), wasKept: wasKept, long: long})
		s.names = append(s.names, name...)
	}
}

// Changed implements keyspace.Log.
func (s *Stream) Changed(db *keyspace.DB, key []byte, class keyspace.EventClass, event string) {
	if db.Number < 0 || event == "hexpired" {
		return
	}
	i := len(s.touches) - 1
	name, long := nameFor(key)
	for i >= 0 && (s.touches[i].db != db.Number || s.touches[i].long != long || !bytes.Equal(s.nameOf(i), name)) {
		i--
	}
	if i < 0 {
		i = len(s.touches)
		s.Touch(db, key, true)
	}
	t := &s.touches[i]
	if class&(keyspace.ClassExpired|keyspace.ClassEvicted) == 0 {
		if long && !t.changed {
			s.keepLongKey(i, key)
		}
		t.changed, s.dirty = true, true
		return
	}
	if t.wasKept {
		s.emitDeletion(t.db, key)
	}
	if i == len(s.touches)-1 && !t.changed {
		s.touches, s.names = s.touches[:i], s.names[:t.start]
	}
}

func (s *Stream) emitDeletion(db int, key []byte) {
	s.emitScratch(db, s.ks.Now, s.scratch(unsafex.Bytes("DEL"), key))
}

func (s *Stream) nameOf(i int) []byte { return s.names[s.touches[i].start:s.touches[i].end] }

// WillExpireFields implements keyspace.Log. The effect is an HDEL at time 0, when no field is dead and HDEL sees them all.
func (s *Stream) WillExpireFields(db *keyspace.DB, hash hashtable.Entry, fields [][]byte) {
	if hash.Tag() != 0 {
		return
	}
	if s.running == nil {
		s.emitStates()
	}
	s.emitScratch(db.Number, 0, append(s.scratch(unsafex.Bytes("HDEL"), hash.Key()), fields...))
}

func (s *Stream) forgetTouches() {
	const keptBytes = 64 << 10
	s.touches, s.names, s.longKeys, s.dirty = s.touches[:0], s.names[:0], nil, false
	if cap(s.names) > keptBytes {
		s.touches, s.names = nil, nil
	}
}

// emitStates emits what each changed key holds now.
func (s *Stream) emitStates() {
	for i, t := range s.touches {
		if !t.changed {
			continue
		}
		key := s.nameOf(i)
		if t.long {
			key = s.longKeys[i]
		}
		if e := s.ks.DBs[t.db].Keys.Find(key); e.Exists() && e.Tag() == 0 {
			var v value.Saved
			v.Open(s.ks, e)
			s.emitScratch(t.db, s.ks.Now, s.scratch(unsafex.Bytes("RESTORE"), key, strconv.AppendInt(nil, e.ExpireAt(), 10),
				v.AppendPayload(nil), unsafex.Bytes("ABSTTL"), unsafex.Bytes("REPLACE")))
		} else if t.wasKept {
			s.emitDeletion(t.db, key)
		}
	}
	s.forgetTouches()
}
