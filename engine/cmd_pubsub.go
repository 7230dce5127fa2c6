package engine

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

var pubsubCommands = cmd.Family{
	command.Subscribe:           {Run: onSession(withKind(pubsub.Channel, (*session).subscribe))},
	command.PSubscribe:          {Run: onSession(withKind(pubsub.Pattern, (*session).subscribe))},
	command.SSubscribe:          {Run: onSession(withKind(pubsub.ShardChannel, (*session).subscribe))},
	command.Unsubscribe:         {Run: onSession(withKind(pubsub.Channel, (*session).unsubscribe))},
	command.PUnsubscribe:        {Run: onSession(withKind(pubsub.Pattern, (*session).unsubscribe))},
	command.SUnsubscribe:        {Run: onSession(withKind(pubsub.ShardChannel, (*session).unsubscribe))},
	command.Publish:             {Run: onSession(withKind(pubsub.Channel, (*session).publish))},
	command.SPublish:            {Run: onSession(withKind(pubsub.ShardChannel, (*session).publish))},
	command.PubSubChannels:      {Run: onSession(withKind(pubsub.Channel, (*session).listChannels))},
	command.PubSubShardChannels: {Run: onSession(withKind(pubsub.ShardChannel, (*session).listChannels))},
	command.PubSubNumSub:        {Run: onSession(withKind(pubsub.Channel, (*session).countSubscribers))},
	command.PubSubShardNumSub:   {Run: onSession(withKind(pubsub.ShardChannel, (*session).countSubscribers))},
	command.PubSubNumPat:        {Run: onSession((*session).countPatterns)},
}

func withKind(k pubsub.Kind, run func(*session, [][]byte, pubsub.Kind) error) sessionHandler {
	return func(c *session, args [][]byte) error { return run(c, args, k) }
}

func (c *session) subscribe(args [][]byte, kind pubsub.Kind) error {
	if kind == pubsub.ShardChannel && c.tx.Nested {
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
	c.tx.Out.Push(3)
	c.tx.Out.Text(c.tx.Call.Spec.Name)
	c.tx.Out.BulkOrNull(topic, named)
	if kind == pubsub.ShardChannel {
		c.tx.Out.Int(c.subscriber.Count(pubsub.ShardChannel))
	} else {
		c.tx.Out.Int(c.subscriber.Count(pubsub.Channel) + c.subscriber.Count(pubsub.Pattern))
	}
}

func (c *session) updateSubscriptionCounts() {
	channels, patterns, shards := c.subscriber.Count(pubsub.Channel), c.subscriber.Count(pubsub.Pattern), c.subscriber.Count(pubsub.ShardChannel)
	c.tx.Client.Channels.Store(int32(channels))
	c.tx.Client.Patterns.Store(int32(patterns))
	c.tx.Client.ShardChannels.Store(int32(shards))
	c.tx.Client.Subscribed.Store(channels+patterns+shards > 0)
}

func (c *session) publish(args [][]byte, kind pubsub.Kind) error {
	c.tx.Out.Int(c.engine.broker.Publish(kind, args[1], args[2]))
	return nil
}

func (c *session) listChannels(args [][]byte, kind pubsub.Kind) error {
	if len(args) > 3 {
		return cmd.ErrSubcommand(args)
	}
	start, n := c.tx.Out.Len(), 0
	for name := range c.engine.broker.Topics(kind) {
		if len(args) == 2 || glob.Match(args[2], unsafex.Bytes(name)) {
			c.tx.Out.Text(name)
			n++
		}
	}
	c.tx.Out.Wrap(start, resp.Array, n)
	return nil
}

func (c *session) countSubscribers(args [][]byte, kind pubsub.Kind) error {
	c.tx.Out.Array(2 * len(args[2:]))
	for _, channel := range args[2:] {
		c.tx.Out.Bulk(channel)
		c.tx.Out.Int(c.engine.broker.Subscribers(kind, channel))
	}
	return nil
}

func (c *session) countPatterns([][]byte) error {
	c.tx.Out.Int(c.engine.broker.Count(pubsub.Pattern))
	return nil
}
