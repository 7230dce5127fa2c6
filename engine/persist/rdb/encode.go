package rdb

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strconv"
)

// AppendLength appends a count, or any other unsigned number.
func AppendLength(dst []byte, n uint64) []byte {
	switch {
	case n < 1<<6:
		return append(dst, byte(n))
	case n < 1<<14:
		return append(dst, 0x40|byte(n>>8), byte(n))
	case n < 1<<32:
		return binary.BigEndian.AppendUint32(append(dst, 0x80), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, 0x81), n)
}

// AppendCount appends the number of a collection's elements.
func AppendCount(dst []byte, n int) []byte { return AppendLength(dst, uint64(n)) }

// AppendString appends a string, uncompressed.
func AppendString(dst, s []byte) []byte { return append(AppendCount(dst, len(s)), s...) }

// AppendInteger appends the string that spells a number.
func AppendInteger(dst []byte, n int64) []byte {
	switch {
	case n == int64(int16(n)):
		return binary.LittleEndian.AppendUint16(append(dst, 0xc1), uint16(n))
	case n == int64(int32(n)):
		return binary.LittleEndian.AppendUint32(append(dst, 0xc2), uint32(n))
	}
	var scratch [20]byte
	return AppendString(dst, strconv.AppendInt(scratch[:0], n, 10))
}

// AppendDouble appends a score.
func AppendDouble(dst []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

// AppendMillis appends a time.
func AppendMillis(dst []byte, millis int64) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(millis))
}

// AppendFieldExpireAt starts a field of a TypeHashTTLs, which itself starts with a time that
// is no later than any expiry time. An expiry time of 0 is none.
func AppendFieldExpireAt(dst []byte, expireAt, soonest int64) []byte {
	if expireAt == 0 {
		return append(dst, 0)
	}
	return AppendLength(dst, uint64(expireAt-soonest+1))
}

// AppendHeader starts a file.
func AppendHeader(dst []byte, v Version) []byte { return fmt.Appendf(dst, "REDIS%04d", v) }

// AppendAux appends a remark, which a reader that does not know its name ignores.
func AppendAux(dst []byte, name, value string) []byte {
	return AppendString(AppendString(append(dst, opAux), []byte(name)), []byte(value))
}

// AppendSelect names the database of the keys that follow. It may come any number of times.
func AppendSelect(dst []byte, db int) []byte { return AppendCount(append(dst, opSelect), db) }

// AppendSizes tells a reader how many keys the selected database will get.
func AppendSizes(dst []byte, keys, expiring int) []byte {
	return AppendCount(AppendCount(append(dst, opResize), keys), expiring)
}

// AppendKey appends all that comes before a value in a file. An expiry time of 0 is none.
func AppendKey(dst []byte, t Type, key []byte, expireAt int64, sink Sink) []byte {
	if expireAt != 0 {
		dst = AppendMillis(append(dst, opExpireTimeMillis), expireAt)
	}
	return sink.AppendString(append(dst, byte(t)), key)
}

// Writer passes the bytes of a file or a payload on, and ends them with their checksum.
type Writer struct {
	To  io.Writer
	sum uint64
}

func (w *Writer) Write(data []byte) (int, error) {
	w.sum = checksum(w.sum, data)
	return w.To.Write(data)
}

// Seal ends a payload.
func (w *Writer) Seal(v Version) error {
	_, err := w.To.Write(appendFooter(nil, w.sum, v))
	return err
}

// Finish ends a file.
func (w *Writer) Finish() error {
	end := []byte{opEnd}
	_, err := w.To.Write(binary.LittleEndian.AppendUint64(end, checksum(w.sum, end)))
	return err
}
