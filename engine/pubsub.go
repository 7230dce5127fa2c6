package engine

import (
	"maps"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

var pubsubCommands = family{
	command.Subscribe:           plainChannel.binding((*session).subscribe),
	command.PSubscribe:          channelPattern.binding((*session).subscribe),
	command.SSubscribe:          shardChannel.binding((*session).subscribe),
	command.Unsubscribe:         plainChannel.binding((*session).unsubscribe),
	command.PUnsubscribe:        channelPattern.binding((*session).unsubscribe),
	command.SUnsubscribe:        shardChannel.binding((*session).unsubscribe),
	command.Publish:             plainChannel.binding((*session).publish),
	command.SPublish:            shardChannel.binding((*session).publish),
	command.PubSubChannels:      plainChannel.binding((*session).listChannels),
	command.PubSubShardChannels: shardChannel.binding((*session).listChannels),
	command.PubSubNumSub:        plainChannel.binding((*session).countSubscribers),
	command.PubSubShardNumSub:   shardChannel.binding((*session).countSubscribers),
	command.PubSubNumPat:        (*session).countPatterns,
}

// A topicKind is one of the three kinds of thing that a client can subscribe to.
type topicKind uint8

const (
	plainChannel topicKind = iota
	channelPattern
	shardChannel
	topicKinds
)

var messageWords = [topicKinds]string{"message", "pmessage", "smessage"}

func (k topicKind) binding(run func(*session, [][]byte, topicKind) error) handler {
	return func(c *session, args [][]byte) error { return run(c, args, k) }
}

type sessionSet map[*session]struct{}

// join adds a session to the named set, making it and the map if need be.
func join(sets *map[string]sessionSet, name string, c *session) {
	if *sets == nil {
		*sets = map[string]sessionSet{}
	}
	if (*sets)[name] == nil {
		(*sets)[name] = sessionSet{}
	}
	(*sets)[name][c] = struct{}{}
}

// leave undoes join, and forgets a set that is then empty.
func leave(sets map[string]sessionSet, name string, c *session) {
	if delete(sets[name], c); len(sets[name]) == 0 {
		delete(sets, name)
	}
}

// broker routes published messages.
type broker struct {
	topics  [topicKinds]map[string]sessionSet
	scratch resp.Writer
}

type subscriptions [topicKinds]map[string]struct{}

func (c *session) subscribe(args [][]byte, kind topicKind) error {
	if kind == shardChannel && c.nested {
		return resp.Error("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
	}
	if c.subscriptions[kind] == nil {
		c.subscriptions[kind] = map[string]struct{}{}
	}
	for _, topic := range args[1:] {
		name := string(topic)
		c.subscriptions[kind][name] = struct{}{}
		join(&c.engine.broker.topics[kind], name, c)
		c.confirm(kind, topic, true)
	}
	c.publishSubscriptions()
	return nil
}

func (c *session) unsubscribe(args [][]byte, kind topicKind) error {
	topics := args[1:]
	if len(topics) == 0 {
		for _, name := range slices.Sorted(maps.Keys(c.subscriptions[kind])) {
			topics = append(topics, []byte(name))
		}
	}
	if len(topics) == 0 {
		c.confirm(kind, nil, false)
	}
	for _, topic := range topics {
		delete(c.subscriptions[kind], string(topic))
		leave(c.engine.broker.topics[kind], unsafex.String(topic), c)
		c.confirm(kind, topic, true)
	}
	c.publishSubscriptions()
	return nil
}

func (c *session) unsubscribeFromAll() {
	for kind, names := range c.subscriptions {
		for name := range names {
			leave(c.engine.broker.topics[kind], name, c)
		}
	}
	c.subscriptions = subscriptions{}
	c.publishSubscriptions()
}

func (c *session) confirm(kind topicKind, topic []byte, named bool) {
	c.out.Push(3)
	c.out.Text(c.call.Spec.Name)
	c.out.BulkOrNull(topic, named)
	if kind == shardChannel {
		c.out.Int(len(c.subscriptions[shardChannel]))
	} else {
		c.out.Int(len(c.subscriptions[plainChannel]) + len(c.subscriptions[channelPattern]))
	}
}

func (c *session) publishSubscriptions() {
	channels, patterns, shards := len(c.subscriptions[plainChannel]), len(c.subscriptions[channelPattern]), len(c.subscriptions[shardChannel])
	c.client.Channels.Store(int32(channels))
	c.client.Patterns.Store(int32(patterns))
	c.client.ShardChannels.Store(int32(shards))
	c.client.Subscribed.Store(channels+patterns+shards > 0)
}

func (c *session) publish(args [][]byte, kind topicKind) error {
	c.out.Int(c.engine.broker.publish(kind, args[1], args[2]))
	return nil
}

func (b *broker) isSilent() bool {
	return len(b.topics[plainChannel])+len(b.topics[channelPattern]) == 0
}

func (b *broker) publish(kind topicKind, channel, message []byte) (receivers int) {
	receivers = b.send(b.topics[kind][string(channel)], kind, channel, message)
	if kind == shardChannel {
		return receivers
	}
	for name, subscribers := range b.topics[channelPattern] {
		if pattern := unsafex.Bytes(name); glob.Match(pattern, channel) {
			receivers += b.send(subscribers, channelPattern, pattern, channel, message)
		}
	}
	return receivers
}

// send encodes a message once: between the protocols only its first byte differs.
func (b *broker) send(to sessionSet, kind topicKind, parts ...[]byte) (receivers int) {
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
		if w.Buf[0] = byte(resp.Array); c.client.RESP3.Load() {
			w.Buf[0] = byte(resp.Push)
		}
		c.client.Push(w.Buf)
	}
	if cap(w.Buf) > keptBytes {
		w.Buf = nil
	}
	return len(to)
}

func (c *session) listChannels(args [][]byte, kind topicKind) error {
	if len(args) > 3 {
		return errSubcommand(args)
	}
	start, n := c.out.Len(), 0
	for name := range c.engine.broker.topics[kind] {
		if len(args) == 2 || glob.Match(args[2], unsafex.Bytes(name)) {
			c.out.Text(name)
			n++
		}
	}
	c.out.Wrap(start, resp.Array, n)
	return nil
}

func (c *session) countSubscribers(args [][]byte, kind topicKind) error {
	c.out.Array(2 * len(args[2:]))
	for _, channel := range args[2:] {
		c.out.Bulk(channel)
		c.out.Int(len(c.engine.broker.topics[kind][string(channel)]))
	}
	return nil
}

func (c *session) countPatterns([][]byte) error {
	c.out.Int(len(c.engine.broker.topics[channelPattern]))
	return nil
}
