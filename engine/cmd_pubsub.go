package engine

import (
	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

var pubsubCommands = family{
	command.Subscribe:           withKind(pubsub.Channel, (*session).subscribe),
	command.PSubscribe:          withKind(pubsub.Pattern, (*session).subscribe),
	command.SSubscribe:          withKind(pubsub.ShardChannel, (*session).subscribe),
	command.Unsubscribe:         withKind(pubsub.Channel, (*session).unsubscribe),
	command.PUnsubscribe:        withKind(pubsub.Pattern, (*session).unsubscribe),
	command.SUnsubscribe:        withKind(pubsub.ShardChannel, (*session).unsubscribe),
	command.Publish:             withKind(pubsub.Channel, (*session).publish),
	command.SPublish:            withKind(pubsub.ShardChannel, (*session).publish),
	command.PubSubChannels:      withKind(pubsub.Channel, (*session).listChannels),
	command.PubSubShardChannels: withKind(pubsub.ShardChannel, (*session).listChannels),
	command.PubSubNumSub:        withKind(pubsub.Channel, (*session).countSubscribers),
	command.PubSubShardNumSub:   withKind(pubsub.ShardChannel, (*session).countSubscribers),
	command.PubSubNumPat:        (*session).countPatterns,
}

func withKind(k pubsub.Kind, run func(*session, [][]byte, pubsub.Kind) error) handler {
	return func(c *session, args [][]byte) error { return run(c, args, k) }
}

func (c *session) subscribe(args [][]byte, kind pubsub.Kind) error {
	if kind == pubsub.ShardChannel && c.nested {
		return resp.Error("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
	}
	for _, topic := range args[1:] {
		c.engine.broker.Subscribe(&c.subscriber, kind, string(topic))
		c.confirm(kind, topic, true)
	}
	c.updateSubscriptionCounts()
	return nil
}

func (c *session) unsubscribe(args [][]byte, kind pubsub.Kind) error {
	topics := args[1:]
	if len(topics) == 0 {
		for _, name := range c.subscriber.Topics(kind) {
			topics = append(topics, []byte(name))
		}
	}
	if len(topics) == 0 {
		c.confirm(kind, nil, false)
	}
	for _, topic := range topics {
		c.engine.broker.Unsubscribe(&c.subscriber, kind, unsafex.String(topic))
		c.confirm(kind, topic, true)
	}
	c.updateSubscriptionCounts()
	return nil
}

func (c *session) confirm(kind pubsub.Kind, topic []byte, named bool) {
	c.out.Push(3)
	c.out.Text(c.call.Spec.Name)
	c.out.BulkOrNull(topic, named)
	if kind == pubsub.ShardChannel {
		c.out.Int(c.subscriber.Count(pubsub.ShardChannel))
	} else {
		c.out.Int(c.subscriber.Count(pubsub.Channel) + c.subscriber.Count(pubsub.Pattern))
	}
}

func (c *session) updateSubscriptionCounts() {
	channels, patterns, shards := c.subscriber.Count(pubsub.Channel), c.subscriber.Count(pubsub.Pattern), c.subscriber.Count(pubsub.ShardChannel)
	c.client.Channels.Store(int32(channels))
	c.client.Patterns.Store(int32(patterns))
	c.client.ShardChannels.Store(int32(shards))
	c.client.Subscribed.Store(channels+patterns+shards > 0)
}

func (c *session) publish(args [][]byte, kind pubsub.Kind) error {
	c.out.Int(c.engine.broker.Publish(kind, args[1], args[2]))
	return nil
}

func (c *session) listChannels(args [][]byte, kind pubsub.Kind) error {
	if len(args) > 3 {
		return errSubcommand(args)
	}
	start, n := c.out.Len(), 0
	for name := range c.engine.broker.Topics(kind) {
		if len(args) == 2 || glob.Match(args[2], unsafex.Bytes(name)) {
			c.out.Text(name)
			n++
		}
	}
	c.out.Wrap(start, resp.Array, n)
	return nil
}

func (c *session) countSubscribers(args [][]byte, kind pubsub.Kind) error {
	c.out.Array(2 * len(args[2:]))
	for _, channel := range args[2:] {
		c.out.Bulk(channel)
		c.out.Int(c.engine.broker.Subscribers(kind, channel))
	}
	return nil
}

func (c *session) countPatterns([][]byte) error {
	c.out.Int(c.engine.broker.Count(pubsub.Pattern))
	return nil
}
