package stream

import (
	"iter"
	"maps"
	"slices"
)

// Unknown stands for a count or a time that a group or consumer does not have.
const Unknown = -1

// Group is a consumer group: how far it has read, and what it has yet to acknowledge.
type Group struct {
	Name   string
	LastID ID
	// Read counts the entries ever added up to LastID, or is Unknown.
	Read int64

	stream    *Stream
	pending   index[delivery]
	consumers map[string]*Consumer
	// Deliveries refer to consumers by number, to stay free of pointers.
	numbered []*Consumer
	vacant   []int
}

// Consumer is a member of a group. Its times are in Unix milliseconds.
type Consumer struct {
	Name string
	// Seen is when it last asked for entries, and Active when it last got any, or Unknown.
	Seen, Active int64

	number  int
	pending index[struct{}]
}

type delivery struct {
	owner       int
	time, count int64
}

// Pending is an entry that was delivered Count times, last to Owner at Time, and is not acknowledged.
type Pending struct {
	ID          ID
	Owner       *Consumer
	Time, Count int64
}

// Group returns the group of that name, or nil.
func (s *Stream) Group(name []byte) *Group { return s.groups[string(name)] }

func (s *Stream) GroupCount() int { return len(s.groups) }

// Groups returns the groups in order of name.
func (s *Stream) Groups() []*Group { return byName(s.groups) }

func byName[V any](named map[string]V) []V {
	values := make([]V, 0, len(named))
	for _, name := range slices.Sorted(maps.Keys(named)) {
		values = append(values, named[name])
	}
	return values
}

// AddGroup adds a group whose name is not taken.
func (s *Stream) AddGroup(name []byte, lastID ID, read int64) *Group {
	g := &Group{Name: string(name), LastID: lastID, Read: read, stream: s, consumers: map[string]*Consumer{}}
	s.register(g)
	s.bytes += groupBytes + len(name)
	return g
}

func (s *Stream) register(g *Group) {
	if s.groups == nil {
		s.groups = map[string]*Group{}
	}
	s.groups[g.Name] = g
}

// Remove takes the group out of its stream.
func (g *Group) Remove() {
	s := g.stream
	delete(s.groups, g.Name)
	s.bytes -= groupBytes + len(g.Name) + int(g.pending.count)*pendingBytes
	for name := range g.consumers {
		s.bytes -= consumerBytes + len(name)
	}
}

func (g *Group) cloneFor(s *Stream) *Group {
	clone := *g
	clone.stream, clone.pending, clone.consumers = s, g.pending.share(), make(map[string]*Consumer, len(g.consumers))
	clone.numbered, clone.vacant = make([]*Consumer, len(g.numbered)), slices.Clone(g.vacant)
	for name, original := range g.consumers {
		c := *original
		c.pending = original.pending.share()
		clone.consumers[name], clone.numbered[c.number] = &c, &c
	}
	return &clone
}

// Consumer returns the consumer of that name, or nil.
func (g *Group) Consumer(name []byte) *Consumer { return g.consumers[string(name)] }

func (g *Group) ConsumerCount() int { return len(g.consumers) }

// Consumers returns the consumers in order of name.
func (g *Group) Consumers() []*Consumer { return byName(g.consumers) }

// AddConsumer adds a consumer whose name is not taken.
func (g *Group) AddConsumer(name []byte, seen int64) *Consumer {
	c := &Consumer{Name: string(name), Seen: seen, Active: Unknown, number: len(g.numbered)}
	if last := len(g.vacant) - 1; last >= 0 {
		c.number, g.vacant = g.vacant[last], g.vacant[:last]
	} else {
		g.numbered = append(g.numbered, nil)
	}
	g.consumers[c.Name], g.numbered[c.number] = c, c
	g.stream.bytes += consumerBytes + len(name)
	return c
}

// RemoveConsumer forgets a consumer and what it has pending.
func (g *Group) RemoveConsumer(c *Consumer) {
	for c.pending.count > 0 {
		g.Acknowledge(c.pending.first().id)
	}
	delete(g.consumers, c.Name)
	g.numbered[c.number], g.vacant = nil, append(g.vacant, c.number)
	g.stream.bytes -= consumerBytes + len(c.Name)
}

// PendingCount is the number of entries that the group has pending.
func (g *Group) PendingCount() int { return int(g.pending.count) }

// PendingCount is the number of entries that the consumer has pending.
func (c *Consumer) PendingCount() int { return int(c.pending.count) }

