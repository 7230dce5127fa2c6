package info

import (
	"context"
	"fmt"

	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
)

const errNoPersistence resp.Error = "ERR nothing is kept on disk under --persistence none; redis-cli --rdb still gives a snapshot"

// DiskStats describes the data directory, if there is one.
func (c *Control) DiskStats() (stats persist.Stats, persistent bool) {
	if c.Engine == nil || c.Engine.Disk() == nil {
		stats.Last = c.started
		return stats, false
	}
	return c.Engine.Disk().Stats(), true
}

// save keeps only its own client waiting.
func (c *Control) save(conn *proxy.Conn, _ [][]byte) error {
	return c.saveThen(conn, func(out *resp.Writer, err error) error {
		out.OK()
		return err
	})
}

func (c *Control) saveThen(conn *proxy.Conn, finish func(*resp.Writer, error) error) error {
	if _, persistent := c.DiskStats(); !persistent {
		return errNoPersistence
	}
	conn.Go(func(ctx context.Context, out *resp.Writer) error { return finish(out, c.Engine.Disk().Save(ctx)) })
	return nil
}

func (c *Control) bgSave(conn *proxy.Conn, args [][]byte) error {
	switch stats, _ := c.DiskStats(); {
	case len(args) > 2 || len(args) == 2 && !resp.Is(args[1], "schedule"):
		return resp.ErrSyntax
	case len(args) == 1 && stats.Running:
		return resp.Error("ERR Background save already in progress")
	}
	return c.startSave(conn, "Background saving")
}

func (c *Control) bgRewrite(conn *proxy.Conn, _ [][]byte) error {
	return c.startSave(conn, "Background append only file rewriting")
}

func (c *Control) startSave(conn *proxy.Conn, job string) error {
	switch stats, persistent := c.DiskStats(); {
	case !persistent:
		return errNoPersistence
	case stats.Running:
		conn.Out.Status(job + " scheduled")
	default:
		conn.Out.Status(job + " started")
	}
	c.Engine.Disk().StartSave()
	return nil
}

func (c *Control) lastSave(conn *proxy.Conn, _ [][]byte) error {
	stats, _ := c.DiskStats()
	conn.Out.Int64(stats.Last.Unix())
	return nil
}

// shutdown gives no reply when it succeeds, as in Redis. The log is synced in any case.
func (c *Control) shutdown(conn *proxy.Conn, args [][]byte) error {
	var save, noSave, force bool
	for _, word := range args[1:] {
		switch {
		case resp.Is(word, "save") && !noSave:
			save = true
		case resp.Is(word, "nosave") && !save:
			noSave = true
		case resp.Is(word, "force"):
			force = true
		case resp.Is(word, "abort") && len(args) == 2:
			return resp.Error("ERR No shutdown in progress.")
		case !resp.Is(word, "now"):
			return resp.ErrSyntax
		}
	}
	if _, persistent := c.DiskStats(); !save || force && !persistent {
		conn.Quit()
		c.Stop()
		return nil
	}
	return c.saveThen(conn, func(_ *resp.Writer, err error) error {
		if err != nil && !force {
			return fmt.Errorf("Errors trying to SHUTDOWN: %w", err) //nolint:staticcheck // Redis's wording
		}
		conn.Wire.Kill()
		c.Stop()
		return nil
	})
}

func (r *report) persistence() {
	disk, persistent := r.DiskStats()
	status := map[bool]string{false: "ok", true: "err"}
	seconds := int64(-1)
	if disk.Count > 0 {
		seconds = int64(disk.Took.Seconds())
	}
	r.int("loading", 0)
	r.int("async_loading", 0)
	r.int("rdb_changes_since_last_save", r.store.Changes-disk.Changes)
	r.int("rdb_bgsave_in_progress", flag(disk.Running))
	r.int("rdb_last_save_time", disk.Last.Unix())
	r.field("rdb_last_bgsave_status", status[disk.Failure != nil])
	r.int("rdb_last_bgsave_time_sec", seconds)
	r.int("rdb_saves", disk.Count)
	r.int("aof_enabled", flag(persistent))
	r.int("aof_rewrite_in_progress", flag(disk.Running))
	r.int("aof_rewrite_scheduled", 0)
	r.int("aof_last_rewrite_time_sec", seconds)
	r.field("aof_last_bgrewrite_status", status[disk.Failure != nil])
	r.int("aof_rewrites", disk.Count)
	r.field("aof_last_write_status", status[disk.Refusing])
	if persistent {
		r.int("aof_current_size", disk.Size+disk.LogSize)
		r.int("aof_base_size", disk.Size)
		r.int("aof_buffer_length", disk.Unwritten)
	}
}
