package upstream

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// A setback is why an op has no reply yet.
type setback struct {
	kind setbackKind
	err  error
}

type setbackKind uint8

const (
	none       setbackKind = iota
	unshared               // the read that it waited for brought nothing
	unsent                 // no server saw it
	refused                // a server did not run it, for a reason that passes
	redirected             // a server did not run it, and named another
	lost                   // it was sent, and the link ended before the reply
)

const maxRedirects = 16

const errMoving resp.Error = "TRYAGAIN the command was not run, because its key is moving between the upstream's nodes"

// passingErrors are what a server says in place of running a command. They are spelled out, since
// a script can return an error of its own with the same code after it has written.
var passingErrors = []string{
	"-TRYAGAIN Multiple keys request", "-CLUSTERDOWN ", "-LOADING Redis is loading", "-LOADING Valkey is loading",
	"-MASTERDOWN Link with MASTER", "-READONLY You can't write against a read only replica",
}

// settle gives an op that has arrived its reply, or else a setback.
func (c *convoy) settle(o *op) bool {
	p := o.parcel
	switch {
	case o.reply != nil || o.setback.kind != none:
	case p == nil:
		if o.reply = o.fill.shared(); o.reply == nil {
			o.setback.kind = unshared
		}
	case int(o.end) > len(p.ends) && p.written:
		o.setback = setback{lost, p.err}
	case int(o.end) > len(p.ends):
		o.setback = setback{unsent, p.err}
	case int(o.end) > p.timely && o.way != replicaWay:
		// What a former primary has run is in no other server. Only its refusals can be believed.
		if !slices.ContainsFunc(p.replies(int(o.first), int(o.end)), func(r Reply) bool { return c.isSetback(o, r) }) {
			o.setback = setback{lost, errDemoted}
		}
	case o.compound == nil:
		if reply := p.reply(int(o.first)); reply[0] != '-' || !c.isSetback(o, reply) {
			o.reply = reply
		}
	default:
		replies := p.replies(int(o.first), int(o.end))
		if slices.ContainsFunc(replies, func(r Reply) bool { return c.isSetback(o, r) }) {
			break
		}
		if reply := o.compound.decode(p.link, replies); reply.isError() && o.wantsRetry() {
			o.setback = setback{refused, reply.Err()}
		} else {
			o.reply = reply
		}
	}
	return o.reply != nil
}

func (c *convoy) isSetback(o *op, reply Reply) bool {
	n := o.parcel.link.node
	switch moved := reply.begins("-MOVED "); {
	case c.table.slots != nil && (moved || reply.begins("-ASK ")):
		fields := strings.Fields(reply.Text())
		colon := strings.LastIndexByte(fields[len(fields)-1], ':')
		slot, err := strconv.ParseUint(fields[min(1, len(fields)-1)], 10, 14)
		if len(fields) != 3 || colon < 0 || err != nil {
			return false
		}
		n.counts.redirects.Add(1)
		o.node, o.asking = c.store.nodeAt(n.resolve(fields[2][:colon], fields[2][colon+1:])), !moved
		if o.setback = (setback{redirected, reply.Err()}); o.node.demoted.Load() {
			o.node, o.setback = n, setback{refused, errMoving} // until a survey shows which of them is right
			c.store.wantSurvey.Wake()
		} else if moved {
			c.store.moved(int(slot), o.node)
		}
	case slices.ContainsFunc(passingErrors, reply.begins):
		if reply.begins("-READONLY") && o.parcel.link.isOpen() {
			n.renew(nil) // the name may lead to the new primary by now
		}
		o.setback = setback{refused, reply.Err()}
		c.store.wantSurvey.Wake()
	default:
		return false
	}
	return true
}

// moved follows one slot at once, and has the rest looked up.
func (s *Store) moved(slot int, to *node) {
	s.wantSurvey.Wake()
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table.Load()
	if i := slices.IndexFunc(t.shards, func(sh shard) bool { return sh.primary == to }); i >= 0 && t.slots != nil && int(t.slots[slot]) != i+1 {
		slots := *t.slots
		slots[slot] = uint16(i + 1)
		s.table.Store(&table{shards: t.shards, slots: &slots})
	}
}