// PendingBounds returns the least and the greatest pending ID. There must be one.
func (g *Group) PendingBounds() (first, last ID) { return g.pending.first().id, g.pending.last().id }

// Pending looks up a pending entry.
func (g *Group) Pending(id ID) (p Pending, found bool) { return g.describe(g.pending.find(id)) }

func (g *Group) describe(d *item[delivery]) (p Pending, found bool) {
	if d == nil {
		return Pending{}, false
	}
	return Pending{d.id, g.numbered[d.value.owner], d.value.time, d.value.count}, true
}

// PendingFrom yields what one consumer has pending, or all if owner is nil, from an ID on.
// The group may be changed meanwhile.
func (g *Group) PendingFrom(from ID, owner *Consumer) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		for id, more := from, true; more; {
			if owner != nil {
				owned := owner.pending.ceiling(id)
				if owned == nil {
					return
				}
				id = owned.id
			}
			p, found := g.describe(g.pending.ceiling(id))
			if !found || !yield(p) {
				return
			}
			id, more = p.ID.Next()
		}
	}
}

// Assign makes an entry pending as p says, whoever had it.
func (g *Group) Assign(p Pending) {
	d, old := delivery{p.Owner.number, p.Time, p.Count}, g.pending.find(p.ID)
	if old == nil {
		g.pending.put(p.ID, d)
		p.Owner.pending.put(p.ID, struct{}{})
		g.stream.bytes += pendingBytes
		return
	}
	if old.value.owner != d.owner {
		g.numbered[old.value.owner].pending.delete(p.ID)
		p.Owner.pending.put(p.ID, struct{}{})
	}
	g.pending.update(p.ID, d)
}

// noOwner marks a delivery between AddUnowned and Adopt.
const noOwner = -1

// AddUnowned makes an entry pending for a load, which learns its owner later. The ID must be the greatest
// so far. Until each such entry has been adopted, the group is fit only for Adopt, AddConsumer and Remove.
func (g *Group) AddUnowned(id ID, time, count int64) (inOrder bool) {
	if last := g.pending.last(); last != nil && !last.id.Before(id) {
		return false
	}
	g.pending.put(id, delivery{noOwner, time, count})
	g.stream.bytes += pendingBytes
	return true
}

// Adopt gives an entry its owner, and reports false unless it is pending without one.
func (g *Group) Adopt(id ID, owner *Consumer) bool {
	d := g.pending.find(id)
	if d == nil || d.value.owner != noOwner {
		return false
	}
	g.pending.update(id, delivery{owner.number, d.value.time, d.value.count})
	owner.pending.put(id, struct{}{})
	return true
}

// Acknowledge ends an entry's being pending, and reports whether it was.
func (g *Group) Acknowledge(id ID) bool {
	p, found := g.Pending(id)
	if found {
		p.Owner.pending.delete(id)
		g.pending.delete(id)
		g.stream.bytes -= pendingBytes
	}
	return found
}

// Advance moves the group on to the entry that follows its LastID.
func (g *Group) Advance(id ID) {
	if s := g.stream; g.canCount() && !g.LastID.Before(s.FirstID()) {
		g.Read++
	} else {
		g.Read = s.addedUpTo(id)
	}
	g.LastID = id
}

// canCount reports whether Read is known and no deleted entry lies ahead to make it wrong.
func (g *Group) canCount() bool {
	deleted := g.stream.MaxDeletedID
	return g.Read != Unknown && (deleted == ID{} || deleted.Before(g.LastID))
}

// Lag returns how many entries the group has yet to read, unless deletions hide that.
func (g *Group) Lag() (lag int64, known bool) {
	s, read := g.stream, g.Read
	switch first := s.FirstID(); {
	case s.length == 0 || g.LastID.Before(first) && s.MaxDeletedID.Before(first):
		return int64(s.length), true
	case !g.canCount():
		read = s.addedUpTo(g.LastID)
	}
	return s.Added - read, read != Unknown
}

// addedUpTo counts the entries ever added up to an ID, in a stream that is not empty. That can be
// told only at its ends.
func (s *Stream) addedUpTo(id ID) int64 {
	first, gone := s.FirstID(), s.Added-int64(s.length)
	switch {
	case id != ID{} && id.Before(s.MaxDeletedID):
		return Unknown
	case id == s.LastID:
		return s.Added
	case first.Before(id) || !s.MaxDeletedID.Before(first):
		return Unknown
	case id == first:
		return gone + 1
	}
	return gone
}
