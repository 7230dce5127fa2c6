package wal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"
)

// withChecksums gives the frames of a log the checksums that no mutation would find, as far as their lengths fit.
func withChecksums(log []byte) []byte {
	log = bytes.Clone(log)
	appendChecksum(log[:fileHeaderSize-4])
	for rest := log[fileHeaderSize:]; len(rest) >= frameHeaderSize; {
		length := binary.LittleEndian.Uint64(rest)
		records := Batch(rest).Records()
		records = records[:min(length&^partMark, uint64(len(records)))]
		Batch(rest).setHeader(length, crc32.Checksum(records, castagnoli))
		rest = rest[min(len(rest), len(records)+frameOverhead):]
	}
	return log
}

// wholeBatches splits frames that are known to be sound, and fails if they end within a batch.
func wholeBatches(t *testing.T, frames []byte) (records []byte) {
	var length uint64
	for len(frames) > 0 {
		length = binary.LittleEndian.Uint64(frames)
		frame := frames[:length&^partMark+frameOverhead]
		own := Batch(frame[:len(frame)-1]).Records()
		if !endsInChecksum(frame[:frameHeaderSize]) || binary.LittleEndian.Uint32(frame[8:]) != crc32.Checksum(own, castagnoli) || frame[len(frame)-1] != frameEnd {
			t.Fatalf("accepted the damaged frame %q", frame)
		}
		records, frames = append(records, own...), frames[len(frame):]
	}
	if length&partMark != 0 {
		t.Fatal("accepted the start of a batch without its end")
	}
	return records
}

// Whatever a log holds, what is accepted must be exactly the sound, whole batches that it starts with.
func FuzzFrames(f *testing.F) {
	header, one, last := fileHeader(Origin{2, 1}), append(NewBatch(), "records\x00"...).frame(), NewBatch().frame()
	part := bytes.Clone(one)
	Batch(part).setHeader(8|partMark, binary.LittleEndian.Uint32(one[8:]))
	for _, frames := range [][][]byte{
		{one, one, one}, {one, last}, {last, one}, {one[:20], make([]byte, 50)}, {one[:9], make([]byte, 50), one},
		{part, part, one, last}, {part, last, one}, {one, part, one[:20]},
	} {
		log := append(bytes.Clone(header), slices.Concat(frames...)...)
		f.Add(log, false)
		f.Add(log, true)
	}
	f.Fuzz(func(t *testing.T, log []byte, mended bool) {
		if int64(len(log)) < fileHeaderSize {
			return
		}
		if mended {
			log = withChecksums(log)
		}
		if at, err := parseFileHeader(log[:fileHeaderSize]); err == nil && !bytes.HasPrefix(log, fileHeader(at)) {
			t.Fatalf("accepted the header as %v", at)
		}
		frames, accepted := log[fileHeaderSize:], []byte(nil)
		end, _, _ := readFrames(bytes.NewReader(frames), int64(len(frames)), nil, func(records []byte) error {
			accepted = append(accepted, records...)
			return nil
		})
		if !bytes.Equal(accepted, wholeBatches(t, frames[:end])) {
			t.Fatalf("accepted %q, up to offset %d", accepted, end)
		}
	})
}
