// Package pubsub sends clients what they have not asked for by a request: published messages and keyspace
// notifications (Broker), and CLIENT TRACKING's invalidations (Tracker). The keyspace's lock guards both.
package pubsub

import (
	"maps"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Kind is one of the three kinds of topic that a client can subscribe to.
type Kind uint8

const (
	Channel Kind = iota
	Pattern
	ShardChannel
	kinds
)

var messageWords = [kinds]string{"message", "pmessage", "smessage"}

// A multimap holds a set of values for each key that has any. Its zero value is empty.
type multimap[K, V comparable] map[K]map[V]struct{}

func (m *multimap[K, V]) add(key K, value V) {
	if *m == nil {
		*m = multimap[K, V]{}
	}
	if (*m)[key] == nil {
		(*m)[key] = map[V]struct{}{}
	}
	(*m)[key][value] = struct{}{}
}

func (m *multimap[K, V]) remove(key K, value V) {
	delete((*m)[key], value)
	if len((*m)[key]) == 0 {
		delete(*m, key)
	}
}

// A Broker routes published messages to subscribers. Its zero value is ready for use.
type Broker struct {
	subscribers [kinds]multimap[string, *store.Client]
	topics      [kinds]multimap[*store.Client, string]
	scratch     resp.Writer
}

// Count is how many topics of a kind have subscribers.
func (b *Broker) Count(kind Kind) int { return len(b.subscribers[kind]) }

func (b *Broker) add(client *store.Client, kind Kind, topic string) {
	b.subscribers[kind].add(topic, client)
	b.topics[kind].add(client, topic)
}

func (b *Broker) remove(client *store.Client, kind Kind, topic string) {
	b.subscribers[kind].remove(topic, client)
	b.topics[kind].remove(client, topic)
}

func (b *Broker) topicsOf(client *store.Client, kind Kind) []string {
	return slices.Sorted(maps.Keys(b.topics[kind][client]))
}

// Forget ends all of a client's subscriptions.
func (b *Broker) Forget(client *store.Client) {
	for kind := range kinds {
		for topic := range b.topics[kind][client] {
			b.remove(client, kind, topic)
		}
	}
	b.show(client)
}

// show sets the client's counts, which the proxy reads.
func (b *Broker) show(client *store.Client) {
	client.SetSubscriptions(len(b.topics[Channel][client]), len(b.topics[Pattern][client]), len(b.topics[ShardChannel][client]))
}

// Publish pushes a message to a channel's subscribers and, unless it is a shard channel, to those of matching patterns.
func (b *Broker) Publish(kind Kind, channel, message []byte) (receivers int) {
	return b.deliver(kind, channel, message, nil)
}

// share encodes a message once for all its receivers, or returns nil if they should get copies.
func (b *Broker) share(pool *fanout.Pool, kind Kind, channel, message []byte) (*fanout.Message, error) {
	const frame = 32
	receivers := len(b.subscribers[kind][string(channel)])
	for pattern, subscribers := range b.subscribers[Pattern] {
		if kind != ShardChannel && glob.Match(unsafex.Bytes(pattern), channel) {
			receivers += len(subscribers)
		}
	}
	if !fanout.IsWorthSharing(len(message), receivers) {
		return nil, nil //nolint:nilnil // nothing to share is no error
	}
	shared := pool.New(len(message) + frame)
	if shared == nil {
		return nil, fanout.ErrNoRoom
	}
	w := resp.Writer{Buf: shared.Bytes}
	w.Bulk(message)
	shared.Bytes = w.Buf
	return shared, nil
}

// deliver is Publish for a message that may have been shared.
func (b *Broker) deliver(kind Kind, channel, message []byte, shared *fanout.Message) (receivers int) {
	receivers = b.send(b.subscribers[kind][string(channel)], kind, shared, channel, message)
	if kind == ShardChannel {
		return receivers
	}
	for name, subscribers := range b.subscribers[Pattern] {
		if pattern := unsafex.Bytes(name); glob.Match(pattern, channel) {
			receivers += b.send(subscribers, Pattern, shared, pattern, channel, message)
		}
	}
	return receivers
}

// send encodes a message once: between the protocols only its first byte differs. shared, if set, is its last part.
func (b *Broker) send(to map[*store.Client]struct{}, kind Kind, shared *fanout.Message, parts ...[]byte) (receivers int) {
	const keptBytes = 64 << 10
	if len(to) == 0 {
		return 0
	}
	w := &b.scratch
	w.Truncate(0)
	w.Array(1 + len(parts))
	w.Text(messageWords[kind])
	if shared != nil {
		parts = parts[:len(parts)-1]
	}
	for _, part := range parts {
		w.Bulk(part)
	}
	for c := range to {
		w.Buf[0] = byte(resp.Array)
		if c.RESP3.Load() {
			w.Buf[0] = byte(resp.Push)
		}
		c.PushShared(w.Buf, shared)
	}
	if cap(w.Buf) > keptBytes {
		w.Buf = nil
	}
	return len(to)
}
