package lua

import (
	"fmt"
	"regexp"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
	"github.com/tiercel-cache/tiercel/engine/lua/pattern"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Library functions raise errors by panicking with one of these. The message gets its position and
// the names in it where the panic is caught, as the thread's stack is still intact there.
type (
	// thrown is a Lua value, raised as it is.
	thrown struct{ value vm.LValue }
	// complaint is a message about the calling line.
	complaint string
	// badArgument is about an argument, counted from 1.
	badArgument struct {
		index   int
		problem string
	}
	// badOperand is about an operand of the calling instruction, counted from 0.
	badOperand struct {
		action  string
		operand int
		value   vm.LValue
	}
)

func complain(format string, args ...any) complaint { return complaint(fmt.Sprintf(format, args...)) }

// A failure is an error that has been caught.
type failure struct {
	value vm.LValue
	site  codegen.Site
}

// reply has memory of its own.
func (f *failure) reply() resp.Error {
	table, ok := f.value.(*vm.LTable)
	if !ok {
		return resp.Error("ERR " + describe(f.value))
	}
	if message, ok := toString(table.RawGetString("err")); ok {
		return resp.Error(strings.Clone(message))
	}
	return "ERR unknown error"
}

// catch is deferred at the bottom of a thread. It records the error under way, if any, and has the
// machine unwind the thread.
func (r *Runtime) catch(thread *vm.LState) {
	cause := recover()
	if cause == nil {
		return
	}
	own, caller := codegen.SiteAt(thread, 0), codegen.SiteAt(thread, 1)
	if own.IsLua() {
		caller = own
	}
	r.failure = failure{r.errorValue(thread, cause, own, caller), caller}
	thread.Panic = unwind
	thread.Error(vm.LString(""), 0) // which first detaches closures from the thread's locals
}

// unwind supplies a trace, since the machine would spend quadratic time on making one.
func unwind(*vm.LState) { panic(&vm.ApiError{Object: vm.LNil, StackTrace: "-"}) }

func (r *Runtime) errorValue(thread *vm.LState, cause any, own, caller codegen.Site) vm.LValue {
	var message string
	switch cause := cause.(type) {
	case thrown:
		return cause.value
	case abort:
		return errorTable(cause.Error())
	case complaint:
		message = string(cause)
	case pattern.Error:
		message = string(cause)
	case badArgument:
		message = cause.describe(caller.Origin(0))
	case badOperand:
		message = cause.describe(caller)
	case *vm.ApiError:
		message = machinePosition.ReplaceAllString(cause.Object.String(), "")
		if strings.HasSuffix(message, "overflow") {
			message = r.overflowed()
		} else if own.IsLua() {
			message = reword(message, thread, own)
		}
	default:
		if message = fmt.Sprint(cause); strings.HasSuffix(message, "overflow") {
			message = r.overflowed()
		}
	}
	return vm.LString(caller.Prefix() + message)
}

func (r *Runtime) overflowed() string {
	r.limits.polled = true
	return "stack overflow"
}

var machinePosition = regexp.MustCompile(`^(:\d+:)? `)

// reword puts an error of the machine as Lua would.
func reword(message string, thread *vm.LState, site codegen.Site) string {
	starts := func(prefix string) bool { return strings.HasPrefix(message, prefix) }
	switch first, second := site.Operands(thread); {
	case starts("attempt to index") && first.Type() != vm.LTTable:
		return badOperand{"index", 0, first}.describe(site)
	case starts("attempt to call"):
		return badOperand{"call", 0, first}.describe(site)
	case starts("cannot perform"), starts("__unm"):
		return badArithmetic(first, second).describe(site)
	case starts("attempt to compare"):
		return badComparison(first, second)
	}
	return strings.Replace(message, "too many recursions", "loop", 1)
}

func badArithmetic(left, right vm.LValue) badOperand {
	if _, ok := toNumber(left); ok {
		return badOperand{"perform arithmetic on", 1, right}
	}
	return badOperand{"perform arithmetic on", 0, left}
}

func badComparison(left, right vm.LValue) string {
	if left.Type() == right.Type() {
		return fmt.Sprintf("attempt to compare two %s values", left.Type())
	}
	return fmt.Sprintf("attempt to compare %s with %s", left.Type(), right.Type())
}

func (b badOperand) describe(site codegen.Site) string {
	if origin := site.Origin(b.operand); origin.Kind != "" {
		return fmt.Sprintf("attempt to %s %s '%s' (a %s value)", b.action, origin.Kind, origin.Name, b.value.Type())
	}
	return fmt.Sprintf("attempt to %s a %s value", b.action, b.value.Type())
}

func (b badArgument) describe(function codegen.Origin) string {
	switch function.Kind {
	case "":
		function.Name = "?"
	case codegen.Method:
		if b.index--; b.index == 0 {
			return fmt.Sprintf("calling '%s' on bad self (%s)", function.Name, b.problem)
		}
	}
	return fmt.Sprintf("bad argument #%d to '%s' (%s)", b.index, function.Name, b.problem)
}

func raise(thread *vm.LState) int {
	value := thread.Get(1)
	if text, ok := toString(value); ok {
		if level := optInt(thread, 2, 1); level > 0 {
			value = vm.LString(codegen.SiteAt(thread, level).Prefix() + text)
		}
	}
	panic(thrown{value})
}

func assert(thread *vm.LState) int {
	if !vm.LVAsBool(checkAny(thread, 1)) {
		panic(complaint(optString(thread, 2, "assertion failed!")))
	}
	return thread.GetTop()
}
