package upstream

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// tracking is the state of a client that caches on its own side. All its commands take connections of its
// own, one to each primary, so that the upstream tracks its reads and nobody else's.
type tracking struct {
	store  *Store
	client *store.Client
	// target gets the invalidations. With REDIRECT they come over redirectConns, one more connection to each primary.
	target        *store.Client
	redirectConns map[*client.Node]*client.Conn
	mode          string // "yes" with OPTIN, "no" with OPTOUT: what CLIENT CACHING may say
	noLoop        bool
	// untrackedExec is set for an EXEC whose watch is on a connection that does not track.
	untrackedExec bool

	// While reads are in flight invalidations are held back, since one must not overtake the reply that it invalidates.
	mu      sync.Mutex
	holding bool
	held    [][]byte
	// prefixes is empty unless it is in broadcast mode.
	prefixes []string
	// rows holds the keys that read-through tracks for it, until it is told of them either way.
	rows map[string]bool
}

// setTracking has the upstream validate the options, with the client's own id for REDIRECT replaced.
func (s *session) setTracking(call *store.Call, out *resp.Writer) (err error) {
	request, target := wordsOf(call.Args), s.client
	redirect := optionAt(request, "redirect")
	if redirect > 0 && redirect+1 < len(request) {
		id, ok := resp.ParseInt(call.Args[redirect+1])
		other := s.store.session(id)
		if !ok {
			return resp.ErrNotInteger
		} else if other == nil {
			return resp.Error("ERR The client ID you want redirect to does not exist")
		}
		target = other.client
	}
	on, fresh := strings.EqualFold(request[2], "on"), s.tracking == nil
	if fresh && len(request) == 3 && strings.EqualFold(request[2], "off") {
		out.OK()
		return nil
	}
	if fresh {
		err = s.startTracking()
	}
	for n, cn := range s.own {
		err = cmp.Or(err, s.tracking.enableOn(s, n, cn, request, redirect))
	}
	if err != nil && fresh || err == nil && !on {
		s.stopTracking()
	}
	if err != nil {
		return err
	}
	if out.OK(); on {
		s.tracking.applyOptions(request, target, redirect > 0)
	}
	return nil
}

// optionAt returns where an option of CLIENT TRACKING is, or 0.
func optionAt(request words, option string) int {
	for i := 3; i < len(request); i++ {
		if strings.EqualFold(request[i], option) {
			return i
		} else if strings.EqualFold(request[i], "prefix") {
			i++
		}
	}
	return 0
}

func (s *session) startTracking() (err error) {
	s.tracking = &tracking{store: s.store, client: s.client, target: s.client, rows: map[string]bool{}, redirectConns: map[*client.Node]*client.Conn{}}
	s.tracked.Store(s.tracking)
	s.onEveryShard.Store(true)
	s.store.setTracker(s.client.ID, s.tracking)
	if s.reroute(); len(s.topology.Shards) == 0 {
		return unreachable(s.store.discovery.Cause())
	}
	maps.DeleteFunc(s.own, func(_ *client.Node, cn *client.Conn) bool { return cn.Ctx.Err() != nil && !cn.HasLostState() })
	for _, sh := range s.topology.Shards {
		cn := s.own[sh.Primary] // a pinned client may have it
		if cn == nil {
			cn = s.openOwn(sh.Primary)
		}
		cn.HasState.Store(true)
		if <-cn.HandshakeDone; cn.Ctx.Err() != nil {
			return unreachable(cn.Cause())
		}
	}
	return nil
}

func (t *tracking) enableOn(s *session, n *client.Node, cn *client.Conn, request words, redirect int) error {
	if redirect > 0 && redirect+1 < len(request) {
		if t.redirectConns[n] == nil {
			redirectConn, err := s.openStateful(n, client.Mode{RESP3: true}, t.relay)
			if err != nil {
				return err
			}
			t.redirectConns[n] = redirectConn
		}
		request[redirect+1] = strconv.FormatInt(t.redirectConns[n].Peer.ClientID, 10)
	}
	replies, err := cn.Do(request)
	if err != nil {
		return unreachable(err)
	}
	return replies[0].Err()
}

func (t *tracking) applyOptions(request words, target *store.Client, redirected bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.target, t.mode, t.noLoop = target, "", optionAt(request, "noloop") > 0
	if optionAt(request, "optin") > 0 {
		t.mode = "yes"
	} else if optionAt(request, "optout") > 0 {
		t.mode = "no"
	}
	for i := 3; i+1 < len(request); i++ {
		if strings.EqualFold(request[i], "prefix") {
			i++
			t.prefixes = append(t.prefixes, strings.Clone(request[i]))
		}
	}
	if optionAt(request, "bcast") > 0 && optionAt(request, "prefix") == 0 {
		t.prefixes = append(t.prefixes, "")
	}
	slices.Sort(t.prefixes)
	t.prefixes = slices.Compact(t.prefixes)
	t.client.Tracking.Store(true)
	t.client.Broadcast.Store(optionAt(request, "bcast") > 0)
	if t.client.Redirect.Store(0); redirected {
		t.client.Redirect.Store(target.ID)
	}
}

