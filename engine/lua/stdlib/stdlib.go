// Package stdlib is Lua's standard library, with the bit and struct libraries that Redis adds.
//
// It replaces gopher-lua's, which differs from Lua's, cannot be interrupted, and allocates without bound.
// Nothing in it reaches files, the system or the network.
package stdlib

import (
	"time"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/cjson"
	"github.com/tiercel-cache/tiercel/engine/lua/cmsgpack"
)

// Open returns the globals, with every library frozen, and a function that undoes a script's settings.
func Open(r *lua.Runtime) (globals *vm.LTable, reset func()) {
	limits, scratch, tables := &r.Limits, &r.Scratch, &r.Tables
	opened, generator, json := time.Now(), newRandom(), cjson.New(r)
	globals = lua.TableOf((&baseLib{r, limits, scratch, tables}).functions())
	globals.RawSetString("_VERSION", vm.LString("Lua 5.1"))
	add := func(name string, contents *vm.LTable) { globals.RawSetString(name, tables.Freeze(contents)) }
	add("string", lua.TableOf((&stringLib{limits, scratch, limits.Poll}).functions()))
	add("table", lua.TableOf((&tableLib{limits, scratch, tables}).functions()))
	add("math", mathLibrary(&generator))
	add("coroutine", lua.TableOf(r.CoroutineLibrary()))
	add("os", lua.TableOf(lua.Functions{"clock": func(thread *vm.LState) int { return lua.Push(thread, vm.LNumber(time.Since(opened).Seconds())) }}))
	add("bit", lua.TableOf(bitLibrary()))
	add("cjson", json.Table())
	add("cmsgpack", lua.TableOf(cmsgpack.Functions(r)))
	add("struct", lua.TableOf((&structLib{limits, scratch}).functions()))
	r.SetStringMethods(globals.RawGetString("string").(*vm.LTable))
	return globals, func() {
		generator.forgetSeed()
		json.Reset()
	}
}
