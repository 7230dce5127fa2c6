package rowcache

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// Evaluate answers a call that only reads rows which are already loaded, without the upstream. For any other it returns nil.
func (s *Session) Evaluate(call *store.Call) client.Reply {
	c, spec, w := s.Cache, call.Spec, resp.Writer{RESP3: s.Pipe.Mode.RESP3}
	if load := call.Dependencies[0].Load; load != nil && load.Reply != nil {
		return load.Reply
	}
	if !spec.Is(command.ReadOnly) || slices.ContainsFunc(call.Dependencies, func(dep cache.KeyDependency) bool {
		return dep.IsCacheAside() || s.Pipe.Own.IsTracked() && dep.Load.InKey // the upstream must see the read to track it
	}) {
		return nil
	}
	if value := &call.Dependencies[0].Load.Value; spec == command.Get && len(value.Fields) == 0 {
		w.BulkOrNull(value.Text, value.Type == cache.String)
		return w.Buf
	}
	var buffer [4]command.Key
	if spec.ID == command.ForeignID || spec.Group == command.GroupScripting || spec == command.SortRO || spec.Is(command.Blocking) ||
		!c.opts.Evaluator.Serves(spec) || len(spec.AppendKeys(buffer[:0], call.Args)) != len(call.Dependencies) {
		return nil
	}
	return c.evaluate(call, w)
}

func (c *Cache) evaluate(call *store.Call, w resp.Writer) client.Reply {
	run := []store.Call{{Request: store.Request{Spec: call.Spec, Args: inOneStep(call.Spec, call.Args)}, Dependencies: slices.Clone(call.Dependencies)}}
	for i := range run[0].Dependencies {
		run[0].Dependencies[i].DB = 0
	}
	c.evaluatorMu.Lock()
	defer c.evaluatorMu.Unlock()
	if done, _ := c.evaluator.Do(run, &w); done == 0 {
		return resp.EncodeError(fmt.Errorf("%s cannot be run on a loaded row", call.Spec))
	}
	return w.Buf
}

func isScan(spec *command.Spec) bool {
	return spec == command.HScan || spec == command.SScan || spec == command.ZScan
}

// inOneStep makes a collection's scan return all of it, as Redis does for a small one.
// The evaluator's cursor would mean nothing to another sidecar, or to the upstream.
func inOneStep(spec *command.Spec, args [][]byte) [][]byte {
	if !isScan(spec) {
		return args
	}
	if _, err := strconv.ParseUint(string(args[2]), 10, 64); err != nil {
		return args
	}
	// The last COUNT wins. An option that lacks its value takes the word, and the number is then an error as well.
	return slices.Concat(args[:2], [][]byte{[]byte("0")}, args[3:], [][]byte{[]byte("COUNT"), []byte("1000000000")})
}
