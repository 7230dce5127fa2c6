package geo

import (
	"cmp"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/geo"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A geoSearch is the arguments of GEOSEARCH or one of its older forms.
type geoSearch struct {
	spec   *command.Spec
	source value.ZSet
	area   geo.Area
	unit   float64 // in metres

	fromMember, fromPoint, byRadius bool
	withDist, withHash, withCoord   bool
	direction                       int // 1 for ASC, -1 for DESC
	count                           int // 0 is all
	anyWillDo                       bool
	stores, storesDistance          bool
	destination                     []byte
}

// isModern reports whether the area is given by options, not by position.
func (s *geoSearch) isModern() bool {
	return s.spec == command.GeoSearch || s.spec == command.GeoSearchStore
}

// sourceOf returns the place of the key that is searched.
func sourceOf(spec *command.Spec) (at int) {
	if spec == command.GeoSearchStore {
		return 2
	}
	return 1
}

// parse needs the spec and the source.
func (s *geoSearch) parse(args [][]byte) error {
	if s.spec == command.GeoSearchStore {
		s.stores, s.destination = true, args[1]
	}
	words, err := s.parsePositional(args[sourceOf(s.spec)+1:])
	for len(words) > 0 && err == nil {
		var used int
		used, err = s.parseOption(words[0], words[1:])
		words = words[used:]
	}
	return cmp.Or(err, s.check(args[0]))
}

func (s *geoSearch) parsePositional(words [][]byte) (options [][]byte, err error) {
	switch {
	case s.isModern():
		return words, nil
	case s.spec == command.GeoRadius || s.spec == command.GeoRadiusRO:
		s.area.Center, err = parsePoint(words)
		return words[4:], cmp.Or(err, s.parseRadius(words[2:]))
	case s.source.Len() == 0:
		return words[3:], nil
	}
	return words[3:], cmp.Or(s.centerOn(words[0]), s.parseRadius(words[1:]))
}

func (s *geoSearch) centerOn(member []byte) error {
	var found bool
	s.area.Center, found = locate(&s.source, member)
	if !found && s.source.Len() > 0 {
		return resp.Error("ERR could not decode requested zset member")
	}
	return nil
}

func (s *geoSearch) parseRadius(words [][]byte) (err error) {
	radius, ok := resp.ParseFloat(words[0])
	switch {
	case !ok:
		return resp.Error("ERR need numeric radius")
	case radius < 0:
		return resp.Error("ERR radius cannot be negative")
	}
	s.unit, err = parseUnit(words[1])
	s.byRadius, s.area.HalfWidth, s.area.HalfHeight = true, radius*s.unit, radius*s.unit
	return err
}

func (s *geoSearch) parseBox(words [][]byte) (err error) {
	width, widthOK := resp.ParseFloat(words[0])
	height, heightOK := resp.ParseFloat(words[1])
	switch {
	case !widthOK:
		return resp.Error("ERR need numeric width")
	case !heightOK:
		return resp.Error("ERR need numeric height")
	case width < 0 || height < 0:
		return resp.Error("ERR height or width cannot be negative")
	}
	s.unit, err = parseUnit(words[2])
	s.area.Box, s.area.HalfWidth, s.area.HalfHeight = true, width*s.unit/2, height*s.unit/2
	return err
}

// parseOption returns how many words it used, the option's own among them.
func (s *geoSearch) parseOption(word []byte, rest [][]byte) (used int, err error) {
	switch {
	case resp.Is(word, "withdist"):
		s.withDist = true
	case resp.Is(word, "withhash"):
		s.withHash = true
	case resp.Is(word, "withcoord"):
		s.withCoord = true
	case resp.Is(word, "any"):
		s.anyWillDo = true
	case resp.Is(word, "asc"):
		s.direction = 1
	case resp.Is(word, "desc"):
		s.direction = -1
	case resp.Is(word, "storedist") && s.spec == command.GeoSearchStore:
		s.storesDistance = true
	case resp.Is(word, "count") && len(rest) > 0:
		count, err := cmd.ParseInt(rest[0])
		s.count = int(count)
		if err == nil && count <= 0 {
			err = resp.Error("ERR COUNT must be > 0")
		}
		return 2, err
	case s.isModern():
		return s.parseAreaOption(word, rest)
	case (resp.Is(word, "store") || resp.Is(word, "storedist")) && len(rest) > 0 && s.spec.Is(command.Write):
		s.stores, s.storesDistance, s.destination = true, resp.Is(word, "storedist"), rest[0]
		return 2, nil
	default:
		return 0, resp.ErrSyntax
	}
	return 1, nil
}

func (s *geoSearch) parseAreaOption(word []byte, rest [][]byte) (used int, err error) {
	switch {
	case resp.Is(word, "frommember") && len(rest) >= 1 && !s.fromPoint:
		s.fromMember = true
		return 2, s.centerOn(rest[0])
	case resp.Is(word, "fromlonlat") && len(rest) >= 2 && !s.fromMember:
		s.fromPoint = true
		s.area.Center, err = parsePoint(rest)
		return 3, err
	case resp.Is(word, "byradius") && len(rest) >= 2 && !s.area.Box:
		return 3, s.parseRadius(rest)
	case resp.Is(word, "bybox") && len(rest) >= 3 && !s.byRadius:
		return 4, s.parseBox(rest)
	}
	return 0, resp.ErrSyntax
}

func (s *geoSearch) check(name []byte) error {
	switch {
	case s.stores && (s.withDist || s.withHash || s.withCoord):
		subject := "STORE option in GEORADIUS"
		if s.isModern() {
			subject = "GEOSEARCHSTORE"
		}
		return resp.Errorf("ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", subject)
	case s.isModern() && !s.fromMember && !s.fromPoint:
		return resp.Errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", name)
	case s.isModern() && !s.byRadius && !s.area.Box:
		return resp.Errorf("ERR exactly one of BYRADIUS and BYBOX can be specified for %s", name)
	case s.anyWillDo && s.count == 0:
		return resp.Error("ERR the ANY argument requires COUNT argument")
	}
	return nil
}
