package upstream

import (
	"cmp"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// An errand is a request of the sidecar's own. Its reply is that of its first command or, if it is
// atomic, EXEC's.
type errand struct {
	requests []words
	// compose, if set, makes the requests for the server that a link has reached.
	compose func(l *link) []words
	atomic  bool
	// link is the one that brought the reply.
	link *link
}

func (e *errand) encode(l *link, w *resp.Writer) int {
	requests := e.requests
	if e.compose != nil {
		<-l.greeted
		requests = e.compose(l)
	}
	if e.atomic {
		requests = append(append([]words{{"MULTI"}}, requests...), words{"EXEC"})
	}
	for _, request := range requests {
		request.appendTo(w)
	}
	return len(requests)
}

func (e *errand) decode(l *link, replies []Reply) Reply {
	if e.link = l; !e.atomic {
		return replies[0]
	} else if refusal := firstError(replies); refusal != nil {
		return refusal
	}
	return replies[len(replies)-1]
}

// errands returns a convoy for work that can do without a node that is in trouble.
func (s *Store) errands() *convoy {
	c := s.newConvoy(nil)
	c.brief = true
	return &c
}

// addErrand dispatches one. Unless it says that it writes, it is sent again if its reply is lost.
func (c *convoy) addErrand(db, slot int, e *errand) {
	o := c.add()
	o.compound, o.dialect, o.slot = e, dialect{db: int32(db)}, int16(slot)
	c.dispatch(o)
}

func (c *convoy) addRequest(db, slot int, request ...string) {
	c.addErrand(db, slot, &errand{requests: []words{request}})
}

func (s *Store) askOne(db, slot int, request words) Reply {
	c := s.errands()
	c.addRequest(db, slot, request...)
	c.run()
	return c.ops[0].reply
}

// firstFailure takes a convoy that has run.
func (c *convoy) firstFailure() (err error) {
	for _, o := range c.ops {
		err = cmp.Or(err, o.reply.Err())
	}
	return err
}

// linkOf returns the link that answered an errand, if its reply is no error.
func (c *convoy) linkOf(i int) *link {
	e, _ := c.ops[i].compound.(*errand)
	return e.link
}
