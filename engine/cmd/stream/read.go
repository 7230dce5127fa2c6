package stream

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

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

func (r *streamReading) parse(tx *keyspace.Tx, words [][]byte) (err error) {
	for len(words) > 0 && err == nil && r.keys == nil {
		used := 2
		switch word, more := words[0], len(words)-1; {
		case more > 0 && resp.Is(word, "block"):
			r.blocks = true
			r.timeout, err = cmd.TimeoutInMillis(tx, words[1])
		case more > 0 && resp.Is(word, "count"):
			r.count, err = cmd.ParseInt(words[1])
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

func plainStreamSource(tx *keyspace.Tx, key, id []byte) (from streamSource, err error) {
	from.stream, err = readStream(tx, key)
	switch s := from.stream; {
	case err != nil:
	case isSign(id, '>'):
		err = resp.Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case !isSign(id, '$') && !isSign(id, '+'):
		from.after, err = parseID(id)
	case s == nil:
	case id[0] == '$':
		from.after = s.LastID
	case s.Len() > 0:
		from.after, _ = s.TopID().Previous()
	}
	return from, err
}

func groupStreamSource(tx *keyspace.Tx, key, id, group []byte) (from streamSource, err error) {
	from.stream, from.group, err = editGroup(tx, key, group)
	switch {
	case err != nil:
	case from.group == nil:
		err = errNoStreamOrGroup(key, group) + " in XREADGROUP with GROUP option"
	case isSign(id, '>'):
		from.after = stream.MaxID
	case isSign(id, '$') || isSign(id, '+'):
		err = resp.Errorf("ERR The %c ID is meaningless in the context of XREADGROUP: you want to read the history of this "+
			"consumer by specifying a proper ID, or use the > ID to get new messages. The %[1]c ID would just return an empty result set.", id[0])
	default:
		from.after, err = parseID(id)
	}
	return from, err
}

func xreadGroup(tx *keyspace.Tx, args [][]byte) error { return xread(tx, args, true) }

func xread(tx *keyspace.Tx, args [][]byte, inGroup bool) error {
	r := streamReading{inGroup: inGroup}
	err := r.parse(tx, args[1:])
	sources := make([]streamSource, 0, 8)
	for i := 0; i < len(r.keys) && err == nil; i++ {
		var from streamSource
		if inGroup {
			from, err = groupStreamSource(tx, r.keys[i], r.ids[i], r.group)
		} else {
			from, err = plainStreamSource(tx, r.keys[i], r.ids[i])
		}
		sources = append(sources, from)
	}
	if err == nil && inGroup {
		err = reserveDelivery(tx, &r, sources)
	}
	if err != nil {
		return err
	}
	start, served := tx.Out.Len(), 0
	for i, from := range sources {
		if serveStream(tx, &r, r.keys[i], from) {
			served++
		}
	}
	switch {
	case served > 0 && tx.Out.RESP3:
		tx.Out.Wrap(start, resp.Map, served)
	case served > 0:
		tx.Out.Wrap(start, resp.Array, served)
	case !r.blocks || tx.Nested:
		tx.Out.NullArray()
	default:
		for i, from := range sources {
			if isSign(r.ids[i], '$') {
				r.ids[i] = from.after.Append(nil) // when the command runs again, $ must mean what it means now
			}
		}
		return tx.Block(keyspace.BlockSpec{Keys: r.keys, Kind: keyspace.KindStream, EvenIfGone: inGroup, Timeout: r.timeout})
	}
	return nil
}

// serveStream writes a key and its entries, unless it has nothing new.
func serveStream(tx *keyspace.Tx, r *streamReading, key []byte, from streamSource) (served bool) {
	var consumer *stream.Consumer
	after, history := from.after, r.inGroup && from.after != stream.MaxID
	if r.inGroup {
		consumer = seeConsumer(tx, key, from.group, r.consumer)
		if !history {
			after = from.group.LastID
		}
	}
	if from.stream == nil || !history && !after.Before(from.stream.TopID()) {
		return false
	}
	if !tx.Out.RESP3 {
		tx.Out.Array(2)
	}
	tx.Out.Bulk(key)
	first, _ := after.Next()
	switch {
	case !r.inGroup:
		writeRange(tx, from.stream, first, stream.MaxID, r.count)
		return true
	case history:
		redeliver(tx, from, first, consumer, r.count)
	default:
		deliver(tx, from, first, consumer, r)
	}
	tx.DB.Annotated(key, "")
	return true
}

func deliver(tx *keyspace.Tx, from streamSource, first stream.ID, consumer *stream.Consumer, r *streamReading) {
	page := beginPage(tx, r.count)
	for e := range from.stream.Range(first, stream.MaxID) {
		from.group.Advance(e.ID)
		if !r.noAck {
			from.group.Assign(stream.Pending{ID: e.ID, Owner: consumer, Time: tx.Keyspace.Now, Count: 1})
			consumer.Active = tx.Keyspace.Now
		}
		if !page.add(e) {
			break
		}
	}
	page.end()
}

func redeliver(tx *keyspace.Tx, from streamSource, first stream.ID, consumer *stream.Consumer, count int64) {
	page := beginPage(tx, count)
	for p := range from.group.PendingFrom(first, consumer) {
		if e, found := from.stream.Get(p.ID); found {
			writeEntry(tx, e)
			p.Time, p.Count = tx.Keyspace.Now, p.Count+1
			from.group.Assign(p)
		} else {
			tx.Out.Array(2)
			writeID(tx, p.ID)
			tx.Out.NullArray()
		}
		if !page.counted() {
			break
		}
	}
	page.end()
}

// reserveDelivery is for XREADGROUP.
func reserveDelivery(tx *keyspace.Tx, r *streamReading, sources []streamSource) error {
	if tx.Session == nil {
		return nil
	}
	var reply, pending int
	for _, from := range sources {
		bytes, entries := r.measureDelivery(from)
		reply += bytes
		if from.after == stream.MaxID && !r.noAck {
			pending += entries * bytesPerPending
		}
	}
	return cmd.ReserveReply(tx, reply, pending)
}

// measureDelivery returns a little more than what one stream adds to the reply.
func (r *streamReading) measureDelivery(from streamSource) (bytes, entries int) {
	add := func(e stream.Entry) (more bool) {
		bytes, entries = bytes+replyBytesOf(e), entries+1
		return int64(entries) != r.count
	}
	if from.after == stream.MaxID {
		if first, ok := from.group.LastID.Next(); ok {
			from.stream.Range(first, stream.MaxID)(add)
		}
	} else if consumer := from.group.Consumer(r.consumer); consumer != nil {
		first, _ := from.after.Next()
		for p := range from.group.PendingFrom(first, consumer) {
			if e, _ := from.stream.Get(p.ID); !add(e) {
				break
			}
		}
	}
	return bytes, entries
}
