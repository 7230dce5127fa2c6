package info

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
)

const (
	defaultSyncTimeout = 5 * time.Second
	verifyTimeout      = time.Minute
	defaultVerifyCount = 1000
	maxVerifyCount     = 100_000

	errNoDatabase resp.Error = "ERR no database is being followed; set mysql.url"
)

func (c *Control) databaseCommands() map[*command.Spec]proxy.Handler {
	handlers := map[*command.Spec]proxy.Handler{
		command.CacheSync: c.sync, command.CacheExplain: c.explain, command.CacheInvalidate: c.invalidate, command.CacheVerify: c.verify,
	}
	if c.ReadThrough == nil {
		for spec := range handlers {
			handlers[spec] = func(*proxy.Conn, [][]byte) error { return errNoDatabase }
		}
	}
	return handlers
}

func (c *Control) sync(conn *proxy.Conn, args [][]byte) error {
	timeout := defaultSyncTimeout
	if len(args) > 2 {
		return resp.WrongArity(command.CacheSync.Name)
	}
	if len(args) == 2 {
		millis, ok := resp.ParseInt(args[1])
		if !ok || millis < 0 || millis > math.MaxInt32 {
			return resp.Error("ERR timeout is not an integer or out of range")
		}
		timeout = cmp.Or(time.Duration(millis)*time.Millisecond, math.MaxInt64) // 0 is no limit, as for WAIT
	}
	conn.Go(func(ctx context.Context, out *resp.Writer) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err := c.ReadThrough.Sync(ctx); err != nil {
			return resp.Errorf("ERR the cache did not catch up within %v: %v", timeout, err)
		}
		out.OK()
		return nil
	})
	return nil
}

func (c *Control) invalidate(conn *proxy.Conn, args [][]byte) error {
	pattern := string(args[1])
	conn.Go(func(ctx context.Context, out *resp.Writer) error {
		dropped, err := c.ReadThrough.Invalidate(ctx, []byte(pattern))
		if err != nil {
			return resp.Errorf("ERR %v", err)
		}
		out.Int(dropped)
		return nil
	})
	return nil
}

func (c *Control) verify(conn *proxy.Conn, args [][]byte) error {
	pattern, count := "*", defaultVerifyCount
	for args = args[1:]; len(args) > 0; args = args[2:] {
		switch {
		case len(args) > 1 && resp.Is(args[0], "match"):
			pattern = string(args[1])
		case len(args) > 1 && resp.Is(args[0], "count"):
			n, ok := resp.ParseInt(args[1])
			if !ok || n < 1 || n > maxVerifyCount {
				return resp.Errorf("ERR COUNT must be from 1 to %d", maxVerifyCount)
			}
			count = int(n)
		default:
			return resp.ErrSyntax
		}
	}
	conn.Go(func(ctx context.Context, out *resp.Writer) error {
		ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
		defer cancel()
		checked, stale, err := c.ReadThrough.Verify(ctx, []byte(pattern), count)
		if err != nil {
			return resp.Errorf("ERR stopped after checking %d keys and dropping %d: %v", checked, len(stale), err)
		}
		m := out.Fields()
		m.Add("checked").Int(checked)
		m.Add("mismatched").Int(len(stale))
		m.Add("keys").Array(len(stale))
		out.Texts(stale...)
		m.Close()
		return nil
	})
	return nil
}

func (c *Control) explain(conn *proxy.Conn, args [][]byte) error {
	db, key := conn.DB(), string(args[1])
	conn.Go(func(ctx context.Context, out *resp.Writer) error {
		e, err := c.ReadThrough.Explain(ctx, db, []byte(key))
		if err != nil {
			return resp.Errorf("ERR %v", err)
		}
		m := out.Fields()
		defer m.Close()
		if e.Policy == nil {
			m.Add("policy").Null()
			return nil
		}
		m.Add("policy").Text(e.Policy.Name())
		m.Add("mode").Text(e.Policy.Mode())
		if !e.Policy.Follows() {
			return nil
		}
		if e.Policy.Loads() {
			m.Add("query").Text(e.Query)
		}
		m.Add("placeholders").Map(len(e.Values))
		for i, name := range e.Policy.Pattern.Names() {
			out.Text(name)
			out.Bulk(e.Values[i])
		}
		writeTexts(m.Add("tables"), e.Tables())
		m.Add("state").Text(e.State())
		if e.Copy.Value.TTL > 0 {
			m.Add("ttl_ms").Int64(e.Copy.Value.TTL.Milliseconds())
		}
		m.Add("fresh").Int64(flag(e.Stats.Fresh))
		m.TextIfAny("problem", e.Stats.Problem)
		m.Add("rules").Array(len(e.Effects))
		for i := range e.Effects {
			writeEffect(out, &e.Effects[i])
		}
		return nil
	})
	return nil
}
