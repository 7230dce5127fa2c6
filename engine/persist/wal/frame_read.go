package wal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

// readFrames gives apply the records of each whole batch, a frame at a time. It returns where it
// stopped, and whether that was at the frame that hands over to the next log. expect, if any, is a Dir's ExpectFrame.
func readFrames(from io.ReaderAt, size int64, expect func(bytes int64), apply func(records []byte) error) (end int64, continued bool, err error) {
	r, ahead := newFrameReader(size), newFrameReader(size)
	r.seek(from, 0, size)
	for inParts := false; err == nil && !continued; {
		var h frameHeader
		end = size - r.left
		h, err = r.header()
		if err == nil && h.isPart && !inParts {
			ahead.seek(from, end, size)
			err = ahead.checkParts()
		}
		var records []byte
		if err == nil && expect != nil && h.size < uint64(r.left) {
			expect(int64(h.size))
		}
		if err == nil {
			records, err = r.records(h)
		}
		if err == nil && len(records) > 0 {
			err = apply(records)
		} else {
			continued = err == nil && !inParts
		}
		if continued && r.left > 0 {
			err = errors.New("there is data after the log's last frame")
		}
		inParts = h.isPart
	}
	if errors.Is(err, errTorn) {
		err = nil
	}
	return end, continued, err
}

// errTorn is the end of a log, be it after a whole frame or in one whose write never finished.
var errTorn = errors.New("no whole frame is left")

type frameReader struct {
	from *bufio.Reader
	left int64
	buf  []byte
}

func newFrameReader(size int64) *frameReader {
	return &frameReader{from: bufio.NewReaderSize(nil, int(min(size, 256<<10)))}
}

func (r *frameReader) seek(in io.ReaderAt, offset, size int64) {
	r.left = size - offset
	r.from.Reset(io.NewSectionReader(in, offset, r.left))
}

func (r *frameReader) take(n uint64) ([]byte, error) {
	if n > uint64(r.left) {
		return nil, errTorn
	}
	if cap(r.buf) > 4*bulkyBatch {
		r.buf = nil // the rest of the data may need its room
	}
	r.buf, r.left = slices.Grow(r.buf[:0], int(n))[:n], r.left-int64(n)
	_, err := io.ReadFull(r.from, r.buf)
	return r.buf, err
}

type frameHeader struct {
	size   uint64
	sum    uint32
	isPart bool
}

func (r *frameReader) header() (frameHeader, error) {
	header, err := r.take(frameHeaderSize)
	if err != nil {
		return frameHeader{}, err
	}
	if !endsInChecksum(header) {
		return frameHeader{}, r.damaged("a frame's header is damaged")
	}
	length := binary.LittleEndian.Uint64(header)
	return frameHeader{length &^ partMark, binary.LittleEndian.Uint32(header[8:]), length&partMark != 0}, nil
}

func (r *frameReader) records(h frameHeader) ([]byte, error) {
	body, err := r.take(h.size + 1)
	if err != nil {
		return nil, err
	}
	return body[:h.size], r.checkEnd(h, crc32.Checksum(body[:h.size], castagnoli))
}

// checkEnd comes once a frame's last byte has been taken.
func (r *frameReader) checkEnd(h frameHeader, sum uint32) error {
	if r.buf[len(r.buf)-1] != frameEnd || sum != h.sum {
		return r.damaged("a frame does not match its checksum")
	}
	return nil
}

// damaged makes an exception for zeros from within what was last taken to the end of the file:
// there the file's size reached the disk before a power cut, and its data did not.
func (r *frameReader) damaged(reason string) (err error) {
	for rest := r.buf[len(r.buf)-1:]; len(bytes.TrimLeft(rest, "\x00")) == 0; {
		if r.left == 0 {
			return errTorn
		}
		rest, err = r.take(uint64(min(r.left, 64<<10)))
		if err != nil {
			return err
		}
	}
	return errors.New(reason)
}

// checkParts reads to the end of a batch in parts, and keeps none of it.
func (r *frameReader) checkParts() error {
	for {
		h, err := r.header()
		var sum uint32
		for left := h.size; left > 0 && err == nil; {
			var piece []byte
			piece, err = r.take(min(left, 64<<10))
			left, sum = left-uint64(len(piece)), crc32.Update(sum, castagnoli, piece)
		}
		if err == nil {
			_, err = r.take(1)
		}
		if err == nil {
			err = r.checkEnd(h, sum)
		}
		if err != nil || !h.isPart {
			return err
		}
	}
}
