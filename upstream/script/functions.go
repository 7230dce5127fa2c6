package script

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/scripts"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

// A function cannot be sent with its call. So the sidecar loads a copy of its library with the guard before
// it, whose name and functions have a prefix, and calls that. The application's library is never changed.

const (
	guardedLibraries = scripts.Prefix + "guarded_"
	// librariesLife is how long a change of the libraries can go unseen, if no guarding sidecar made it and max_lag allows.
	librariesLife = time.Second

	errChangedFunctions resp.Error = "ERR a function cannot be guarded in the transaction that changes the libraries; call it afterwards"
)

// registering gives a library's functions the prefix, and makes each enter the guard.
const registering = `
local fields, register = {FIELDS}, redis.register_function
for i = 1, #fields do facade[fields[i]] = redis[fields[i]] end
function facade.register_function(name, callback)
  local spec = callback and {function_name = name, callback = callback} or name
  local run = spec.callback
  register{
    function_name = 'PREFIX' .. spec.function_name, flags = spec.flags,
    callback = function(declared, args)
      enter(declared, args)
      return (run(declared, args))
    end,
  }
end`

var (
	libraryGuard = scriptguard.With(registering)
	// guardedPrefix differs between guards, so that sidecars of different versions keep out of each other's way.
	guardedPrefix = guardedLibraries + scriptguard.Digest(libraryGuard)[:8] + "_"
)

// guardLibrary returns the code of a library's guarded copy.
func guardLibrary(name, code string, valkey bool) string {
	// While a library loads, redis has these fields and no way to list them, and it is an error to ask for another.
	fields := "'log', 'LOG_DEBUG', 'LOG_VERBOSE', 'LOG_NOTICE', 'LOG_WARNING', 'REDIS_VERSION', 'REDIS_VERSION_NUM'"
	if valkey {
		fields += ", 'SERVER_NAME', 'VALKEY_VERSION', 'VALKEY_VERSION_NUM'"
	}
	_, body, _ := strings.Cut(code, "\n")
	return "#!lua name=" + guardedPrefix + name + "\n" + strings.NewReplacer("{FIELDS}", "{"+fields+"}", "'PREFIX'", "'"+guardedPrefix+"'").Replace(libraryGuard) + body
}

func changesFunctions(spec *command.Spec) bool {
	return spec != nil && spec.Parent == command.Function && spec.Is(command.Write)
}

func rewriteFunctionCommand(call *store.Call, context scriptContext) Rewrite {
	switch spec := call.Spec; {
	case spec == command.FCall || spec == command.FCallRO:
		c := &functionCall{scriptContext: context, args: call.Args}
		c.keys, c.wellFormed = declaredKeys(call.Args[2:])
		return c
	case spec == command.FunctionList:
		return &hook{args: call.Args, then: withoutGuardedLibraries}
	case changesFunctions(spec):
		return &hook{args: call.Args, then: func(cn *client.Conn, reply client.Reply) client.Reply {
			// The copies follow before the client hears, so that no sidecar runs the old code afterwards.
			libs := context.scripts.librariesOn(cn)
			libs.mu.Lock()
			defer libs.mu.Unlock()
			changed := changedLibrary(call, reply)
			_ = libs.update(cn, changed, func(lib *library) bool { return lib.name == reply.Text() }) // a call will meet the same error
			return reply
		}}
	}
	return nil
}

// changedLibrary returns the name of the one library that a command has changed, or "" if it may have changed any.
func changedLibrary(call *store.Call, reply client.Reply) string {
	switch {
	case reply.IsError():
	case call.Spec == command.FunctionLoad:
		return reply.Text()
	case call.Spec == command.FunctionDelete:
		return string(call.Args[2])
	}
	return ""
}

func withoutGuardedLibraries(_ *client.Conn, reply client.Reply) client.Reply {
	kept := slices.DeleteFunc(reply.Items(), func(lib client.Reply) bool {
		return strings.HasPrefix(lib.Field("library_name").Text(), guardedLibraries)
	})
	var w resp.Writer
	w.Array(len(kept))
	for _, lib := range kept {
		w.Raw(lib)
	}
	return w.Buf
}

