package freshness

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"
)

// The promises that a read can break.
const (
	boundedStaleness = "promise 2 (older than max_lag)"
	lateWrite        = "promise 3 (an application's late write)"
	afterSync        = "promises 3 and 4 (stale after CACHE.SYNC)"
	ownWrite         = "promise 4 (own write)"
)

// A step is one round of what a client does all through a run.
type step func(*rand.Rand) error

// read pipelines the keys and judges each reply. It returns the last error.
func (r *run) read(c *client, keys ...key) error {
	return r.judgeReads(c, keys, func() ([][]byte, error) {
		for _, k := range keys {
			c.queue(k.command, k.name)
		}
		return c.flush()
	})
}

// judgeReads judges the replies that exchange gets, one for each key.
func (r *run) judgeReads(c *client, keys []key, exchange func() ([][]byte, error)) error {
	synced, start := time.Duration(c.sidecar.syncedAt.Load()), now()
	replies, err := exchange()
	if err != nil {
		r.count(0, len(keys))
		return err
	}
	failed := 0
	for i, reply := range replies {
		if reply[0] == '-' {
			failed, err = failed+1, replyError(reply)
		} else if r.db.judge(keys[i], reply, max(synced, start-maxLag)) != nil {
			if verdict := r.db.judge(keys[i], reply, start-maxLag); verdict != nil {
				r.violate(boundedStaleness, keys[i].name, verdict)
			} else {
				r.violate(afterSync, keys[i].name, r.db.judge(keys[i], reply, synced))
			}
		}
	}
	r.count(len(keys)-failed, failed)
	return err
}

// reader sends pipelines of up to depth random keys.
func (r *run) reader(c *client, depth int) step {
	batch := make([]key, depth)
	return func(random *rand.Rand) error {
		if r.calmSince.Load() == 0 {
			time.Sleep(faultyReadPause) // most of a fault is waiting, which more reads would only slow
		}
		keys := batch[:1+random.IntN(depth)]
		for i := range keys {
			keys[i] = r.keys[random.IntN(len(r.keys))]
		}
		return r.read(c, keys...)
	}
}

// transactor reads a key inside a transaction or a script.
func (r *run) transactor(c *client) step {
	return func(random *rand.Rand) error {
		time.Sleep(faultyReadPause)
		k := r.keys[random.IntN(len(r.keys))]
		return r.judgeReads(c, []key{k}, func() ([][]byte, error) {
			if random.IntN(2) == 0 {
				c.queue("EVAL", "return redis.call(ARGV[1], KEYS[1])", "1", k.name, k.command)
				return c.flush()
			}
			c.queue("MULTI")
			c.queue(k.command, k.name)
			c.queue("EXEC")
			replies, err := c.flush()
			if err != nil {
				return nil, err
			}
			return [][]byte{bytes.TrimPrefix(replies[2], []byte("*1\r\n"))}, nil
		})
	}
}

// syncer leaves gaps longer than max_lag at times, so that both horizons get tested.
func (r *run) syncer(c *client) step {
	return func(random *rand.Rand) error {
		pause := 30 * time.Millisecond
		if random.IntN(20) == 0 {
			pause = 2 * maxLag
		}
		time.Sleep(time.Duration(random.Int64N(int64(pause))))
		return c.sync()
	}
}

// writer changes rows, some of them again and again, so that fills race with commits.
func (r *run) writer() step {
	return func(random *rand.Rand) error {
		r.awaitTurnToWrite()
		id := random.IntN(items)
		if random.IntN(2) == 0 {
			id %= 4
		}
		switch random.IntN(16) {
		case 0:
			return r.db.writeShelf(id % shelves)
		case 1, 2:
			return r.db.deleteItem(id)
		default:
			_, err := r.db.writeItem(id)
			return err
		}
	}
}

// deleter is an application that commits, deletes the key and reads it back.
func (r *run) deleter(c *client) step {
	return func(random *rand.Rand) error {
		r.awaitTurnToWrite()
		k := r.keys[random.IntN(len(r.keys))]
		k.joined = false // its DEL vouches for the item alone
		committed, err := r.db.writeItem(k.id)
		if err != nil {
			return err
		}
		if _, err := c.call("DEL", k.name); err != nil {
			return err
		}
		reply, err := r.readOne(c, k.command, k.name)
		if err == nil {
			r.violate(ownWrite, k.name, r.db.judge(k, reply, committed))
		}
		return err
	}
}

func (r *run) readOne(c *client, args ...string) ([]byte, error) {
	reply, err := c.call(args...)
	if err != nil {
		r.count(0, 1)
	} else {
		r.count(1, 0)
	}
	return reply, err
}

// echoer writes a key of its own, and reads it on another connection often enough for L1 to keep it.
func (r *run) echoer(writing, reading *client, name string) step {
	n := 0
	return func(*rand.Rand) error {
		time.Sleep(5 * time.Millisecond)
		n++
		life := writing.sidecar.lives.Load()
		_, err := writing.call("HSET", name, "tag", tag("own", 0, n))
		for i := 0; i < 4 && err == nil; i++ {
			var reply []byte
			reply, err = r.readOne(reading, "HGETALL", name)
			// Without persistence, a restart loses the key.
			if got, _ := findTag(reply, "own", 0); err == nil && got != n && life%2 == 0 && writing.sidecar.lives.Load() == life {
				r.violate(ownWrite, name, fmt.Errorf("wrote %d, then read %q", n, reply))
			}
		}
		return err
	}
}

// aside is a cache-aside application that knows nothing of Tiercel: on a miss it
// reads the row and, sometimes after the row has changed, writes the key.
func (r *run) aside(c *client) step {
	return func(random *rand.Rand) error {
		time.Sleep(time.Millisecond)
		id := random.IntN(24)
		name := fmt.Sprint("aside:", id)
		if random.IntN(2) == 0 {
			name = fmt.Sprint("pages:", id, ":", random.IntN(2))
		}
		start := now()
		reply, err := r.readOne(c, "GET", name)
		if err != nil {
			return err
		}
		if !isNil(reply) {
			version, _ := findTag(reply, "item", id)
			serial, _ := findTag(reply, "write", 0)
			// The value may live for max_lag from its write, and from the next commit.
			if written, ok := r.asideWrites.Load(serial); ok && written.(time.Duration) < start-maxLag {
				r.violate(lateWrite, name, r.db.items[id].judge(version, start-maxLag))
			}
			return nil
		}
		var value string
		if err := r.db.primary.Load().QueryRow("SELECT tag FROM item WHERE id = " + strconv.Itoa(id)).Scan(&value); err != nil {
			if errors.Is(err, sql.ErrNoRows) {
				return nil
			}
			return err
		}
		if random.IntN(16) == 0 {
			r.awaitTurnToWrite()
			if _, err := r.db.writeItem(id); err != nil {
				return err
			}
		}
		serial := int(r.asideSerial.Add(1))
		if _, err = c.call("SET", name, value+tag("write", 0, serial)); err == nil && now()-start < fillWindow {
			r.asideWrites.Store(serial, now())
		}
		return err
	}
}
