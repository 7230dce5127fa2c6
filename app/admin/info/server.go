// Package info answers the commands that are about the process and not its data, INFO first
// among them, and reports the same figures as metrics. It holds no data, and counts nothing itself.
package info

import (
	"crypto/rand"
	"encoding/hex"
	"runtime/debug"
	"time"

	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/commands"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
	"github.com/tiercel-cache/tiercel/upstream"
)

// Parts is what Control reports on.
type Parts struct {
	Server      *proxy.Server
	L1          *l1.Cache                // nil for none
	ReadThrough *readthrough.Coordinator // nil without a database
	Memory      *memory.Budget
	Engine      *engine.Engine  // nil with an upstream
	Upstream    *upstream.Store // nil with the engine
	// Leads reports whether this sidecar follows the binlog for its fleet. It is nil outside one.
	Leads func() bool
	// Stop asks for the process to end, and does not wait.
	Stop func()
	// Port is that of the first TCP listener, or 0.
	Port int
}

// Control holds the commands' state.
type Control struct {
	Parts
	started time.Time
	runID   string

	engineStats engineStats
}

// New adds the commands to the server.
func New(parts Parts) *Control {
	var id [20]byte
	_, _ = rand.Read(id[:]) // never fails
	c := &Control{Parts: parts, started: time.Now(), runID: hex.EncodeToString(id[:])}
	c.Server.Handle(map[*command.Spec]proxy.Handler{
		command.Info: c.info, command.Lolwut: lolwut, command.MemoryDoctor: c.memoryDoctor, command.MemoryMallocStats: allocatorStats,
		command.CacheStats: c.cacheStats, command.CacheHotKeys: c.hotKeys, command.CacheBigKeys: c.bigKeys, command.Shutdown: c.shutdown,
	})
	c.Server.Handle(c.databaseCommands())
	if c.Engine != nil {
		commands.OfferSnapshots(c.Server, c.Engine.Snapshots().Export)
		c.Server.Handle(map[*command.Spec]proxy.Handler{
			command.Save: c.save, command.BgSave: c.bgSave, command.BgRewriteAOF: c.bgRewrite, command.LastSave: c.lastSave,
		})
	}
	return c
}

// Version is Tiercel's own version, as the Go toolchain recorded it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (c *Control) l1Bytes() int64 {
	if c.L1 == nil {
		return 0
	}
	return c.L1.Bytes()
}

func lolwut(conn *proxy.Conn, args [][]byte) error {
	if len(args) >= 3 && resp.Is(args[1], "version") {
		if _, ok := resp.ParseInt(args[2]); !ok {
			return resp.ErrNotInteger
		}
	}
	conn.Out.Verbatim("Tiercel " + Version() + ", Redis ver. " + command.RedisVersion + "\n")
	return nil
}
