package propagate

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// longKey is the longest key that a touch copies. No memory is reserved for such a copy.
const longKey = 64 << 10

// nameFor returns what a touch knows a key by.
func nameFor(key []byte) (name []byte, long bool) {
	if len(key) <= longKey {
		return key, false
	}
	return digest(key), true
}

func digest(key []byte) []byte {
	return binary.AppendUvarint(binary.LittleEndian.AppendUint64(nil, hashtable.Hash(key)), uint64(len(key)))
}

// keepLongKey keeps the key of a touch, in case its state must be emitted. It borrows it from the running command if it can.
func (s *Stream) keepLongKey(touch int, key []byte) {
	if s.longKeys == nil {
		s.longKeys = map[int][]byte{}
	}
	if i := slices.IndexFunc(s.running, func(arg []byte) bool { return bytes.Equal(arg, key) }); i >= 0 {
		s.longKeys[touch] = s.running[i]
	} else {
		s.longKeys[touch] = bytes.Clone(key)
	}
}

// copyLongKeys comes when touches outlast their command.
func (s *Stream) copyLongKeys() {
	for touch, key := range s.longKeys {
		s.longKeys[touch] = bytes.Clone(key)
	}
}
