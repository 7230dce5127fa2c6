package invalidate

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate/windows"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// windowShare is the part of Config.Memory for the spans of pages and rankings.
const windowShare = 128

// A windowing is how a plan's changes reach only some keys of a group. Its window is nil if they reach all.
type windowing struct {
	window *source.Window
	serial uint64 // no other plan has it
}

// newWindowing is for a process that makes all the store's copies itself, which a fleet's leader does not.
func (inv *Invalidator) newWindowing(plan *Plan) windowing {
	if inv.role != alone || plan.Window == nil || plan.parents > 0 {
		return windowing{}
	}
	return windowing{plan.Window, inv.plansWithWindows.Add(1)}
}

// BeginCopy must come before a load looks at its key's LastChange. A change that is marked later then finds the key, and
// revokes its lease. The result is for StoredCopy.
func (p *Policy) BeginCopy(plan *Plan, key string) *windows.Copy {
	if plan.window == nil {
		return nil
	}
	hash := plan.KeyGroupHash(unsafex.Bytes(key), policy.SubsetOf(plan.Rules[0].Placeholders...))
	return p.inv.windows.Begin(windows.Group{Plan: plan.serial, Hash: hash}, key, p.inv.Memory/windowShare)
}

// StoredCopy spares a stored value the changes outside its span.
func (p *Policy) StoredCopy(c *windows.Copy, span *source.Span) {
	if c != nil && span != nil {
		p.inv.windows.Stored(c, *span)
	}
}

// addMoves notes where a changed row was and is in the order, or reports that the log does not show it.
func (s *sink) addMoves(r *rule, row source.Row) (known bool) {
	d, n := &s.pending, len(r.Columns)
	first := len(d.moves)
	for _, image := range [][]source.Value{row.Old, row.New} {
		if image == nil {
			continue
		}
		position, ok := d.plan.window.Position(image[n])
		if !ok || slices.ContainsFunc(image[:n], isUnknown) {
			return false
		}
		if !s.setTexts(image[:n]) {
			continue // no key holds NULL
		}
		for i, placeholder := range r.Placeholders {
			s.values[placeholder] = s.texts[i]
		}
		hash := d.plan.GroupHash(s.values[:len(d.p.policy.Pattern.Names())], r.gives)
		d.moves = append(d.moves, windows.Move{Group: windows.Group{Plan: d.plan.serial, Hash: hash}, From: position, To: position})
	}
	if both := d.moves[first:]; len(both) == 2 && d.plan.window.Unfiltered && slices.EqualFunc(row.Old[:n], row.New[:n], source.Value.Equal) {
		both[0].To, both[0].Stays, d.moves = both[1].To, true, d.moves[:first+1]
	}
	return true
}

// reachedByMoves returns the only keys that need be dropped, if those are known. It must follow the marks.
func (d *invalidation) reachedByMoves() (keys []cache.Key, known bool) {
	if len(d.moves) == 0 {
		return nil, false
	}
	names, known := d.p.inv.windows.Take(d.moves, d.p.inv.Memory/windowShare)
	for _, name := range names {
		keys = append(keys, d.p.Key(name))
	}
	return keys, known
}
