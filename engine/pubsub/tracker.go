package pubsub

import (
	"math"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/tracking"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A Tracker remembers who may hold which keys in a cache of their own. As in Redis, keys carry no database.
type Tracker struct {
	ks *keyspace.Keyspace
	// find returns any connected client, or nil.
	find    func(id int64) *store.Client
	maxKeys int // 0 is no limit
	clients map[int64]trackingClient
	// readers names clients by ID, so that one that has gone leaves only numbers behind.
	readers  multimap[string, int64]
	items    int
	prefixes multimap[string, trackingClient]
	// changed holds, for each prefix, the keys to announce at the end of the batch, and who alone changed each.
	changed map[string]map[string]*store.Client
}

type trackingClient struct {
	client  *store.Client
	options *tracking.Options // nil for a client that does not track
}

// NewTracker hooks a tracker into the keyspace. It asks find for the clients that others redirect to.
func NewTracker(ks *keyspace.Keyspace, find func(id int64) *store.Client) *Tracker {
	const redisDefault, keyBytes, share = 1_000_000, 256, 16
	t := &Tracker{ks: ks, find: find, clients: map[int64]trackingClient{}}
	t.maxKeys = int(min(redisDefault, memory.Usable(ks.Memory.Budget.Limit())/share/keyBytes))
	ks.Hooks.InvalidateAll = t.invalidateAll
	return t
}

// Settings returns tracking-table-max-keys.
func (t *Tracker) Settings() []setting.Setting {
	return []setting.Setting{setting.Int("tracking-table-max-keys", setting.At(&t.maxKeys), 0, math.MaxInt64)}
}

// Describe fills in the tracker's part of the statistics.
func (t *Tracker) Describe(stats *store.Stats) {
	stats.TrackingClients, stats.TrackedKeys, stats.TrackedItems, stats.TrackedPrefixes = len(t.clients), len(t.readers), t.items, len(t.prefixes)
}

// Commands returns CLIENT's subcommands for tracking.
func (t *Tracker) Commands() cmd.Family {
	return cmd.Family{
		command.ClientTracking: {Run: t.clientTracking},
		command.ClientCaching: {Run: func(tx *keyspace.Tx, args [][]byte) error {
			return t.clients[tx.Client.ID].options.Caching(tx.Client, args[2], tx.Out)
		}},
		command.ClientGetRedir: {Run: func(tx *keyspace.Tx, _ [][]byte) error {
			tx.Out.Int64(t.clients[tx.Client.ID].options.RedirectID())
			return nil
		}},
		command.ClientTrackingInfo: {Run: func(tx *keyspace.Tx, _ [][]byte) error {
			t.clients[tx.Client.ID].options.WriteInfo(tx.Client, tx.Out)
			return nil
		}},
	}
}

func (t *Tracker) clientTracking(tx *keyspace.Tx, args [][]byte) error {
	options, err := tracking.Parse(args[3:], func(id int64) bool { return t.find(id) != nil })
	switch old := t.clients[tx.Client.ID].options; {
	case err != nil:
		return err
	case resp.Is(args[2], "off"):
		t.Set(tx.Client, nil)
	case resp.Is(args[2], "on"):
		if err := options.Check(old); err != nil {
			return err
		}
		options.Merge(old)
		t.Set(tx.Client, &options)
	default:
		return resp.ErrSyntax
	}
	tx.Out.OK()
	return nil
}

// Set replaces a client's settings; nil turns tracking off.
func (t *Tracker) Set(client *store.Client, options *tracking.Options) {
	if old := t.clients[client.ID]; old.client == client {
		delete(t.clients, client.ID)
		for _, prefix := range old.options.Prefixes {
			t.prefixes.remove(prefix, old)
		}
	}
	if options != nil {
		t.clients[client.ID] = trackingClient{client, options}
		for _, prefix := range options.Prefixes {
			t.prefixes.add(prefix, t.clients[client.ID])
		}
	}
	t.ks.Hooks.Invalidate = nil
	if len(t.clients) > 0 {
		t.ks.Hooks.Invalidate = t.invalidate
	}
	options.Show(client)
}

// TrackRead remembers the keys of a command that a tracking client has run.
func (t *Tracker) TrackRead(tx *keyspace.Tx, call *store.Call) {
	c := t.clients[tx.Client.ID]
	if c.options == nil || !call.Spec.Is(command.ReadOnly) || call.Spec.Group == command.GroupScripting || !c.options.Wants(c.client) {
		return
	}
	if !c.options.Broadcast {
		var scratch [8]command.Key
		for _, key := range call.Spec.AppendKeys(scratch[:0], call.Args) {
			if _, known := t.readers[string(call.Args[key.Index])][c.client.ID]; !known {
				t.readers.add(string(call.Args[key.Index]), c.client.ID)
				t.items++
			}
		}
	}
	for i := range call.Dependencies {
		t.trackRow(tx, c, &call.Dependencies[i])
	}
}

// EndCachingRequest lets CLIENT CACHING lapse after one command, or one transaction.
func EndCachingRequest(client *store.Client, call *store.Call) {
	if call.Spec != nil && call.Spec != command.ClientCaching && call.Spec != command.Multi {
		client.CachingAsked.Store(false)
	}
}

// invalidate is keyspace.Hooks.Invalidate.
func (t *Tracker) invalidate(key []byte, tx *keyspace.Tx) {
	var by *store.Client
	if tx != nil {
		by = tx.Client
	}
	for prefix := range t.prefixes {
		if !strings.HasPrefix(unsafex.String(key), prefix) {
			continue
		}
		if t.changed == nil {
			t.changed = map[string]map[string]*store.Client{}
		}
		keys, sole := t.changed[prefix], by
		if keys == nil {
			keys = map[string]*store.Client{}
			t.changed[prefix] = keys
		}
		if earlier, again := keys[string(key)]; again && earlier != by {
			sole = nil
		}
		keys[string(key)] = sole
	}
	t.invalidateReaders(unsafex.String(key), by)
}

func (t *Tracker) invalidateReaders(key string, by *store.Client) {
	for id := range t.readers[key] {
		if c := t.clients[id]; c.options != nil && !c.options.Broadcast && (c.client != by || !c.options.NoLoop) {
			t.send(c, []string{key})
		}
	}
	t.items -= len(t.readers[key])
	delete(t.readers, key)
}

// invalidateAll is keyspace.Hooks.InvalidateAll.
func (t *Tracker) invalidateAll() {
	for _, c := range t.clients {
		t.send(c, nil)
	}
	t.readers, t.items = nil, 0
}

// EndBatch runs before the lock is given up: it sends the broadcasts, and keeps the table within its limit.
func (t *Tracker) EndBatch() {
	if len(t.changed) > 0 {
		t.sendBroadcasts()
	}
	if t.maxKeys == 0 || len(t.readers) <= t.maxKeys {
		return
	}
	keep := max(t.maxKeys, len(t.readers)-4*keyspace.EntriesPerStep)
	for key := range t.readers {
		if len(t.readers) == keep {
			break
		}
		t.invalidateReaders(key, nil)
	}
}

func (t *Tracker) sendBroadcasts() {
	for prefix, keys := range t.changed {
		for c := range t.prefixes[prefix] {
			var names []string
			for name, by := range keys {
				if by != c.client || !c.options.NoLoop {
					names = append(names, name)
				}
			}
			if len(names) > 0 {
				t.send(c, names)
			}
		}
	}
	t.changed = nil
}

// send names keys to the client or to whom it redirects; nil means all.
func (t *Tracker) send(c trackingClient, keys []string) {
	target := c.client
	if c.options.Redirect != 0 {
		target = t.find(c.options.Redirect)
	}
	c.options.Send(c.client, target, keys)
}
