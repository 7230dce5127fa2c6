package rdb

import (
	"encoding/binary"
	"math/bits"
	"strconv"
)

const (
	listpackHeader = 6
	ziplistHeader  = 10
	packEnd        = 0xff
)

// A pack reads a listpack or a ziplist: a string that holds a run of texts and integers.
type pack struct {
	d       *Decoder
	rest    []byte // without the end mark
	ziplist bool
}

func (d *Decoder) openPack(ziplist bool) pack {
	blob, header := d.Bytes(), listpackHeader
	if ziplist {
		header = ziplistHeader
	}
	if len(blob) <= header || int64(binary.LittleEndian.Uint32(blob)) != int64(len(blob)) || blob[len(blob)-1] != packEnd {
		d.Fail("a packed collection has a wrong size or no end mark")
		return pack{d: d}
	}
	return pack{d, blob[header : len(blob)-1], ziplist}
}

func (p *pack) more() bool { return len(p.rest) > 0 && p.d.ok() }

// take returns nil if the pack is too short.
func (p *pack) take(n int) []byte {
	if n > len(p.rest) {
		p.d.Fail("an element reaches past the end of its packed collection")
		p.rest = nil
		return nil
	}
	taken := p.rest[:n:n]
	p.rest = p.rest[n:]
	return taken
}

func (p *pack) fixed(n int) []byte {
	if taken := p.take(n); taken != nil {
		return taken
	}
	return zeros[:n]
}

// next returns a text, or else nil and a number.
func (p *pack) next() (text []byte, number int64) {
	if p.ziplist {
		return p.nextInZiplist()
	}
	before := len(p.rest)
	switch first := p.fixed(1)[0]; {
	case first < 0x80:
		number = int64(first)
	case first < 0xc0:
		text = p.take(int(first & 0x3f))
	case first < 0xe0:
		number = int64(int16(uint16(first)<<11|uint16(p.fixed(1)[0])<<3) >> 3)
	case first < 0xf0:
		text = p.take(int(first&0x0f)<<8 | int(p.fixed(1)[0]))
	case first == 0xf0:
		text = p.take(int(binary.LittleEndian.Uint32(p.fixed(4))))
	case first <= 0xf4:
		number = signed(p.fixed([...]int{2, 3, 4, 8}[first-0xf1]))
	default:
		p.d.Fail("0x%02x starts no listpack element", first)
	}
	p.take(backLengthSize(before - len(p.rest)))
	return text, number
}

// backLengthSize is that of the length that follows a listpack's element. Redis widens it one early.
func backLengthSize(size int) int {
	if size < 128 {
		return 1
	}
	return (bits.Len(uint(size+1)) + 6) / 7
}

func (p *pack) nextInZiplist() (text []byte, number int64) {
	if p.fixed(1)[0] == 0xfe { // the previous element's length
		p.take(4)
	}
	switch first := p.fixed(1)[0]; {
	case first < 0x40:
		return p.take(int(first)), 0
	case first < 0x80:
		return p.take(int(first&0x3f)<<8 | int(p.fixed(1)[0])), 0
	case first == 0x80:
		return p.take(int(binary.BigEndian.Uint32(p.fixed(4)))), 0
	case first >= 0xc0 && first&0x0f == 0:
		return nil, signed(p.fixed([...]int{2, 4, 8, 3}[first>>4&3]))
	case first == 0xfe:
		return nil, signed(p.fixed(1))
	case first > 0xf0 && first < 0xfe:
		return nil, int64(first - 0xf1)
	default:
		p.d.Fail("0x%02x starts no ziplist element", first)
		return nil, 0
	}
}

// text reads an element, and spells an integer out in scratch.
func (p *pack) text(scratch []byte) []byte {
	text, number := p.next()
	if text == nil {
		return strconv.AppendInt(scratch, number, 10)
	}
	return text
}

func (p *pack) number() int64 {
	text, number := p.next()
	if text != nil {
		p.d.Fail("a packed collection has a text where a number belongs")
	}
	return number
}
