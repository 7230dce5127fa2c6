package geo

import (
	"cmp"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/geo"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
)

func search(tx *keyspace.Tx, args [][]byte) (err error) {
	s := geoSearch{spec: tx.Call.Spec}
	s.source, err = value.ReadZSet(tx, args[sourceOf(s.spec)])
	if err != nil {
		return err
	}
	if err := s.parse(args); err != nil {
		return err
	}
	found, err := s.run(tx)
	if err != nil {
		return err
	}
	if !s.stores {
		writeGeoMatches(tx, &s, found)
		return nil
	}
	members := make([]value.Scored, len(found))
	for i, p := range found {
		members[i] = p.Scored
		if s.storesDistance {
			members[i].Score = p.distance / s.unit
		}
	}
	event := "georadiusstore"
	if s.isModern() {
		event = "geosearchstore"
	}
	tx.Out.Int(len(members))
	value.StoreZSet(tx.DB, s.destination, members, event)
	return nil
}

// searchEstimator measures what a search of a large set may store.
func searchEstimator(spec *command.Spec) cmd.Estimator {
	return func(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
		key := args[sourceOf(spec)]
		var scratch [2]command.Key
		e, _ := keyspace.OfKind(tx.DB.Keys.Find(key), keyspace.KindSortedSet)
		if !e.Exists() || tx.Keyspace.BytesOf(e) <= keyspace.BulkyBytes || len(spec.AppendKeys(scratch[:0], args)) == 1 {
			return cmd.Estimate{}
		}
		s := geoSearch{spec: spec, source: value.ZSetIn(tx.DB, key, e)}
		if s.parse(args) != nil {
			return cmd.Estimate{}
		}
		var matches, total, largest int64
		s.walk(false, func(p geoMatch) {
			bytes := int64(len(p.Member)) + cmd.BytesPerMember
			matches, total, largest = matches+1, total+bytes, max(largest, bytes)
		})
		if s.count > 0 {
			matches = min(matches, int64(s.count))
		}
		return cmd.Estimate{Data: min(total, matches*largest), Scratch: matches * cmd.ScratchPerElement / 2}
	}
}

type geoMatch struct {
	value.Scored
	distance float64
}

// walk visits the members in the area, or with ANY the first that are enough.
func (s *geoSearch) walk(measured bool, visit func(geoMatch)) {
	z, matches := &s.source, 0
	wanted := func() bool { return !s.anyWillDo || matches < s.count }
	for _, span := range s.area.Cover(make([]geo.Span, 0, 9)) {
		if !wanted() {
			break
		}
		from, to := z.RanksBetween(&value.Bound{Score: span.Low}, &value.Bound{Score: span.High, Excluded: true})
		z.Walk(from, to, false, func(member []byte, score float64) bool {
			if distance, inside := s.area.Holds(geo.At(score), measured); inside {
				matches++
				visit(geoMatch{value.Scored{Member: member, Score: score}, distance})
			}
			return wanted()
		})
	}
}

func (s *geoSearch) run(tx *keyspace.Tx) (found []geoMatch, err error) {
	const manyMatches = 4096
	if s.direction == 0 && s.count > 0 && !s.anyWillDo {
		s.direction = 1
	}
	s.walk(s.direction != 0 || s.withDist || s.storesDistance, func(p geoMatch) {
		if n := len(found); n == cap(found) && n >= manyMatches && err == nil {
			if tx.AdmitHeap(2 * int64(n) * cmd.ScratchPerElement) { // also for the sort
				found = slices.Grow(found, n)
			} else {
				err = cmd.ErrTooMuch
			}
		}
		if err == nil {
			found = append(found, p)
		}
	})
	if err != nil {
		return nil, err
	}
	if s.direction != 0 {
		value.SortByScore(found, func(p geoMatch) float64 { return float64(s.direction) * p.distance }, func(a, b geoMatch) int {
			if a.distance == b.distance {
				return value.CompareScored(a.Scored, b.Scored)
			}
			return s.direction * cmp.Compare(a.distance, b.distance)
		})
	}
	if s.count > 0 {
		found = found[:min(s.count, len(found))]
	}
	return found, nil
}

func writeGeoMatches(tx *keyspace.Tx, s *geoSearch, found []geoMatch) {
	parts := 1
	for _, asked := range [...]bool{s.withDist, s.withHash, s.withCoord} {
		if asked {
			parts++
		}
	}
	tx.Out.Array(len(found))
	for _, p := range found {
		if parts > 1 {
			tx.Out.Array(parts)
		}
		tx.Out.Bulk(p.Member)
		if s.withDist {
			writeDistance(tx, p.distance/s.unit)
		}
		if s.withHash {
			tx.Out.Int64(int64(p.Score))
		}
		if s.withCoord {
			writePoint(tx, geo.At(p.Score))
		}
	}
}
