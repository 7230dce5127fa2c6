package topology

import (
	"bytes"
	"strconv"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

const (
	SlotCount = 16384
	// TagLength is that of every slot's hash tag, braces included.
	TagLength = 6
	// HomeSlot leads commands without keys to one node, so that all sidecars publish and subscribe there.
	HomeSlot = 0
)

var crcTable = func() (table [256]uint16) {
	const polynomial = 0x1021 // CRC-16/XMODEM
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*polynomial
		}
		table[i] = crc
	}
	return table
}()

// Slot returns a key's hash slot in a Cluster.
func Slot(key []byte) int {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if length := bytes.IndexByte(key[open+1:], '}'); length > 0 {
			key = key[open+1:][:length]
		}
	}
	var crc uint16
	for _, b := range key {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^b]
	}
	return int(crc % SlotCount)
}

// CommandSlot returns the slot of a command's first key. If the others are elsewhere, the upstream says CROSSSLOT.
func CommandSlot(spec *command.Spec, args [][]byte) int {
	if spec.FirstKey > 0 && !spec.Is(command.MovableKeys) {
		return Slot(args[spec.FirstKey])
	}
	var buffer [4]command.Key
	if keys := spec.AppendKeys(buffer[:0], args); len(keys) > 0 {
		return Slot(args[keys[0].Index])
	} else if spec == command.SPublish {
		return Slot(args[1])
	}
	return HomeSlot
}

var slotTags = sync.OnceValue(func() *[SlotCount][TagLength - 2]byte {
	const base = 36
	tags := new([SlotCount][TagLength - 2]byte)
	for n, left := int64(base*base*base), SlotCount; left > 0; n++ {
		text := strconv.FormatInt(n, base)
		if tag := &tags[Slot(unsafex.Bytes(text))]; tag[0] == 0 {
			copy(tag[:], text)
			left--
		}
	}
	return tags
})

// AppendSlotTag appends a hash tag that puts a key in the given slot, whatever follows it.
func AppendSlotTag(dst []byte, slot int) []byte {
	return append(append(append(dst, '{'), slotTags()[slot][:]...), '}')
}
