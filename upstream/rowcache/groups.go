package rowcache

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A groupToken is a group's generation, which its copies must name. Removing or replacing it invalidates the group.
// A copy that is in several names the sum of their tokens.
type groupToken struct {
	value   uint64
	known   bool          // false if it could not be had
	recent  bool          // the group has just changed, under cache-aside
	version cache.Version // from before it was read
}

// recentChange begins the token of a cache-aside group whose row has just changed.
const recentChange = '!'

// digits leaves out the token's first digit, whose place holds recentChange or a record's count of further groups.
func (t groupToken) digits() string { return hexToken(t.value)[1:] }

// groupTokens are by group.
type groupTokens map[uint64]groupToken

// of adds up the tokens of a key's groups.
func (tokens groupTokens) of(groups cache.Groups) groupToken {
	sum := groupToken{known: true}
	for _, group := range groups.List() {
		t := tokens[group]
		sum = groupToken{sum.value + t.value, sum.known && t.known, sum.recent || t.recent, sum.version.And(t.version)}
	}
	return sum
}

// groupLives says which groups' tokens to read. For one with a life above 0 there must be a token that lasts as long.
type groupLives map[uint64]time.Duration

func (lives groupLives) add(groups cache.Groups, life time.Duration) {
	for _, group := range groups.List() {
		lives[group] = max(lives[group], life)
	}
}

func (c *Cache) groupKey(group uint64) string {
	return c.prefix + string(groupKey) + hexToken(group)
}

// keepGroup makes a token if there is none, and lets it live at least so long.
const keepGroup = `local token = redis.call('GET', KEYS[1])
if not token then
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
  return ARGV[1]
end
if token:sub(1, 1) ~= '!' and redis.call('PTTL', KEYS[1]) < ARGV[2] / 2 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return token`

func (c *Cache) readTokens(lives groupLives) groupTokens {
	if len(lives) == 0 {
		return nil
	}
	pl, tokens, order := c.router.Internal(), make(groupTokens, len(lives)), make([]uint64, 0, len(lives))
	for group, life := range lives {
		key := c.groupKey(group)
		tokens[group], order = groupToken{version: c.l1.Version(key)}, append(order, group)
		request := client.Words{"GETEX", key}
		if life > 0 { // twice, so that it is renewed, and L1 disturbed, only now and then
			request = client.Words{"EVAL", keepGroup, "1", key, hexToken(rand.Uint64()), client.Millis(2 * life)}
		}
		pl.AddCommand(0, topology.Slot(unsafex.Bytes(key)), request...)
	}
	ops, valid := pl.Run(), c.valid.Load()
	for i, group := range order {
		// The token is bound to its shard's, or a failover there could bring back one that was dropped.
		if o, text := &ops[i], ops[i].Reply.Bytes(); !o.Reply.IsError() && len(text) == tokenDigits && valid.Shards[o.Batch.Conn.Peer.ReplID] != 0 {
			tokens[group] = groupToken{parseToken(text[1:]) ^ valid.Shards[o.Batch.Conn.Peer.ReplID], true, text[0] == recentChange, tokens[group].version}
		}
	}
	return tokens
}

// fillTokens returns the sum that each fill's copy must name. A group that its lease was in counts as the lease found it.
//
// The token of any other is read only now, and so may be from after a drop that the query missed. Such a drop
// follows one of a group of the lease's, so those are read once more, afterwards.
func (c *Cache) fillTokens(fills []cache.Fill) []groupToken {
	sums, added, leased := make([]groupToken, len(fills)), groupLives{}, groupLives{}
	for i := range fills {
		lease := &fills[i].Lease
		for _, group := range lease.Key.Groups.List() {
			if leasedAt(lease, group) >= 0 {
				continue
			}
			added.add(cache.Groups{group}, fills[i].Value.TTL)
			for _, held := range lease.Groups {
				leased.add(cache.Groups{held.Group}, 0)
			}
		}
	}
	addedTokens := c.readTokens(added)
	leasedTokens := c.readTokens(leased)
	revoked := func(held cache.GroupToken) bool {
		return held.Group != 0 && leasedTokens[held.Group].value != held.Token
	}
	for i := range fills {
		lease, sum := &fills[i].Lease, &sums[i]
		sum.known = true
		for _, group := range lease.Key.Groups.List() {
			if at := leasedAt(lease, group); at >= 0 {
				sum.value += lease.Groups[at].Token
				continue
			}
			sum.value += addedTokens[group].value
			sum.known = sum.known && addedTokens[group].known && !slices.ContainsFunc(lease.Groups[:], revoked)
		}
	}
	return sums
}

func leasedAt(lease *cache.Lease, group uint64) int {
	return slices.IndexFunc(lease.Groups[:], func(held cache.GroupToken) bool { return held.Group == group })
}

// furtherGroupLength is that of each group but the first, at the end of a record.
const furtherGroupLength = 1 + tokenDigits

// encodeGroups returns the two parts of a record that name its groups, one after the other.
func encodeGroups(groups cache.Groups, sum groupToken) string {
	var tail string
	for _, group := range groups[1:] {
		if group != 0 {
			tail += " " + hexToken(group)
		}
	}
	return hexToken(groups[0]) + string(rune('0'+len(tail)/furtherGroupLength)) + sum.digits() + tail
}

// cutGroups reads a record's groups, and returns it without those at its end.
func cutGroups(record []byte) (groups cache.Groups, rest []byte, ok bool) {
	further := int(record[furtherAt] - '0')
	end := len(record) - further*furtherGroupLength
	if further >= cache.MaxGroups || end < valueAt {
		return groups, nil, false
	}
	groups[0] = parseToken(record[groupAt:furtherAt])
	for i := range further {
		groups[1+i] = parseToken(record[end+i*furtherGroupLength+1:][:tokenDigits])
	}
	return groups, record[:end], true
}
