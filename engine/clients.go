package engine

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func init() {
	bind(map[*command.Spec]handler{
		command.ClientUnblock: (*session).clientUnblock,
		command.Wait:          (*session).waitForReplicas,
	})
}

func (c *session) clientUnblock(args [][]byte) error {
	id, reason, err := l2.ParseUnblock(args)
	if err != nil {
		return err
	}
	other := c.engine.sessions[id]
	blocked := other != nil && other.wait != nil && !other.wait.finished
	if c.out.Flag(blocked); !blocked {
		return nil
	}
	if reason != nil {
		other.wait.reply.Error(reason)
	} else {
		other.wait.giveUp(&other.wait.reply)
	}
	other.finishWaiting()
	return nil
}

// waitForReplicas is WAIT on a primary that has none.
func (c *session) waitForReplicas(args [][]byte) error {
	replicas, ok := resp.ParseInt(args[1])
	if !ok {
		return resp.ErrNotInteger
	}
	millis, ok := resp.ParseInt(args[2])
	if !ok {
		return resp.Error("ERR timeout is not an integer or out of range")
	}
	timeout, err := c.timeoutOf(millis)
	if err != nil || replicas <= 0 {
		c.out.Int(0)
		return err
	}
	return c.block(blockage{timeout: timeout, countsReplicas: true})
}

// countInterest adds the keys of the database that clients watch or wait for.
func (db *database) countInterest(stats *l2.Stats) {
	stats.WatchedKeys += len(db.watchers)
	stats.AwaitedKeys += len(db.waiters)
	for _, queue := range db.waiters {
		for place := queue.Front(); place != nil; place = place.Next() {
			if c, _ := place.Value.(*session); c.wait.evenIfGone {
				stats.AwaitedIfGone++
				break
			}
		}
	}
}
