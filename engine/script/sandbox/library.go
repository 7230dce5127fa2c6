package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"time"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Flags are what a script or function declares about itself.
type Flags uint8

// The flags. Those about replicas and Cluster are accepted and mean nothing here.
const (
	NoWrites Flags = 1 << iota
	AllowOOM
)

var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

// ParseFlag finds a flag by its name.
func ParseFlag(name string) (Flags, bool) {
	i := slices.Index(flagNames, name)
	return 1 << max(i, 0), i >= 0
}

// Names lists the flags.
func (f Flags) Names() (names []string) {
	for i, name := range flagNames {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

type registry struct {
	functions []*Routine
	names     map[string]bool // in lower case
}

// LoadLibrary runs a library's source and returns its functions. A timeout of 0 is none, and is
// for a library that has been accepted before.
func (in *Interpreter) LoadLibrary(source string, timeout time.Duration) ([]*Routine, error) {
	// While it loads, a library sees hardly any globals, but its functions are compiled with those that
	// they will see built in. So a trial run without them decides whether it loads.
	if _, err := in.register(in.load, withoutShebang(source), timeout); err != nil {
		return nil, err
	}
	functions, err := in.register(in.functions, withoutShebang(source), 0)
	var callbacks []vm.LValue
	for _, f := range functions {
		callbacks = append(callbacks, f.function)
	}
	keeps := in.lua.CanKeepValues(callbacks)
	for _, f := range functions {
		f.keepsValues = keeps
	}
	return functions, err
}

func (in *Interpreter) register(env *lua.Environment, source string, timeout time.Duration) ([]*Routine, error) {
	registered, api := &registry{names: map[string]bool{}}, apiOf(env)
	in.registered = registered
	defer func() {
		in.registered = nil
		setAPI(env, api)
	}()
	compile := in.lua.Compile
	if timeout == 0 {
		compile = in.lua.CompileSaved
	}
	var mistake error
	failed := in.run(env, func(thread *vm.LState) {
		var chunk *vm.LFunction
		chunk, mistake = compile(source, "user_function")
		if mistake != nil {
			return
		}
		setAPI(env, apiOf(in.load))
		if timeout > 0 {
			in.lua.Limits.Deadline = time.Now().Add(timeout)
		}
		lua.Apply(thread, chunk)
	})
	switch {
	case mistake != nil:
		return nil, resp.Errorf("ERR Error compiling function: %s", mistake)
	case failed != nil:
		return nil, resp.Errorf("ERR Error registering functions: %s", failureReply(failed))
	case len(registered.functions) == 0:
		return nil, resp.Error("ERR No functions registered")
	}
	return registered.functions, nil
}

func (in *Interpreter) loadingAPI() *vm.LTable {
	return in.withConstants(lua.TableOf(lua.Functions{"register_function": in.registerFunction, "log": in.log}))
}

// CheckName refuses what cannot name a library or a function.
func CheckName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	if name == "" || strings.Trim(name, allowed) != "" {
		return resp.Error("ERR Library names can only contain letters, numbers, or underscores(_) and must be at least one character long")
	}
	return nil
}

func misregistered(format string) lua.Thrown {
	return refusal(fmt.Sprintf(format, "server.register_function"))
}

func (in *Interpreter) registerFunction(thread *vm.LState) int {
	if in.registered == nil {
		panic(misregistered("%s can only be called on FUNCTION LOAD command"))
	}
	f := &Routine{Declared: true, env: in.functions}
	var ok bool
	switch thread.GetTop() {
	case 1:
		in.readNamedArguments(f, thread.Get(1))
	case 2:
		f.Name, ok = lua.ToString(thread.Get(1))
		if !ok {
			panic(misregistered("first argument to %s must be a string"))
		}
		f.function, ok = thread.Get(2).(*vm.LFunction)
		if !ok {
			panic(misregistered("second argument to %s must be a function"))
		}
	default:
		panic(misregistered("wrong number of arguments to %s"))
	}
	if err := CheckName(f.Name); err != nil {
		panic(lua.Thrown{Value: lua.ErrorTable(err.Error())})
	}
	name := strings.ToLower(f.Name)
	if in.registered.names[name] {
		panic(refusal("Function already exists in the library"))
	}
	in.registered.names[name], in.registered.functions = true, append(in.registered.functions, f)
	return 0
}

func (in *Interpreter) readNamedArguments(f *Routine, argument vm.LValue) {
	table, ok := argument.(*vm.LTable)
	if !ok {
		panic(misregistered("calling %s with a single argument is only applicable to Lua table (representing named arguments)."))
	}
	named := false
	for key, value := range in.lua.Tables.Entries(table) {
		text, isText := lua.ToString(value)
		switch strings.ToLower(lua.Describe(key)) {
		case "function_name":
			f.Name, named = text, true
			if !isText {
				panic(misregistered("function_name argument given to %s must be a string"))
			}
		case "description":
			f.Description = &text
			if !isText {
				panic(misregistered("description argument given to %s must be a string"))
			}
		case "callback":
			f.function, ok = value.(*vm.LFunction)
			if !ok {
				panic(misregistered("callback argument given to %s must be a function"))
			}
		case "flags":
			f.Flags = readFlags(value)
		default:
			panic(misregistered("unknown argument given to %s"))
		}
	}
	if !named {
		panic(misregistered("%s must get a function name argument"))
	}
	if f.function == nil {
		panic(misregistered("%s must get a callback argument"))
	}
}

func readFlags(value vm.LValue) (flags Flags) {
	table, ok := value.(*vm.LTable)
	if !ok {
		panic(misregistered("flags argument to %s must be a table representing function flags"))
	}
	for i := 1; lua.Element(table, i) != vm.LNil; i++ {
		flag, known := ParseFlag(strings.ToLower(lua.Describe(lua.Element(table, i))))
		if !known {
			panic(refusal("unknown flag given"))
		}
		flags |= flag
	}
	return flags
}
