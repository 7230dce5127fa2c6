package loader

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// foldedRunes covers the first two planes of Unicode.
const foldedRunes = 2 << 16

// A fold gives the same bytes to any two texts that a collation finds equal, such as "Zoë " and
// "zoe". It may also join texts that differ, which only drops a key too many.
//
// It is built from the server's own weight for each character. Where a pair of characters weighs
// other than the two apart (Danish aa, a letter with a combining mark), the weights involved are
// left out of every text. So is that of the space, for PAD SPACE.
type fold struct {
	starts  []uint32 // where each character's weights start, and the last one's end
	weights []byte
}

// append appends the folded text. It reports false for text that it cannot fold.
func (f *fold) append(dst, text []byte) (_ []byte, ok bool) {
	for _, r := range unsafex.String(text) {
		if r >= foldedRunes {
			return dst, false
		}
		dst = append(dst, f.weights[f.starts[r]:f.starts[r+1]]...)
	}
	return dst, true
}

func (l *Loader) fold(ctx context.Context, column *schema.Column) (*fold, error) {
	l.foldsMu.Lock()
	defer l.foldsMu.Unlock()
	if f := l.folds[column.Collation]; f != nil {
		return f, nil
	}
	singles, err := l.weigh(ctx, column, foldedRunes, "CHAR(IF(n BETWEEN 0xD800 AND 0xDFFF, 32, n) USING utf32)")
	if err != nil {
		return nil, err
	}
	pairs := suspectPairs()
	together, err := l.weigh(ctx, column, len(pairs)/2, "SUBSTRING(?, 2*n+1, 2)", string(pairs))
	if err != nil {
		return nil, err
	}
	unit := max(1, len(singles[' ']))
	omitted := map[string]bool{singles[' ']: true}
	for i, weights := range together {
		if apart := singles[pairs[2*i]] + singles[pairs[2*i+1]]; apart != weights {
			for w := range slices.Chunk([]byte(apart+weights), unit) {
				omitted[string(w)] = true
			}
		}
	}
	f := &fold{starts: make([]uint32, 1, foldedRunes+1)}
	for _, weights := range singles {
		for w := range slices.Chunk([]byte(weights), unit) {
			if !omitted[string(w)] {
				f.weights = append(f.weights, w...)
			}
		}
		f.starts = append(f.starts, uint32(len(f.weights)))
	}
	l.folds[column.Collation] = f
	return f, nil
}

// weigh returns the primary weights of an expression of n, for each n below count.
func (l *Loader) weigh(ctx context.Context, column *schema.Column, count int, expression string, args ...driver.Value) ([]string, error) {
	digits := "SELECT 0 d"
	for d := 1; d < 64; d++ {
		digits += " UNION ALL SELECT " + strconv.Itoa(d)
	}
	query := fmt.Sprintf("SELECT n, WEIGHT_STRING(CONVERT(%s USING %s) COLLATE %s /*M! LEVEL 1 */) "+
		"FROM (SELECT a.d*4096 + b.d*64 + c.d n FROM (%[4]s) a, (%[4]s) b, (%[4]s) c WHERE a.d*4096 < %[5]d) numbers WHERE n < %[5]d",
		expression, sqltext.Quote(column.Charset), sqltext.Quote(column.Collation), digits, count)
	weights := make([]string, count)
	levels := strings.Contains(column.Collation, "_0900_") && !strings.HasSuffix(column.Collation, "_bin")
	err := l.each(ctx, func(row [][]byte) error {
		n, err := strconv.Atoi(string(row[0]))
		if err != nil || n < 0 || n >= count {
			return fmt.Errorf("unexpected character number %q", row[0])
		}
		w := row[1]
		for i := 0; levels && i+1 < len(w); i += 2 {
			if w[i] == 0 && w[i+1] == 0 { // the end of the first level
				w = w[:i]
			}
		}
		weights[n] = string(w)
		return nil
	}, query, args...)
	if err != nil {
		return nil, fmt.Errorf("reading the collation %s: %w", column.Collation, err)
	}
	return weights, nil
}

// suspectPairs lists, one after the other, the pairs of characters that some collation weighs as one.
func suspectPairs() []rune {
	pairs := []rune("l·L·l\u0387dž")
	cross := func(firstFrom, firstTo, secondFrom, secondTo rune) {
		for first := firstFrom; first <= firstTo; first++ {
			for second := secondFrom; second <= secondTo; second++ {
				pairs = append(pairs, first, second)
			}
		}
	}
	cross('a', 'z', 'a', 'z')
	cross('เ', 'ไ', 'ก', 'ฮ') // Thai and Lao vowels sort after the consonant that they precede
	cross('ເ', 'ໄ', 'ກ', 'ຮ')
	for r := rune(0x80); r < 0x3100; r++ {
		if parts := norm.NFKD.String(string(r)); utf8.RuneCountInString(parts) == 2 {
			pairs = append(pairs, []rune(parts)...)
		}
	}
	return pairs
}
