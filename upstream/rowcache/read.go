package rowcache

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// A loaded copy's record is its tag, its first group, the number of further ones and the sum of their tokens (zeros for none),
// its kind and its checksum. Then comes the digest of the value under the key, or, if that is foreign, the copy itself.
// The further groups come last.
const (
	groupAt    = tokenDigits
	furtherAt  = 2 * tokenDigits
	tokenAt    = furtherAt + 1
	kindAt     = 3 * tokenDigits
	checksumAt = kindAt + 1
	valueAt    = checksumAt + tokenDigits

	negativeKind = 'n'
	inKeyKind    = 'k'
	inRecordKind = 'r'
)

// A cache-aside copy's record is its tag and the sum of its groups' tokens. A provisional one's begins with this,
// and has no more if those were not known.
const provisionalRecord = "P"

// A fetched copy is what the upstream holds for one loaded key.
type fetched struct {
	cache.Entry
	version cache.Version // ends with the copy's life
	record  []byte
	inKey   bool
	groups  cache.Groups
	token   string
	noRoom  bool // it could not be read for lack of memory
}

// fetch reads loaded copies in one round trip, or two if any is in a group. A copy that cannot be read is not held.
func (c *Cache) fetch(pl *pipeline.Pipeline, locs []keyLocation) []fetched {
	copies, sent := make([]fetched, len(locs)), c.topology.Now()
	for i, loc := range locs {
		copies[i].version = c.l1.Version(loc.key)
	}
	// Both are read after the versions, so a change of either invalidates the result.
	valid := c.valid.Load()
	for _, loc := range locs {
		read := readWhole(valid.Policies[loc.policy].Type, loc.key)
		// GETEX counts as a write, so a primary that has been demoted refuses it.
		pl.AddInternal(loc.db, loc.slot, &pipeline.Request{Atomic: []client.Words{{"GETEX", loc.record}, {"PTTL", loc.record}, read}})
	}
	groups := groupLives{}
	for i, o := range pl.Run() {
		results, f, policy := o.Reply.Items(), &copies[i], locs[i].policy
		f.noRoom = o.Reply.IsNoRoom() || len(results) == 3 && !reserveElements(pl, results[2])
		if len(results) == 3 && !f.noRoom && f.read(results, valid.tagOn(o.Batch.Conn, policy), valid.Policies[policy].Type) {
			f.version, f.Expires = c.l1.WithExpiry(f.version, o.Batch.Conn, sent, results[1].Int()), time.Now().Add(f.Value.TTL)
			groups.add(f.groups, 0)
		}
	}
	tokens := c.readTokens(groups)
	for i := range copies {
		if f := &copies[i]; !f.groups.IsEmpty() {
			sum := tokens.of(f.groups)
			f.Held, f.version = sum.known && f.token == sum.digits(), f.version.And(sum.version)
		}
	}
	return copies
}

// reserveElements takes the memory that a large collection needs beyond its text, once it is decoded.
func reserveElements(pl *pipeline.Pipeline, reply client.Reply) bool {
	const few, perElement = 256, 24
	n := reply.Token().Children
	return n <= few || pl.Client == nil || pl.Client.Reserve == nil || pl.Client.Reserve(n*perElement, true)
}

// read takes the record, its PTTL and the value, and reports whether they make a copy.
func (f *fetched) read(results []client.Reply, tag string, kind cache.Type) bool {
	record, stored := results[0].Bytes(), results[2]
	if results[0].IsError() || len(record) < valueAt || string(record[:tokenDigits]) != tag {
		return false
	}
	groups, record, ok := cutGroups(record)
	if !ok {
		return false
	}
	if record[kindAt] == inRecordKind {
		stored = record[valueAt:]
	}
	var value cache.Value
	if f.Null = record[kindAt] == negativeKind; !f.Null {
		value = decodeValue(kind, stored)
	}
	if value.Exists() == f.Null || checksum(&value) != string(record[checksumAt:valueAt]) {
		return false
	}
	value.TTL = time.Duration(max(results[1].Int(), 1)) * time.Millisecond
	f.Held, f.Value, f.record, f.inKey = true, value, results[0].Bytes(), record[kindAt] == inKeyKind
	f.groups, f.token = groups, string(record[tokenAt:kindAt])
	return true
}

