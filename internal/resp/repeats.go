package resp

import "encoding/binary"

// An opening is a request's count, and its first argument's length and first eight bytes.
const headers, opening = 2 * shortHeader, 4 * shortHeader

// SeemsRepeated is a quick guess whether ParseRepeats would take anything.
func SeemsRepeated(in []byte, first int) bool {
	return len(in)-first >= opening && [headers + 1]byte(in) == [headers + 1]byte(in[first:])
}

// ParseRepeats is Parse for the requests that follow in[:first] and open as that one does: with the same
// count of arguments and the same name, spelled alike. Pipelines mostly do, and comparing is quicker than
// parsing. It fills args with count arguments for each and ends with where each ends, and returns how many
// it took. It leaves to Parse any that is incomplete, has a long argument or finds no room.
func ParseRepeats(args [][]byte, ends []int, in []byte, first int) (taken, count int) {
	if len(in)-first < opening || in[0] != '*' || in[1] < '1' || in[2] != '\r' || in[6] != '\r' || in[5] > '0'+opening-headers {
		return 0, 0
	}
	count = int(in[1] - '0')
	nameLen := int(in[5] - '0')
	nameMask := uint64(1)<<(8*nameLen) - 1
	header, name := binary.LittleEndian.Uint64(in), binary.LittleEndian.Uint64(in[headers:])
	ends = ends[:min(len(ends), len(args)/count)]
	for at := first; taken < len(ends) && len(in)-at >= opening+2; taken++ {
		next := (*[opening]byte)(in[at : at+opening])
		if binary.LittleEndian.Uint64(next[:]) != header || (binary.LittleEndian.Uint64(next[headers:])^name)&nameMask != 0 {
			break
		}
		own := args[taken*count : (taken+1)*count]
		own[0] = next[headers : headers+nameLen : headers+nameLen]
		rest, end := takeShortBulks(own[1:], in, at+headers+nameLen+2)
		if rest < count-1 {
			break
		}
		at, ends[taken] = end, end
	}
	return taken, count
}
