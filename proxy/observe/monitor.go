package observe

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/fanout"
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

// ShowAhead shows the monitors the calls that are about to go to the store, and returns how many may go.
// Commands of a script or transaction are shown as they run, so what is behind one waits for the next
// batch. As in Redis, a script comes before its commands, and EXEC, which Record shows, after them.
func (r *Recorder) ShowAhead(calls []store.Call) int {
	for i := range calls {
		call := &calls[i]
		if call.Spec == command.Exec {
			r.unshown, r.scriptShown = call.Queued, false
			return i + 1
		}
		r.Show(call)
		if call.Spec != nil && call.Spec.Group == command.GroupScripting {
			return i + 1
		}
	}
	return len(calls)
}

// ShowNested shows a finished command of a transaction or script.
func (r *Recorder) ShowNested(call *store.Call, fromScript bool) {
	if fromScript {
		if len(r.unshown) > 0 && !r.scriptShown {
			r.Show(&r.unshown[0])
			r.scriptShown = true
		}
		r.observer.feedMonitors(call, r.db(), "lua")
		return
	}
	if !r.scriptShown {
		r.Show(call)
	}
	r.unshown, r.scriptShown = r.unshown[min(1, len(r.unshown)):], false
}

// ForgetTransaction lets go of the commands that ShowAhead found in an EXEC. It must come before they are overwritten.
func (r *Recorder) ForgetTransaction() { r.unshown, r.scriptShown = nil, false }

// Show shows the monitors one of the client's own calls.
func (r *Recorder) Show(call *store.Call) {
	source := r.peer.Address()
	if path := r.peer.UnixPath(); path != "" {
		source = "unix:" + path
	}
	r.observer.feedMonitors(call, r.db(), source)
}

// feedMonitors pushes a call to every monitor. Its source is the client's address, or "lua".
func (o *Observer) feedMonitors(call *store.Call, db int, source string) {
	if call.Spec == nil || call.Spec.Is(command.Admin) {
		return
	}
	now := time.Now()
	start, args := fmt.Appendf(nil, "+%d.%06d [%d %s]", now.Unix(), now.Nanosecond()/1000, db, source), redact(call.Spec, call.Args)
	if size := quotedSize(args); size >= fanout.Large {
		o.feedLarge(start, args, size)
		return
	}
	line := appendArguments(start, args)
	o.monitors.mu.Lock()
	defer o.monitors.mu.Unlock()
	for _, monitor := range o.monitors.clients {
		monitor.Push(line)
	}
}

// feedLarge shares one line among the monitors. One that has no room for it gets the arguments as the slowlog
// shortens them, since to watch a command must neither fail it nor close the watcher.
func (o *Observer) feedLarge(start []byte, args [][]byte, size int) {
	abridged := slices.Clone(start)
	for _, arg := range abridge(args) {
		abridged = appendQuoted(append(abridged, ' '), []byte(arg))
	}
	abridged = append(abridged, '\r', '\n')
	whole := o.messages.New(size)
	if whole != nil {
		defer whole.End()
		whole.Bytes = appendArguments(whole.Bytes, args)
	}
	o.monitors.mu.Lock()
	defer o.monitors.mu.Unlock()
	for _, monitor := range o.monitors.clients {
		if whole != nil && int64(size+fanout.Large) < monitor.OutputRoom() {
			monitor.PushShared(start, whole)
		} else {
			monitor.Push(abridged)
		}
	}
}

// appendArguments ends a line.
func appendArguments(line []byte, args [][]byte) []byte {
	for _, arg := range args {
		line = appendQuoted(append(line, ' '), arg)
	}
	return append(line, '\r', '\n')
}

// quotedSizes has the size of each byte's spelling.
var quotedSizes = func() (sizes [256]uint8) {
	for b := range sizes {
		sizes[b] = uint8(len(appendQuoted(nil, []byte{byte(b)})) - len(`""`))
	}
	return sizes
}()

// quotedSize is the size of what appendArguments appends.
func quotedSize(args [][]byte) int {
	size := len(args)*len(` ""`) + len("\r\n")
	for _, arg := range args {
		for _, b := range arg {
			size += int(quotedSizes[b])
		}
	}
	return size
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
