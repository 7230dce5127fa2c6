package cmd

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// ZAddOptions are the words that ZADD takes before its pairs.
type ZAddOptions struct{ NX, XX, GT, LT, ch, Incr bool }

// Take consumes the options and returns the other words.
func (o *ZAddOptions) Take(words [][]byte) [][]byte {
	for ; len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case resp.Is(word, "nx"):
			o.NX = true
		case resp.Is(word, "xx"):
			o.XX = true
		case resp.Is(word, "gt"):
			o.GT = true
		case resp.Is(word, "lt"):
			o.LT = true
		case resp.Is(word, "ch"):
			o.ch = true
		case resp.Is(word, "incr"):
			o.Incr = true
		default:
			return words
		}
	}
	return nil
}

// AddScored is ZADD and GEOADD once their arguments are read.
func AddScored(tx *keyspace.Tx, key []byte, o ZAddOptions, members []value.Scored) error {
	z, err := value.EditZSet(tx, key)
	if err != nil {
		return err
	}
	if len(members) > tx.Keyspace.Limits.ZSetEntries && (z.Len() > 0 || !o.XX) {
		z.Unpack()
	}
	added, updated, latest := 0, 0, math.NaN()
	for _, s := range members {
		p := z.Find(s.Member)
		if p.Found && o.NX || !p.Found && o.XX {
			continue
		}
		if p.Found && o.Incr {
			s.Score += p.Score
			if math.IsNaN(s.Score) {
				return resp.Error("ERR resulting score is not a number (NaN)")
			}
		}
		switch {
		case !p.Found:
			z.PutAt(&p, s)
			added++
		case o.GT && s.Score <= p.Score || o.LT && s.Score >= p.Score:
			continue
		case s.Score != p.Score:
			z.PutAt(&p, s)
			updated++
		}
		latest = s.Score
	}
	event := "zadd"
	switch {
	case o.Incr:
		event = "zincr"
		WriteScoreOrNull(tx, latest, !math.IsNaN(latest))
	case o.ch:
		tx.Out.Int(added + updated)
	default:
		tx.Out.Int(added)
	}
	if added+updated > 0 {
		z.Changed(event)
	}
	return nil
}

func WriteScoreOrNull(tx *keyspace.Tx, score float64, found bool) {
	if found {
		tx.Out.Double(score)
	} else {
		tx.Out.Null()
	}
}
