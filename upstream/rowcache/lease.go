package rowcache

import (
	"context"
	"hash/maphash"
	"math"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

const (
	// leaseWaitTimeout is how long another sidecar's query is waited for, in case that sidecar has stopped.
	leaseWaitTimeout = time.Second
	// leasePoll is the polling interval, in case the invalidation that ends a lease is lost.
	leasePoll = 50 * time.Millisecond
)

// takeLease gets the record and the lease as keys; and as arguments the lease that it would take
// (a token, the tag, and the state of its groups), its life, and the margin.
// It returns 0 for a copy, or the lease in force and what is left of its life.
const takeLease = `local new = ARGV[1]
if redis.call('GETRANGE', KEYS[1], 0, 15) == new:sub(17, 32) and redis.call('PTTL', KEYS[1]) > tonumber(ARGV[3]) then
  return 0
end
local held = redis.call('GET', KEYS[2])
if held and held:sub(17) == new:sub(17) then return {held, redis.call('PTTL', KEYS[2])} end
redis.call('SET', KEYS[2], new, 'PX', ARGV[2])
return {new, tonumber(ARGV[2])}`

// replaceRow is takeLease that first discards the record. It also gets the key itself.
const replaceRow = scriptguard.Ownership + "discard(KEYS[3], KEYS[1])\n" + takeLease

// Lease implements cache.RowCache. It never fails: a key that the upstream cannot take gets a void lease.
func (c *Cache) Lease(_ context.Context, keys []cache.Key) ([]cache.Lease, error) {
	leases, lives := make([]cache.Lease, len(keys)), groupLives{}
	var wanted []*cache.Lease
	valid := c.valid.Load()
	for i, key := range keys {
		leases[i] = cache.Lease{Key: key, Void: true, Token: maphash.Comparable(c.seed, key) | 1}
		if key.Margin != math.MaxInt64 && valid.Policies[key.Policy].Token != 0 {
			wanted = append(wanted, &leases[i])
			lives.add(key.Groups, c.opts.LeaseLife)
		}
	}
	tokens := c.readTokens(lives)
	recorded := c.takeLeases(wanted, tokens, false)
	// A record alone does not make a copy: the value may have been evicted, or its group dropped.
	locs := make([]keyLocation, len(recorded))
	for i, lease := range recorded {
		locs[i] = c.locateKey(lease.Key)
	}
	wanted = wanted[:0]
	for i, f := range c.fetch(c.router.Internal(), locs) {
		if f.Held {
			recorded[i].Token, recorded[i].Void = 0, false
		} else {
			wanted = append(wanted, recorded[i])
		}
	}
	c.takeLeases(wanted, tokens, true)
	return leases, nil
}

// takeLeases returns those that it did not take because the key has a record.
func (c *Cache) takeLeases(leases []*cache.Lease, tokens groupTokens, replace bool) (recorded []*cache.Lease) {
	pl, life := c.router.Internal(), c.opts.LeaseLife
	locs, versions := make([]keyLocation, len(leases)), make([]cache.Version, len(leases))
	for i, lease := range leases {
		key, loc := lease.Key, c.locateKey(lease.Key)
		locs[i], versions[i] = loc, c.l1.Version(loc.lease)
		token, sum, margin := hexToken(uint64(c.self)<<32|uint64(c.lastLease.Add(1))), tokens.of(key.Groups), key.Margin.Milliseconds()
		for n, group := range key.Groups.List() {
			lease.Groups[n] = cache.GroupToken{Group: group, Token: tokens[group].value}
		}
		request := evalOn(takeLease, loc.record, loc.lease)
		if replace {
			request = evalOn(replaceRow, loc.record, loc.lease, loc.key)
		}
		pl.AddInternal(loc.db, loc.slot, &pipeline.Request{Compose: func(cn *client.Conn) client.Words {
			tag := c.TagOn(cn, key.Policy)
			if tag == "" || !sum.known {
				return client.Words{"PING"}
			}
			return append(request, token+tag+sum.digits(), client.Millis(life), strconv.FormatInt(margin, 10))
		}})
	}
	for i, o := range pl.Run() {
		lease, reply := leases[i], o.Reply
		if held := reply.Items(); len(held) == 2 && len(held[0].Bytes()) > tokenDigits {
			token := parseToken(held[0].Bytes()[:tokenDigits])
			if uint32(token>>32) == c.self {
				lease.Token, lease.Void = token, false
			} else if life-time.Duration(held[1].Int())*time.Millisecond < leaseWaitTimeout {
				lease.RemoteLoad = c.awaitLease(locs[i].lease, versions[i])
			}
		} else if reply.HasPrefix(":0") {
			recorded = append(recorded, lease)
		}
	}
	return recorded
}

// awaitLease returns a Load that makes its readers retry once another sidecar's lease has changed since a version.
func (c *Cache) awaitLease(name string, since cache.Version) *cache.Load {
	c.mu.Lock()
	load := c.waiting[name]
	if load == nil {
		load = new(cache.Load)
		c.waiting[name] = load
		time.AfterFunc(leasePoll, func() { c.stopWaiting(name, load) })
	}
	c.mu.Unlock()
	if c.l1.Version(name) != since {
		c.stopWaiting(name, load)
	}
	return load
}

// stopWaiting does nothing if only is set and is no longer the lease's Load.
func (c *Cache) stopWaiting(name string, only *cache.Load) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if load := c.waiting[name]; load != nil && (only == nil || load == only) {
		delete(c.waiting, name)
		load.Finish(cache.Value{}, cache.ErrRetry)
	}
}

