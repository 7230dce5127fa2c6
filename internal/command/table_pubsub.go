package command

// Commands of publish and subscribe. The container is not named PubSub, which is a flag.
var (
	PSubscribe = GroupPubSub.declare(Spec{Name: "psubscribe", Arity: -2, Flags: DenyOOM | PubSub | NoScript | Loading | Stale | Barrier | WhileSubscribed, Since: "2.0.0",
		Syntax: "pattern...", Summary: "Listen to the channels that match patterns"})
	Publish = GroupPubSub.declare(Spec{Name: "publish", Arity: 3, Flags: PubSub | Loading | Stale | Fast | MayReplicate, Since: "2.0.0",
		Syntax: "channel message", Summary: "Send a message to a channel"})
	PubSubContainer = GroupPubSub.declare(Spec{Name: "pubsub", Arity: -2, Categories: CatSlow, Since: "2.8.0",
		Summary: "Inspect subscriptions"})
	PubSubChannels = PubSubContainer.declare(Spec{Name: "channels", Arity: -2, Flags: PubSub | Loading | Stale, Since: "2.8.0",
		Syntax: "[pattern]", Summary: "List the channels that have listeners"})
	PubSubNumPat = PubSubContainer.declare(Spec{Name: "numpat", Arity: 2, Flags: PubSub | Loading | Stale, Since: "2.8.0",
		Summary: "Count the patterns that have listeners"})
	PubSubNumSub = PubSubContainer.declare(Spec{Name: "numsub", Arity: -2, Flags: PubSub | Loading | Stale, Since: "2.8.0",
		Syntax: "[channel]...", Summary: "Count the listeners of channels"})
	PubSubShardChannels = PubSubContainer.declare(Spec{Name: "shardchannels", Arity: -2, Flags: PubSub | Loading | Stale, Since: "7.0.0",
		Syntax: "[pattern]", Summary: "List the shard channels that have listeners"})
	PubSubShardNumSub = PubSubContainer.declare(Spec{Name: "shardnumsub", Arity: -2, Flags: PubSub | Loading | Stale, Since: "7.0.0",
		Syntax: "[shardchannel]...", Summary: "Count the listeners of shard channels"})
	PubSubHelp   = PubSubContainer.declareHelp("6.2.0", CatSlow)
	PUnsubscribe = GroupPubSub.declare(Spec{Name: "punsubscribe", Arity: -1, Flags: PubSub | NoScript | Loading | Stale | Barrier | WhileSubscribed, Since: "2.0.0",
		Syntax: "[pattern]...", Summary: "Stop listening to patterns"})
	SPublish = GroupPubSub.declare(Spec{Name: "spublish", Arity: 3, Keys: keys{at(1, notKey)}, Flags: PubSub | Loading | Stale | Fast | MayReplicate, Since: "7.0.0",
		Syntax: "shardchannel message", Summary: "Send a message to a shard channel"})
	SSubscribe = GroupPubSub.declare(Spec{Name: "ssubscribe", Arity: -2, Keys: keys{from(1, notKey)}, Flags: DenyOOM | PubSub | NoScript | Loading | Stale | Barrier | WhileSubscribed, Since: "7.0.0",
		Syntax: "shardchannel...", Summary: "Listen to shard channels"})
	Subscribe = GroupPubSub.declare(Spec{Name: "subscribe", Arity: -2, Flags: DenyOOM | PubSub | NoScript | Loading | Stale | Barrier | WhileSubscribed, Since: "2.0.0",
		Syntax: "channel...", Summary: "Listen to channels"})
	SUnsubscribe = GroupPubSub.declare(Spec{Name: "sunsubscribe", Arity: -1, Keys: keys{from(1, notKey)}, Flags: PubSub | NoScript | Loading | Stale | Barrier | WhileSubscribed, Since: "7.0.0",
		Syntax: "[shardchannel]...", Summary: "Stop listening to shard channels"})
	Unsubscribe = GroupPubSub.declare(Spec{Name: "unsubscribe", Arity: -1, Flags: PubSub | NoScript | Loading | Stale | Barrier | WhileSubscribed, Since: "2.0.0",
		Syntax: "[channel]...", Summary: "Stop listening to channels"})
)
