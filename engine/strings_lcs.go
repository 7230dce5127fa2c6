package engine

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func init() {
	bind(map[*command.Spec]handler{command.LCS: (*session).lcs})
}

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
			o.shortest, err = parseInt(words[i])
		default:
			err = resp.ErrSyntax
		}
	}
	if err == nil && o.length && o.positions {
		err = resp.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func (c *session) lcs(args [][]byte) error {
	first, firstErr := c.readAs(args[1], kindString)
	second, secondErr := c.readAs(args[2], kindString)
	if firstErr != nil || secondErr != nil {
		return resp.Error("ERR The specified keys must contain string values")
	}
	o, err := parseLCSOptions(args[3:])
	if err != nil {
		return err
	}
	a, b := valueOf(first), valueOf(second)
	if (len(a)+1)*(len(b)+1) > resp.MaxBulk/4 {
		return resp.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	runs, total := commonRuns(a, b)
	switch {
	case o.length:
		c.out.Int(total)
	case o.positions:
		c.replyRuns(runs, total, o)
	default:
		text := make([]byte, 0, total)
		for _, run := range slices.Backward(runs) {
			text = append(text, a[run.inA:][:run.length]...)
		}
		c.out.Bulk(text)
	}
	return nil
}

func (c *session) replyRuns(runs []commonRun, total int, o lcsOptions) {
	runs = slices.DeleteFunc(runs, func(run commonRun) bool { return int64(run.length) < o.shortest })
	c.out.Map(2)
	c.out.Text("matches")
	c.out.Array(len(runs))
	for _, run := range runs {
		start, parts := c.out.Len(), 2
		for _, at := range [...]int{run.inA, run.inB} {
			c.out.Array(2)
			c.out.Int(at)
			c.out.Int(at + run.length - 1)
		}
		if o.matchLengths {
			c.out.Int(run.length)
			parts++
		}
		c.out.Wrap(start, resp.Array, parts)
	}
	c.out.Text("len")
	c.out.Int(total)
}

type commonRun struct{ inA, inB, length int }

// commonRuns finds a longest common subsequence, last run first. Of the table of lengths it keeps
// one row, and one bit a cell for the way back.
func commonRuns(a, b []byte) (runs []commonRun, total int) {
	row, skipsA := make([]int32, len(b)+1), make([]uint64, len(a)*len(b)/64+1)
	for i := range a {
		diagonal := int32(0)
		for j := range b {
			above := row[j+1]
			switch cell := i*len(b) + j; {
			case a[i] == b[j]:
				row[j+1] = diagonal + 1
			case above > row[j]:
				skipsA[cell/64] |= 1 << (cell % 64)
			default:
				row[j+1] = row[j]
			}
			diagonal = above
		}
	}
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		length := 0
		for ; i >= 0 && j >= 0 && a[i] == b[j]; i, j = i-1, j-1 {
			length++
		}
		switch cell := i*len(b) + j; {
		case length > 0:
			runs = append(runs, commonRun{i + 1, j + 1, length})
		case skipsA[cell/64]&(1<<(cell%64)) != 0:
			i--
		default:
			j--
		}
	}
	return runs, int(row[len(b)])
}
