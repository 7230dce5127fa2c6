// Package journal owns a data directory: its lock, its snapshot, and the numbered logs that continue
// the snapshot. It makes batches of bytes durable, each whole or not at all, and gives them back in
// order after a restart. It does not know what they mean. docs/persistence.md describes the files.
package journal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

const (
	magic         = "TIERCELLOG"
	formatVersion = 1
	// A log starts with the magic, the version, its history, its number and a checksum.
	fileHeaderSize = int64(len(magic) + 2 + 8 + 8 + 4)

	// A frame is its records' length and checksum, a checksum of those two, the records and an end mark.
	// The second checksum tells a damaged length from a frame that was cut short. The mark tells
	// the zeros that a power cut can leave from records that end in zeros.
	frameHeaderSize = 8 + 4 + 4
	frameEnd        = '\n'
	frameOverhead   = frameHeaderSize + 1
	// partMark, in a frame's length, says that its batch goes on in the next frame.
	partMark = 1 << 63
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendChecksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func endsInChecksum(data []byte) bool {
	end := len(data) - 4
	return binary.LittleEndian.Uint32(data[end:]) == crc32.Checksum(data[:end], castagnoli)
}

func fileHeader(at Origin) []byte {
	header := binary.LittleEndian.AppendUint16([]byte(magic), formatVersion)
	return appendChecksum(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(header, at.History), at.Log))
}

func parseFileHeader(header []byte) (Origin, error) {
	fields := header[len(magic):]
	switch version := binary.LittleEndian.Uint16(fields); {
	case string(header[:len(magic)]) != magic:
		return Origin{}, errors.New("it is not a Tiercel log")
	case version != formatVersion:
		return Origin{}, fmt.Errorf("its format is version %d, and this Tiercel reads version %d", version, formatVersion)
	case !endsInChecksum(header):
		return Origin{}, errors.New("its header is damaged")
	}
	return Origin{binary.LittleEndian.Uint64(fields[2:]), binary.LittleEndian.Uint64(fields[10:])}, nil
}

// Batch is room for a frame's header, to which a caller appends records.
type Batch []byte

// NewBatch returns one without records.
func NewBatch() Batch { return make(Batch, frameHeaderSize, 4<<10) }

// Records is what has been appended.
func (b Batch) Records() []byte { return b[frameHeaderSize:] }

// frame fills the header in. A frame without records says that the next log takes over, unless it ends a batch in parts.
func (b Batch) frame() []byte {
	b.setHeader(uint64(len(b.Records())), crc32.Checksum(b.Records(), castagnoli))
	return append(b, frameEnd)
}

func (b Batch) setHeader(length uint64, sum uint32) {
	appendChecksum(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(b[:0], length), sum))
}

// readFrames gives apply the records of each whole batch, a frame at a time. It returns where it
// stopped, and whether that was at the frame that hands over to the next log.
func readFrames(from io.ReaderAt, size int64, apply func(records []byte) error) (end int64, continued bool, err error) {
	r, ahead := newFrameReader(size), newFrameReader(size)
	r.seek(from, 0, size)
	for inParts := false; err == nil && !continued; {
		var h frameHeader
		end = size - r.left
		if h, err = r.header(); err == nil && h.isPart && !inParts {
			ahead.seek(from, end, size)
			err = ahead.checkParts()
		}
		var records []byte
		if err == nil {
			records, err = r.records(h)
		}
		if err == nil && len(records) > 0 {
			err = apply(records)
		} else if continued = err == nil && !inParts; continued && r.left > 0 {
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
		if rest, err = r.take(uint64(min(r.left, 64<<10))); err != nil {
			return err
		}
	}
	return errors.New(reason)
}
