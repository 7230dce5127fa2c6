// Package clientlist shows the named clients of every sidecar in CLIENT LIST, where libraries find their workers.
//
// A sidecar that has named clients lists them in the
// name of one connection to the upstream, where the others read them. That takes no key and no
// channel, which applications would see, and it goes when the sidecar does. The name is
//
//	tiercel-clients:SIDECAR/ID,ADDR,NAME,OPENED,DB,SUBSCRIBED/ID,...
package clientlist

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

const (
	namesPrefix = "tiercel-clients:"
	// namesRefresh is how often the list is sent though no name has changed.
	namesRefresh = 2 * time.Second
	// namesLife is how long a list is believed. The upstream may keep a dead machine's connection for minutes.
	namesLife = 5 * namesRefresh
	// A longer name is left out, and so are the newest clients of a list that would be larger.
	longestClientName, largestNameList = 1 << 10, 512 << 10
)

// Names holds this sidecar's named clients. It is safe for concurrent use.
type Names struct {
	topology *topology.Monitor
	clientOf func(id int64) *store.Client
	self     string
	changed  syncx.Signal

	mu      sync.Mutex
	clients map[int64]store.RemoteClient
}

// New takes a function that returns the client with an ID, or nil.
func New(m *topology.Monitor, clientOf func(id int64) *store.Client) *Names {
	return &Names{topology: m, clientOf: clientOf, self: rand.Text()[:12], changed: syncx.NewSignal(), clients: map[int64]store.RemoteClient{}}
}

// Set takes "" for a client that has no name, or has gone.
func (names *Names) Set(id int64, addr, name string, opened time.Time) {
	names.mu.Lock()
	defer names.mu.Unlock()
	if name != "" && len(name) <= longestClientName {
		names.clients[id] = store.RemoteClient{ID: id, Addr: addr, Name: name, Opened: opened}
		names.changed.Wake()
	} else if _, named := names.clients[id]; named {
		delete(names.clients, id)
		names.changed.Wake()
	}
}

// namedClients returns this sidecar's, oldest first.
func (names *Names) namedClients() []store.RemoteClient {
	names.mu.Lock()
	clients := slices.Collect(maps.Values(names.clients))
	names.mu.Unlock()
	slices.SortFunc(clients, func(a, b store.RemoteClient) int { return cmp.Compare(a.ID, b.ID) })
	for i := range clients {
		if c := names.clientOf(clients[i].ID); c != nil {
			clients[i].DB, clients[i].Subscribed = int(c.DB.Load()), c.Subscribed.Load()
		}
	}
	return clients
}

// Publish runs until the Monitor is closed. It holds its connection only while there are named clients.
func (names *Names) Publish() {
	// The interval grows with the list, so that clients that come and go cost the upstream little.
	const minInterval, bytesPerSecond = 50 * time.Millisecond, 256 << 10
	var cn *client.Conn
	for ok := true; ok; {
		clients := names.namedClients()
		if len(clients) == 0 {
			if cn != nil {
				cn.Close()
			}
			ok = syncx.Sleep(names.topology.Ctx, minInterval) && names.changed.Await(names.topology.Ctx)
			continue
		}
		if sh := names.topology.Map().AnyWorking(); sh != nil && (cn == nil || cn.Ctx.Err() != nil) {
			cn = sh.Primary.Open(client.Mode{}, client.Stateless, nil)
		}
		list := encodeNames(names.self, clients)
		if cn != nil {
			_, _ = cn.Call("HELLO", "2", "SETNAME", list) // needs no right; after a failure the next round tries again
		}
		ok = syncx.Sleep(names.topology.Ctx, minInterval+time.Duration(len(list))*time.Second/bytesPerSecond) && names.changed.Wait(names.topology.Ctx, namesRefresh)
	}
}

func encodeNames(sidecar string, clients []store.RemoteClient) string {
	list := []byte(namesPrefix + sidecar)
	for _, c := range clients {
		if len(list) > largestNameList {
			break
		}
		list = fmt.Appendf(list, "/%d,%s,%s,%d,%d,%t", c.ID, url.QueryEscape(c.Addr), url.QueryEscape(c.Name), c.Opened.Unix(), c.DB, c.Subscribed)
	}
	return string(list)
}

// decodeNames skips what it does not understand, and any text that would break a line of CLIENT LIST.
func decodeNames(entries string) (clients []store.RemoteClient) {
	plain := func(escaped string) string {
		if text, err := url.QueryUnescape(escaped); err == nil && !strings.ContainsFunc(text, func(c rune) bool { return c < '!' || c > '~' }) {
			return text
		}
		return ""
	}
	for entry := range strings.SplitSeq(entries, "/") {
		if f := strings.Split(entry, ","); len(f) >= 6 && plain(f[2]) != "" {
			clients = append(clients, store.RemoteClient{
				ID: client.Integer(f[0]), Addr: plain(f[1]), Name: plain(f[2]), Opened: time.Unix(client.Integer(f[3]), 0), DB: int(client.Integer(f[4])), Subscribed: f[5] == "true",
			})
		}
	}
	return clients
}

// A nameList is one sidecar's, as a line of the upstream's CLIENT LIST has it.
type nameList struct {
	entries, addr string
	idle          time.Duration
}

// findNameLists returns the latest of each sidecar, which may have left a dead connection behind.
func findNameLists(replies []client.Reply) map[string]nameList {
	lists := map[string]nameList{}
	for _, reply := range replies {
		for line := range strings.Lines(reply.Text()) {
			field := func(name string) string {
				_, rest, _ := strings.Cut(line, " "+name+"=")
				value, _, _ := strings.Cut(rest, " ")
				return value
			}
			name, isList := strings.CutPrefix(field("name"), namesPrefix)
			if !isList {
				continue
			}
			sidecar, entries, _ := strings.Cut(name, "/")
			list := nameList{entries, field("addr"), time.Duration(client.Integer(field("idle"))) * time.Second}
			if other, seen := lists[sidecar]; list.idle <= namesLife && (!seen || list.idle <= other.idle) {
				lists[sidecar] = list
			}
		}
	}
	return lists
}

// Elsewhere returns the other sidecars' named clients. It changes ids and loopback addresses, or CLIENT KILL would take them for this sidecar's.
func (names *Names) Elsewhere() (clients []store.RemoteClient) {
	const idBits, sidecarBits = 36, 16 // together within what JavaScript counts exactly
	lists := findNameLists(names.topology.AskPrimaries("CLIENT", "LIST", "TYPE", "normal"))
	delete(lists, names.self)
	for _, sidecar := range slices.Sorted(maps.Keys(lists)) {
		list, number := lists[sidecar], int64(1+xxhash.Sum64String(sidecar)%(1<<sidecarBits))
		host, _, _ := net.SplitHostPort(list.addr)
		for _, c := range decodeNames(list.entries) {
			c.ID, c.Sidecar = number<<idBits|c.ID&(1<<idBits-1), list.addr
			if addr, err := netip.ParseAddrPort(c.Addr); err != nil || addr.Addr().IsLoopback() { // a Unix socket has port 0
				c.Addr = net.JoinHostPort(host, strconv.Itoa(int(addr.Port())))
			}
			clients = append(clients, c)
		}
	}
	return clients
}
