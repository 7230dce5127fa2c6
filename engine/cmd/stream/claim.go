package stream

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A streamClaim is what XCLAIM or XAUTOCLAIM does to the entries that it takes.
type streamClaim struct {
	stream  *stream.Stream
	group   *stream.Group
	owner   *stream.Consumer
	minIdle int64
	time    int64
	count   int64 // negative to count one more delivery
	justID  bool
	force   bool
	lastID  stream.ID
	changed bool
}

func findClaimedGroup(tx *keyspace.Tx, claim *streamClaim, args [][]byte) (err error) {
	claim.stream, claim.group, err = editGroup(tx, args[1], args[2])
	if err == nil && claim.group == nil {
		err = errNoStreamOrGroup(args[1], args[2])
	}
	return err
}

func (claim *streamClaim) parseOptions(words [][]byte, now int64) (err error) {
	for ; len(words) > 0 && err == nil; words = words[1:] {
		word, more := words[0], len(words) > 1
		switch {
		case resp.Is(word, "force"):
			claim.force = true
			continue
		case resp.Is(word, "justid"):
			claim.justID = true
			continue
		case more && resp.Is(word, "idle"):
			claim.time, err = cmd.ParseIntOr(words[1], "ERR Invalid IDLE option argument for XCLAIM")
			claim.time = now - claim.time
		case more && resp.Is(word, "time"):
			claim.time, err = cmd.ParseIntOr(words[1], "ERR Invalid TIME option argument for XCLAIM")
		case more && resp.Is(word, "retrycount"):
			claim.count, err = cmd.ParseIntOr(words[1], "ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case more && resp.Is(word, "lastid"):
			claim.lastID, err = parseID(words[1])
		default:
			return resp.Errorf("ERR Unrecognized XCLAIM option '%s'", resp.BeforeNUL(word))
		}
		words = words[1:]
	}
	if claim.time < 0 || claim.time > now {
		claim.time = now // the client's clock may be off
	}
	return err
}

// takePending gives an entry to the claim's owner and writes it.
func takePending(tx *keyspace.Tx, claim *streamClaim, p stream.Pending, e stream.Entry) {
	if claim.count >= 0 {
		p.Count = claim.count
	} else if !claim.justID {
		p.Count++
	}
	p.Owner, p.Time = claim.owner, claim.time
	claim.group.Assign(p)
	claim.owner.Active, claim.changed = tx.Keyspace.Now, true
	if claim.justID {
		writeID(tx, p.ID)
	} else {
		writeEntry(tx, e)
	}
}

func xclaim(tx *keyspace.Tx, args [][]byte) error {
	claim := streamClaim{time: tx.Keyspace.Now, count: -1}
	err := findClaimedGroup(tx, &claim, args)
	if err == nil {
		claim.minIdle, err = cmd.ParseIntOr(args[4], "ERR Invalid min-idle-time argument for XCLAIM")
	}
	ids, _ := appendIDs(make([]stream.ID, 0, 16), args[5:]) // the options start where the IDs end
	if err == nil {
		err = claim.parseOptions(args[5+len(ids):], tx.Keyspace.Now)
	}
	if err == nil {
		err = reserveClaim(tx, &claim, ids)
	}
	if err != nil {
		return err
	}
	g := claim.group
	if g.LastID.Before(claim.lastID) {
		g.LastID, claim.changed = claim.lastID, true
	}
	claim.owner = seeConsumer(tx, args[1], g, args[3])
	page := beginPage(tx, 0)
	for _, id := range ids {
		p, pending := g.Pending(id)
		switch e, exists := claim.stream.Get(id); {
		case !exists:
			claim.changed = g.Acknowledge(id) || claim.changed
		case !pending && claim.force:
			takePending(tx, &claim, stream.Pending{ID: id, Count: 1}, e)
			page.counted()
		case pending && idleSince(tx, p.Time) >= claim.minIdle:
			takePending(tx, &claim, p, e)
			page.counted()
		}
	}
	page.end()
	if claim.changed {
		tx.DB.Annotated(args[1], "")
	}
	return nil
}

func (claim *streamClaim) parseAutoOptions(words [][]byte) (count int64, err error) {
	count = 100
	for i := 0; i < len(words); i++ {
		switch {
		case resp.Is(words[i], "justid"):
			claim.justID = true
		case i+1 < len(words) && resp.Is(words[i], "count"):
			i++
			count, err = cmd.ParseIntIn(words[i], 1, math.MaxInt64/16)
			if err != nil {
				return 0, resp.Error("ERR COUNT must be > 0")
			}
		default:
			return 0, resp.ErrSyntax
		}
	}
	return count, nil
}

// attemptsPerClaim bounds how many pending entries XAUTOCLAIM looks at.
const attemptsPerClaim = 10

func xautoClaim(tx *keyspace.Tx, args [][]byte) (err error) {
	claim, from, count := streamClaim{time: tx.Keyspace.Now, count: -1}, stream.ID{}, int64(0)
	claim.minIdle, err = cmd.ParseIntOr(args[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM")
	if err == nil {
		from, err = parseStart(args[5])
	}
	if err == nil {
		count, err = claim.parseAutoOptions(args[6:])
	}
	if err == nil {
		err = findClaimedGroup(tx, &claim, args)
	}
	if err == nil {
		err = reserveAutoClaim(tx, &claim, from, count)
	}
	if err != nil {
		return err
	}
	claim.owner = seeConsumer(tx, args[1], claim.group, args[3])
	var cursor stream.ID
	var deleted []stream.ID
	tx.Out.Array(3)
	page, attempts := beginPage(tx, 0), attemptsPerClaim*count
	for p := range claim.group.PendingFrom(from, nil) {
		attempts--
		if attempts < 0 || int64(page.count+len(deleted)) == count {
			cursor = p.ID
			break
		}
		if e, exists := claim.stream.Get(p.ID); !exists {
			claim.group.Acknowledge(p.ID)
			deleted, claim.changed = append(deleted, p.ID), true
		} else if idleSince(tx, p.Time) >= claim.minIdle {
			takePending(tx, &claim, p, e)
			page.counted()
		}
	}
	page.end()
	end := tx.Out.Len()
	writeID(tx, cursor)
	tx.Out.MoveBack(end, page.start)
	tx.Out.Array(len(deleted))
	for _, id := range deleted {
		writeID(tx, id)
	}
	if claim.changed {
		tx.DB.Annotated(args[1], "")
	}
	return nil
}

func (claim *streamClaim) replyBytesOf(e stream.Entry) int {
	if claim.justID {
		return bytesPerID
	}
	return replyBytesOf(e)
}

// reserveClaim is for XCLAIM.
func reserveClaim(tx *keyspace.Tx, claim *streamClaim, ids []stream.ID) error {
	var reply, forced int
	for _, id := range ids {
		p, pending := claim.group.Pending(id)
		if pending && idleSince(tx, p.Time) >= claim.minIdle || !pending && claim.force {
			e, _ := claim.stream.Get(id)
			reply += claim.replyBytesOf(e)
			if !pending {
				forced++
			}
		}
	}
	return cmd.ReserveReply(tx, reply, forced*bytesPerPending)
}

// reserveAutoClaim is for XAUTOCLAIM, whose reply also lists the entries that are gone.
func reserveAutoClaim(tx *keyspace.Tx, claim *streamClaim, from stream.ID, count int64) error {
	reply, attempts := 0, attemptsPerClaim*count
	for p := range claim.group.PendingFrom(from, nil) {
		attempts--
		if attempts < 0 || count == 0 {
			break
		}
		if e, exists := claim.stream.Get(p.ID); !exists || idleSince(tx, p.Time) >= claim.minIdle {
			reply, count = reply+claim.replyBytesOf(e), count-1
		}
	}
	return cmd.ReserveReply(tx, reply, 0)
}
