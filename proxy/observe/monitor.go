package observe

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/store"
)

// monitors are the clients that have sent MONITOR.
type monitors struct {
	active  atomic.Bool
	mu      sync.Mutex
	clients []*store.Client
}

// HasMonitors reports whether any client has sent MONITOR.
func (o *Observer) HasMonitors() bool { return o.monitors.active.Load() }

// SetMonitor adds a client that is not a monitor, or removes one.
func (o *Observer) SetMonitor(client *store.Client, on bool) {
	m := &o.monitors
	m.mu.Lock()
	if on {
		m.clients = append(m.clients, client)
	} else {
		m.clients = slices.DeleteFunc(m.clients, func(other *store.Client) bool { return other == client })
	}
	m.active.Store(len(m.clients) > 0)
	m.mu.Unlock()
	o.updateThreshold()
}

// FeedMonitors pushes a call to every monitor. Its source is the client's address, or "lua".
func (o *Observer) FeedMonitors(call *store.Call, db int, source string) {
	now := time.Now()
	line := fmt.Appendf(nil, "+%d.%06d [%d %s]", now.Unix(), now.Nanosecond()/1000, db, source)
	for _, arg := range redact(call.Spec, call.Args) {
		line = appendQuoted(append(line, ' '), arg)
	}
	line = append(line, '\r', '\n')
	o.monitors.mu.Lock()
	defer o.monitors.mu.Unlock()
	for _, monitor := range o.monitors.clients {
		monitor.Push(line)
	}
}

// appendQuoted spells any bytes in printable ASCII, as redis-cli reads them back.
func appendQuoted(line, arg []byte) []byte {
	const digits = "0123456789abcdef"
	line = append(line, '"')
	for _, b := range arg {
		if ' ' <= b && b <= '~' && b != '"' && b != '\\' {
			line = append(line, b)
		} else if i := strings.IndexByte("\"\\\n\r\t\a\b", b); i >= 0 {
			line = append(line, '\\', `"\nrtab`[i])
		} else {
			line = append(line, '\\', 'x', digits[b>>4], digits[b&0xf])
		}
	}
	return append(line, '"')
}
