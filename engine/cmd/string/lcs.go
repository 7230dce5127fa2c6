package string

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

type lcsOptions struct {
	length, positions, matchLengths bool
	shortest                        int64
}

func parseLCSOptions(words [][]byte) (o lcsOptions, err error) {
	for i := 0; i < len(words) && err == nil; i++ {
		switch word := words[i]; {
		case resp.Is(word, "len"):
			o.length = true
		case resp.Is(word, "idx"):
			o.positions = true
		case resp.Is(word, "withmatchlen"):
			o.matchLengths = true
		case resp.Is(word, "minmatchlen") && i+1 < len(words):
			i++
			o.shortest, err = cmd.ParseInt(words[i])
		default:
			err = resp.ErrSyntax
		}
	}
	if err == nil && o.length && o.positions {
		err = resp.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func lcs(tx *keyspace.Tx, args [][]byte) error {
	first, firstErr := tx.ReadAs(args[1], keyspace.KindString)
	second, secondErr := tx.ReadAs(args[2], keyspace.KindString)
	if firstErr != nil || secondErr != nil {
		return resp.Error("ERR The specified keys must contain string values")
	}
	o, err := parseLCSOptions(args[3:])
	if err != nil {
		return err
	}
	a, b := value.Of(first), value.Of(second)
	if (len(a)+1)*(len(b)+1) > resp.MaxBulk/4 {
		return resp.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	runs, total := commonRuns(a, b)
	switch {
	case o.length:
		tx.Out.Int(total)
	case o.positions:
		replyRuns(tx, runs, total, o)
	default:
		text := make([]byte, 0, total)
		for _, run := range slices.Backward(runs) {
			text = append(text, a[run.inA:][:run.length]...)
		}
		tx.Out.Bulk(text)
	}
	return nil
}

func replyRuns(tx *keyspace.Tx, runs []commonRun, total int, o lcsOptions) {
	runs = slices.DeleteFunc(runs, func(run commonRun) bool { return int64(run.length) < o.shortest })
	tx.Out.Map(2)
	tx.Out.Text("matches")
	tx.Out.Array(len(runs))
	for _, run := range runs {
		start, parts := tx.Out.Len(), 2
		for _, at := range [...]int{run.inA, run.inB} {
			tx.Out.Array(2)
			tx.Out.Int(at)
			tx.Out.Int(at + run.length - 1)
		}
		if o.matchLengths {
			tx.Out.Int(run.length)
			parts++
		}
		tx.Out.Wrap(start, resp.Array, parts)
	}
	tx.Out.Text("len")
	tx.Out.Int(total)
}

type commonRun struct{ inA, inB, length int }

// An lcsTable has a row for each byte of a, with a bit for each byte of b. The bit is clear where
// taking in that byte of b makes the longest common subsequence one longer.
type lcsTable struct {
	rows   []byte
	stride int
}

// newLCSTable works out 64 cells with one addition, as Crochemore and others showed (2001).
func newLCSTable(a, b []byte) lcsTable {
	words := (len(b) + 63) / 64
	// Only the bytes that a has get a mask of their places in b. All others share the first.
	var maskAt [256]int32
	size := words
	for _, symbol := range a {
		if maskAt[symbol] == 0 {
			maskAt[symbol], size = int32(size), size+words
		}
	}
	masks := make([]uint64, size)
	for j, symbol := range b {
		masks[int(maskAt[symbol])+j/64] |= 1 << (j % 64)
	}
	t := lcsTable{stride: (len(b) + 7) / 8}
	t.rows = make([]byte, len(a)*t.stride+8) // a row's last word runs into the next row
	row := slices.Repeat([]uint64{^uint64(0)}, words)
	for i, symbol := range a {
		var sum, carry uint64
		for w, matches := range masks[maskAt[symbol]:][:words] {
			sum, carry = bits.Add64(row[w], row[w]&matches, carry)
			row[w] = sum | row[w]&^matches
			binary.LittleEndian.PutUint64(t.rows[i*t.stride+8*w:], row[w])
		}
	}
	return t
}

// extends reports whether b[j] makes the longest common subsequence with a[:i+1] longer.
func (t lcsTable) extends(i, j int) bool { return t.rows[i*t.stride+j/8]&(1<<(j%8)) == 0 }

// commonRuns finds a longest common subsequence, last run first.
func commonRuns(a, b []byte) (runs []commonRun, total int) {
	table := newLCSTable(a, b)
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		length := 0
		for ; i >= 0 && j >= 0 && a[i] == b[j]; i, j = i-1, j-1 {
			length++
		}
		switch {
		case length > 0:
			runs, total = append(runs, commonRun{i + 1, j + 1, length}), total+length
		case table.extends(i, j):
			i--
		default:
			j--
		}
	}
	return runs, total
}

func estimateLCS(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	rows, columns := int64(len(cmd.StringAt(tx, args[1]))+1), int64(len(cmd.StringAt(tx, args[2]))+1)
	if rows*columns <= resp.MaxBulk/4 {
		return cmd.Estimate{Scratch: (rows + min(rows, 256) + 1) * (columns/8 + 1)}
	}
	return cmd.Estimate{}
}