// A functionCall is FCALL of a function's guarded copy.
type functionCall struct {
	scriptContext
	args       [][]byte
	wellFormed bool
	// problem is why the last request could not name the copy.
	problem error
	// assumed says that the last request took the copy to be there, without looking.
	assumed bool
}

func (c *functionCall) Request(cn *client.Conn) [][]byte {
	args := append(make([][]byte, 0, len(c.args)+4), c.args...)
	args[1] = []byte(guardedPrefix) // which is no function, though a Cluster still redirects the call
	c.assumed, c.problem = c.scripts.librariesOn(cn).prepare(cn, string(bytes.ToLower(c.args[1])), min(librariesLife, c.scripts.MaxLag))
	if c.problem == nil {
		args[1] = append(args[1], c.args[1]...)
	}
	if c.wellFormed {
		return c.appendArgs(args, cn, false)
	}
	return args
}

func (c *functionCall) Review(cn *client.Conn, reply client.Reply) client.Reply {
	if c.problem != nil && reply.HasPrefix(functionMissing) { // or else the server runs no function now, and says why
		return resp.EncodeError(resp.Errorf("ERR the function was not run, because Tiercel cannot guard it: %s", resp.WithoutPlainCode(c.problem)))
	}
	c.assumed = c.assumed && reply.HasPrefix(functionMissing)
	if c.assumed {
		c.scripts.librariesOn(cn).invalidate()
	}
	return replaceInError(reply, guardedPrefix, "")
}

func (c *functionCall) WantsRetry() bool { return c.assumed }

// libraries is what is known of one server's.
type libraries struct {
	mu sync.Mutex
	// ready holds the functions, in lower case, whose copies were up to date when they were listed.
	ready    map[string]bool
	listedAt time.Time
}

func (s *Scripts) librariesOn(cn *client.Conn) *libraries {
	found, ok := s.libraries.Load(cn.Node.Addr)
	if !ok {
		found, _ = s.libraries.LoadOrStore(cn.Node.Addr, new(libraries))
	}
	libs, _ := found.(*libraries)
	return libs
}

func (libs *libraries) invalidate() {
	libs.mu.Lock()
	defer libs.mu.Unlock()
	libs.ready = nil
}

// prepare makes sure that a function, if there is one of that name, has its guarded copy. A listing is believed for life.
func (libs *libraries) prepare(cn *client.Conn, function string, life time.Duration) (assumed bool, err error) {
	libs.mu.Lock()
	defer libs.mu.Unlock()
	if libs.ready[function] && time.Since(libs.listedAt) < life {
		return true, nil
	}
	exists := false
	wanted := func(lib *library) bool {
		has := slices.Contains(lib.functions, function)
		exists = exists || has
		return has
	}
	err = libs.update(cn, "", wanted)
	if err != nil || exists || !strings.HasPrefix(function, scripts.Prefix) {
		return false, err
	}
	_, err = cn.Do(client.Words{"FUNCTION", "LOAD", scripts.Library}) // it never replaces a library
	if err != nil {
		return false, err
	}
	return false, libs.update(cn, "", wanted)
}

type library struct {
	name, engine, code string
	functions          []string // in lower case
}

// originalOf returns the name of the library that a guarded copy was made from. Any other library is its own.
func originalOf(name string) string {
	if rest, isCopy := strings.CutPrefix(name, guardedLibraries); isCopy {
		_, name, _ = strings.Cut(rest, "_")
	}
	return name
}

