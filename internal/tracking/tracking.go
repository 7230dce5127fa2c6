// Package tracking is the protocol of CLIENT TRACKING: its options, its replies and its invalidation messages.
// Each store keeps its own record of who has read what.
package tracking

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// Options is one client's settings. Nil stands for tracking that is off.
type Options struct {
	Redirect                         int64
	Broadcast, OptIn, OptOut, NoLoop bool
	Prefixes                         []string
}

// Parse reads the words after ON or OFF. It asks exists about the client to redirect to.
func Parse(words [][]byte, exists func(id int64) bool) (o Options, err error) {
	for i := 0; i < len(words); i++ {
		switch word, more := words[i], i+1 < len(words); {
		case resp.Is(word, "redirect") && more:
			i++
			if o.Redirect != 0 {
				return o, resp.Error("ERR A client can only redirect to a single other client")
			}
			id, ok := resp.ParseInt(words[i])
			if !ok {
				return o, resp.ErrNotInteger
			}
			o.Redirect = id
			if !exists(o.Redirect) {
				return o, resp.Error("ERR The client ID you want redirect to does not exist")
			}
		case resp.Is(word, "prefix") && more:
			i++
			o.Prefixes = append(o.Prefixes, string(words[i]))
		case resp.Is(word, "bcast"):
			o.Broadcast = true
		case resp.Is(word, "optin"):
			o.OptIn = true
		case resp.Is(word, "optout"):
			o.OptOut = true
		case resp.Is(word, "noloop"):
			o.NoLoop = true
		default:
			return o, resp.ErrSyntax
		}
	}
	return o, nil
}

// Check makes sure that the settings agree with each other, and with old unless that is nil.
func (o *Options) Check(old *Options) error {
	switch {
	case !o.Broadcast && len(o.Prefixes) > 0:
		return resp.Error("ERR PREFIX option requires BCAST mode to be enabled")
	case old != nil && old.Broadcast != o.Broadcast:
		return resp.Error("ERR You can't switch BCAST mode on/off before disabling tracking for this client, and then re-enabling it with a different mode.")
	case o.Broadcast && (o.OptIn || o.OptOut):
		return resp.Error("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case o.OptIn && o.OptOut:
		return resp.Error("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case old != nil && (o.OptIn && old.OptOut || o.OptOut && old.OptIn):
		return resp.Error("ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, and then re-enabling it with a different mode.")
	}
	var held []string
	if old != nil {
		held = old.Prefixes
	}
	const maxPrefixes = 1024 // every write is compared with each
	if len(held)+len(o.Prefixes) > maxPrefixes {
		return resp.Errorf("ERR A client can track at most %d prefixes", maxPrefixes)
	}
	for i, prefix := range o.Prefixes {
		overlaps := func(other string) bool { return strings.HasPrefix(other, prefix) || strings.HasPrefix(prefix, other) }
		if at := slices.IndexFunc(held, overlaps); at >= 0 {
			return resp.Errorf("ERR Prefix '%s' overlaps with an existing prefix '%s'. Prefixes for a single client must not overlap.", prefix, held[at])
		}
		if at := slices.IndexFunc(o.Prefixes[i+1:], overlaps); at >= 0 {
			return resp.Errorf("ERR Prefix '%s' overlaps with another provided prefix '%s'. Prefixes for a single client must not overlap.", prefix, o.Prefixes[i+1+at])
		}
	}
	return nil
}

// Merge adds the default prefix, and those of the client's earlier settings.
func (o *Options) Merge(old *Options) {
	if o.Broadcast && len(o.Prefixes) == 0 {
		o.Prefixes = []string{""}
	}
	if old != nil {
		o.Prefixes = append(o.Prefixes, old.Prefixes...)
	}
	slices.Sort(o.Prefixes)
	o.Prefixes = slices.Compact(o.Prefixes)
}

// Show sets the client's flags, which L1 and CLIENT LIST read.
func (o *Options) Show(client *store.Client) {
	client.Tracking.Store(o != nil)
	client.Broadcast.Store(o != nil && o.Broadcast)
	client.Redirect.Store(max(o.RedirectID(), 0))
	client.BrokenRedirect.Store(false)
	client.CachingAsked.Store(false)
}

// RedirectID is the reply to CLIENT GETREDIR.
func (o *Options) RedirectID() int64 {
	if o == nil {
		return -1
	}
	return o.Redirect
}

// Wants reports whether OPTIN and OPTOUT let the client's current command be tracked.
func (o *Options) Wants(client *store.Client) bool {
	if client.CachingAsked.Load() {
		return !o.OptOut
	}
	return !o.OptIn
}

// Caching is CLIENT CACHING, whose last argument is word.
func (o *Options) Caching(client *store.Client, word []byte, out *resp.Writer) error {
	switch yes := resp.Is(word, "yes"); {
	case o == nil:
		return resp.Error("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case !yes && !resp.Is(word, "no"):
		return resp.ErrSyntax
	case yes && !o.OptIn:
		return resp.Error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !o.OptOut:
		return resp.Error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	client.CachingAsked.Store(true)
	out.OK()
	return nil
}

// WriteInfo is CLIENT TRACKINGINFO.
func (o *Options) WriteInfo(client *store.Client, out *resp.Writer) {
	on, redirect, asked := o != nil, o.RedirectID(), client.CachingAsked.Load()
	o = cmp.Or(o, new(Options))
	out.Map(3)
	out.Text("flags")
	start, n := out.Len(), 0
	for _, flag := range [...]struct {
		name string
		set  bool
	}{
		{"on", on}, {"off", !on}, {"bcast", o.Broadcast},
		{"optin", o.OptIn}, {"caching-yes", o.OptIn && asked}, {"optout", o.OptOut}, {"caching-no", o.OptOut && asked},
		{"noloop", o.NoLoop}, {"broken_redirect", client.BrokenRedirect.Load()},
	} {
		if flag.set {
			out.Text(flag.name)
			n++
		}
	}
	out.Wrap(start, resp.Set, n)
	out.Text("redirect")
	out.Int64(redirect)
	out.Text("prefixes")
	out.TextArray(o.Prefixes)
}

// Send tells a client that keys have changed; nil means all. With REDIRECT the message goes to target, which is
// nil if it has gone. Otherwise target is the client itself.
func (o *Options) Send(client, target *store.Client, keys []string) {
	w := resp.Writer{RESP3: cmp.Or(target, client).RESP3.Load()}
	switch {
	case target == nil:
		client.BrokenRedirect.Store(true)
		if w.RESP3 {
			w.Push(2)
			w.Text("tracking-redir-broken")
			w.Int64(o.Redirect)
			client.Push(w.Buf)
		}
		return
	case w.RESP3:
		w.Push(2)
		w.Text("invalidate")
	case o.Redirect != 0 && target.Subscribed.Load():
		w.Push(3)
		w.Texts("message", "__redis__:invalidate")
	default:
		return // a RESP2 connection has no way to hear of it
	}
	if keys == nil {
		w.Null()
	} else {
		w.TextArray(keys)
	}
	target.Push(w.Buf)
}
