package lua

import (
	"time"

	vm "github.com/yuin/gopher-lua"
)

// An environment is a set of globals. All its tables are read-only, KEYS and ARGV aside.
type environment struct {
	runtime  *Runtime
	globals  *vm.LTable // the stand-in, _G
	contents *vm.LTable
}

func (r *Runtime) buildEnvironments() {
	shared := tableOf(r.baseLibrary())
	shared.RawSetString("_VERSION", vm.LString("Lua 5.1"))
	for _, l := range []struct {
		name     string
		contents *vm.LTable
	}{
		{"string", tableOf(r.stringLibrary())},
		{"table", tableOf(r.tableLibrary())},
		{"math", r.mathLibrary()},
		{"coroutine", tableOf(r.coroutineLibrary())},
		{"os", tableOf(library{"clock": r.clock})},
		{"bit", tableOf(bitLibrary())},
		{"cjson", r.json.library()},
		{"cmsgpack", tableOf(r.messagePackLibrary())},
		{"struct", tableOf(r.structLibrary())},
	} {
		shared.RawSetString(l.name, r.freeze(l.contents))
	}

	strings, metatable := shared.RawGetString("string").(*vm.LTable), tableOf(stringOperators())
	metatable.RawSetString("__index", r.contents(strings))
	r.root.SetMetatable(vm.LString(""), metatable)
	r.visibleMetatables[metatable] = r.freeze(pair("__index", strings))

	r.functions = r.newEnvironment(shared, r.freeze(r.serverAPI(false)))
	r.scripts = r.newEnvironment(shared, r.freeze(r.serverAPI(true)))
	r.scripts.contents.RawSetString("KEYS", r.keys.LTable)
	r.scripts.contents.RawSetString("ARGV", r.arguments.LTable)
	r.load = r.newEnvironment(nil, r.freezeStrictly(r.loadingAPI()))
}

func (r *Runtime) newEnvironment(shared, api *vm.LTable) *environment {
	e := &environment{runtime: r, contents: newTable(0, 0)}
	e.globals = r.freezeStrictly(e.contents)
	e.setAPI(api)
	if shared != nil {
		for name, value := shared.Next(vm.LNil); name != vm.LNil; name, value = shared.Next(name) {
			e.contents.RawSet(name, value)
		}
		e.contents.RawSetString("_G", e.globals)
	}
	return e
}

func (e *environment) api() vm.LValue { return e.contents.RawGetString("redis") }

func (e *environment) setAPI(api vm.LValue) {
	e.contents.RawSetString("redis", api)
	e.contents.RawSetString("server", api)
}

// freezeStrictly is freeze for a table in which reading a missing name is an error.
func (r *Runtime) freezeStrictly(contents *vm.LTable) *vm.LTable {
	strict := tableOf(library{"__index": func(thread *vm.LState) int {
		name, _ := toString(thread.Get(2))
		panic(complain("Script attempted to access nonexistent global variable '%s'", name))
	}})
	contents.Metatable = strict
	standIn := r.freeze(contents)
	r.visibleMetatables[standIn.Metatable] = r.freeze(strict)
	return standIn
}

// constant is codegen.Links.Constant. It turns redis.call into one instruction instead of six lookups.
func (e *environment) constant(global, field string) vm.LValue {
	value := e.contents.RawGetString(global)
	if field == "" && e == e.runtime.functions && value == e.api() {
		return nil // a library sees another while it loads
	}
	if field != "" {
		table, _ := value.(*vm.LTable)
		contents := e.runtime.readOnly[table]
		if contents == nil || table == e.globals {
			return nil
		}
		value = contents.RawGetString(field)
	}
	if value == vm.LNil {
		return nil
	}
	return value
}

func (r *Runtime) clock(thread *vm.LState) int {
	return push(thread, vm.LNumber(time.Since(r.created).Seconds()))
}
