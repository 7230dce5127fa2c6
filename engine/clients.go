package engine

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

var clientCommands = cmd.Family{
	command.ClientUnblock: {Run: onSession((*session).clientUnblock)},
	command.Wait:          {Run: onSession(func(c *session, args [][]byte) error { return c.waitForReplicas(args[1:], ":0\r\n") })},
	command.WaitAOF:       {Run: onSession((*session).waitForSync)},
}

func (c *session) clientUnblock(args [][]byte) error {
	id, reason, err := store.ParseUnblock(args)
	if err != nil {
		return err
	}
	other := c.engine.sessions[id]
	blocked := other != nil && other.wait != nil && !other.wait.finished
	c.tx.Out.Flag(blocked)
	if !blocked {
		return nil
	}
	if reason != nil {
		other.wait.reply.Error(reason)
	} else {
		other.wait.GiveUp(&other.wait.reply)
	}
	other.finishWaiting()
	return nil
}

// waitForSync leaves the sync to durableSession, which holds the reply back until then.
func (c *session) waitForSync(args [][]byte) error {
	local, err := cmd.ParseIntIn(args[1], 0, 1)
	switch {
	case err != nil:
		return err
	case c.engine.disk != nil:
		c.engine.disk.AskSync()
		return c.waitForReplicas(args[2:], "*2\r\n:1\r\n:0\r\n")
	case local > 0:
		return resp.Error("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	}
	return c.waitForReplicas(args[2:], "*2\r\n:0\r\n:0\r\n")
}

// waitForReplicas takes their number and a timeout, on a primary that has none.
func (c *session) waitForReplicas(args [][]byte, reply string) error {
	replicas, ok := resp.ParseInt(args[0])
	if !ok {
		return resp.ErrNotInteger
	}
	timeout, err := cmd.TimeoutInMillis(&c.tx, args[1])
	if err != nil || replicas <= 0 {
		c.tx.Out.Raw([]byte(reply))
		return err
	}
	return c.tx.Block(keyspace.BlockSpec{Timeout: timeout, AtTimeout: reply})
}

func (e *Engine) findClient(id int64) *store.Client {
	if c := e.sessions[id]; c != nil {
		return c.tx.Client
	}
	return nil
}

// Trackers returns the clients that use CLIENT TRACKING.
func (e *Engine) Trackers() cache.Trackers { return e.tracker }
