package commandinfo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/foreign"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A Catalog remembers what the upstream said of the commands that the command table lacks. It is safe for concurrent use.
type Catalog struct {
	Router *pipeline.Router

	mu      sync.RWMutex
	entries map[string]catalogEntry
}

type catalogEntry struct {
	info    *Info // nil if the upstream has no such command
	expires time.Time
}

// commandWord returns a word of a command's name in lower case, or "" if it cannot be one.
func commandWord(arg []byte) string {
	const longest = 128
	if len(arg) > longest || slices.ContainsFunc(arg, func(c byte) bool { return c < '!' || c > '~' || c == '|' }) {
		return ""
	}
	return strings.ToLower(string(arg))
}

// Describe is that of store.Remote. It refuses a request whose keys are unknown and may be under one of the policies.
func (c *Catalog) Describe(args [][]byte, policies []*policy.Policy) (*command.Spec, error) {
	name, listed := commandWord(args[0]), command.Lookup(args[0])
	if name == "" || IsNeverRelayed(name) {
		return nil, nil
	}
	var word string
	if len(args) > 1 {
		word = commandWord(args[1])
	}
	if restricted := restrictedName(name, word); restricted != "" {
		return nil, errNeedsDirectConnection(restricted)
	}
	info, err := c.lookUp(name)
	if info != nil && info.Subcommands[word] != nil {
		info = info.Subcommands[word]
	} else if info == nil || listed != nil && info.Subcommands != nil {
		return nil, err
	}
	if !info.MayBeRelayed() {
		return nil, errNeedsDirectConnection(info.Spec.Name)
	} else if !info.Spec.Accepts(len(args)) {
		return info.Spec, nil
	}
	keys, err := c.keysOf(info, args)
	if err != nil {
		err = c.refuseUnknownKeys(args, policies, err)
	}
	return info.Spec.WithKeys(keys), err
}

// lookUp caches COMMAND INFO for a top-level command. While the upstream is unreachable, the expired entry is used.
func (c *Catalog) lookUp(name string) (*Info, error) {
	const mostEntries, knownFor, unknownFor = 4096, time.Minute, time.Second
	c.mu.RLock()
	entry := c.entries[name]
	c.mu.RUnlock()
	if time.Now().Before(entry.expires) {
		return entry.info, nil
	}
	reply, life := c.askWithRetries(client.Words{"COMMAND", "INFO", name}), unknownFor
	switch infos := reply.Items(); {
	case len(infos) == 1:
		entry.info = Parse(infos[0])
		if entry.info != nil {
			life = knownFor
		}
	case !isTransient(reply):
		// It may do anything, and take any time.
		entry.info = &Info{Spec: foreign.New(name, -1, []string{"blocking"}, nil), Refusal: fmt.Errorf("the upstream refused COMMAND INFO: %w", cmp.Or(reply.Err(), client.ErrMalformed))}
	case entry.info == nil:
		return nil, reply.Err()
	}
	entry.expires = time.Now().Add(life)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= mostEntries {
		c.entries = map[string]catalogEntry{}
	}
	c.entries[name] = entry
	return entry.info, nil
}

// askWithRetries prefers a healthy primary, and retries through a failover as the client's command would.
func (c *Catalog) askWithRetries(request client.Words) client.Reply {
	pl, slot := c.Router.New(), topology.HomeSlot
	if sh := pl.Map.AnyWorking(); sh != nil {
		slot = sh.Slot
	}
	return pl.Ask(0, slot, request...)
}

func isTransient(reply client.Reply) bool {
	return reply.HasPrefix("-TRYAGAIN") || reply.HasPrefix("-BUSY") || pipeline.IsTransient(reply)
}

// errNoKeysFound is COMMAND GETKEYS's answer both to a malformed request and to one whose optional keys are left out.
var errNoKeysFound = errors.New("COMMAND GETKEYS finds none in these arguments")

// keysOf returns a request's keys in the order of its arguments. It asks the upstream if the description is incomplete.
func (c *Catalog) keysOf(info *Info, args [][]byte) (keys []command.Key, err error) {
	if info.Refusal != nil {
		return nil, info.Refusal
	} else if !info.Incomplete {
		return info.KeysIn(args), nil
	}
	reply := c.askWithRetries(append(client.Words{"COMMAND", "GETKEYS"}, resp.Strings(args)...))
	switch {
	case reply.HasPrefix("-ERR The command has no key"):
		return nil, nil
	case reply.HasPrefix("-ERR Invalid arguments"):
		return nil, errNoKeysFound
	case reply.IsError():
		return nil, fmt.Errorf("COMMAND GETKEYS failed: %w", reply.Err())
	}
	wanted := map[string]bool{}
	for _, name := range reply.Items() {
		wanted[name.Text()] = true
	}
	for i := 1; i < len(args); i++ {
		if wanted[string(args[i])] {
			delete(wanted, string(args[i]))
			keys = append(keys, command.Key{Index: i, Access: command.RW})
		}
	}
	if len(wanted) > 0 {
		return nil, errors.New("COMMAND GETKEYS names a key that is not among the arguments")
	}
	return keys, nil
}

// refuseUnknownKeys returns nil if a request does no harm whichever of its arguments are keys. Not every
// Cluster redirects a command that has reached the wrong node, and a policy's key must not pass unguarded.
func (c *Catalog) refuseUnknownKeys(args [][]byte, policies []*policy.Policy, cause error) error {
	refusal := func(reason string) error {
		return resp.Errorf("ERR the keys of %s are not known, which %s: %v", strings.ToUpper(string(args[0])), reason, cause)
	}
	if c.Router.Topology.Map().IsCluster() && !errors.Is(cause, errNoKeysFound) {
		return refusal("a Cluster needs")
	}
	for _, arg := range args[1:] {
		if i := slices.IndexFunc(policies, func(p *policy.Policy) bool { return p.Follows() && p.Covers(arg) }); i >= 0 {
			return refusal(fmt.Sprintf("the policy %q needs", policies[i].Name()))
		}
	}
	return nil
}

// Has reports whether the upstream has a command that the command table lacks, named as "json.del" or "script|show".
// Those that are never relayed count, since hosted servers remove them.
func (c *Catalog) Has(name string) (bool, error) {
	name, word, nested := strings.Cut(name, "|")
	if restrictedName(name, word) != "" || !nested && IsNeverRelayed(name) {
		return true, nil
	}
	info, err := c.lookUp(name)
	if info == nil {
		return false, err
	}
	return !nested || info.Subcommands[word] != nil, info.Refusal
}
