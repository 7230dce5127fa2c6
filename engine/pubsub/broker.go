// Package pubsub routes published messages to subscribers. It knows no commands, and is not safe for concurrent use.
package pubsub

import (
	"iter"
	"maps"
	"slices"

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

// A Subscriber is one client's subscriptions.
type Subscriber struct {
	Client *store.Client
	topics [kinds]map[string]struct{}
}

func (s *Subscriber) Count(kind Kind) int       { return len(s.topics[kind]) }
func (s *Subscriber) Topics(kind Kind) []string { return slices.Sorted(maps.Keys(s.topics[kind])) }

type clientSet map[*store.Client]struct{}

// A Broker knows the subscribers of each topic that has any. Its zero value is ready for use.
type Broker struct {
	topics  [kinds]map[string]clientSet
	scratch resp.Writer
}

func (b *Broker) Count(kind Kind) int                     { return len(b.topics[kind]) }
func (b *Broker) Topics(kind Kind) iter.Seq[string]       { return maps.Keys(b.topics[kind]) }
func (b *Broker) Subscribers(kind Kind, topic []byte) int { return len(b.topics[kind][string(topic)]) }

func (b *Broker) Subscribe(s *Subscriber, kind Kind, topic string) {
	if b.topics[kind] == nil {
		b.topics[kind] = map[string]clientSet{}
	}
	if b.topics[kind][topic] == nil {
		b.topics[kind][topic] = clientSet{}
	}
	if s.topics[kind] == nil {
		s.topics[kind] = map[string]struct{}{}
	}
	b.topics[kind][topic][s.Client], s.topics[kind][topic] = struct{}{}, struct{}{}
}

func (b *Broker) Unsubscribe(s *Subscriber, kind Kind, topic string) {
	delete(s.topics[kind], topic)
	delete(b.topics[kind][topic], s.Client)
	if len(b.topics[kind][topic]) == 0 {
		delete(b.topics[kind], topic)
	}
}

func (b *Broker) UnsubscribeAll(s *Subscriber) {
	for kind := range kinds {
		for topic := range s.topics[kind] {
			b.Unsubscribe(s, kind, topic)
		}
		s.topics[kind] = nil
	}
}

// Publish pushes a message to a channel's subscribers and, unless it is a shard channel, to those of matching patterns.
func (b *Broker) Publish(kind Kind, channel, message []byte) (receivers int) {
	receivers = b.send(b.topics[kind][string(channel)], kind, channel, message)
	if kind == ShardChannel {
		return receivers
	}
	for name, subscribers := range b.topics[Pattern] {
		if pattern := unsafex.Bytes(name); glob.Match(pattern, channel) {
			receivers += b.send(subscribers, Pattern, pattern, channel, message)
		}
	}
	return receivers
}

// send encodes a message once: between the protocols only its first byte differs.
func (b *Broker) send(to clientSet, kind Kind, parts ...[]byte) (receivers int) {
	const keptBytes = 64 << 10
	if len(to) == 0 {
		return 0
	}
	w := &b.scratch
	w.Truncate(0)
	w.Array(1 + len(parts))
	w.Text(messageWords[kind])
	for _, part := range parts {
		w.Bulk(part)
	}
	for c := range to {
		w.Buf[0] = byte(resp.Array)
		if c.RESP3.Load() {
			w.Buf[0] = byte(resp.Push)
		}
		c.Push(w.Buf)
	}
	if cap(w.Buf) > keptBytes {
		w.Buf = nil
	}
	return len(to)
}
