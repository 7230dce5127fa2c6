package value

import "bytes"

// A Bound is one end of a range of ranks, scores or names.
type Bound struct {
	Rank     int64
	Score    float64
	Name     []byte
	Infinite int8 // -1 for "-" and 1 for "+"
	Excluded bool
}

// RanksBetween returns the half-open ranks of the scores between two bounds.
func (z *ZSet) RanksBetween(low, high *Bound) (from, to int) {
	if z.Large != nil {
		return z.Large.CountScores(low.Score, low.Excluded), z.Large.CountScores(high.Score, !high.Excluded)
	}
	first := z.skipScores(zsetCursor{}, low.Score, low.Excluded)
	return first.rank, z.skipScores(first, high.Score, !high.Excluded).rank
}

func (z *ZSet) CountNames(limit *Bound, orEqual bool) int {
	switch {
	case limit.Infinite < 0:
		return 0
	case limit.Infinite > 0:
		return z.Len()
	case z.Large != nil:
		return z.Large.CountNames(limit.Name, orEqual)
	}
	return z.skipWhile(zsetCursor{}, func(s Scored) bool {
		order := bytes.Compare(s.Member, limit.Name)
		return order < 0 || orEqual && order == 0
	}).rank
}
