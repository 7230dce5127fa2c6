package store

import (
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Databases is how many numbered databases there are.
const Databases = 16

// Client is the part of a connection that the proxy and a store share.
// Its atomic fields are written for the client itself and read by anyone.
type Client struct {
	ID   int64
	Host Host
	// BeforePushes, if the store sets it in Open, runs after pushes are drained and before they are sent.
	BeforePushes func()
	// OnPush, if set, is called in place of the Host's Wake when a push message comes. It never blocks.
	OnPush func()
	// Meter, if set, is told of each change in the size of the output that waits for the client, and may refuse it.
	Meter func(bytes int) (accepted bool)
	// Messages accounts for pushes. It is nil for a client of the process's own, as are the next two.
	Messages *fanout.Pool
	// MeterShared is Meter for output that lies in a fanout.Message.
	MeterShared func(bytes int) (accepted bool)
	// OutputRoom is how much more output may wait before the client is closed.
	OutputRoom func() int64
	// CopiesPushes is set while replies will be taken out of the output again, which so may get no segments.
	CopiesPushes bool
	// AwaitMemory, if set, frees memory for clients' buffers, and reports whether this client is still
	// there. A store calls it from Do, with nothing locked.
	AwaitMemory func() (alive bool)
	// Reserve, if set, asks for the memory for replies that a store is about to receive, or with a negative number gives
	// it back. Any goroutine may call it. With mayWait it can take a collection, or wait a moment for other clients.
	Reserve func(bytes int, mayWait bool) (fits bool)
	// ReserveOutput asks, from Do, for a larger output buffer, which is not given back.
	ReserveOutput func(bytes int) (fits bool)
	// Observer marks the process's own questions about keys, which count as neither hits nor misses.
	Observer bool

	DB    atomic.Int32
	RESP3 atomic.Bool
	// Subscribed is set while the client has any subscription.
	Subscribed atomic.Bool
	// Tracking is set while the store must see each of the client's reads, which L1 would hide.
	Tracking atomic.Bool
	// CachingAsked is set from CLIENT CACHING to the end of the next command, whoever runs that.
	CachingAsked atomic.Bool
	// NoTouch keeps the client's commands, but for TOUCH, from counting as a use of their keys.
	NoTouch atomic.Bool

	// For CLIENT LIST.
	Channels, Patterns, ShardChannels atomic.Int32
	Watched                           atomic.Int32 // keys
	Broadcast, BrokenRedirect         atomic.Bool
	Redirect                          atomic.Int64 // the client that gets its invalidations, or 0

	pushMu        sync.Mutex
	pushQueue     []byte
	sharedPushes  []sharedPush
	meteredPushes int // what is charged for pushQueue
	pushesEnded   bool
	hasPushes     atomic.Bool
}

// A sharedPush follows pushQueue[:at].
type sharedPush struct {
	at      int
	message *fanout.Message
}

// Host is the proxy, as a store sees it on behalf of one client.
type Host interface {
	// Wake makes the connection drain its pushes and retry the call it waits for.
	// It never blocks, and any goroutine may call it.
	Wake()
	// Gone reports whether the client has hung up or been killed, even if its connection has yet to
	// notice. It never blocks, and any goroutine may call it.
	Gone() bool
	// Run runs a command of a transaction or script that the store does not serve.
	Run(call *Call, out *resp.Writer) error
	// Admit builds the call for a script's command, with the checks that a client's own would get.
	// It overwrites call, and sets its Spec, if that is known, even on an error.
	Admit(args [][]byte, call *Call) error
	// Record accounts for a finished command of a transaction or script.
	Record(call *Call, reply []byte, fromScript bool)
	// HangUp ends the client's connection, as the loss of a Remote's would. Any goroutine may call it.
	HangUp()
	// Configure runs CONFIG GET, SET or RESETSTAT on the proxy's own settings and counters, for a Remote.
	Configure(call *Call, out *resp.Writer) error
}

// SetSubscriptions records how many of each kind the client has.
func (c *Client) SetSubscriptions(channels, patterns, shardChannels int) {
	c.Channels.Store(int32(channels))
	c.Patterns.Store(int32(patterns))
	c.ShardChannels.Store(int32(shardChannels))
	c.Subscribed.Store(channels+patterns+shardChannels > 0)
}

// ConfirmSubscription answers SUBSCRIBE, UNSUBSCRIBE or a variant for one topic, or for none, after SetSubscriptions.
func (c *Client) ConfirmSubscription(out *resp.Writer, spec *command.Spec, topic []byte, named bool) {
	out.Push(3)
	out.Text(spec.Name)
	out.BulkOrNull(topic, named)
	if spec == command.SSubscribe || spec == command.SUnsubscribe {
		out.Int(int(c.ShardChannels.Load()))
	} else {
		out.Int(int(c.Channels.Load() + c.Patterns.Load()))
	}
}

// Push queues an encoded message that answers no request. Any goroutine may call it.
func (c *Client) Push(message []byte) { c.PushShared(message, nil) }

// PushShared is Push for a message whose end, unless that is nil, other clients get too. It takes its own reference.
func (c *Client) PushShared(start []byte, rest *fanout.Message) {
	switch {
	case len(start) >= fanout.Large && c.Messages != nil:
		middle := c.Messages.Share(start[1:]) // between the protocols only the first byte differs
		c.queuePush(start[:1], middle, rest)
		middle.End()
	case rest != nil:
		c.queuePush(start, rest)
	default:
		c.queuePush(start)
	}
}

func (c *Client) queuePush(start []byte, rest ...*fanout.Message) {
	for _, part := range rest {
		if part != nil && !c.MeterShared(len(part.Bytes)) {
			return
		}
	}
	c.pushMu.Lock()
	if len(c.pushQueue)+len(start) > c.meteredPushes && !c.meterPushesLocked(len(start)) {
		c.pushMu.Unlock()
		return
	}
	c.pushQueue = append(c.pushQueue, start...)
	for _, part := range rest {
		if part != nil {
			part.Retain()
			c.sharedPushes = append(c.sharedPushes, sharedPush{len(c.pushQueue), part})
		}
	}
	woken := c.hasPushes.Load() || c.hasPushes.Swap(true)
	c.pushMu.Unlock()
	switch {
	case woken:
	case c.OnPush != nil:
		c.OnPush()
	default:
		c.Host.Wake()
	}
}

// meterPushesLocked charges for so many more bytes and, as the queue grows, for some to come. It unlocks
// meanwhile, since the Meter may close clients.
func (c *Client) meterPushesLocked(bytes int) (accepted bool) {
	const mostAhead = 2 << 10
	bytes += min(len(c.pushQueue), mostAhead)
	c.pushMu.Unlock()
	accepted = c.Meter == nil || c.Meter(bytes)
	c.pushMu.Lock()
	if !accepted || c.pushesEnded {
		return false
	}
	c.meteredPushes += bytes
	if c.Messages != nil {
		c.Messages.CountCopies(bytes)
	}
	return true
}

// HasPushes reports whether a message has yet to be drained.
func (c *Client) HasPushes() bool { return c.hasPushes.Load() }

// DrainPushes moves the queued messages to out. Whoever writes for the client calls it between replies.
func (c *Client) DrainPushes(out *resp.Writer) {
	if c.hasPushes.Load() {
		c.drainPushes(out)
		if c.BeforePushes != nil {
			c.BeforePushes()
		}
	}
}

func (c *Client) drainPushes(out *resp.Writer) {
	c.pushMu.Lock()
	defer c.pushMu.Unlock()
	from := 0
	for _, push := range c.sharedPushes {
		out.Raw(c.pushQueue[from:push.at])
		from = push.at
		if c.CopiesPushes {
			out.Raw(push.message.Bytes)
		} else {
			push.message.Retain()
			out.ReplySegment(push.message.Bytes, push.message)
		}
	}
	out.Raw(c.pushQueue[from:])
	c.clearPushesLocked()
}

// EndPushes drops the queued messages and all later ones, for a connection that is over.
func (c *Client) EndPushes() {
	c.pushMu.Lock()
	defer c.pushMu.Unlock()
	c.pushesEnded = true
	c.clearPushesLocked()
}

func (c *Client) clearPushesLocked() {
	const keptBytes = 16 << 10
	for _, push := range c.sharedPushes {
		c.MeterShared(-len(push.message.Bytes))
		push.message.End()
	}
	if c.Meter != nil {
		c.Meter(-c.meteredPushes)
	}
	if c.Messages != nil {
		c.Messages.CountCopies(-c.meteredPushes)
	}
	c.pushQueue, c.sharedPushes, c.meteredPushes = c.pushQueue[:0], nil, 0
	if cap(c.pushQueue) > keptBytes {
		c.pushQueue = nil
	}
	c.hasPushes.Store(false)
}
