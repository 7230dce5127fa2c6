package upstream

import (
	"context"
	"hash/maphash"
	"math"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

const (
	// leaseWaitTimeout is how long another sidecar's query is waited for, in case that sidecar has stopped.
	leaseWaitTimeout = time.Second
	// leasePoll is the polling interval, in case the invalidation that ends a lease is lost.
	leasePoll = 50 * time.Millisecond
)

// takeLease gets the record and the lease as keys; and as arguments the lease that it would take
// (a token, then the head of the record to come), its life, and the margin.
// It returns 0 for a copy, or the lease in force and what is left of its life.
const takeLease = `local new = ARGV[1]
if redis.call('GETRANGE', KEYS[1], 0, 15) == new:sub(17, 32) and redis.call('PTTL', KEYS[1]) > tonumber(ARGV[3]) then
  return 0
end
local held = redis.call('GET', KEYS[2])
if held and held:sub(17) == new:sub(17) then return {held, redis.call('PTTL', KEYS[2])} end
redis.call('SET', KEYS[2], new, 'PX', ARGV[2])
return {new, tonumber(ARGV[2])}`

// replaceCopy is takeLease that first discards the record. It also gets the key itself.
const replaceCopy = scriptguard.Ownership + "discard(KEYS[3], KEYS[1])\n" + takeLease

// Lease implements cache.RowCache. It never fails: a key that the upstream cannot take gets a void lease.
func (s *Store) Lease(_ context.Context, keys []cache.Key) ([]cache.Lease, error) {
	leases, lives := make([]cache.Lease, len(keys)), map[uint64]time.Duration{}
	var wanted []*cache.Lease
	valid := s.copies.valid.Load()
	for i, key := range keys {
		leases[i] = cache.Lease{Key: key, Void: true, Token: maphash.Comparable(s.near.seed, key) | 1}
		if key.Margin != math.MaxInt64 && valid.Policies[key.Policy].Token != 0 {
			if wanted = append(wanted, &leases[i]); key.Group != 0 {
				lives[key.Group] = s.opts.Copies.LeaseLife
			}
		}
	}
	tokens := s.groupTokens(lives)
	recorded := s.takeLeases(wanted, tokens, false)
	// A record alone does not make a copy: the value may have been evicted, or its group dropped.
	locs := make([]keyLocation, len(recorded))
	for i, lease := range recorded {
		locs[i] = s.copies.locateKey(lease.Key)
	}
	wanted = wanted[:0]
	for i, f := range s.fetch(locs) {
		if f.Held {
			recorded[i].Token, recorded[i].Void = 0, false
		} else {
			wanted = append(wanted, recorded[i])
		}
	}
	s.takeLeases(wanted, tokens, true)
	return leases, nil
}

// takeLeases returns those that it did not take because the key has a record.
func (s *Store) takeLeases(leases []*cache.Lease, tokens map[uint64]groupToken, replace bool) (recorded []*cache.Lease) {
	cs, pl, life := &s.copies, s.internalPipeline(), s.opts.Copies.LeaseLife
	locs, marks := make([]keyLocation, len(leases)), make([]cache.Version, len(leases))
	for i, lease := range leases {
		key, loc := lease.Key, cs.locateKey(lease.Key)
		locs[i], marks[i] = loc, s.near.versions.Of(s.near.hash(unsafex.Bytes(loc.lease)))
		token, group, margin := hexToken(uint64(cs.self)<<32|uint64(cs.lastLease.Add(1))), noGroup, key.Margin.Milliseconds()
		if key.Group != 0 {
			group = tokens[key.Group].text
		}
		request := evalOn(takeLease, loc.record, loc.lease)
		if replace {
			request = evalOn(replaceCopy, loc.record, loc.lease, loc.key)
		}
		pl.addInternal(loc.db, loc.slot, &internalRequest{compose: func(cn *client.Conn) []words {
			tag := cs.valid.Load().tagOn(cn, key.Policy)
			if tag == "" || group == "" {
				return []words{{"PING"}}
			}
			return []words{append(request, token+tag+hexToken(key.Group)+group, millis(life), strconv.FormatInt(margin, 10))}
		}})
	}
	pl.run()
	for i, lease := range leases {
		reply := pl.ops[i].reply
		if held := reply.Items(); len(held) == 2 && len(held[0].Bytes()) > tokenDigits {
			token := parseToken(held[0].Bytes()[:tokenDigits])
			if uint32(token>>32) == cs.self {
				lease.Token, lease.Void = token, false
			} else if life-time.Duration(held[1].Int())*time.Millisecond < leaseWaitTimeout {
				lease.RemoteLoad = s.awaitLease(locs[i].lease, marks[i])
			}
		} else if reply.HasPrefix(":0") {
			recorded = append(recorded, lease)
		}
	}
	return recorded
}

// awaitLease returns a Load that makes its readers retry once another sidecar's lease has changed since a mark.
func (s *Store) awaitLease(name string, since cache.Version) *cache.Load {
	cs := &s.copies
	cs.mu.Lock()
	load := cs.waiting[name]
	if load == nil {
		load = new(cache.Load)
		cs.waiting[name] = load
		time.AfterFunc(leasePoll, func() { cs.stopWaiting(name, load) })
	}
	cs.mu.Unlock()
	if s.near.versions.Of(s.near.hash(unsafex.Bytes(name))) != since {
		cs.stopWaiting(name, load)
	}
	return load
}

// stopWaiting does nothing if only is set and is no longer the lease's Load.
func (cs *copyState) stopWaiting(name string, only *cache.Load) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if load := cs.waiting[name]; load != nil && (only == nil || load == only) {
		delete(cs.waiting, name)
		load.Finish(cache.Value{}, cache.ErrRetry)
	}
}

