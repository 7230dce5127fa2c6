package schema

import (
	"bytes"
	"context"
	"encoding/binary"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// charset turns a column's bytes, as the binlog holds them, into UTF-8.
type charset struct {
	highest rune
	// For the Unicode encodings: the bytes in a code unit, and their order.
	unit  int
	order binary.ByteOrder
	// For the others: the character for each byte sequence, and those it can store.
	runes  map[uint32]rune
	stores *[0x10000 / 8]byte
}

var unicodeCharsets = map[string]*charset{
	"utf8mb4": {highest: utf8.MaxRune, unit: 1},
	"utf8mb3": {highest: 0xffff, unit: 1},
	"utf8":    {highest: 0xffff, unit: 1},
	"ucs2":    {highest: 0xffff, unit: 2, order: binary.BigEndian},
	"utf16":   {highest: utf8.MaxRune, unit: 2, order: binary.BigEndian},
	"utf16le": {highest: utf8.MaxRune, unit: 2, order: binary.LittleEndian},
	"utf32":   {highest: utf8.MaxRune, unit: 4, order: binary.BigEndian},
}

var learnedCharsets sync.Map // name to *charset

// loadCharset learns a legacy charset by having the server convert every
// character to it and back, because the server's tables differ in places from
// the published ones. No charset uses a newline byte within a character.
func loadCharset(ctx context.Context, db Querier, name string) (*charset, error) {
	if cs := unicodeCharsets[name]; cs != nil {
		return cs, nil
	}
	if cs, ok := learnedCharsets.Load(name); ok {
		return cs.(*charset), nil
	}
	var sent []rune
	var all, encoded, decoded []byte
	for r := range rune(0x10000) {
		if r != '\n' && !utf16.IsSurrogate(r) {
			sent, all = append(sent, r), append(utf8.AppendRune(all, r), '\n')
		}
	}
	// MySQL refuses a lossy conversion of the parameter itself.
	convert := "CONVERT(CONVERT(? USING utf8mb4) USING " + sqltext.Quote(name) + ")"
	err := db.QueryRowContext(ctx, "SELECT CAST("+convert+" AS BINARY), CONVERT("+convert+" USING utf8mb4)", string(all), string(all)).
		Scan(&encoded, &decoded)
	if err != nil {
		return nil, err
	}
	codes, back := bytes.Split(encoded, []byte("\n")), bytes.Split(decoded, []byte("\n"))
	if len(codes) != len(sent)+1 || len(back) != len(codes) {
		return nil, source.Misfit("the server did not convert text to character set %s: convert the column to utf8mb4", name)
	}
	cs := &charset{highest: 0xffff, runes: map[uint32]rune{'\n': '\n'}, stores: new([0x10000 / 8]byte)}
	cs.stores['\n'/8] |= 1 << ('\n' % 8)
	if name == "gb18030" { // it has the other planes too, which stay undecoded
		cs.highest = utf8.MaxRune
	}
	for i, r := range sent {
		if string(back[i]) == string(r) {
			cs.runes[uint32(BigEndian(codes[i]))] = r
			cs.stores[r/8] |= 1 << (r % 8)
		}
	}
	learnedCharsets.Store(name, cs)
	return cs, nil
}

// holds reports whether the charset has every character of valid UTF-8 text.
func (cs *charset) holds(text []byte) bool {
	if cs.stores == nil && cs.highest == utf8.MaxRune {
		return true
	}
	for len(text) > 0 {
		r, n := utf8.DecodeRune(text)
		if r > cs.highest || cs.stores != nil && r <= 0xffff && cs.stores[r/8]&(1<<(r%8)) == 0 {
			return false
		}
		text = text[n:]
	}
	return true
}

func (cs *charset) appendUTF8(dst, raw []byte) ([]byte, bool) {
	if cs.unit == 1 {
		return append(dst, raw...), true
	}
	for len(raw) > 0 {
		r, n := cs.decode(raw)
		if n == 0 || !utf8.ValidRune(r) {
			return dst, false
		}
		dst, raw = utf8.AppendRune(dst, r), raw[n:]
	}
	return dst, true
}

// decode returns the first character and its length, which is 0 if it is unknown.
func (cs *charset) decode(raw []byte) (rune, int) {
	switch {
	case len(raw) < cs.unit:
	case cs.unit == 4:
		return rune(cs.order.Uint32(raw)), 4
	case cs.unit == 2:
		r := rune(cs.order.Uint16(raw))
		if utf16.IsSurrogate(r) && len(raw) >= 4 {
			if pair := utf16.DecodeRune(r, rune(cs.order.Uint16(raw[2:]))); pair != utf8.RuneError {
				return pair, 4
			}
		}
		return r, 2
	default:
		for n := 1; n <= min(4, len(raw)); n++ {
			if r, ok := cs.runes[uint32(BigEndian(raw[:n]))]; ok {
				return r, n
			}
		}
	}
	return 0, 0
}