// storeRow gets the key, the record and the lease; then the token, the groups as encodeGroups writes them, the
// checksum, the life, whether it may overwrite a foreign value, and the value. It returns 1, or 2 if it has left one.
const storeRow = scriptguard.Ownership + putValue + `local lease = redis.call('GET', KEYS[3])
if not lease or lease:sub(1, 16) ~= ARGV[1] then return 0 end
local head = lease:sub(17, 32) .. ARGV[2]:sub(1, 32)
local kind, tail, inKey = 'n', {}, ARGV[5] == '1' or free(KEYS[1], KEYS[2])
if inKey then put(6, ARGV[4]) end
if ARGV[6] ~= 'none' and inKey then
  kind, tail[1] = 'k', digest(KEYS[1])
elseif ARGV[6] ~= 'none' then
  kind, tail[1] = 'r', ARGV[6] ~= 'string' and '*' .. (#ARGV - 6) .. '\r\n' or ''
  for i = 7, #ARGV do tail[#tail + 1] = '$' .. #ARGV[i] .. '\r\n' .. ARGV[i] .. '\r\n' end
end
redis.call('SET', KEYS[2], head .. kind .. ARGV[3] .. table.concat(tail) .. ARGV[2]:sub(33), 'PX', ARGV[4])
redis.call('DEL', KEYS[3])
return inKey and 1 or 2`

// Fill implements cache.RowCache.
func (c *Cache) Fill(_ context.Context, fills []cache.Fill) ([]bool, error) {
	pl, valid, lives := c.router.Internal(), c.valid.Load(), groupLives{}
	for i, sum := range c.fillTokens(fills) {
		key, value := fills[i].Lease.Key, &fills[i].Value
		loc, overwrites := c.locateKey(key), key.Overwrites && !valid.Policies[key.Policy].Overlapping
		if !sum.known {
			pl.AddCommand(loc.db, loc.slot, "EVAL", endLease, "1", loc.lease, hexToken(fills[i].Lease.Token))
			continue
		}
		lives.add(key.Groups, value.TTL)
		pl.AddCommand(loc.db, loc.slot, appendValue(client.Words{"EVAL", storeRow, "3", loc.key, loc.record, loc.lease,
			hexToken(fills[i].Lease.Token), encodeGroups(key.Groups, sum), checksum(value), client.Millis(value.TTL), flag(overwrites)}, value)...)
	}
	pl.Flush()
	c.readTokens(lives)
	stored := make([]bool, len(fills))
	for i, o := range pl.Run() {
		beside := o.Reply.HasPrefix(":2")
		stored[i] = beside || o.Reply.HasPrefix(":1")
		// Where two policies overlap it is most likely the other policy's copy.
		fills[i].Displaced = beside && !valid.Policies[fills[i].Lease.Key.Policy].Overlapping
	}
	return stored, pipeline.FirstFailure(pl.Ops())
}

// flag is a boolean as a script's argument.
func flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

const endLease = `if redis.call('GETRANGE', KEYS[1], 0, 15) == ARGV[1] then redis.call('DEL', KEYS[1]) end`

// Release implements cache.RowCache.
func (c *Cache) Release(_ context.Context, leases []cache.Lease) error {
	pl := c.router.Internal()
	for _, lease := range leases {
		if loc := c.locateKey(lease.Key); !lease.Void {
			pl.AddCommand(loc.db, loc.slot, "EVAL", endLease, "1", loc.lease, hexToken(lease.Token))
		}
	}
	return pipeline.FirstFailure(pl.Run())
}
