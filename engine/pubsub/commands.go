package pubsub

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Commands returns the family of SUBSCRIBE and PUBLISH.
func (b *Broker) Commands() cmd.Family {
	on := func(kind Kind, run func(*keyspace.Tx, [][]byte, Kind) error) cmd.Handler {
		return func(tx *keyspace.Tx, args [][]byte) error { return run(tx, args, kind) }
	}
	return cmd.Family{
		command.Subscribe:           {Run: on(Channel, b.subscribe)},
		command.PSubscribe:          {Run: on(Pattern, b.subscribe)},
		command.SSubscribe:          {Run: on(ShardChannel, b.subscribe)},
		command.Unsubscribe:         {Run: on(Channel, b.unsubscribe)},
		command.PUnsubscribe:        {Run: on(Pattern, b.unsubscribe)},
		command.SUnsubscribe:        {Run: on(ShardChannel, b.unsubscribe)},
		command.Publish:             {Run: on(Channel, b.publish)},
		command.SPublish:            {Run: on(ShardChannel, b.publish)},
		command.PubSubChannels:      {Run: on(Channel, b.listChannels)},
		command.PubSubShardChannels: {Run: on(ShardChannel, b.listChannels)},
		command.PubSubNumSub:        {Run: on(Channel, b.countSubscribers)},
		command.PubSubShardNumSub:   {Run: on(ShardChannel, b.countSubscribers)},
		command.PubSubNumPat:        {Run: b.countPatterns},
	}
}

func (b *Broker) subscribe(tx *keyspace.Tx, args [][]byte, kind Kind) error {
	if kind == ShardChannel && tx.Nested {
		return resp.Error("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
	}
	for _, topic := range args[1:] {
		b.add(tx.Client, kind, string(topic))
		b.confirm(tx, topic, true)
	}
	return nil
}

func (b *Broker) unsubscribe(tx *keyspace.Tx, args [][]byte, kind Kind) error {
	topics := args[1:]
	if len(topics) == 0 {
		for _, name := range b.topicsOf(tx.Client, kind) {
			topics = append(topics, []byte(name))
		}
	}
	if len(topics) == 0 {
		b.confirm(tx, nil, false)
	}
	for _, topic := range topics {
		b.remove(tx.Client, kind, unsafex.String(topic))
		b.confirm(tx, topic, true)
	}
	return nil
}

func (b *Broker) confirm(tx *keyspace.Tx, topic []byte, named bool) {
	b.show(tx.Client)
	tx.Client.ConfirmSubscription(tx.Out, tx.Call.Spec, topic, named)
}

func (b *Broker) publish(tx *keyspace.Tx, args [][]byte, kind Kind) error {
	pool, channel, message := tx.Client.Messages, args[1], args[2]
	if pool != nil && tx.Nested && !pool.HasRoomForCopies() { // any other publisher has waited for room
		return fanout.ErrNoRoom
	}
	var shared *fanout.Message
	if pool != nil && len(message) >= fanout.Small {
		var err error
		shared, err = b.share(pool, kind, channel, message)
		if err != nil {
			return err
		}
	}
	tx.Out.Int(b.deliver(kind, channel, message, shared))
	if shared != nil {
		shared.End()
	}
	return nil
}

func (b *Broker) listChannels(tx *keyspace.Tx, args [][]byte, kind Kind) error {
	if len(args) > 3 {
		return resp.WrongUsage(args)
	}
	start, n := tx.Out.Len(), 0
	for name := range b.subscribers[kind] {
		if len(args) == 2 || glob.Match(args[2], unsafex.Bytes(name)) {
			tx.Out.Text(name)
			n++
		}
	}
	tx.Out.Wrap(start, resp.Array, n)
	return nil
}

func (b *Broker) countSubscribers(tx *keyspace.Tx, args [][]byte, kind Kind) error {
	tx.Out.Array(2 * len(args[2:]))
	for _, channel := range args[2:] {
		tx.Out.Bulk(channel)
		tx.Out.Int(len(b.subscribers[kind][string(channel)]))
	}
	return nil
}

func (b *Broker) countPatterns(tx *keyspace.Tx, _ [][]byte) error {
	tx.Out.Int(b.Count(Pattern))
	return nil
}