func (s *session) stopTracking() {
	if s.tracking == nil {
		return
	}
	for _, cn := range s.tracking.redirectConns {
		cn.Close()
	}
	if !s.isPinned() {
		s.releaseOwn()
	}
	for _, cn := range s.own {
		cn.SendNoReply(words{"CLIENT", "TRACKING", "OFF"}) // in case only some nodes accepted ON
	}
	s.tracking = nil
	s.tracked.Store(nil)
	s.store.setTracker(s.client.ID, nil)
	s.onEveryShard.Store(s.client.Subscribed.Load() && s.topology.Slots != nil)
	s.client.Tracking.Store(false)
	s.client.Broadcast.Store(false)
	s.client.CachingAsked.Store(false)
	s.client.Redirect.Store(0)
}

// prepare comes before commands are sent, when none is in flight.
func (t *tracking) prepare(s *session, call *store.Call) {
	s.updateOwn()
	t.untrackedExec = call.Spec == command.Exec && s.watching != nil && s.own[s.watching.Node] != s.watching
	t.mu.Lock()
	defer t.mu.Unlock()
	t.holding = !mayWait(call)
}

// request returns what CLIENT CACHING must say before the next command, or "".
func (t *tracking) request(s *session) string {
	if s.client.CachingAsked.Load() {
		return t.mode
	}
	return ""
}

// finished is called when a call's reply is in the output.
func (t *tracking) finished(s *session, call *store.Call) {
	if asked := s.client.CachingAsked.Load(); t.mode == "" || asked == (t.mode == "yes") {
		if t.trackRows(call, call.Dependencies); t.untrackedExec && !t.client.Broadcast.Load() {
			t.invalidateReads(call.Queued)
		}
	}
	if call.Spec != nil && call.Spec.Parent != command.Client {
		s.client.CachingAsked.Store(false)
	}
	if s.sent > 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, keys := range t.held {
		t.deliverLocked(keys)
	}
	t.held, t.holding = nil, false
}

func (t *tracking) isHolding() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.held) > 0
}

// relay runs on a connection's goroutine.
func (t *tracking) relay(push Reply) {
	if items := push.Items(); len(items) == 2 && string(items[0].Bytes()) == "invalidate" {
		t.relayKeys(items[1])
	}
}

// invalidate takes an array of keys, or a null for all.
func (t *tracking) invalidate(keys Reply) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holding {
		t.held = append(t.held, slices.Clone(keys))
	} else {
		t.deliverLocked(keys)
	}
}

func (t *tracking) deliverLocked(keys Reply) {
	w := resp.Writer{RESP3: t.target.RESP3.Load()}
	switch {
	case t.target != t.client && t.target.Host.Gone():
		if t.client.BrokenRedirect.Store(true); t.client.RESP3.Load() {
			w.RESP3 = true
			w.Push(2)
			w.Text("tracking-redir-broken")
			w.Int64(t.target.ID)
			t.client.Push(w.Buf)
		}
		return
	case w.RESP3:
		w.Push(2)
		w.Text("invalidate")
	case t.target.Subscribed.Load():
		w.Array(3)
		w.Text("message")
		w.Text("__redis__:invalidate")
	default:
		return
	}
	if keys.IsNull() {
		w.Null()
	} else {
		w.Raw(keys)
	}
	t.target.Push(w.Buf)
}

// askCaching is kept here until the next command, since only that says which node must hear it.
func (s *session) askCaching(call *store.Call, out *resp.Writer) error {
	answer := strings.ToLower(string(call.Args[2]))
	switch {
	case s.tracking == nil:
		return resp.Error("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case answer == s.tracking.mode && answer != "":
		s.client.CachingAsked.Store(true)
		out.OK()
		return nil
	case answer == "yes":
		return resp.Error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case answer == "no":
		return resp.Error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	return resp.ErrSyntax
}

func (s *session) redirectID() int64 {
	if s.tracking == nil {
		return -1
	}
	return s.client.Redirect.Load()
}

func (s *session) getRedirect(_ *store.Call, out *resp.Writer) error {
	out.Int64(s.redirectID())
	return nil
}

func (s *session) trackingInfo(call *store.Call, out *resp.Writer) error {
	o := s.newOp(call)
	defer s.retire(1)
	o.writes = false
	reply := s.runAlone(o)
	if reply.IsError() {
		return reply.Err()
	}
	out.Map(3)
	out.Text("flags")
	out.Raw(reply.Field("flags"))
	out.Text("redirect")
	out.Int64(s.redirectID())
	out.Text("prefixes")
	out.Raw(reply.Field("prefixes"))
	return nil
}