// listLibraries lists only one library and its copies, or all for "".
func listLibraries(cn *client.Conn, only string) (map[string]*library, error) {
	only = originalOf(only)
	reply, err := cn.Call("FUNCTION", "LIST", "WITHCODE", "LIBRARYNAME", "*"+only)
	if err != nil {
		return nil, err
	}
	listed := map[string]*library{}
	for _, item := range reply.Items() {
		lib := &library{name: item.Field("library_name").Text(), engine: item.Field("engine").Text(), code: item.Field("library_code").Text()}
		for _, function := range item.Field("functions").Items() {
			lib.functions = append(lib.functions, strings.ToLower(function.Field("name").Text()))
		}
		if only == "" || originalOf(lib.name) == only {
			listed[lib.name] = lib
		}
	}
	return listed, nil
}

// update makes the copies agree with their libraries, and gives one to each library that is wanted. Its error is about those.
// After a change it lists them again, since another sidecar may have been at work on newer code.
func (libs *libraries) update(cn *client.Conn, only string, wanted func(*library) bool) error {
	const maxAttempts = 4
	libs.ready = nil
	var failure error
	for attempt := 1; ; attempt++ {
		libs.listedAt = time.Now()
		listed, err := listLibraries(cn, only)
		if err != nil {
			return err
		}
		var requests []client.Words
		var unmet error
		requests, libs.ready, unmet = reviewLibraries(listed, wanted, cn.Peer.Server == "valkey")
		if len(requests) == 0 || attempt == maxAttempts {
			if errors.Is(unmet, errLibraryChanging) {
				return cmp.Or(failure, unmet)
			}
			return unmet
		}
		replies, err := cn.Do(requests...)
		if err != nil {
			return err
		}
		failure = client.FirstError(replies).Err()
	}
}

var errLibraryChanging = errors.New("its library keeps changing")

// reviewLibraries returns the requests that would bring the copies up to date, the functions that need none, and why a wanted one is not among those.
func reviewLibraries(listed map[string]*library, wanted func(*library) bool, valkey bool) (requests []client.Words, ready map[string]bool, unmet error) {
	ready = map[string]bool{}
	for name, lib := range listed {
		if original := originalOf(name); original != name {
			if listed[original] == nil {
				requests = slices.Insert(requests, 0, client.Words{"FUNCTION", "DELETE", name})
			}
			continue
		}
		isWanted, copied := wanted(lib), listed[guardedPrefix+name]
		if !isWanted && copied == nil {
			continue
		}
		code, problem := guardLibrary(name, lib.code, valkey), errLibraryChanging
		switch {
		case !strings.EqualFold(lib.engine, "lua"):
			problem = errors.New("it is not written in Lua")
		case copied != nil && copied.code == code:
			for _, function := range lib.functions {
				ready[function] = true
			}
			continue
		default:
			requests = append(requests, client.Words{"FUNCTION", "LOAD", "REPLACE", code})
		}
		if isWanted {
			unmet = problem
		}
	}
	return requests, ready, unmet
}

const functionMissing = "-ERR Function not found"

func callsLibrary(call *store.Call) bool {
	return (call.Spec == command.FCall || call.Spec == command.FCallRO) && bytes.HasPrefix(call.Args[1], []byte(scripts.Prefix))
}

// RetryWithLibrary follows any call's op. It loads the built-in functions, where no library has their name, when a call
// finds one missing. Unless the call is alone in flight, that is left to the next.
func RetryWithLibrary(call *store.Call, o *pipeline.Op, alone bool) {
	if !callsLibrary(call) || o.Batch == nil {
		return
	}
	cn := o.Batch.Conn
	if o.Reply.HasPrefix(functionMissing) && o.Compound == nil && alone {
		replies, err := cn.Do(client.Words{"FUNCTION", "LOAD", scripts.Library}, resp.Strings(call.Args))
		o.Batch.Drained = false
		if err != nil {
			o.Reply = o.Lost(err)
		} else if !replies[1].HasPrefix("-MOVED") && !replies[1].HasPrefix("-ASK") {
			o.Reply = replies[1]
		}
	}
	if missing := o.Reply.HasPrefix(functionMissing); missing || !o.Reply.IsError() {
		cn.Node.HasLibrary.Store(!missing)
	}
}
