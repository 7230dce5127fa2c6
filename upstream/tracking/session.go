package tracking

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	protocol "github.com/tiercel-cache/tiercel/internal/tracking"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// A Session is one client's tracking. While that is on, all the client's commands take connections
// of its own, one to each primary, so that the upstream tracks its reads and nobody else's.
type Session struct {
	Registry *Registry
	Pipe     *pipeline.Pipeline
	// redirectConns bring the invalidations under REDIRECT, one from each primary.
	redirectConns map[*client.Node]*client.Conn
	// untrackedExec is set for an EXEC whose watch is on a connection that does not track.
	untrackedExec bool

	// mu guards the rest. Only the client's goroutine changes options, so that reads it without.
	mu      sync.Mutex
	options *protocol.Options // nil when off
	target  *store.Client     // gets the invalidations
	// While reads are in flight invalidations are held back, since one must not overtake the reply that it invalidates.
	holding bool
	held    [][]string
	// rows holds the keys that read-through tracks for the client, until it is told of them either way.
	rows map[string]bool
}

// IsOn reports whether the client tracks keys.
func (s *Session) IsOn() bool { return s.options != nil }

// Run runs CLIENT TRACKING, CACHING, GETREDIR or TRACKINGINFO, when nothing is in flight.
func (s *Session) Run(call *store.Call, out *resp.Writer) error {
	switch call.Spec {
	case command.ClientCaching: // kept here until the next command, since only that says which node must hear it
		return s.options.Caching(s.Pipe.Client, call.Args[2], out)
	case command.ClientGetRedir:
		out.Int64(s.options.RedirectID())
	case command.ClientTrackingInfo:
		s.options.WriteInfo(s.Pipe.Client, out)
	default:
		if err := s.configure(call.Args); err != nil {
			return err
		}
		out.OK()
	}
	return nil
}

// configure leaves it to the upstream to check the options against each other.
func (s *Session) configure(args [][]byte) error {
	target, old := s.Pipe.Client, s.options
	options, err := protocol.Parse(args[3:], func(id int64) bool {
		target = s.Registry.Client(id)
		return target != nil
	})
	switch {
	case err != nil:
		return err
	case resp.Is(args[2], "off"):
		s.Stop()
		return nil
	case old == nil:
		err = s.start()
	}
	for _, cn := range s.Pipe.Own.Conns {
		err = cmp.Or(err, s.enableOn(cn, resp.Strings(args)))
	}
	if err == nil {
		options.Merge(old)
		s.setOptions(&options, target)
	} else if old == nil {
		s.Stop()
	}
	return err
}

func (s *Session) setOptions(options *protocol.Options, target *store.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options == nil || options == nil {
		s.holding, s.held, s.rows = false, nil, map[string]bool{}
	}
	s.options, s.target = options, target
	options.Show(s.Pipe.Client)
}

func (s *Session) start() error {
	pl, relay := s.Pipe, s.relay
	s.redirectConns = map[*client.Node]*client.Conn{}
	s.setOptions(new(protocol.Options), pl.Client)
	s.Registry.set(pl.Client.ID, s)
	pl.Own.OnPush.Store(&relay)
	pl.Reroute()
	if len(pl.Map.Shards) == 0 {
		return client.Unreachable(pl.Router.Topology.Discovery.Cause())
	}
	maps.DeleteFunc(pl.Own.Conns, func(_ *client.Node, cn *client.Conn) bool { return cn.Ctx.Err() != nil && !cn.HasLostState() })
	for _, sh := range pl.Map.Shards {
		cn := pl.Own.Conns[sh.Primary] // a pinned client may have it
		if cn == nil {
			cn = pl.OpenOwn(sh.Primary)
		}
		cn.HasState.Store(true)
		if err := cn.AwaitHandshake(); err != nil {
			return client.Unreachable(err)
		}
	}
	return nil
}

// enableOn sends CLIENT TRACKING, in which REDIRECT names a connection of the sidecar's.
func (s *Session) enableOn(cn *client.Conn, request client.Words) error {
	for i := 3; i < len(request); i++ {
		if strings.EqualFold(request[i], "prefix") {
			i++
		} else if strings.EqualFold(request[i], "redirect") {
			if s.redirectConns[cn.Node] == nil {
				redirectConn, err := s.Pipe.OpenForPushes(cn.Node, s.relay)
				if err != nil {
					return err
				}
				s.redirectConns[cn.Node] = redirectConn
			}
			request[i+1] = strconv.FormatInt(s.redirectConns[cn.Node].Peer.ClientID, 10)
		}
	}
	return cn.Relay(request).Err()
}

// Stop turns tracking off.
func (s *Session) Stop() {
	if !s.IsOn() {
		return
	}
	own := &s.Pipe.Own
	for _, cn := range s.redirectConns {
		cn.Close()
	}
	if !own.Pinned {
		own.Release()
	}
	for _, cn := range own.Conns {
		cn.SendNoReply(client.Words{"CLIENT", "TRACKING", "OFF"})
	}
	own.OnPush.Store(nil)
	s.Registry.set(s.Pipe.Client.ID, nil)
	s.setOptions(nil, nil)
}

// Prepare comes before commands are sent, when none is in flight. Nothing is held back for one that may wait.
func (s *Session) Prepare(call *store.Call, mayWait bool) {
	s.untrackedExec = call.Spec == command.Exec && s.Pipe.Watching != nil && !s.Pipe.Own.Has(s.Pipe.Watching)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = !mayWait
}

// Caching returns what CLIENT CACHING must say before the next command, or "".
func (s *Session) Caching() string {
	switch asked := s.Pipe.Client.CachingAsked.Load(); {
	case asked && s.options.OptIn:
		return "yes"
	case asked && s.options.OptOut:
		return "no"
	}
	return ""
}

// Finished is called when a call's reply is in the output, and its ops are retired.
func (s *Session) Finished(call *store.Call) {
	if s.options.Wants(s.Pipe.Client) {
		s.trackRows(call, call.Dependencies)
		if s.untrackedExec && !s.options.Broadcast {
			s.invalidateReads(call.Queued)
		}
	}
	if call.Spec != nil && call.Spec.Parent != command.Client {
		s.Pipe.Client.CachingAsked.Store(false)
	}
	if !s.Pipe.IsEmpty() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, keys := range s.held {
		s.deliverLocked(keys)
	}
	s.held, s.holding = nil, false
}

// IsHolding reports whether invalidations wait for the calls in flight, which no more may then join.
func (s *Session) IsHolding() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held) > 0
}
