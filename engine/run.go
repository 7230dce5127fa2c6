package engine

import (
	"cmp"
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// run is the one way in which a call runs, once it has passed checkOOM. It appends the reply, unless the call blocks
// or is postponed.
//
// It goes on to the plain calls behind, for as long as nothing has to happen between two, and returns how many of
// those it has answered. They share the setting up, which would add a sixth to the cost of each GET.
func (c *session) run(call *store.Call, behind []store.Call) (followers int) {
	commands := c.engine.commands
	for limit := c.tx.Out.Size() + keyspace.BulkyBytes; ; followers++ {
		call.Result.Start, c.tx.Call, c.tx.ReplyReserved = c.tx.Out.Len(), call, false
		if c.hasRows(call) {
			if err := c.engine.rows.Before(&c.tx, call); err != nil {
				c.refuse(call, err)
				return followers
			}
		}
		var err error
		if call.Reply != nil {
			c.tx.Out.Constant(call.Reply)
		} else if call.Result.L1Hit {
			c.tx.Out.Constant(call.Cached)
		} else if handler := commands[call.Spec.ID].Run; handler != nil {
			err = handler(&c.tx, call.Args)
		} else {
			err = c.tx.Client.Host.Run(call, c.tx.Out)
		}
		call.Result.End = c.tx.Out.Len()
		if err != nil || call.WantVersion || len(call.Dependencies) > 0 || c.tx.Client.Tracking.Load() || c.tx.Out.Overflowed() {
			c.finish(call, err)
			if c.postponed {
				return followers
			}
		}
		if followers >= len(behind) || c.tx.Out.Size() > limit || len(c.tx.Keyspace.Ready) > 0 || c.tx.Client.HasPushes() || c.tx.Client.Messages.Lags() {
			return followers
		}
		call = &behind[followers]
		if !isPlain(call) || commands[call.Spec.ID].OOM != cmd.NoOOMCheck && !c.hasRoomFor(call) {
			return followers
		}
	}
}

// isPlain reports whether a call is quick, cannot block, and is for the engine to answer from the keys as they are.
func isPlain(call *store.Call) bool {
	return call.Reply == nil && call.Cached == nil && len(call.Dependencies) == 0 &&
		call.Spec.Flags&(command.Quick|command.Blocking) == command.Quick && isSmall(call)
}

// hasRows is false when a blocked call is tried again, since its keys were readied the first time.
func (c *session) hasRows(call *store.Call) bool {
	return len(call.Dependencies) > 0 && (c.wait == nil || call != &c.wait.call)
}

// finish is what follows a handler: its error, tracking, the version for L1, and the rows' bookkeeping.
func (c *session) finish(call *store.Call, err error) {
	tx := &c.tx
	if tx.Client.Tracking.Load() && !call.IsAnswered() && c.engine.Serves(call.Spec) {
		c.engine.tracker.TrackRead(tx, call)
	}
	if tx.Out.Overflowed() {
		err = cmp.Or[error](err, cmd.ErrTooMuch)
		c.dropReply(call)
	}
	if c.postponed {
		tx.Out.Truncate(call.Result.Start)
	} else if err != nil {
		tx.Out.Truncate(call.Result.Start)
		tx.Out.Error(err)
		call.Result.End = tx.Out.Len()
	}
	if call.WantVersion && !call.IsAnswered() {
		call.Result.L1Miss = true
		if err == nil && len(tx.Overlay) == 0 {
			call.Result.Version = tx.DB.Version(call.Args[call.Spec.FirstKey])
		}
	}
	if c.hasRows(call) {
		c.engine.rows.After(tx, call)
	}
}

// RunNested implements keyspace.Session.
func (c *session) RunNested(call *store.Call, fromScript bool) {
	tx, clock := &c.tx, &c.engine.ks.Clock
	outer, wasNested := tx.Call, tx.Nested
	tx.Nested, tx.InScript = true, fromScript
	var began time.Duration
	timed := call.Reply == nil && !isQuick(call)
	if timed {
		began = clock.Read()
	}
	if call.Reply != nil || c.checkOOM(call) {
		c.run(call, nil)
	}
	if c.scriptLacks > 0 {
		c.repeatForScript(call)
	}
	if tx.Out.Headroom > 0 && call.Result.End-call.Result.Start > smallReply && !tx.Out.Reserve(0) {
		tx.Out.Truncate(call.Result.Start)
		c.refuse(call, cmd.ErrTooMuch)
	}
	if timed {
		call.Result.Took = clock.Read() - began
	}
	tx.Call, tx.Nested, tx.InScript, tx.ReplyReserved = outer, wasNested, false, false
	tx.Client.Host.Record(call, tx.Out.Buf[call.Result.Start:], fromScript)
}

// refuse answers a call without running it.
func (c *session) refuse(call *store.Call, err error) {
	call.Result.Start = c.tx.Out.Len()
	c.tx.Out.Error(err)
	call.Result.End = c.tx.Out.Len()
}
