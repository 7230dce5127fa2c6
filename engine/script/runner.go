package script

import (
	"context"
	"log/slog"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/script/sandbox"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A Runner holds the script or function under way, and is the sandbox.Host that it calls.
type Runner struct {
	// BusyState is set while a script is busy. Any goroutine may read it.
	BusyState atomic.Pointer[store.BusyState]
	stopping  atomic.Bool

	ks                         *keyspace.Keyspace
	mu                         *sync.Mutex
	afterBusy                  func()
	log                        *slog.Logger
	lua                        *sandbox.Interpreter // made on first use
	busy                       *busyScript
	busyAfterMillis, maxMemory int64

	tx      *keyspace.Tx // nil while no script runs
	routine *sandbox.Routine
	outer   *store.Call
	out     *resp.Writer // for the script's own reply

	readOnly, wrote bool
	time            []byte // the reply to TIME, which stands still
	pollsSince      time.Time
	memoryLimit     int64 // 0 until it is asked for
	room            replyRoom

	call    store.Call
	replies resp.Writer
}

// NewRunner takes the mutex within the keyspace's lock, which a busy script gives up. Once such a script has ended
// and has the mutex again, it calls afterBusy.
func NewRunner(ks *keyspace.Keyspace, mu *sync.Mutex, log *slog.Logger, afterBusy func()) *Runner {
	return &Runner{ks: ks, mu: mu, afterBusy: afterBusy, log: log, busyAfterMillis: 5000, maxMemory: 256 << 20}
}

// Settings returns the limits on a script's time and memory.
func (r *Runner) Settings() []setting.Setting {
	return []setting.Setting{
		setting.Int("busy-reply-threshold", setting.At(&r.busyAfterMillis), 0, math.MaxInt64).Also("lua-time-limit"),
		setting.Size("lua-memory-limit", setting.At(&r.maxMemory), 1<<20, math.MaxInt64/2),
	}
}

func (r *Runner) interpreter() *sandbox.Interpreter {
	if r.lua == nil {
		r.lua = sandbox.New(r, command.RedisVersion)
	}
	return r.lua
}

func (r *Runner) run(tx *keyspace.Tx, routine *sandbox.Routine, keys, arguments [][]byte) (err error) {
	readOnly, mayWrite := tx.Call.Spec.Is(command.ReadOnly), routine.Flags&sandbox.NoWrites == 0
	if routine.Declared && mayWrite && readOnly {
		return resp.Error("ERR Can not execute a script with write flag using *_ro command.")
	}
	if routine.Declared && mayWrite && routine.Flags&sandbox.AllowOOM == 0 && r.ks.Memory.IsFull() {
		return resp.Error("OOM allow-oom flag is not set on the script, can not run it when used memory > 'maxmemory'")
	}
	if routine.LastHeap > 0 && tx.Session.PostponeForGarbage(routine.LastHeap) {
		return nil
	}
	out, db := tx.Out, tx.DB
	routine.LastHeap = 0
	r.tx, r.routine, r.outer = tx, routine, tx.Call
	r.readOnly, r.wrote, r.time = readOnly || !mayWrite, false, r.time[:0]

	tx.Out, r.replies.Guard, r.memoryLimit = &r.replies, out.Guard, 0
	r.out, r.room = out, replyRoom{most: roomStep}
	r.outer.Result.PassedOn, err = r.interpreter().Run(routine, keys, arguments, out)
	if r.busy != nil {
		r.endBusy()
	}
	r.noteHeap(r.room.held)
	tx.Out = out
	if tx.DB != db {
		tx.Use(db)
	}
	r.tx, r.routine, r.outer, r.out, r.pollsSince, r.room = nil, nil, nil, nil, time.Time{}, replyRoom{}
	if cap(r.replies.Buf) > keyspace.BulkyBytes {
		r.replies.Buf = nil
	}
	return err
}

// IsRunning reports whether a script is under way.
func (r *Runner) IsRunning() bool { return r.tx != nil }

// Call implements sandbox.Host.
func (r *Runner) Call(args [][]byte, resp3 bool) []byte {
	tx, call, out := r.tx, &r.call, &r.replies
	out.Buf, out.RESP3 = out.Buf[:0], resp3
	if err := r.checkCall(args); err != nil {
		out.Error(err)
		call.Result.Refused = true
		tx.Client.Host.Record(call, out.Buf, true)
		return out.Buf
	}
	switch {
	case call.Spec != command.Time:
		tx.Session.RunNested(call, true)
	case len(r.time) == 0:
		tx.Session.RunNested(call, true)
		r.time = append(r.time, out.Buf...)
	default: // time stands still in a script
		out.Raw(r.time)
		tx.Client.Host.Record(call, out.Buf, true)
	}
	return r.takeReply(call.Spec.Is(command.Write))
}

const noPermission = "NOPERM "

func (r *Runner) checkCall(args [][]byte) error {
	err := r.tx.Client.Host.Admit(args, &r.call)
	switch spec := r.call.Spec; {
	case spec == nil:
		return resp.Error("ERR Unknown command called from script")
	case !spec.Accepts(len(r.call.Args)): // a policy may have put another command in its place
		return resp.Error("ERR Wrong number of args calling command from script")
	case spec.Is(command.NoScript):
		return resp.Error("ERR This command is not allowed from script")
	case err != nil:
		if reason, denied := strings.CutPrefix(err.Error(), noPermission); denied {
			return resp.Error("ERR ACL failure in script: " + reason)
		}
		return err
	case r.readOnly && spec.Is(command.Write|command.MayReplicate):
		return resp.Error("ERR Write commands are not allowed from read-only scripts.")
	case spec.Is(command.DenyOOM) && r.ks.Memory.IsFull() && !r.wrote && !r.routine.Declared:
		return memory.ErrFull
	case spec.Is(command.Write):
		r.wrote = true
		if r.busy != nil {
			return r.busy.willWrite()
		}
	}
	return nil
}

// Allows implements sandbox.Host.
func (r *Runner) Allows(args [][]byte) (bool, error) {
	err := r.tx.Client.Host.Admit(args, &r.call)
	switch spec := r.call.Spec; {
	case spec == nil:
		return false, resp.Error("ERR Invalid command passed to server.acl_check_cmd()")
	case !spec.Accepts(len(r.call.Args)):
		return false, resp.Error("ERR Wrong number of args for server.acl_check_cmd()")
	}
	return err == nil || !strings.HasPrefix(err.Error(), noPermission), nil
}

// Log implements sandbox.Host.
func (r *Runner) Log(level int, message string) {
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}
	r.log.Log(context.Background(), levels[level], "a script says", "text", message)
}