// recover sends again, in their order, the ops that may be, and gives the others with a setback
// an error. Every op must have arrived. It reports whether any is under way again.
func (c *convoy) recover() (again bool) {
	ops, troubled := c.ops[c.head:], false
	for i := range ops {
		troubled = !c.settle(&ops[i]) || troubled
	}
	if !troubled {
		return false
	}
	if c.troubleSince.IsZero() {
		c.troubleSince = time.Now()
	}
	c.giveUpHopeless(ops)
	rereadBehindWrites(ops)
	if slices.ContainsFunc(ops, func(o op) bool { return o.setback.kind == refused || o.setback.kind == unsent || o.redirects > 2 }) {
		syncx.Sleep(c.store.ctx, min(max(time.Since(c.troubleSince)/2, time.Millisecond), redialAfter))
	}
	c.reroute()
	for i := range ops {
		if o := &ops[i]; o.reply == nil {
			if o.parcel != nil {
				c.letGo(o)
			}
			if o.setback.kind == redirected {
				o.redirects++
			} else if o.slot != noSlot {
				o.node, o.asking = nil, false
			}
			if o.way == replicaWay {
				o.way = sharedWay
			}
			o.parcel, o.fill, o.setback, again = nil, nil, setback{}, true
			c.dispatch(o)
		}
	}
	c.flush()
	return again
}

// giveUpHopeless goes backwards, since an op must not run after a later write to one of its keys has.
func (c *convoy) giveUpHopeless(ops []op) {
	var later keySet
	for i := len(ops) - 1; i >= 0; i-- {
		o := &ops[i]
		ran := o.reply != nil && o.parcel != nil || o.setback.kind == lost
		// No write to its key was sent behind a read that was shared.
		if o.reply == nil && o.setback.kind != unshared && (!c.mayRepeat(o) || later.overlaps(o)) {
			if o.reply = o.failure(); o.parcel != nil {
				o.parcel.link.node.counts.failures.Add(1)
			}
			c.store.failures.Add(1)
		}
		if ran && o.writes {
			later.add(o)
		}
	}
}

// rereadBehindWrites takes back the replies that should have seen a write that is yet to run.
func rereadBehindWrites(ops []op) {
	var pending keySet
	for i := range ops {
		switch o := &ops[i]; {
		case o.reply == nil && o.writes:
			pending.add(o)
		case o.reply != nil && o.parcel != nil && !o.writes && o.setback.kind == none && pending.overlaps(o):
			o.reply = nil
		}
	}
}

func (c *convoy) mayRepeat(o *op) bool {
	kind := o.setback.kind
	switch {
	case o.way == watchingWay || c.store.ctx.Err() != nil || o.parcel != nil && o.parcel.refused || o.refusedDatabase() != nil:
		return false
	case kind == redirected:
		return o.redirects < maxRedirects
	case kind == lost && (o.writes || o.way == patientWay):
		return false
	case time.Since(c.troubleSince) >= c.patience():
		return false
	case o.parcel != nil:
		return o.parcel.link.node.trouble.outlasting(c.patience()) == nil
	case len(c.table.shards) == 0:
		return c.store.lost.outlasting(c.patience()) == nil
	}
	return len(c.store.table.Load().shards) > 0 && c.store.table.Load() != c.table
}

// failure is the reply to an op that will not be sent again.
func (o *op) failure() Reply {
	switch s := o.setback; {
	case s.kind == lost && o.writes:
		return errorReply(resp.Errorf("ERR the connection to the upstream was lost, and the command may or may not have run: %v", s.err))
	case o.way == watchingWay:
		return nullArray(o.dialect) // what was watched may have changed unseen
	case s.kind == refused:
		return errorReply(s.err)
	case s.kind == redirected:
		return errorReply(errMoving)
	default:
		return errorReply(unreachable(s.err))
	}
}

func nullArray(d dialect) Reply {
	w := resp.Writer{RESP3: d.resp3}
	w.NullArray()
	return w.Buf
}

// A keySet holds what some ops touch.
type keySet struct {
	keys map[string]bool
	// slots stands for the keys of those that may touch more than they name.
	slots, anyKey map[int16]bool
}

// touched returns nil for an op whose keys are not all known.
func (o *op) touched() []command.Key {
	if o.compound != nil || o.spec.Group == command.GroupScripting {
		return nil
	}
	return o.spec.AppendKeys(nil, o.args)
}

func (s *keySet) add(o *op) {
	if s.keys == nil {
		*s = keySet{map[string]bool{}, map[int16]bool{}, map[int16]bool{}}
	}
	keys := o.touched()
	for _, key := range keys {
		s.keys[string(o.args[key.Index])] = true
	}
	s.anyKey[o.slot], s.slots[o.slot] = true, s.slots[o.slot] || len(keys) == 0
}

func (s *keySet) overlaps(o *op) bool {
	if o.spec == nil || !s.anyKey[o.slot] {
		return false
	}
	keys := o.touched()
	return s.slots[o.slot] || len(keys) == 0 || slices.ContainsFunc(keys, func(key command.Key) bool { return s.keys[string(o.args[key.Index])] })
}
