package sketch

import "encoding/binary"

// These loops take eight registers at a time: six bytes of the dense form, or one word of Registers.

func (r *Registers) mergeDense(h HyperLogLog) {
	const topBits = 0x8080808080808080
	// Each read starts two bytes early, so that the last does not pass the end.
	for from, to := h[headerSize-2:], r[:]; len(from) >= 8 && len(to) >= 8; from, to = from[6:], to[8:] {
		x := binary.LittleEndian.Uint64(from) >> 16
		x = x&0xffffff | x&0xffffff000000<<8
		x = x&0x00000fff00000fff | x&0x00fff00000fff000<<4
		x = x&0x003f003f003f003f | x&0x0fc00fc00fc00fc0<<2
		old := binary.LittleEndian.Uint64(to)
		greater := ((x | topBits) - old) & topBits // in each byte where x is at least old
		binary.LittleEndian.PutUint64(to, old^(old^x)&(greater-greater>>7))
	}
}

func (r *Registers) pack(dense HyperLogLog) {
	for from, to := r[:], dense[headerSize:]; len(from) >= 8 && len(to) >= 6; from, to = from[8:], to[6:] {
		x := binary.LittleEndian.Uint64(from)
		x = x&0x003f003f003f003f | x>>2&0x0fc00fc00fc00fc0
		x = x&0x00000fff00000fff | x>>4&0x00fff00000fff000
		x = x&0xffffff | x>>8&0xffffff000000
		binary.LittleEndian.PutUint32(to, uint32(x))
		binary.LittleEndian.PutUint16(to[4:], uint16(x>>32))
	}
}

// histogram counts the registers of each value, in four tables so that equal neighbors do not wait for each other.
func (r *Registers) histogram() (counts [registerMask + 1]int32) {
	var parts [4][registerMask + 1]int32
	for rest := r[:]; len(rest) >= 4; rest = rest[4:] {
		parts[0][rest[0]&registerMask]++
		parts[1][rest[1]&registerMask]++
		parts[2][rest[2]&registerMask]++
		parts[3][rest[3]&registerMask]++
	}
	for value := range counts {
		counts[value] = parts[0][value] + parts[1][value] + parts[2][value] + parts[3][value]
	}
	return counts
}
