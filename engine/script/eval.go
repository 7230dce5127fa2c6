// Package script serves EVAL, FCALL, SCRIPT and FUNCTION. A Manager keeps the scripts and libraries, and a Runner
// runs one of them at a time, in the interpreter of package sandbox. The keyspace's lock guards both.
package script

import (
	"container/list"
	"fmt"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/script/sandbox"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A Manager is the script cache and the libraries of functions.
type Manager struct {
	runner    *Runner
	cache     scriptCache
	libraries libraries
	recipes   libraries // loaded on first use
}

func New(runner *Runner) *Manager { return &Manager{runner: runner} }

// Commands returns the family of scripts and functions.
func (m *Manager) Commands() cmd.Family {
	return cmd.Family{
		command.Eval:            {Run: m.eval},
		command.EvalRO:          {Run: m.eval},
		command.EvalSha:         {Run: m.evalDigest},
		command.EvalShaRO:       {Run: m.evalDigest},
		command.ScriptLoad:      {Run: m.scriptLoad, OOM: cmd.AllowOOM},
		command.ScriptExists:    {Run: m.scriptExists},
		command.ScriptFlush:     {Run: m.scriptFlush},
		command.ScriptKill:      {Run: killNothing},
		command.FCall:           {Run: m.callFunction},
		command.FCallRO:         {Run: m.callFunction},
		command.FunctionLoad:    {Run: m.functionLoad},
		command.FunctionDelete:  {Run: m.functionDelete},
		command.FunctionFlush:   {Run: m.functionFlush},
		command.FunctionList:    {Run: m.functionList},
		command.FunctionStats:   {Run: m.functionStats},
		command.FunctionDump:    {Run: m.functionDump},
		command.FunctionRestore: {Run: m.functionRestore},
		command.FunctionKill:    {Run: killNothing},
	}
}

// Describe fills in the sizes.
func (m *Manager) Describe(stats *store.ScriptStats) {
	stats.Cached, stats.SourceBytes = int64(len(m.cache.byDigest)), m.cache.sourceBytes
	stats.Libraries, stats.Functions = int64(len(m.libraries.byName)), int64(len(m.libraries.functions))
}

const (
	errNoScript resp.Error = "NOSCRIPT No matching script. Please use EVAL."

	// evalsKept bounds the scripts that only EVAL has brought, since some programs put their arguments in the source.
	evalsKept  = 500
	digestSize = 40
)

type script struct {
	*sandbox.Routine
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
	s.age = sc.evictable.PushBack(s)
	if sc.evictable.Len() <= evalsKept {
		return false
	}
	oldest := sc.evictable.Remove(sc.evictable.Front()).(*script)
	delete(sc.byDigest, oldest.Name)
	delete(sc.bySource, oldest.source)
	sc.sourceBytes -= int64(len(oldest.source))
	return true
}

// scriptOf finds a script by its source, or compiles it.
func (m *Manager) scriptOf(source []byte) (s *script, isNew bool, err error) {
	s = m.cache.bySource[string(source)]
	if s != nil {
		return s, false, nil
	}
	s = &script{source: string(source)}
	flags, declared, err := parseScriptShebang(s.source)
	if err != nil {
		return nil, false, err
	}
	digest := sandbox.Digest(source)
	s.Routine, err = m.runner.interpreter().Compile(string(digest[:]), s.source)
	if err != nil {
		return nil, false, err
	}
	s.Flags, s.Declared = flags, declared
	m.cache.add(s)
	return s, true, nil
}

// shebangWords splits a source's first line.
func shebangWords(source string) (words [][]byte, ok bool) {
	line, _, ended := strings.Cut(source, "\n")
	words, ok = resp.AppendWords(nil, []byte(line))
	return words, ok && ended
}

func parseScriptShebang(source string) (flags sandbox.Flags, declared bool, err error) {
	if !strings.HasPrefix(source, "#!") {
		return 0, false, nil
	}
	words, ok := shebangWords(source)
	if !ok {
		return 0, false, resp.Error("ERR Invalid script shebang")
	}
	if string(words[0]) != "#!lua" {
		return 0, false, resp.Errorf("ERR Unexpected engine in script shebang: %s", words[0])
	}
	for _, word := range words[1:] {
		names, ok := strings.CutPrefix(unsafex.String(word), "flags=")
		if !ok {
			return 0, false, resp.Errorf("ERR Unknown lua shebang option: %s", word)
		}
		if names == "" {
			continue
		}
		for name := range strings.SplitSeq(names, ",") {
			flag, known := sandbox.ParseFlag(name)
			if !known {
				return 0, false, resp.Errorf("ERR Unexpected flag in script shebang: %s", name)
			}
			flags |= flag
		}
	}
	return flags, true, nil
}

// splitKeys divides the arguments of EVAL or FCALL.
func splitKeys(args [][]byte, notInteger resp.Error) (keys, arguments [][]byte, err error) {
	count, err := cmd.ParseIntOr(args[2], notInteger)
	args = args[3:]
	switch {
	case err != nil:
		return nil, nil, err
	case count > int64(len(args)):
		return nil, nil, resp.Error("ERR Number of keys can't be greater than number of args")
	case count < 0:
		return nil, nil, resp.Error("ERR Number of keys can't be negative")
	}
	return args[:count], args[count:], nil
}

func (m *Manager) eval(tx *keyspace.Tx, args [][]byte) error {
	keys, arguments, err := splitKeys(args, resp.ErrNotInteger)
	if err != nil {
		return err
	}
	s, isNew, err := m.scriptOf(args[1])
	if err != nil {
		return err
	}
	if isNew && m.cache.makeEvictable(s) {
		tx.Keyspace.Stats.Scripts.Evicted++
	}
	return m.runScript(tx, s, keys, arguments)
}

func (m *Manager) evalDigest(tx *keyspace.Tx, args [][]byte) error {
	if len(args[1]) != digestSize {
		return errNoScript
	}
	keys, arguments, err := splitKeys(args, resp.ErrNotInteger)
	if err != nil {
		return err
	}
	s := m.cache.find(args[1])
	if s == nil {
		return errNoScript
	}
	return m.runScript(tx, s, keys, arguments)
}

func (m *Manager) runScript(tx *keyspace.Tx, s *script, keys, arguments [][]byte) error {
	if s.age != nil {
		m.cache.evictable.MoveToBack(s.age)
	}
	return m.runner.run(tx, s.Routine, keys, arguments)
}

func (m *Manager) scriptLoad(tx *keyspace.Tx, args [][]byte) error {
	s, _, err := m.scriptOf(args[2])
	if err != nil {
		return err
	}
	if s.age != nil {
		m.cache.evictable.Remove(s.age)
		s.age = nil
	}
	tx.Out.Text(s.Name)
	return nil
}

func (m *Manager) scriptExists(tx *keyspace.Tx, args [][]byte) error {
	tx.Out.Array(len(args) - 2)
	for _, digest := range args[2:] {
		tx.Out.Flag(m.cache.find(digest) != nil)
	}
	return nil
}

func (m *Manager) scriptFlush(tx *keyspace.Tx, args [][]byte) error {
	if !isFlushMode(args[2:]) {
		return fmt.Errorf("%s only support SYNC|ASYNC option", tx.Call.Spec)
	}
	m.cache = scriptCache{}
	tx.Out.OK()
	return nil
}

func isFlushMode(options [][]byte) bool {
	return len(options) == 0 || len(options) == 1 && (resp.Is(options[0], "sync") || resp.Is(options[0], "async"))
}

// killNothing is SCRIPT KILL and FUNCTION KILL when they get their turn, which means that no script is running.
func killNothing(*keyspace.Tx, [][]byte) error {
	return resp.Error("NOTBUSY No scripts in execution right now.")
}
