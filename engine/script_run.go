package engine

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/script/sandbox"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A scriptRun is the script or function under way, and the sandbox.Host that it calls.
type scriptRun struct {
	engine  *Engine
	session *session // nil while none is
	program program
	outer   *store.Call

	readOnly, wrote bool
	time            []byte // the reply to TIME, which stands still
	pollsSince      time.Time
	memoryLimit     int64 // 0 until it is asked for

	call    store.Call
	replies resp.Writer
}

func (c *session) runProgram(p program, keys, arguments [][]byte) error {
	readOnly := c.tx.Call.Spec.Is(command.ReadOnly)
	if readOnly && p.declared && p.flags&sandbox.NoWrites == 0 {
		return resp.Error("ERR Can not execute a script with write flag using *_ro command.")
	}
	if err := p.mayStart(c.engine); err != nil {
		return err
	}
	run, out, db := &c.engine.scripting.run, c.tx.Out, c.tx.DB
	run.session, run.program, run.outer = c, p, c.tx.Call
	run.readOnly, run.wrote, run.time = readOnly || p.flags&sandbox.NoWrites != 0, false, run.time[:0]

	c.tx.Out, run.replies.Guard, run.memoryLimit = &run.replies, c, 0
	var err error
	run.outer.Result.PassedOn, err = c.engine.lua().Run(p.Routine, keys, arguments, out)
	if c.engine.scripting.busyScript != nil {
		c.engine.endBusyScript()
	}
	if c.tx.Out = out; c.tx.DB != db {
		c.tx.Use(db)
	}
	run.session, run.program, run.outer, run.pollsSince = nil, program{}, nil, time.Time{}
	if cap(run.replies.Buf) > keyspace.BulkyBytes {
		run.replies.Buf = nil
	}
	return err
}

// Call implements sandbox.Host.
func (run *scriptRun) Call(args [][]byte, resp3 bool) []byte {
	c, call, out := run.session, &run.call, &run.replies
	out.Buf, out.RESP3 = out.Buf[:0], resp3
	if err := run.checkCall(args); err != nil {
		out.Error(err)
		call.Result.Refused = true
		c.tx.Client.Host.Record(call, out.Buf, true)
		return out.Buf
	}
	switch {
	case call.Spec != command.Time:
		c.RunNested(call, true)
	case len(run.time) == 0:
		c.RunNested(call, true)
		run.time = append(run.time, out.Buf...)
	default: // time stands still in a script
		out.Raw(run.time)
		c.tx.Client.Host.Record(call, out.Buf, true)
	}
	return out.Buf
}

const noPermission = "NOPERM "

func (run *scriptRun) checkCall(args [][]byte) error {
	err := run.session.tx.Client.Host.Admit(args, &run.call)
	switch spec := run.call.Spec; {
	case spec == nil:
		return resp.Error("ERR Unknown command called from script")
	case !spec.Accepts(len(run.call.Args)): // a policy may have put another command in its place
		return resp.Error("ERR Wrong number of args calling command from script")
	case spec.Is(command.NoScript):
		return resp.Error("ERR This command is not allowed from script")
	case err != nil:
		if reason, denied := strings.CutPrefix(err.Error(), noPermission); denied {
			return resp.Error("ERR ACL failure in script: " + reason)
		}
		return err
	case run.readOnly && spec.Is(command.Write|command.MayReplicate):
		return resp.Error("ERR Write commands are not allowed from read-only scripts.")
	case spec.Is(command.DenyOOM) && run.engine.ks.Memory.IsFull() && !run.wrote && !run.program.declared:
		return memory.ErrFull
	case spec.Is(command.Write):
		if run.wrote = true; run.engine.scripting.busyScript != nil {
			return run.engine.scripting.busyScript.willWrite()
		}
	}
	return nil
}

// Allows implements sandbox.Host.
func (run *scriptRun) Allows(args [][]byte) (bool, error) {
	err := run.session.tx.Client.Host.Admit(args, &run.call)
	switch spec := run.call.Spec; {
	case spec == nil:
		return false, resp.Error("ERR Invalid command passed to server.acl_check_cmd()")
	case !spec.Accepts(len(run.call.Args)):
		return false, resp.Error("ERR Wrong number of args for server.acl_check_cmd()")
	}
	return err == nil || !strings.HasPrefix(err.Error(), noPermission), nil
}

// Log implements sandbox.Host.
func (run *scriptRun) Log(level int, message string) {
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}
	run.engine.scripting.log.Log(context.Background(), levels[level], "a script says", "text", message)
}

// mayStart refuses a script that says it may write, and has not asked to run without memory.
func (p program) mayStart(e *Engine) error {
	if e.ks.Memory.IsFull() && p.declared && p.flags&(sandbox.AllowOOM|sandbox.NoWrites) == 0 {
		return resp.Error("OOM allow-oom flag is not set on the script, can not run it when used memory > 'maxmemory'")
	}
	return nil
}

// MemoryLimit implements sandbox.Host. Half of what is free stays so, for a table that doubles between two looks.
func (run *scriptRun) MemoryLimit() int64 {
	if e := run.engine; run.memoryLimit == 0 {
		run.memoryLimit = min(e.scripting.memoryLimit, max(1<<20, e.ks.Memory.Budget.Spare()/2))
	}
	return run.memoryLimit
}
