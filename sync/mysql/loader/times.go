package loader

import (
	"context"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// A TIMESTAMP is an instant, which a key and JSON spell in UTC. The server reads and prints it as a wall time
// in the session's zone, where the hour before the clocks go back looks like the hour after.

// bindIn returns the query argument for a column's value, and whether the zone makes it ambiguous.
func bindIn(zone *schema.Zone, column *schema.Column, text []byte) (arg any, repeated bool) {
	if column == nil {
		return string(text), false
	}
	if column.Kind == schema.Timestamp {
		text, repeated = zone.AppendWall(nil, text)
	}
	return column.Bind(text), repeated
}

// A wallTime is the text of a field's TIMESTAMP.
type wallTime struct {
	field int
	text  string
}

// convertTimes rewrites a row's TIMESTAMP fields: for JSON in UTC, and otherwise as wall times in the plan's zone.
func (b *batch) convertTimes(row [][]byte) {
	toJSON := b.policy.Load.IsJSON()
	if toJSON && b.zone.IsUTC() || !toJSON && b.zone == b.settings.zone {
		return
	}
	b.times = b.times[:0]
	for i, text := range row {
		if b.fields[i].encoding != asInstant || text == nil {
			continue
		}
		times, repeated := b.zone.AppendUTC(b.times, text)
		row[i], b.times = times[len(b.times):], times
		switch {
		case !toJSON:
			row[i], _ = b.settings.zone.AppendWall(nil, row[i])
		case repeated:
			b.ambiguous = true
			if wall := (wallTime{i, string(text)}); len(b.instants[wall]) > 0 {
				row[i], b.instants[wall] = b.instants[wall][0], b.instants[wall][1:]
			}
		}
	}
}

// findInstants runs the query at a fixed offset, to learn what each ambiguous wall time stands for, in order.
// UNIX_TIMESTAMP would not do, since through a view or a derived table it too goes by the wall time.
func (b *batch) findInstants(ctx context.Context) (map[wallTime][][]byte, error) {
	fixed := batch{plan: b.plan, keys: b.keys, zone: b.presentOffset()}
	instants := map[wallTime][][]byte{}
	err := fixed.query(ctx, func(row [][]byte) error {
		for i, text := range row[b.read.leading:] {
			if fixed.fields[i].encoding != asInstant || text == nil {
				continue
			}
			utc, _ := fixed.zone.AppendUTC(nil, text)
			if wall, repeated := b.settings.zone.AppendWall(nil, utc); repeated {
				instants[wallTime{i, string(wall)}] = append(instants[wallTime{i, string(wall)}], utc)
			}
		}
		return nil
	})
	return instants, err
}
