package lua

import (
	"fmt"
	"regexp"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
	"github.com/tiercel-cache/tiercel/engine/lua/pattern"
)

// Library functions raise errors by panicking with one of these. The message gets its position and
// the names in it where the panic is caught, as the thread's stack is still intact there.
type (
	// Thrown is a Lua value, raised as it is.
	Thrown struct{ Value vm.LValue }
	// Error is a message about the calling line.
	Error string
	// BadArgument is about an argument, counted from 1.
	BadArgument struct {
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

func ArgError(index int, problem string) BadArgument { return BadArgument{index, problem} }
func Errorf(format string, args ...any) Error        { return Error(fmt.Sprintf(format, args...)) }

// Shorten cuts a script's text for a message, which is copied several times with no memory reserved.
func Shorten(text string) string {
	const longest = 64 << 10
	return text[:min(len(text), longest)]
}

// A Failure is an error that has been caught.
type Failure struct {
	Value vm.LValue
	Site  codegen.Site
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
	r.failure = Failure{r.errorValue(thread, cause, own, caller), caller}
	thread.Panic = unwind
	thread.Error(vm.LString(""), 0) // which first detaches closures from the thread's locals
}

// unwind supplies a trace, since the machine would spend quadratic time on making one.
func unwind(*vm.LState) { panic(&vm.ApiError{Object: vm.LNil, StackTrace: "-"}) }

func (r *Runtime) errorValue(thread *vm.LState, cause any, own, caller codegen.Site) vm.LValue {
	var message string
	switch cause := cause.(type) {
	case Thrown:
		return cause.Value
	case abort:
		return ErrorTable(cause.Error())
	case Error:
		message = string(cause)
	case pattern.Error:
		message = string(cause)
	case BadArgument:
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
		message = fmt.Sprint(cause)
		if strings.HasSuffix(message, "overflow") {
			message = r.overflowed()
		}
	}
	return vm.LString(caller.Prefix() + Shorten(message))
}

func (r *Runtime) overflowed() string {
	r.Limits.Polled = true
	return "stack overflow"
}

var machinePosition = regexp.MustCompile(`^(:\d+:)? `)

// reword puts an error of the machine as Lua would.
func reword(message string, thread *vm.LState, site codegen.Site) string {
	starts := func(prefix string) bool { return strings.HasPrefix(message, prefix) }
	switch first, second := site.Operands(thread); {
	case starts("attempt to call"):
		return badOperand{"call", 0, first}.describe(site)
	case starts("cannot perform"), starts("__unm"):
		return badArithmetic(first, second).describe(site)
	case starts("attempt to compare"):
		return BadComparison(first, second)
	}
	return strings.Replace(message, "too many recursions", "loop", 1)
}

func badArithmetic(left, right vm.LValue) badOperand {
	if _, ok := ToNumber(left); ok {
		return badOperand{"perform arithmetic on", 1, right}
	}
	return badOperand{"perform arithmetic on", 0, left}
}

func BadComparison(left, right vm.LValue) string {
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

func (b BadArgument) describe(function codegen.Origin) string {
	switch function.Kind {
	case "":
		function.Name = "?"
	case codegen.Method:
		b.index--
		if b.index == 0 {
			return fmt.Sprintf("calling '%s' on bad self (%s)", function.Name, b.problem)
		}
	}
	return fmt.Sprintf("bad argument #%d to '%s' (%s)", b.index, function.Name, b.problem)
}
