package command

// Flags is a set of a command's properties.
type Flags uint32

// Redis's flags, in the order in which COMMAND shows them.
const (
	Write           Flags = 1 << iota // may change data
	ReadOnly                          // reads keys and changes none
	DenyOOM                           // may need more memory, so is refused when there is none
	Admin                             // for operators
	PubSub                            // part of publish and subscribe
	NoScript                          // refused in scripts
	Blocking                          // may wait for another client
	Loading                           // allowed while data is being loaded
	Stale                             // allowed on a replica that has lost its primary
	SkipMonitor                       // not shown by MONITOR in the usual way
	SkipSlowlog                       // never in the slowlog
	Fast                              // constant or logarithmic time
	NoAuth                            // allowed before logging in
	NoMandatoryKeys                   // may be called without keys
	NoAsyncLoading                    // refused while a replica loads in the background
	NoMulti                           // refused inside MULTI
	MovableKeys                       // the keys' places depend on the arguments; derived
	AllowBusy                         // allowed while a script overruns

	// COMMAND does not show the flags from here on.

	// MayReplicate marks a command without Write that can still have effects.
	MayReplicate
	// Cacheable marks a deterministic, time-independent read of one key that can
	// cost more than looking up one element, so that L1 may hold its reply.
	Cacheable
	// Quick marks constant or logarithmic time per argument, so that the command
	// is timed with its batch. Every Fast command that is no Barrier has it.
	Quick
	// Barrier marks a command that changes the connection's state or may wait:
	// later requests are not looked at until it has finished. Every Blocking
	// command has it, and subcommands inherit it.
	Barrier
	// WhileSubscribed marks what a subscribed RESP2 connection may send.
	WhileSubscribed
	// Amending marks a command that takes a missing key for zero or for empty text, and builds on that,
	// whatever its arguments. See Spec.Amends.
	Amending
	// Renewing marks a command that can give a key's present value a longer life.
	Renewing
	// OnlyDeletes marks a write that can only make the data smaller, so that a full disk takes it.
	OnlyDeletes
)

var flagNames = []string{
	"write", "readonly", "denyoom", "admin", "pubsub", "noscript", "blocking", "loading", "stale",
	"skip_monitor", "skip_slowlog", "fast", "no_auth", "no_mandatory_keys", "no_async_loading",
	"no_multi", "movablekeys", "allow_busy",
}

// Names lists the flags that COMMAND shows.
func (f Flags) Names() []string { return namesOf(uint32(f), flagNames) }

// Tips tell a cluster client where to send a command and how to merge the replies.
type Tips uint16

// The tips.
const (
	RandomOutput    Tips = 1 << iota // the same data can give another reply
	AllNodes                         // send to every node
	AllShards                        // send to every primary
	MultiShard                       // split by key
	SpecialRequest                   // routed by a rule of its own
	OneSucceeded                     // one success is enough
	AllSucceeded                     // any error is the reply
	AndReplies                       // combine the integers with a logical and
	MinReply                         // take the least integer
	SumReplies                       // add the integers
	SpecialResponse                  // merged by a rule of its own
	RandomOrder                      // the same data can give another order
)

var tipNames = []string{
	"nondeterministic_output",
	"request_policy:all_nodes", "request_policy:all_shards", "request_policy:multi_shard", "request_policy:special",
	"response_policy:one_succeeded", "response_policy:all_succeeded", "response_policy:agg_logical_and",
	"response_policy:agg_min", "response_policy:agg_sum", "response_policy:special",
	"nondeterministic_output_order",
}

// Names lists the tips as COMMAND spells them.
func (t Tips) Names() []string { return namesOf(uint32(t), tipNames) }

// namesOf picks names[i] for each bit i that is set.
func namesOf(bits uint32, names []string) []string {
	var picked []string
	for i, name := range names {
		if bits&(1<<i) != 0 {
			picked = append(picked, name)
		}
	}
	return picked
}
