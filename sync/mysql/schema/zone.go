package schema

import (
	"sort"
	"time"

	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
)

// Zone is a time zone, as offsets in seconds east of UTC. Wall times are counted like Unix times.
type Zone struct {
	name    string   // what a session's time_zone is set to; "" if the server does not know the zone
	periods []period // cover the range of TIMESTAMP, in order
	// beyond has the rules outside that range, if the zone has a name.
	beyond *time.Location
}

type period struct{ start, offset int64 }

// timestampEnd is where TIMESTAMP, and with it a server's knowledge of zones, ends.
const timestampEnd = 1 << 31

// UTC is the zone of a new session.
var UTC = FixedZone(0)

// FixedZone returns the zone that always has one offset, in whole minutes.
func FixedZone(offset int64) *Zone {
	return &Zone{name: string(appendOffset(nil, offset)), periods: []period{{0, offset / 60 * 60}}}
}

func appendOffset(dst []byte, offset int64) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	return appendPadded(append(appendPadded(append(dst, sign), uint64(offset/3600), 2), ':'), uint64(offset/60%60), 2)
}

// ParseZone reads an offset or a name, by the rules that Tiercel has built in.
func ParseZone(text string) (*Zone, error) {
	offset, location, err := dsn.ParseZone(text)
	if err != nil {
		return nil, err
	} else if location == nil {
		return FixedZone(offset), nil
	}
	z := &Zone{beyond: location}
	for at := time.Unix(0, 0).In(location); !at.IsZero() && at.Unix() < timestampEnd; _, at = at.ZoneBounds() {
		_, offset := at.Zone()
		z.add(at.Unix(), int64(offset))
	}
	return z, nil
}

func (z *Zone) add(start, offset int64) {
	if n := len(z.periods); n == 0 || z.periods[n-1].offset != offset {
		z.periods = append(z.periods, period{start, offset})
	}
}

// Name is what a session's time_zone is set to, or "" if the server does not know the zone.
func (z *Zone) Name() string { return z.name }

// Varies reports whether the zone has had several offsets since 1970.
func (z *Zone) Varies() bool { return len(z.periods) > 1 }

// IsUTC reports whether the zone's offset is always 0.
func (z *Zone) IsUTC() bool { return !z.Varies() && z.periods[0].offset == 0 }

// OffsetAt returns the offset at a Unix time.
func (z *Zone) OffsetAt(unix int64) int64 {
	if z.beyond != nil && (unix < 0 || unix >= timestampEnd) {
		_, offset := time.Unix(unix, 0).In(z.beyond).Zone()
		return int64(offset)
	}
	if unix >= timestampEnd && z.Varies() {
		unix = lastLikeDay(unix)
	}
	after := sort.Search(len(z.periods), func(i int) bool { return z.periods[i].start > unix })
	return z.periods[max(after-1, 0)].offset
}

// lastLikeDay moves a time to the last year within range in which its date is the same day of the
// week, which is all that rules such as "the last Sunday in March" look at.
func lastLikeDay(unix int64) int64 {
	t := time.Unix(unix, 0).UTC()
	for year := 2037; ; year-- {
		if like := t.AddDate(year-t.Year(), 0, 0); like.Weekday() == t.Weekday() {
			return like.Unix()
		}
	}
}

// offsetOf returns the offset of a wall time, and whether the clocks went back so that it came twice.
// Such a time, and one that they skipped, has the offset from before the change.
func (z *Zone) offsetOf(wall int64) (offset int64, repeated bool) {
	const day = 24 * 60 * 60
	before, after := z.OffsetAt(wall-day), z.OffsetAt(wall+day)
	if before == after || z.OffsetAt(wall-after) != after {
		return before, false
	}
	if z.OffsetAt(wall-before) != before {
		return after, false
	}
	return before, true
}

// parseTime reads a DATETIME or TIMESTAMP as the server prints it, without its fraction. A zero date is no time.
func parseTime(text []byte) (seconds int64, ok bool) {
	t, err := time.Parse(time.DateTime, string(text[:min(len(text), len(time.DateTime))]))
	return t.Unix(), err == nil
}

// appendShifted appends a time with other whole seconds, unless that would need a year of more than four digits.
func appendShifted(dst, text []byte, seconds int64) []byte {
	t := time.Unix(seconds, 0).UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return append(dst, text...)
	}
	return append(t.AppendFormat(dst, time.DateTime), text[len(time.DateTime):]...)
}

// AppendUTC appends a wall time as it is in UTC, and reports whether it may as well have been an hour or so later.
func (z *Zone) AppendUTC(dst, text []byte) (_ []byte, repeated bool) {
	wall, ok := parseTime(text)
	if !ok {
		return append(dst, text...), false
	}
	offset, repeated := z.offsetOf(wall)
	return appendShifted(dst, text, wall-offset), repeated
}

// AppendWall appends a time in UTC as the zone's clocks show it, and reports whether they show that twice.
func (z *Zone) AppendWall(dst, text []byte) (_ []byte, repeated bool) {
	unix, ok := parseTime(text)
	if !ok {
		return append(dst, text...), false
	}
	wall := unix + z.OffsetAt(unix)
	_, repeated = z.offsetOf(wall)
	return appendShifted(dst, text, wall), repeated
}

// AppendOffset appends what ends a wall time in RFC 3339: Z, or an offset such as +08:00.
func (z *Zone) AppendOffset(dst, text []byte) []byte {
	if z.IsUTC() {
		return append(dst, 'Z')
	}
	wall, ok := parseTime(text)
	if offset, _ := z.offsetOf(wall); ok && offset != 0 {
		return appendOffset(dst, offset)
	}
	return append(dst, 'Z')
}