// Peek implements cache.RowCache. It leaves out the value of a cache-aside key, and takes the Key's word for its groups.
func (c *Cache) Peek(_ context.Context, keys []cache.Key) ([]cache.Entry, error) {
	valid, copies := c.valid.Load(), make([]cache.Entry, len(keys))
	var loaded []keyLocation
	aside, groups := c.router.Internal(), groupLives{}
	for _, key := range keys {
		if loc := c.locateKey(key); valid.Policies[key.Policy].Type != cache.Nil {
			loaded = append(loaded, loc)
		} else {
			aside.AddInternal(loc.db, loc.slot, &pipeline.Request{Atomic: []client.Words{{"GET", loc.record}, {"PTTL", loc.key}}})
			groups.add(key.Groups, 0)
		}
	}
	ops, rest, tokens := aside.Run(), c.fetch(c.router.Internal(), loaded), c.readTokens(groups)
	for i, key := range keys {
		if valid.Policies[key.Policy].Type != cache.Nil {
			if rest[0].Held {
				copies[i] = rest[0].Entry
				copies[i].Expires = copies[i].Expires.Round(time.Second) // it is only an estimate, and is compared
			}
			rest = rest[1:]
			continue
		}
		if results := ops[0].Reply.Items(); len(results) == 2 && results[1].Int() != -2 {
			record, tag, e := results[0].Text(), valid.tagOn(ops[0].Batch.Conn, key.Policy), &copies[i]
			if tag != "" && !key.Groups.IsEmpty() {
				tag += tokens.of(key.Groups).digits()
			}
			record, provisional := strings.CutPrefix(record, provisionalRecord)
			e.Held = provisional && (record == "" || tag == "") || tag != "" && strings.HasPrefix(record, tag)
			e.TTLCapped = provisional && e.Held
			e.Value.TTL = time.Duration(max(results[1].Int(), 0)) * time.Millisecond
		}
		ops = ops[1:]
	}
	return copies, c.Ready()
}

// Walk implements cache.RowCache. It may also pass keys whose copies no longer count.
func (c *Cache) Walk(ctx context.Context, visit func([]cache.Key) error) error {
	var databases []int
	for _, p := range c.l1.Policies() {
		databases = append(databases, p.DB)
	}
	slices.Sort(databases)
	for _, db := range slices.Compact(databases) {
		if err := c.walkOwnKeys(ctx, db, "[cl]", visit); err != nil {
			return err
		}
	}
	return nil
}

// walkOwnKeys passes the keys that have own keys of some kinds in one database.
func (c *Cache) walkOwnKeys(ctx context.Context, db int, kinds string, visit func([]cache.Key) error) error {
	return c.scan(ctx, db, c.prefix+kinds+"*", func(names []client.Reply) error {
		var keys []cache.Key
		for _, name := range names {
			if policy, key, ok := c.parseOwnKey(name.Bytes()); ok {
				keys = append(keys, cache.Key{DB: db, Name: unsafex.String(key), Policy: policy})
			}
		}
		return visit(keys)
	})
}

// scan passes the names that match a glob in one database, a page at a time.
func (c *Cache) scan(ctx context.Context, db int, glob string, visit func(names []client.Reply) error) error {
	for _, sh := range c.topology.Map().Shards {
		for cursor := ""; cursor != "0"; {
			reply := c.router.Internal().Ask(db, sh.Slot, "SCAN", max(cursor, "0"), "MATCH", glob, "COUNT", "1000")
			page := reply.Items()
			if client.LacksDatabase(reply.Err()) {
				break
			} else if len(page) != 2 {
				return client.Unreachable(reply.Err())
			}
			if err := visit(page[1].Items()); err != nil {
				return err
			}
			cursor = page[0].Text()
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	return nil
}