// putValue writes the shape in ARGV[first], and the text or fields behind it, to KEYS[1].
const putValue = `local function put(first, life)
  redis.call('DEL', KEYS[1])
  if ARGV[first] == 'string' then redis.call('SET', KEYS[1], ARGV[first + 1]) end
  if ARGV[first] == 'hash' then
    for i = first + 1, #ARGV, 200 do redis.call('HSET', KEYS[1], unpack(ARGV, i, math.min(i + 199, #ARGV))) end
  end
  if life ~= '0' then redis.call('PEXPIRE', KEYS[1], life) end
end
`

func appendValue(request words, value *cache.Value) words {
	switch {
	case value.Type == cache.String:
		return append(request, "string", unsafex.String(value.Text))
	case len(value.Fields) == 0:
		return append(request, "none")
	}
	request = append(request, "hash")
	for _, field := range value.Fields {
		request = append(request, unsafex.String(field))
	}
	return request
}

// storeCopy gets the key, the record and the lease; then the token, whether the copy is in the lease's group, the
// checksum, the life, whether it may overwrite a foreign value, and the value. It returns 1, or 2 if it has left one.
const storeCopy = scriptguard.Ownership + putValue + `local lease = redis.call('GET', KEYS[3])
if not lease or lease:sub(1, 16) ~= ARGV[1] then return 0 end
local head = ARGV[2] == '1' and lease:sub(17) or lease:sub(17, 32) .. string.rep('0', 32)
local kind, tail, inKey = 'n', {}, ARGV[5] == '1' or free(KEYS[1], KEYS[2])
if inKey then put(6, ARGV[4]) end
if ARGV[6] ~= 'none' and inKey then
  kind, tail[1] = 'k', digest(KEYS[1])
elseif ARGV[6] ~= 'none' then
  kind, tail[1] = 'r', ARGV[6] == 'hash' and '*' .. (#ARGV - 6) .. '\r\n' or ''
  for i = 7, #ARGV do tail[#tail + 1] = '$' .. #ARGV[i] .. '\r\n' .. ARGV[i] .. '\r\n' end
end
redis.call('SET', KEYS[2], head .. kind .. ARGV[3] .. table.concat(tail), 'PX', ARGV[4])
redis.call('DEL', KEYS[3])
return inKey and 1 or 2`

// Fill implements cache.RowCache.
func (s *Store) Fill(_ context.Context, fills []cache.Fill) ([]bool, error) {
	pl, valid, lives := s.internalPipeline(), s.copies.valid.Load(), map[uint64]time.Duration{}
	for i := range fills {
		key, value := fills[i].Lease.Key, &fills[i].Value
		loc, overwrites := s.copies.locateKey(key), key.Overwrites && !valid.Policies[key.Policy].Overlapping
		if key.Group != 0 {
			lives[key.Group] = max(lives[key.Group], value.TTL)
		}
		pl.addRequest(loc.db, loc.slot, appendValue(words{"EVAL", storeCopy, "3", loc.key, loc.record, loc.lease,
			hexToken(fills[i].Lease.Token), flag(key.Group != 0), checksum(value), millis(value.TTL), flag(overwrites)}, value)...)
	}
	pl.flush()
	s.groupTokens(lives)
	pl.run()
	stored := make([]bool, len(fills))
	for i := range fills {
		beside := pl.ops[i].reply.HasPrefix(":2")
		stored[i] = beside || pl.ops[i].reply.HasPrefix(":1")
		// Under a contested key it is most likely the other policy's copy.
		fills[i].Displaced = beside && !valid.Policies[fills[i].Lease.Key.Policy].Overlapping
	}
	return stored, pl.firstFailure()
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
func (s *Store) Release(_ context.Context, leases []cache.Lease) error {
	pl := s.internalPipeline()
	for _, lease := range leases {
		if loc := s.copies.locateKey(lease.Key); !lease.Void {
			pl.addRequest(loc.db, loc.slot, "EVAL", endLease, "1", loc.lease, hexToken(lease.Token))
		}
	}
	pl.run()
	return pl.firstFailure()
}
