package engine

import (
	"math"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

var trackingCommands = cmd.Family{
	command.ClientTracking:     {Run: onSession((*session).clientTracking)},
	command.ClientCaching:      {Run: onSession((*session).clientCaching)},
	command.ClientGetRedir:     {Run: onSession((*session).clientGetRedir)},
	command.ClientTrackingInfo: {Run: onSession((*session).clientTrackingInfo)},
}

func (e *Engine) trackingSettings() []setting.Setting {
	return []setting.Setting{setting.Int("tracking-table-max-keys", setting.At(&e.tracker.maxKeys), 0, math.MaxInt64)}
}

func (c *session) parseTracking(words [][]byte) (t tracking, err error) {
	for i := 0; i < len(words); i++ {
		switch word, more := words[i], i+1 < len(words); {
		case resp.Is(word, "redirect") && more:
			if i++; t.redirect != 0 {
				return t, resp.Error("ERR A client can only redirect to a single other client")
			}
			if t.redirect, err = cmd.ParseInt(words[i]); err != nil {
				return t, err
			}
			if c.engine.sessions[t.redirect] == nil {
				return t, resp.Error("ERR The client ID you want redirect to does not exist")
			}
		case resp.Is(word, "prefix") && more:
			i++
			t.prefixes = append(t.prefixes, string(words[i]))
		case resp.Is(word, "bcast"):
			t.broadcast = true
		case resp.Is(word, "optin"):
			t.optIn = true
		case resp.Is(word, "optout"):
			t.optOut = true
		case resp.Is(word, "noloop"):
			t.noLoop = true
		default:
			return t, resp.ErrSyntax
		}
	}
	return t, nil
}

// checkAfter makes sure that the settings agree with each other, and with old unless that is nil.
func (t *tracking) checkAfter(old *tracking) error {
	switch {
	case !t.broadcast && len(t.prefixes) > 0:
		return resp.Error("ERR PREFIX option requires BCAST mode to be enabled")
	case old != nil && old.broadcast != t.broadcast:
		return resp.Error("ERR You can't switch BCAST mode on/off before disabling tracking for this client, and then re-enabling it with a different mode.")
	case t.broadcast && (t.optIn || t.optOut):
		return resp.Error("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case t.optIn && t.optOut:
		return resp.Error("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case old != nil && (t.optIn && old.optOut || t.optOut && old.optIn):
		return resp.Error("ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, and then re-enabling it with a different mode.")
	}
	var held []string
	if old != nil {
		held = old.prefixes
	}
	const maxPrefixes = 1024 // every write is compared with each
	if len(held)+len(t.prefixes) > maxPrefixes {
		return resp.Errorf("ERR A client can track at most %d prefixes", maxPrefixes)
	}
	for i, prefix := range t.prefixes {
		overlaps := func(other string) bool { return strings.HasPrefix(other, prefix) || strings.HasPrefix(prefix, other) }
		if at := slices.IndexFunc(held, overlaps); at >= 0 {
			return resp.Errorf("ERR Prefix '%s' overlaps with an existing prefix '%s'. Prefixes for a single client must not overlap.", prefix, held[at])
		}
		if at := slices.IndexFunc(t.prefixes[i+1:], overlaps); at >= 0 {
			return resp.Errorf("ERR Prefix '%s' overlaps with another provided prefix '%s'. Prefixes for a single client must not overlap.", prefix, t.prefixes[i+1+at])
		}
	}
	return nil
}

func (c *session) clientTracking(args [][]byte) error {
	t, err := c.parseTracking(args[3:])
	switch c.tx.Out.OK(); {
	case err != nil:
		return err
	case resp.Is(args[2], "off"):
		c.setTracking(nil)
		return nil
	case !resp.Is(args[2], "on"):
		return resp.ErrSyntax
	}
	if err := t.checkAfter(c.tracking); err != nil {
		return err
	}
	if t.broadcast && len(t.prefixes) == 0 {
		t.prefixes = []string{""}
	}
	if c.tracking != nil {
		t.prefixes = append(t.prefixes, c.tracking.prefixes...)
	}
	slices.Sort(t.prefixes)
	t.prefixes = slices.Compact(t.prefixes)
	c.setTracking(&t)
	return nil
}

// setTracking replaces the client's settings; nil turns tracking off.
func (c *session) setTracking(t *tracking) {
	tr := &c.engine.tracker
	if old := c.tracking; old != nil {
		tr.clients--
		for _, prefix := range old.prefixes {
			leave(tr.prefixes, prefix, c)
		}
	}
	var shown tracking
	if c.tracking = t; t != nil {
		shown = *t
		tr.clients++
		for _, prefix := range t.prefixes {
			join(&tr.prefixes, prefix, c)
		}
	}
	c.engine.ks.Hooks.Invalidate = nil
	if tr.clients > 0 {
		c.engine.ks.Hooks.Invalidate = c.engine.invalidateBy
	}
	c.tx.Client.Tracking.Store(t != nil)
	c.tx.Client.Broadcast.Store(shown.broadcast)
	c.tx.Client.Redirect.Store(shown.redirect)
	c.tx.Client.BrokenRedirect.Store(false)
	c.tx.Client.CachingAsked.Store(false)
}

func (c *session) clientCaching(args [][]byte) error {
	switch t, yes := c.tracking, resp.Is(args[2], "yes"); {
	case t == nil:
		return resp.Error("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case !yes && !resp.Is(args[2], "no"):
		return resp.ErrSyntax
	case yes && !t.optIn:
		return resp.Error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !t.optOut:
		return resp.Error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	c.tx.Client.CachingAsked.Store(true)
	c.tx.Out.OK()
	return nil
}

func (c *session) clientGetRedir([][]byte) error {
	if c.tracking == nil {
		c.tx.Out.Int(-1)
	} else {
		c.tx.Out.Int64(c.tracking.redirect)
	}
	return nil
}

func (c *session) clientTrackingInfo([][]byte) error {
	var t tracking
	if c.tracking != nil {
		t = *c.tracking
	}
	asked := c.tx.Client.CachingAsked.Load()
	c.tx.Out.Map(3)
	c.tx.Out.Text("flags")
	start, n := c.tx.Out.Len(), 0
	for _, flag := range [...]struct {
		name string
		set  bool
	}{
		{"on", c.tracking != nil}, {"off", c.tracking == nil}, {"bcast", t.broadcast},
		{"optin", t.optIn}, {"caching-yes", t.optIn && asked}, {"optout", t.optOut}, {"caching-no", t.optOut && asked},
		{"noloop", t.noLoop}, {"broken_redirect", c.tx.Client.BrokenRedirect.Load()},
	} {
		if flag.set {
			c.tx.Out.Text(flag.name)
			n++
		}
	}
	c.tx.Out.Wrap(start, resp.Set, n)
	c.tx.Out.Text("redirect")
	err := c.clientGetRedir(nil)
	c.tx.Out.Text("prefixes")
	c.tx.Out.Array(len(t.prefixes))
	for _, prefix := range t.prefixes {
		c.tx.Out.Text(prefix)
	}
	return err
}
