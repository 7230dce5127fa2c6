package engine

import (
	"container/list"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/script/sandbox"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

var scriptCommands = cmd.Family{
	command.Eval:         {Run: onSession((*session).eval)},
	command.EvalRO:       {Run: onSession((*session).eval)},
	command.EvalSha:      {Run: onSession((*session).evalDigest)},
	command.EvalShaRO:    {Run: onSession((*session).evalDigest)},
	command.ScriptLoad:   {Run: onSession((*session).scriptLoad), OOM: cmd.AllowOOM},
	command.ScriptExists: {Run: onSession((*session).scriptExists)},
	command.ScriptFlush:  {Run: onSession((*session).scriptFlush)},
	command.ScriptKill:   {Run: onSession((*session).killNothing)},
}

func (e *Engine) scriptSettings() []setting.Setting {
	s := &e.scripting
	return []setting.Setting{
		setting.Int("busy-reply-threshold", setting.At(&s.busyAfterMillis), 0, math.MaxInt64).Also("lua-time-limit"),
		setting.Size("lua-memory-limit", setting.At(&s.memoryLimit), 1<<20, math.MaxInt64/2),
	}
}

const (
	errNoScript resp.Error = "NOSCRIPT No matching script. Please use EVAL."

	// evalsKept bounds the scripts that only EVAL has brought, since some programs put their arguments in the source.
	evalsKept  = 500
	digestSize = 40
)

// scripting is the engine's state for scripts and functions.
type scripting struct {
	runtime    *sandbox.Interpreter // made on first use
	cache      scriptCache
	libraries  libraries
	recipes    libraries // loaded on first use
	run        scriptRun
	busyScript *busyScript
	busyState  atomic.Pointer[store.BusyState]
	stopping   atomic.Bool

	busyAfterMillis, memoryLimit int64
	log                          *slog.Logger
}

func (s *scripting) init(log *slog.Logger) {
	s.busyAfterMillis, s.memoryLimit, s.log = 5000, 256<<20, log
}

func (s *scripting) count(stats *store.ScriptStats) {
	stats.Cached, stats.SourceBytes = int64(len(s.cache.byDigest)), s.cache.sourceBytes
	stats.Libraries, stats.Functions = int64(len(s.libraries.byName)), int64(len(s.libraries.functions))
}

func (e *Engine) lua() *sandbox.Interpreter {
	s := &e.scripting
	if s.runtime == nil {
		s.run.engine = e
		s.runtime = sandbox.New(&s.run, command.RedisVersion)
	}
	return s.runtime
}

// A program is a script or a function.
type program struct {
	*sandbox.Routine
	flags sandbox.Flags
	// declared is false for a script without a shebang, whose flags say nothing.
	declared bool
}

type script struct {
	program
	source string
	age    *list.Element // nil once SCRIPT LOAD has asked for it
}

type scriptCache struct {
	byDigest, bySource map[string]*script
	evictable          list.List // least recently used first
	sourceBytes        int64
}

func (sc *scriptCache) find(digest []byte) *script {
	if found := sc.byDigest[string(digest)]; found != nil || len(digest) != digestSize {
		return found
	}
	return sc.byDigest[strings.ToLower(string(digest))]
}

func (sc *scriptCache) add(s *script) {
	if sc.byDigest == nil {
		sc.byDigest, sc.bySource = map[string]*script{}, map[string]*script{}
	}
	sc.byDigest[s.Name], sc.bySource[s.source] = s, s
	sc.sourceBytes += int64(len(s.source))
}

// makeEvictable reports whether another script had to go.
func (sc *scriptCache) makeEvictable(s *script) (evicted bool) {
	if s.age = sc.evictable.PushBack(s); sc.evictable.Len() <= evalsKept {
		return false
	}
	oldest := sc.evictable.Remove(sc.evictable.Front()).(*script)
	delete(sc.byDigest, oldest.Name)
	delete(sc.bySource, oldest.source)
	sc.sourceBytes -= int64(len(oldest.source))
	return true
}

// scriptOf finds a script by its source, or compiles it.
func (e *Engine) scriptOf(source []byte) (s *script, isNew bool, err error) {
	if s = e.scripting.cache.bySource[string(source)]; s != nil {
		return s, false, nil
	}
	s = &script{source: string(source)}
	if s.declared = strings.HasPrefix(s.source, "#!"); s.declared {
		if s.flags, err = parseScriptShebang(s.source); err != nil {
			return nil, false, err
		}
	}
	digest := sandbox.Digest(source)
	if s.Routine, err = e.lua().Compile(string(digest[:]), s.source); err != nil {
		return nil, false, err
	}
	e.scripting.cache.add(s)
	return s, true, nil
}

// shebangWords splits a source's first line.
func shebangWords(source string) (words [][]byte, ok bool) {
	line, _, ended := strings.Cut(source, "\n")
	words, ok = resp.AppendWords(nil, []byte(line))
	return words, ok && ended
}

func parseScriptShebang(source string) (flags sandbox.Flags, err error) {
	words, ok := shebangWords(source)
	if !ok {
		return 0, resp.Error("ERR Invalid script shebang")
	}
	if string(words[0]) != "#!lua" {
		return 0, resp.Errorf("ERR Unexpected engine in script shebang: %s", words[0])
	}
	for _, word := range words[1:] {
		names, ok := strings.CutPrefix(unsafex.String(word), "flags=")
		if !ok {
			return 0, resp.Errorf("ERR Unknown lua shebang option: %s", word)
		}
		if names == "" {
			continue
		}
		for name := range strings.SplitSeq(names, ",") {
			flag, known := sandbox.ParseFlag(name)
			if !known {
				return 0, resp.Errorf("ERR Unexpected flag in script shebang: %s", name)
			}
			flags |= flag
		}
	}
	return flags, nil
}

// splitKeys divides the arguments of EVAL or FCALL.
func splitKeys(args [][]byte, notInteger resp.Error) (keys, arguments [][]byte, err error) {
	count, err := cmd.ParseIntOr(args[2], notInteger)
	switch args = args[3:]; {
	case err != nil:
		return nil, nil, err
	case count > int64(len(args)):
		return nil, nil, resp.Error("ERR Number of keys can't be greater than number of args")
	case count < 0:
		return nil, nil, resp.Error("ERR Number of keys can't be negative")
	}
	return args[:count], args[count:], nil
}

func (c *session) eval(args [][]byte) error {
	keys, arguments, err := splitKeys(args, resp.ErrNotInteger)
	if err != nil {
		return err
	}
	s, isNew, err := c.engine.scriptOf(args[1])
	if err != nil {
		return err
	}
	if isNew && c.engine.scripting.cache.makeEvictable(s) {
		c.engine.ks.Stats.Scripts.Evicted++
	}
	return c.runScript(s, keys, arguments)
}

func (c *session) evalDigest(args [][]byte) error {
	if len(args[1]) != digestSize {
		return errNoScript
	}
	keys, arguments, err := splitKeys(args, resp.ErrNotInteger)
	if err != nil {
		return err
	}
	s := c.engine.scripting.cache.find(args[1])
	if s == nil {
		return errNoScript
	}
	return c.runScript(s, keys, arguments)
}

func (c *session) runScript(s *script, keys, arguments [][]byte) error {
	if s.age != nil {
		c.engine.scripting.cache.evictable.MoveToBack(s.age)
	}
	return c.runProgram(s.program, keys, arguments)
}

func (c *session) scriptLoad(args [][]byte) error {
	s, _, err := c.engine.scriptOf(args[2])
	if err != nil {
		return err
	}
	if s.age != nil {
		c.engine.scripting.cache.evictable.Remove(s.age)
		s.age = nil
	}
	c.tx.Out.Text(s.Name)
	return nil
}

func (c *session) scriptExists(args [][]byte) error {
	c.tx.Out.Array(len(args) - 2)
	for _, digest := range args[2:] {
		c.tx.Out.Flag(c.engine.scripting.cache.find(digest) != nil)
	}
	return nil
}

func (c *session) scriptFlush(args [][]byte) error {
	if !isFlushMode(args[2:]) {
		return fmt.Errorf("%s only support SYNC|ASYNC option", c.tx.Call.Spec)
	}
	c.engine.scripting.cache = scriptCache{}
	c.tx.Out.OK()
	return nil
}

func isFlushMode(options [][]byte) bool {
	return len(options) == 0 || len(options) == 1 && (resp.Is(options[0], "sync") || resp.Is(options[0], "async"))
}

// killNothing is SCRIPT KILL and FUNCTION KILL when they get their turn, which means that no script is running.
func (*session) killNothing([][]byte) error {
	return resp.Error("NOTBUSY No scripts in execution right now.")
}
