package lua

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// serverAPI is the table that scripts know as redis and as server.
func (r *Runtime) serverAPI(forEval bool) *vm.LTable {
	functions := library{
		"call": r.call, "pcall": r.protectedCall, "acl_check_cmd": r.checkPermission, "setresp": r.setProtocol, "log": r.log,
		"sha1hex": r.sha1Hex, "set_repl": setReplication, "error_reply": errorReply, "status_reply": statusReply,
	}
	if forEval {
		// These answer as they do on Redis, where effects are always replicated and no debugger is attached.
		functions["replicate_commands"] = func(thread *vm.LState) int { return push(thread, vm.LTrue) }
		functions["breakpoint"] = func(thread *vm.LState) int { return push(thread, vm.LFalse) }
		functions["debug"] = func(*vm.LState) int { return 0 }
	}
	api := r.withConstants(tableOf(functions))
	for value, name := range []string{"REPL_NONE", "REPL_AOF", "REPL_REPLICA", "REPL_ALL"} {
		api.RawSetString(name, integer(value))
	}
	api.RawSetString("REPL_SLAVE", api.RawGetString("REPL_REPLICA"))
	r.links.ForEffect[api.RawGetString("call")] = newFunction(r.callForEffect)
	return api
}

func (r *Runtime) withConstants(api *vm.LTable) *vm.LTable {
	for level, name := range []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"} {
		api.RawSetString(name, integer(level))
	}
	packed := 0
	for part := range strings.SplitSeq(r.version, ".") {
		n, _ := numeral.Parse(part)
		packed = packed<<8 | int(n)
	}
	api.RawSetString("REDIS_VERSION", vm.LString(r.version))
	api.RawSetString("REDIS_VERSION_NUM", integer(packed))
	return api
}

// refusal is an error of the API itself, which unlike Lua's own carries no position.
func refusal(message string) thrown { return thrown{errorTable("ERR " + message)} }

func errorTable(message string) *vm.LTable { return pair("err", vm.LString(message)) }

// commandOf turns a frame into a command's arguments, which are valid until the next.
func (r *Runtime) commandOf(thread *vm.LState) (args [][]byte, problem vm.LValue) {
	count, size := thread.GetTop(), 0
	if count == 0 {
		return nil, errorTable("ERR Please specify at least one argument for this call")
	}
	r.command, r.digits = r.command[:0], r.digits[:0]
	for i := range count {
		var arg []byte
		switch value := thread.Get(i + 1).(type) {
		case vm.LString:
			arg = unsafex.Bytes(string(value))
		case vm.LNumber:
			start := len(r.digits)
			r.digits = appendArgument(r.digits, float64(value))
			arg = r.digits[start:len(r.digits):len(r.digits)]
		default:
			return nil, errorTable("ERR Command arguments must be strings or integers")
		}
		if arg == nil {
			arg = []byte{}
		}
		r.command, size = append(r.command, arg), size+len(arg)
	}
	r.spend(callWork + size)
	return r.command, nil
}

// appendArgument keeps all of a number's digits, unlike tostring.
func appendArgument(text []byte, n float64) []byte {
	switch {
	case n == 0:
		return append(text, '0')
	case numeral.IsFinite(n):
		return resp.AppendFloat(text, n)
	}
	return numeral.Append(text, n, numeral.Precision)
}

// send runs the command in a frame. It returns the reply, unless that is an error.
func (r *Runtime) send(thread *vm.LState) (reply []byte, problem vm.LValue) {
	args, problem := r.commandOf(thread)
	if problem != nil {
		return nil, problem
	}
	reply = r.host.Call(args, r.resp3)
	if clear(args); reply[0] == '-' {
		return nil, r.readReply(&reply)
	}
	r.allocate(len(reply))
	return reply, nil
}

func (r *Runtime) call(thread *vm.LState) int {
	reply, problem := r.send(thread)
	if problem != nil {
		panic(thrown{problem})
	}
	return push(thread, r.readReply(&reply))
}

func (r *Runtime) callForEffect(thread *vm.LState) int {
	if _, problem := r.send(thread); problem != nil {
		panic(thrown{problem})
	}
	return 0
}

func (r *Runtime) protectedCall(thread *vm.LState) int {
	reply, problem := r.send(thread)
	if problem != nil {
		return push(thread, problem)
	}
	return push(thread, r.readReply(&reply))
}

func (r *Runtime) checkPermission(thread *vm.LState) int {
	args, problem := r.commandOf(thread)
	if problem != nil {
		panic(thrown{problem})
	}
	allowed, err := r.host.Allows(args)
	if err != nil {
		panic(thrown{errorTable(err.Error())})
	}
	return push(thread, vm.LBool(allowed))
}

func (r *Runtime) setProtocol(thread *vm.LState) int {
	if thread.GetTop() != 1 {
		panic(refusal("redis.setresp() requires one argument."))
	}
	version, _ := toNumber(thread.Get(1))
	if version != 2 && version != 3 {
		panic(refusal("RESP version must be 2 or 3."))
	}
	r.resp3 = version == 3
	return 0
}

// setReplication checks its flags and no more: there are no replicas, and the log takes every write.
func setReplication(thread *vm.LState) int {
	if thread.GetTop() != 1 {
		panic(refusal("redis.set_repl() requires one argument."))
	}
	if flags, _ := toNumber(thread.Get(1)); flags < 0 || flags > 3 {
		panic(refusal("Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE."))
	}
	return 0
}

func (r *Runtime) log(thread *vm.LState) int {
	level, ok := toNumber(thread.Get(1))
	switch {
	case thread.GetTop() < 2:
		panic(refusal("redis.log() requires two arguments or more."))
	case !ok:
		panic(refusal("First argument must be a number (log level)."))
	case !(0 <= level && level < 4):
		panic(refusal("Invalid log level."))
	}
	var message []byte
	for i := 2; i <= thread.GetTop(); i++ {
		if text, ok := toString(thread.Get(i)); ok {
			message = append(r.appendText(message, text), ' ')
		}
	}
	if r.current != r.load { // which is only a trial
		r.host.Log(int(level), strings.TrimSuffix(unsafex.String(message), " "))
	}
	return 0
}

// Digest is the name of a script, in lower case.
func Digest(source []byte) (digest [2 * sha1.Size]byte) {
	sum := sha1.Sum(source)
	hex.Encode(digest[:], sum[:])
	return digest
}

func (r *Runtime) sha1Hex(thread *vm.LState) int {
	if thread.GetTop() != 1 {
		panic(refusal("wrong number of arguments"))
	}
	text, _ := toString(thread.Get(1))
	r.spend(len(text))
	digest := Digest(unsafex.Bytes(text))
	return push(thread, vm.LString(digest[:]))
}

const errReplyArguments = "ERR wrong number or type of arguments"

func errorReply(thread *vm.LState) int {
	text, ok := thread.Get(1).(vm.LString)
	if !ok || thread.GetTop() != 1 {
		return push(thread, errorTable(errReplyArguments))
	}
	code, message, hasCode := strings.Cut(strings.TrimPrefix(string(text), "-"), " ")
	if !hasCode {
		code, message = "ERR", code
	}
	return push(thread, errorTable(fmt.Sprintf("%s %s", code, strings.Trim(message, "\r\n"))))
}

func statusReply(thread *vm.LState) int {
	if thread.Get(1).Type() != vm.LTString || thread.GetTop() != 1 {
		return push(thread, errorTable(errReplyArguments))
	}
	return push(thread, pair("ok", thread.Get(1)))
}
