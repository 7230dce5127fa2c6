package rdb

import (
	"encoding/binary"
	"hash/crc64"
)

// jones[n] is what a byte adds to Redis's CRC-64 when n more bytes follow. For a polynomial of the
// caller's, the standard library builds such tables anew at each call, or else goes a byte at a time.
var jones = func() *[16]crc64.Table {
	tables := &[16]crc64.Table{*crc64.MakeTable(0x95ac9329ac4bc9b5)}
	for n := 1; n < len(tables); n++ {
		for b, sum := range &tables[n-1] {
			tables[n][b] = tables[0][byte(sum)] ^ sum>>8
		}
	}
	return tables
}()

// checksum continues that CRC-64, which lacks the inversions of Go's.
func checksum(sum uint64, data []byte) uint64 {
	early, late := (*[8]crc64.Table)(jones[8:]), (*[8]crc64.Table)(jones[:8])
	for ; len(data) >= 16; data = data[16:] {
		sum = fold(late, binary.LittleEndian.Uint64(data[8:])) ^ fold(early, sum^binary.LittleEndian.Uint64(data))
	}
	return ^crc64.Update(^sum, &jones[0], data)
}

func fold(t *[8]crc64.Table, w uint64) uint64 {
	return t[7][byte(w)] ^ t[6][byte(w>>8)] ^ t[5][byte(w>>16)] ^ t[4][byte(w>>24)] ^
		t[3][byte(w>>32)] ^ t[2][byte(w>>40)] ^ t[1][byte(w>>48)] ^ t[0][w>>56]
}
