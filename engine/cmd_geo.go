package engine

import (
	"math"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/geo"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Geo points are members of a sorted set, whose scores say where they are.
var geoCommands = family{
	command.GeoAdd:  (*session).geoAdd,
	command.GeoDist: (*session).geoDist,
	command.GeoPos:  (*session).geoPos,
	command.GeoHash: (*session).geoHash,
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
	switch word = resp.BeforeNUL(word); {
	case resp.Is(word, "m"):
		return 1, nil
	case resp.Is(word, "km"):
		return 1000, nil
	case resp.Is(word, "ft"):
		return 0.3048, nil
	case resp.Is(word, "mi"):
		return 1609.34, nil
	}
	return 0, resp.Error("ERR unsupported unit provided. please use M, KM, FT, MI")
}

func (c *session) geoAdd(args [][]byte) error {
	var o zaddOptions
	words := o.take(args[2:])
	if len(words) == 0 || len(words)%3 != 0 || o.nx && o.xx || o.gt || o.lt || o.incr {
		return resp.ErrSyntax
	}
	members := make([]scored, 0, 8)
	for ; len(words) > 0; words = words[3:] {
		p, err := parsePoint(words)
		if err != nil {
			return err
		}
		members = append(members, scored{words[2], geo.Score(p)})
	}
	return c.addScored(args[1], o, members)
}

func (z *zsetValue) locate(member []byte) (_ geo.Point, found bool) {
	score, found := z.score(member)
	return geo.At(score), found
}

func (c *session) geoDist(args [][]byte) (err error) {
	unit := 1.0
	if len(args) > 5 {
		return resp.ErrSyntax
	}
	if len(args) == 5 {
		if unit, err = parseUnit(args[4]); err != nil {
			return err
		}
	}
	z, err := c.readZSet(args[1])
	from, found := z.locate(args[2])
	if to, alsoFound := z.locate(args[3]); found && alsoFound {
		c.writeDistance(geo.Distance(from, to) / unit)
	} else {
		c.out.Null()
	}
	return err
}

// writeDistance writes four decimals.
func (c *session) writeDistance(distance float64) {
	var scratch [24]byte
	n := int64(math.RoundToEven(distance * 10_000))
	text := strconv.AppendInt(scratch[:0], n/10_000, 10)
	point := len(text)
	text = strconv.AppendInt(text, 10_000+n%10_000, 10)
	text[point] = '.'
	c.out.Bulk(text)
}

func (c *session) writePoint(p geo.Point) {
	c.out.Array(2)
	c.out.Double(p.Longitude)
	c.out.Double(p.Latitude)
}

func (c *session) geoPos(args [][]byte) error {
	return c.describeGeoMembers(args, c.writePoint, c.out.NullArray)
}

func (c *session) geoHash(args [][]byte) error {
	return c.describeGeoMembers(args, func(p geo.Point) {
		text := p.Hash()
		c.out.Bulk(text[:])
	}, c.out.Null)
}

func (c *session) describeGeoMembers(args [][]byte, write func(geo.Point), writeMissing func()) error {
	z, err := c.readZSet(args[1])
	c.out.Array(len(args) - 2)
	for _, member := range args[2:] {
		if p, found := z.locate(member); found {
			write(p)
		} else {
			writeMissing()
		}
	}
	return err
}
