package engine

import (
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// run is the one way in which a call runs, once it has passed checkOOM. It appends the reply, unless the call blocks.
func (c *session) run(call *store.Call) {
	tx, out := &c.tx, c.tx.Out
	call.Result.Start, tx.Call = out.Len(), call
	hasRows := len(call.Dependencies) > 0 && c.wait == nil
	if hasRows && !c.beforeRows(call) {
		return
	}
	var err error
	if call.Reply != nil {
		out.Constant(call.Reply)
	} else if call.Result.L1Hit {
		out.Constant(call.Cached)
	} else if handler := c.engine.commands[call.Spec.ID].Run; handler != nil {
		err = c.invoke(handler, call.Args)
		if c.tracking != nil {
			c.trackRead(call)
		}
	} else {
		err = tx.Client.Host.Run(call, out)
	}
	if err != nil {
		out.Truncate(call.Result.Start)
		out.Error(err)
	}
	if call.WantStamp && !call.IsAnswered() {
		call.Result.L1Miss = true
		if err == nil && len(tx.Overlay) == 0 {
			call.Result.Stamp = tx.DB.Stamp(call.Args[call.Spec.FirstKey])
		}
	}
	call.Result.End = out.Len()
	if hasRows {
		c.afterRows(call)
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
		c.run(call)
	}
	if timed {
		call.Result.Took = clock.Read() - began
	}
	tx.Call, tx.Nested, tx.InScript = outer, wasNested, false
	tx.Client.Host.Record(call, tx.Out.Buf[call.Result.Start:], fromScript)
}

// WillGrow implements resp.Guard. It aborts a command halfway if its reply does not fit.
func (c *session) WillGrow(bytes int) {
	call := c.tx.Call
	if !c.engine.ks.Memory.Budget.Admit(int64(bytes)) && call != nil && !call.IsAnswered() && c.engine.commands[call.Spec.ID].Abortable {
		c.tx.Aborting = true
		panic(cmd.ErrTooMuch)
	}
}

// invoke runs a handler, which WillGrow may end.
func (c *session) invoke(handler cmd.Handler, args [][]byte) (err error) {
	defer func() {
		if tx := &c.tx; tx.Aborting {
			err, _ = recover().(error)
			tx.Aborting = false
			tx.Out.Buf = slices.Clone(tx.Out.Buf[:tx.Call.Result.Start]) // or keys would be evicted for the buffer
		}
	}()
	return handler(&c.tx, args)
}

// refuse answers a call without running it.
func (c *session) refuse(call *store.Call, err error) {
	call.Result.Start = c.tx.Out.Len()
	c.tx.Out.Error(err)
	call.Result.End = c.tx.Out.Len()
}
