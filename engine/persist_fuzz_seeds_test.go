package engine

import (
	"encoding/binary"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/bloom"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
)

func shortString(text string) string { return string(rdb.AppendString(nil, []byte(text))) }

// longString gives a string the 32-bit length that those larger than the reader's window have.
func longString(text string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0x80}, uint32(len(text)))) + text
}

// packOf makes a listpack, or with a longer header a ziplist, of elements that are encoded already.
func packOf(header int, elements string) string {
	size := binary.LittleEndian.AppendUint32(nil, uint32(header+len(elements)+1))
	return shortString(string(size) + strings.Repeat("\x00", header-4) + elements + "\xff")
}

// seedItems are one item of a file each: the encodings and opcodes that the sample files lack, and
// short ones of the others, where a mutation is likely to matter.
func seedItems() []string {
	const (
		listpack, ziplist = 6, 10
		k, millis         = "\x01k", "\x00\x00\x00\x00\x00\x01\x00\x00"
		id                = "\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x01"
		indexModule       = "\x81\x7e\xdf\xe2\x9d\xd7\xb1\xd0\x01"
	)
	mem := arena.New()
	defer mem.Close()
	filter := bloom.New(mem, 2)
	_ = filter.Reserve(100, 0.01) // it is small enough
	module := string(rdb.AppendBloom(nil, filter))
	bits := string(filter.Bits(filter.Layers[0]))
	longBloom := strings.Replace(module, shortString(bits), longString(bits), 1)
	wrap := func(body string) string { return "\x00tiercel-dump\x00" + string(rdb.Seal([]byte(body), rdb.Common)) }

	node := "\x01" + shortString(id) + packOf(listpack, "\x01\x01\x00\x01\x01\x01\x81f\x02\x00\x01"+"\x02\x01\x00\x01\x00\x01\x81v\x02\x04\x01") + "\x01\x01\x01"
	counters, pending := "\x01\x01\x00\x00\x01", "\x01"+id+millis+"\x01"
	idempotence := "\x01\x01\x01\x01p\x01\x01i\x01\x01\x01\x01"
	return []string{
		"\x00" + k + longString(strings.Repeat("v", 200)),
		"\x00" + k + longString(wrap("\x07"+longBloom)),
		"\x00" + k + shortString(wrap("\x07"+module)),
		"\x00" + k + shortString(wrap("\x00\x01v")),
		"\x00" + k + "\xc3\x07\x20\x00a\xe0\x13\x00\x20\x00",
		"\x01" + k + "\x04\xc0\x01\xc1\x01\x02\xc2\x01\x02\x03\x04\x81\x00\x00\x00\x00\x00\x00\x00\x01v",
		"\x02" + k + "\x02\x01a\x011",
		"\x03" + k + "\x03\x01a\x031.5\x01b\xfe\x01c\xff",
		"\x04" + k + "\x02\x01a\x01v\x01b\x00",
		"\x05" + k + "\x01\x01a" + millis,
		"\x07" + k + longBloom,
		"\x0a" + k + packOf(ziplist, "\x00\x01a\x00\x40\x01b\x00\x80\x00\x00\x00\x01c\xfe\x00\x00\x00\x00\xc0\x01\x02\x00\xfe\x01\x00\xf2"),
		"\x0b" + k + shortString("\x02\x00\x00\x00\x02\x00\x00\x00\x01\x00\x02\x00"),
		"\x0c" + k + packOf(ziplist, "\x00\x01a\x00\x031.5"),
		"\x0d" + k + packOf(ziplist, "\x00\x01a\x00\xf2"),
		"\x0e" + k + "\x01" + packOf(ziplist, "\x00\x01a"),
		"\x0f" + k + node + "\x01\x01g\x01\x01" + pending + "\x01\x01c" + millis + "\x01" + id,
		"\x12" + k + "\x02\x01\x01a\x02" + packOf(listpack, "\xc0\x01\x02\xe0\x01a\x03\xf0\x01\x00\x00\x00b\x06\xf1\x01\x02\x03"),
		"\x14" + k + packOf(listpack, "\x81a\x02\x01\x01"),
		"\x16" + k + "\x01\x05\x01f\x01v",
		"\x17" + k + packOf(listpack, "\x81f\x02\x81v\x02\x05\x01"),
		"\x18" + k + millis + "\x02\x01\x01f\x01v\x00\x01g\x01v",
		"\x1b" + k + node + counters + "\x01\x01g\x01\x01\x01" + pending + "\x00\x01" + id + idempotence,
		"\xf4\x01\x01\x01\xf8\x01\xf9\x01\xfb\x01\x01\xfd\x01\x02\x03\x04\xfe\x01\x00" + k + "\x01v",
		"\xf5" + shortString("#!lua name=l\nredis.register_function('f', function() end)"),
		"\xf7" + indexModule + "\x01\x01\x02\x01\x03abcd\x04" + millis + "\x05\x01s\x00",
		"\xfa" + shortString("tiercel-log") + shortString("2 1"),
	}
}
