// Package geo serves the GEO commands. A point is a member of a sorted set, whose score says where it is.
package geo

import (
	"math"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/geo"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.GeoAdd:  {Run: geoAdd},
	command.GeoDist: {Run: geoDist},
	command.GeoPos:  {Run: geoPos},
	command.GeoHash: {Run: geoHash},

	command.GeoRadius:           {Run: search, Estimate: searchEstimator(command.GeoRadius), Preview: cmd.UnlessStoring(search)},
	command.GeoRadiusRO:         {Run: search},
	command.GeoRadiusByMember:   {Run: search, Estimate: searchEstimator(command.GeoRadiusByMember), Preview: cmd.UnlessStoring(search)},
	command.GeoRadiusByMemberRO: {Run: search},
	command.GeoSearch:           {Run: search},
	command.GeoSearchStore:      {Run: search, Estimate: searchEstimator(command.GeoSearchStore)},
}

func parsePoint(words [][]byte) (geo.Point, error) {
	longitude, ok := resp.ParseFloat(words[0])
	latitude, alsoOK := resp.ParseFloat(words[1])
	p := geo.Point{Longitude: longitude, Latitude: latitude}
	switch {
	case !ok || !alsoOK:
		return p, resp.ErrNotFloat
	case !p.Valid():
		return p, resp.Errorf("ERR invalid longitude,latitude pair %s,%s", spellDegrees(longitude), spellDegrees(latitude))
	}
	return p, nil
}

func spellDegrees(degrees float64) []byte {
	if math.IsInf(degrees, 0) {
		return resp.AppendFloat(nil, degrees)
	}
	return strconv.AppendFloat(nil, degrees, 'f', 6, 64)
}

func parseUnit(word []byte) (metres float64, err error) {
	if i := cmd.IndexOfWord(resp.BeforeNUL(word), "m", "km", "ft", "mi"); i >= 0 {
		return [...]float64{1, 1000, 0.3048, 1609.34}[i], nil
	}
	return 0, resp.Error("ERR unsupported unit provided. please use M, KM, FT, MI")
}

func geoAdd(tx *keyspace.Tx, args [][]byte) error {
	var o cmd.ZAddOptions
	words := o.Take(args[2:])
	if len(words) == 0 || len(words)%3 != 0 || o.NX && o.XX || o.GT || o.LT || o.Incr {
		return resp.ErrSyntax
	}
	members := make([]value.Scored, 0, 8)
	for ; len(words) > 0; words = words[3:] {
		p, err := parsePoint(words)
		if err != nil {
			return err
		}
		members = append(members, value.Scored{Member: words[2], Score: geo.Score(p)})
	}
	return cmd.AddScored(tx, args[1], o, members)
}

func locate(z *value.ZSet, member []byte) (_ geo.Point, found bool) {
	score, found := z.Score(member)
	return geo.At(score), found
}

func geoDist(tx *keyspace.Tx, args [][]byte) (err error) {
	unit := 1.0
	if len(args) > 5 {
		return resp.ErrSyntax
	}
	if len(args) == 5 {
		unit, err = parseUnit(args[4])
		if err != nil {
			return err
		}
	}
	z, err := value.ReadZSet(tx, args[1])
	from, found := locate(&z, args[2])
	if to, alsoFound := locate(&z, args[3]); found && alsoFound {
		writeDistance(tx, geo.Distance(from, to)/unit)
	} else {
		tx.Out.Null()
	}
	return err
}

// writeDistance writes four decimals.
func writeDistance(tx *keyspace.Tx, distance float64) {
	var scratch [24]byte
	n := int64(math.RoundToEven(distance * 10_000))
	text := strconv.AppendInt(scratch[:0], n/10_000, 10)
	point := len(text)
	text = strconv.AppendInt(text, 10_000+n%10_000, 10)
	text[point] = '.'
	tx.Out.Bulk(text)
}

func writePoint(tx *keyspace.Tx, p geo.Point) {
	tx.Out.Array(2)
	tx.Out.Double(p.Longitude)
	tx.Out.Double(p.Latitude)
}

func geoPos(tx *keyspace.Tx, args [][]byte) error {
	return describeGeoMembers(tx, args, writePoint, tx.Out.NullArray)
}

func geoHash(tx *keyspace.Tx, args [][]byte) error {
	return describeGeoMembers(tx, args, func(tx *keyspace.Tx, p geo.Point) {
		text := p.Hash()
		tx.Out.Bulk(text[:])
	}, tx.Out.Null)
}

func describeGeoMembers(tx *keyspace.Tx, args [][]byte, write func(*keyspace.Tx, geo.Point), writeMissing func()) error {
	z, err := value.ReadZSet(tx, args[1])
	tx.Out.Array(len(args) - 2)
	for _, member := range args[2:] {
		if p, found := locate(&z, member); found {
			write(tx, p)
		} else {
			writeMissing()
		}
	}
	return err
}
