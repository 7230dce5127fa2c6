package upstream

import (
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// watch borrows a link until the transaction ends. The client's other commands stay on the shared ones.
func (s *session) watch(call *l2.Call, out *resp.Writer) error {
	slot := s.slotOfKey(call.Args[1])
	if s.watching != nil && slot != s.watchedSlot {
		return errCrossSlot
	}
	o := s.newOp(call)
	defer s.retire(1)
	if o.slot, o.writes = slot, false; s.watching != nil {
		_ = s.watching.speak(s.dialect) // a failure ends the link, and EXEC will say so
		o.way, o.node = watchingWay, s.watching.node
	} else if o.way == sharedWay {
		o.way = borrowedWay
	}
	switch reply := s.runAlone(o); {
	case reply.isError():
		return reply.Err()
	case reply.IsNull():
		s.watching.close() // the key has moved, so EXEC must fail
	default:
		s.watching, s.watchedSlot = o.parcel.link, slot
		s.client.Watched.Add(int32(len(call.Args) - 1))
	}
	out.OK()
	return nil
}

func (s *session) unwatch(_ *l2.Call, out *resp.Writer) error {
	s.endWatch(false)
	out.OK()
	return nil
}

// endWatch lets go of the watching link. Unless an EXEC has run there, it still watches.
func (s *session) endWatch(executed bool) {
	l := s.watching
	if l == nil {
		return
	}
	s.client.Watched.Store(0)
	if s.watching = nil; !executed {
		l.post(words{"UNWATCH"})
	}
	if s.own[l.node] != l {
		l.node.giveBack(l)
	}
}
