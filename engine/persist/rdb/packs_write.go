package rdb

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A listpackWriter builds a listpack in Redis's format, at the end of buf.
type listpackWriter struct {
	buf          []byte
	start, count int // start is negative once the sink has taken some
	sink         Sink
}

// beginListpack takes the listpack's size in bytes and in elements, or zeros until putHeader.
func beginListpack(dst []byte, size, count int, sink Sink) listpackWriter {
	l := listpackWriter{buf: append(dst, zeros[:listpackHeader]...), start: len(dst), sink: sink}
	l.putHeader(size, count)
	return l
}

func (l *listpackWriter) putHeader(size, count int) {
	binary.LittleEndian.PutUint32(l.buf[l.start:], uint32(size))
	binary.LittleEndian.PutUint16(l.buf[l.start+4:], uint16(min(count, math.MaxUint16)))
}

func (l *listpackWriter) size() int { return len(l.buf) - l.start }

func (l *listpackWriter) put(text []byte) {
	size := l.size() + len(text)
	l.buf = l.sink.Append(l.buf, text)
	l.start = len(l.buf) - size
}

// number, like text, ends its element with the size of that.
func (l *listpackWriter) number(n int64) {
	switch magnitude := bits.Len64(uint64(n ^ n>>63)); {
	case uint64(n) < 1<<7:
		l.buf = append(l.buf, byte(n), 1)
	case magnitude <= 12:
		l.buf = append(l.buf, 0xc0|byte(n>>8)&0x1f, byte(n), 2)
	case magnitude <= 31:
		width := magnitude/8 + 1
		l.buf = binary.LittleEndian.AppendUint32(append(l.buf, 0xef+byte(width)), uint32(n))[:len(l.buf)+1+width]
		l.buf = append(l.buf, byte(1+width))
	default:
		l.buf = append(binary.LittleEndian.AppendUint64(append(l.buf, 0xf4), uint64(n)), 9)
	}
	l.count++
}

func (l *listpackWriter) text(text []byte) {
	if len(text) > 0 && text[0] <= '9' {
		if n, ok := resp.ParseInt(text); ok {
			l.number(n)
			l.put(nil)
			return
		}
	}
	buf := l.buf
	switch n := len(text); {
	case n < 1<<6:
		buf = append(buf, 0x80|byte(n))
	case n < 1<<12:
		buf = append(buf, 0xe0|byte(n>>8), byte(n))
	default:
		buf = binary.LittleEndian.AppendUint32(append(buf, 0xf0), uint32(n))
	}
	size := len(buf) - len(l.buf) + len(text)
	l.buf = buf
	l.put(text)
	buf = l.buf
	shift := 7 * (backLengthSize(size) - 1)
	for buf = append(buf, byte(size>>shift)); shift > 0; {
		shift -= 7
		buf = append(buf, byte(size>>shift)|0x80)
	}
	l.buf, l.count = buf, l.count+1
}
