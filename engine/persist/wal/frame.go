// Package wal owns a data directory: its lock, its snapshot, and the numbered logs that continue
// the snapshot. It makes batches of bytes durable, each whole or not at all, and gives them back in
// order after a restart. It does not know what they mean. docs/persistence.md describes the files.
package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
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
