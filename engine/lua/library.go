package lua

import (
	"fmt"
	"slices"
	"strings"
	"time"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

const errLoadTimeout resp.Error = "ERR FUNCTION LOAD timeout"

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

// Function is what a library registers.
type Function struct {
	Routine
	Flags       Flags
	Description *string // nil for none
}

type registry struct {
	functions []*Function
	names     map[string]bool // in lower case
}

// LoadLibrary runs a library's source and returns its functions. A timeout of 0 is none, and is
// for a library that has been accepted before.
func (r *Runtime) LoadLibrary(source string, timeout time.Duration) ([]*Function, error) {
	// While it loads, a library sees hardly any globals, but its functions are compiled with those that
	// they will see built in. So a trial run without them decides whether it loads.
	if _, err := r.register(r.load, withoutShebang(source), timeout); err != nil {
		return nil, err
	}
	functions, err := r.register(r.functions, withoutShebang(source), 0)
	keeps := r.canKeepValues(functions)
	for _, f := range functions {
		f.keepsValues = keeps
	}
	return functions, err
}

// canKeepValues reports whether a library may carry something from one call to the next. The globals
// are read-only, so that takes a captured variable which it assigns to, or which holds a table.
func (r *Runtime) canKeepValues(functions []*Function) bool {
	var pending []vm.LValue
	for _, f := range functions {
		pending = append(pending, f.function)
	}
	seen := map[*vm.Upvalue]bool{r.links.InterruptCounter: true}
	for i := 0; i < len(pending); i++ {
		switch value := pending[i].(type) {
		case *vm.LNilType, vm.LBool, vm.LNumber, vm.LString:
		case *vm.LFunction:
			if value.IsG || codegen.AssignsUpvalue(value.Proto) {
				return true
			}
			for _, captured := range value.Upvalues {
				if !seen[captured] {
					seen[captured], pending = true, append(pending, captured.Value())
				}
			}
		default:
			return true
		}
	}
	return false
}

func (r *Runtime) register(env *environment, source string, timeout time.Duration) ([]*Function, error) {
	registered, api := &registry{names: map[string]bool{}}, env.api()
	r.registered = registered
	defer func() {
		r.registered = nil
		env.setAPI(api)
	}()
	compile := r.compile
	if timeout == 0 {
		compile = r.compileSaved
	}
	var mistake error
	failed := r.run(env, func(thread *vm.LState) {
		var chunk *vm.LFunction
		if chunk, mistake = compile(source, "user_function", env.constant); mistake != nil {
			return
		}
		if env.setAPI(r.load.api()); timeout > 0 {
			r.limits.deadline = time.Now().Add(timeout)
		}
		apply(thread, chunk)
	})
	switch {
	case mistake != nil:
		return nil, resp.Errorf("ERR Error compiling function: %s", mistake)
	case failed != nil:
		return nil, resp.Errorf("ERR Error registering functions: %s", failed.reply())
	case len(registered.functions) == 0:
		return nil, resp.Error("ERR No functions registered")
	}
	return registered.functions, nil
}

func (r *Runtime) loadingAPI() *vm.LTable {
	return r.withConstants(tableOf(library{"register_function": r.registerFunction, "log": r.log}))
}

// CheckName refuses what cannot name a library or a function.
func CheckName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	if name == "" || strings.Trim(name, allowed) != "" {
		return resp.Error("ERR Library names can only contain letters, numbers, or underscores(_) and must be at least one character long")
	}
	return nil
}

func misregistered(format string) thrown {
	return refusal(fmt.Sprintf(format, "server.register_function"))
}

func (r *Runtime) registerFunction(thread *vm.LState) int {
	if r.registered == nil {
		panic(misregistered("%s can only be called on FUNCTION LOAD command"))
	}
	f := &Function{Routine: Routine{env: r.functions}}
	var ok bool
	switch thread.GetTop() {
	case 1:
		r.readNamedArguments(f, thread.Get(1))
	case 2:
		if f.Name, ok = toString(thread.Get(1)); !ok {
			panic(misregistered("first argument to %s must be a string"))
		}
		if f.function, ok = thread.Get(2).(*vm.LFunction); !ok {
			panic(misregistered("second argument to %s must be a function"))
		}
	default:
		panic(misregistered("wrong number of arguments to %s"))
	}
	if err := CheckName(f.Name); err != nil {
		panic(thrown{errorTable(err.Error())})
	}
	name := strings.ToLower(f.Name)
	if r.registered.names[name] {
		panic(refusal("Function already exists in the library"))
	}
	r.registered.names[name], r.registered.functions = true, append(r.registered.functions, f)
	return 0
}

func (r *Runtime) readNamedArguments(f *Function, argument vm.LValue) {
	table, ok := argument.(*vm.LTable)
	if !ok {
		panic(misregistered("calling %s with a single argument is only applicable to Lua table (representing named arguments)."))
	}
	named := false
	for key, value := range r.entries(table) {
		text, isText := toString(value)
		switch strings.ToLower(describe(key)) {
		case "function_name":
			if f.Name, named = text, true; !isText {
				panic(misregistered("function_name argument given to %s must be a string"))
			}
		case "description":
			if f.Description = &text; !isText {
				panic(misregistered("description argument given to %s must be a string"))
			}
		case "callback":
			if f.function, ok = value.(*vm.LFunction); !ok {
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
	for i := 1; element(table, i) != vm.LNil; i++ {
		flag, known := ParseFlag(strings.ToLower(describe(element(table, i))))
		if !known {
			panic(refusal("unknown flag given"))
		}
		flags |= flag
	}
	return flags
}
