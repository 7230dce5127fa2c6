package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var streamReadCommands = family{
	command.XRead:      func(c *session, args [][]byte) error { return c.xread(args, false) },
	command.XReadGroup: func(c *session, args [][]byte) error { return c.xread(args, true) },
}

// A streamReading is the arguments of XREAD or XREADGROUP.
type streamReading struct {
	inGroup         bool
	named           bool
	group, consumer []byte
	noAck, blocks   bool
	timeout         time.Duration
	count           int64 // 0 is no limit
	keys, ids       [][]byte
}

// A streamSource is one stream of a reading.
type streamSource struct {
	stream *stream.Stream // nil for a missing key
	group  *stream.Group
	after  stream.ID // for a group, the greatest ID asks for new entries, and any other for pending ones
}

func (r *streamReading) parse(c *session, words [][]byte) (err error) {
	for len(words) > 0 && err == nil && r.keys == nil {
		used := 2
		switch word, more := words[0], len(words)-1; {
		case more > 0 && resp.Is(word, "block"):
			r.blocks = true
			r.timeout, err = c.timeoutInMillis(words[1])
		case more > 0 && resp.Is(word, "count"):
			r.count, err = parseInt(words[1])
			r.count = max(r.count, 0)
		case more > 0 && resp.Is(word, "streams"):
			err = r.parseStreams(words[1:])
		case more > 1 && resp.Is(word, "group"):
			r.named, r.group, r.consumer, used = true, words[1], words[2], 3
			err = r.allow("GROUP")
		case resp.Is(word, "noack"):
			r.noAck, used = true, 1
			err = r.allow("NOACK")
		default:
			return resp.ErrSyntax
		}
		words = words[used:]
	}
	switch {
	case err != nil:
	case r.keys == nil:
		err = resp.ErrSyntax
	case r.inGroup && !r.named:
		err = resp.Error("ERR Missing GROUP option for XREADGROUP")
	}
	return err
}

func (c *session) timeoutInMillis(arg []byte) (time.Duration, error) {
	millis, err := parseIntOr(arg, "ERR timeout is not an integer or out of range")
	if err != nil {
		return 0, err
	}
	return c.timeoutOf(millis)
}

func (r *streamReading) allow(groupOption string) error {
	if r.inGroup {
		return nil
	}
	return resp.Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", groupOption)
}

func (r *streamReading) parseStreams(words [][]byte) error {
	switch half := len(words) / 2; {
	case len(words)%2 == 0:
		r.keys, r.ids = words[:half], words[half:]
		return nil
	case r.inGroup:
		return resp.Error("ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified.")
	}
	return resp.Error("ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified.")
}

func (c *session) plainStreamSource(key, id []byte) (from streamSource, err error) {
	from.stream, err = c.readStream(key)
	switch s := from.stream; {
	case err != nil:
	case isStreamSign(id, '>'):
		err = resp.Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case !isStreamSign(id, '$') && !isStreamSign(id, '+'):
		from.after, err = parseStreamID(id)
	case s == nil:
	case id[0] == '$':
		from.after = s.LastID
	case s.Len() > 0:
		from.after, _ = s.TopID().Previous()
	}
	return from, err
}

func (c *session) groupStreamSource(key, id, group []byte) (from streamSource, err error) {
	from.stream, from.group, err = c.editStreamGroup(key, group)
	switch {
	case err != nil:
	case from.group == nil:
		err = errNoStreamOrGroup(key, group) + " in XREADGROUP with GROUP option"
	case isStreamSign(id, '>'):
		from.after = stream.MaxID
	case isStreamSign(id, '$') || isStreamSign(id, '+'):
		err = resp.Errorf("ERR The %c ID is meaningless in the context of XREADGROUP: you want to read the history of this "+
			"consumer by specifying a proper ID, or use the > ID to get new messages. The %[1]c ID would just return an empty result set.", id[0])
	default:
		from.after, err = parseStreamID(id)
	}
	return from, err
}

func (c *session) xread(args [][]byte, inGroup bool) error {
	r := streamReading{inGroup: inGroup}
	err := r.parse(c, args[1:])
	sources := make([]streamSource, 0, 8)
	for i := 0; i < len(r.keys) && err == nil; i++ {
		var from streamSource
		if inGroup {
			from, err = c.groupStreamSource(r.keys[i], r.ids[i], r.group)
		} else {
			from, err = c.plainStreamSource(r.keys[i], r.ids[i])
		}
		sources = append(sources, from)
	}
	if err == nil && inGroup {
		err = c.reserveDelivery(&r, sources)
	}
	if err != nil {
		return err
	}
	start, served := c.out.Len(), 0
	for i, from := range sources {
		if c.serveStream(&r, r.keys[i], from) {
			served++
		}
	}
	switch {
	case served > 0 && c.out.RESP3:
		c.out.Wrap(start, resp.Map, served)
	case served > 0:
		c.out.Wrap(start, resp.Array, served)
	case !r.blocks || c.nested:
		c.out.NullArray()
	default:
		for i, from := range sources {
			if isStreamSign(r.ids[i], '$') {
				r.ids[i] = from.after.Append(nil) // when the command runs again, $ must mean what it means now
			}
		}
		return c.block(blockSpec{keys: r.keys, kind: kindStream, evenIfGone: inGroup, timeout: r.timeout})
	}
	return nil
}

// serveStream writes a key and its entries, unless it has nothing new.
func (c *session) serveStream(r *streamReading, key []byte, from streamSource) (served bool) {
	var consumer *stream.Consumer
	after, history := from.after, r.inGroup && from.after != stream.MaxID
	if r.inGroup {
		consumer = c.streamConsumer(key, from.group, r.consumer)
		if !history {
			after = from.group.LastID
		}
	}
	if from.stream == nil || !history && !after.Before(from.stream.TopID()) {
		return false
	}
	if !c.out.RESP3 {
		c.out.Array(2)
	}
	c.out.Bulk(key)
	first, _ := after.Next()
	switch {
	case !r.inGroup:
		c.writeStreamRange(from.stream, first, stream.MaxID, r.count)
		return true
	case history:
		c.redeliver(from, first, consumer, r.count)
	default:
		c.deliver(from, first, consumer, r)
	}
	c.db.annotated(key, "")
	return true
}

func (c *session) deliver(from streamSource, first stream.ID, consumer *stream.Consumer, r *streamReading) {
	page := c.beginStreamPage(r.count)
	for e := range from.stream.Range(first, stream.MaxID) {
		if from.group.Advance(e.ID); !r.noAck {
			from.group.Assign(stream.Pending{ID: e.ID, Owner: consumer, Time: c.engine.now, Count: 1})
			consumer.Active = c.engine.now
		}
		if !page.add(e) {
			break
		}
	}
	page.end()
}

func (c *session) redeliver(from streamSource, first stream.ID, consumer *stream.Consumer, count int64) {
	page := c.beginStreamPage(count)
	for p := range from.group.PendingFrom(first, consumer) {
		if e, found := from.stream.Get(p.ID); found {
			c.writeStreamEntry(e)
			p.Time, p.Count = c.engine.now, p.Count+1
			from.group.Assign(p)
		} else {
			c.out.Array(2)
			c.writeStreamID(p.ID)
			c.out.NullArray()
		}
		if !page.counted() {
			break
		}
	}
	page.end()
}
