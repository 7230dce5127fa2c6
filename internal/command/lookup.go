package command

import (
	"bytes"
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

const (
	slotBits = 10
	wordSize = 8
	// caseBits has the bit that tells a letter's cases apart, in every byte.
	caseBits = 0x2020202020202020
)

// slot is a place in the open-addressed index of top-level commands.
type slot struct {
	word    uint64 // pack of the name
	letters uint64 // caseBits where the name has letters; other bytes must match exactly
	length  int
	spec    *Spec
}

// slots is larger than MaxID, so every probe ends at an empty one.
var slots [1 << slotBits]slot

// Lookup finds a top-level command by its name in any case, or returns nil.
func Lookup(name []byte) *Spec {
	word := pack(name)
	for i := home(word, len(name)); ; i++ {
		s := &slots[i%uint(len(slots))]
		if s.word == word|s.letters && s.length == len(name) &&
			(len(name) <= wordSize || resp.Is(name[wordSize:], s.spec.Name[wordSize:])) {
			return s.spec
		}
		if s.spec == nil {
			return nil
		}
	}
}

// Named returns the command with a full name such as "get" or "CLIENT|LIST", or nil.
func Named(name string) *Spec {
	first, second, nested := bytes.Cut([]byte(name), []byte("|"))
	s := Lookup(first)
	if s != nil && nested {
		return s.Subcommand(second)
	}
	return s
}

// Subcommand finds a subcommand of s by its word in any case, or returns nil.
func (s *Spec) Subcommand(name []byte) *Spec {
	for _, sub := range s.Subcommands {
		if resp.Is(name, sub.Word()) {
			return sub
		}
	}
	return nil
}

func index(spec *Spec) {
	name := []byte(spec.Name)
	letters := make([]byte, len(name))
	for i, c := range name {
		if 'a' <= c && c <= 'z' {
			letters[i] = 'a' - 'A'
		}
	}
	i := home(pack(name), len(name))
	for slots[i].spec != nil {
		i = (i + 1) % uint(len(slots))
	}
	slots[i] = slot{word: pack(name), letters: pack(letters), length: len(name), spec: spec}
}

// pack gathers a name's first eight bytes without a loop. Shorter names repeat
// some bytes, which is unambiguous among names of one length.
func pack(name []byte) uint64 {
	switch n := len(name); {
	case n >= wordSize:
		return binary.LittleEndian.Uint64(name)
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32(name)) | uint64(binary.LittleEndian.Uint32(name[n-4:]))<<32
	case n > 0:
		return uint64(name[0]) | uint64(name[n/2])<<8 | uint64(name[n-1])<<16
	}
	return 0
}

func home(word uint64, length int) uint {
	const goldenRatio = 0x9e3779b97f4a7c15
	return uint(((word | caseBits) + uint64(length)) * goldenRatio >> (64 - slotBits))
}
