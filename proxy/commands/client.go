package commands

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/proxy"
)

// isPlainWord reports whether text can stand in a line of CLIENT LIST.
func isPlainWord(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c < '!' || c > '~' })
}

func checkName(name []byte) error {
	if !isPlainWord(name) {
		return resp.Error("ERR Client names cannot contain spaces, newlines or special characters.")
	}
	return nil
}

func clientID(c *proxy.Conn, _ [][]byte) error {
	c.Out.Int64(c.Client.ID)
	return nil
}

func clientGetName(c *proxy.Conn, _ [][]byte) error {
	name := c.Identity().Name
	c.Out.BulkOrNull([]byte(name), name != "")
	return nil
}

func clientSetName(c *proxy.Conn, args [][]byte) error {
	if err := checkName(args[2]); err != nil {
		return err
	}
	c.EditIdentity(func(id *proxy.Identity) { id.Name = string(args[2]) })
	return ok(c, nil)
}

func clientSetInfo(c *proxy.Conn, args [][]byte) error {
	attribute, value := args[2], args[3]
	switch isName := resp.Is(attribute, "lib-name"); {
	case !isName && !resp.Is(attribute, "lib-ver"):
		return resp.Errorf("ERR Unrecognized option '%s'", attribute)
	case !isPlainWord(value):
		return resp.Errorf("ERR %s cannot contain spaces, newlines or special characters.", attribute)
	case isName:
		c.EditIdentity(func(id *proxy.Identity) { id.Library = string(value) })
	default:
		c.EditIdentity(func(id *proxy.Identity) { id.LibraryVersion = string(value) })
	}
	return ok(c, nil)
}

func clientNoEvict(c *proxy.Conn, args [][]byte) error { return setSwitch(c, &c.Wire.NoEvict, args[2]) }

func clientNoTouch(c *proxy.Conn, args [][]byte) error {
	return setSwitch(c, &c.Client.NoTouch, args[2])
}

func setSwitch(c *proxy.Conn, state *atomic.Bool, word []byte) error {
	on := resp.Is(word, "on")
	if !on && !resp.Is(word, "off") {
		return resp.ErrSyntax
	}
	state.Store(on)
	return ok(c, nil)
}

func clientReply(c *proxy.Conn, args [][]byte) error {
	switch {
	case resp.Is(args[2], "on"):
		c.Replies = proxy.RepliesOn
	case resp.Is(args[2], "off"):
		c.Replies = proxy.RepliesOff
	case !resp.Is(args[2], "skip"):
		return resp.ErrSyntax
	case c.Replies != proxy.RepliesOff:
		c.Replies = proxy.SkipNextReply
	}
	if c.Replies == proxy.RepliesOn || c.IsNested() { // EXEC has promised a reply for each command
		c.Out.OK()
	}
	return nil
}

func (h handlers) clientPause(c *proxy.Conn, args [][]byte) error {
	if len(args) > 4 {
		return resp.WrongUsage(args)
	}
	onlyWrites := len(args) == 4 && resp.Is(args[3], "write")
	if len(args) == 4 && !onlyWrites && !resp.Is(args[3], "all") {
		return resp.Error("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	now := time.Now()
	millis, isNumber := resp.ParseInt(args[2])
	switch {
	case !isNumber:
		return resp.Error("ERR timeout is not an integer or out of range")
	case millis < 0:
		return resp.Error("ERR timeout is negative")
	case millis > math.MaxInt64-now.UnixMilli():
		return resp.Error("ERR timeout is out of range")
	}
	length := setting.Duration(millis, time.Millisecond)
	h.server.Pause(now.Add(length), onlyWrites)
	if c.IsNested() {
		return ok(c, nil)
	}
	c.Go(func(ctx context.Context, out *resp.Writer) error {
		h.awaitOthers(ctx, c, min(length, time.Second))
		out.OK()
		return nil
	})
	return nil
}

// awaitOthers lets the commands that were queued before a pause finish, so that none lands after its OK.
func (h handlers) awaitOthers(ctx context.Context, c *proxy.Conn, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, other := range h.server.Conns() {
		for other != c && other.IsRunning() && ctx.Err() == nil {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func (h handlers) clientUnpause(c *proxy.Conn, _ [][]byte) error {
	h.server.Unpause()
	return ok(c, nil)
}
