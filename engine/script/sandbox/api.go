package sandbox

import (
	"crypto/sha1"
	"encoding/hex"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// serverAPI is the table that scripts know as redis and as server.
func (in *Interpreter) serverAPI(forEval bool) *vm.LTable {
	functions := lua.Functions{
		"call": in.call, "pcall": in.protectedCall, "acl_check_cmd": in.checkPermission, "setresp": in.setProtocol, "log": in.log,
		"sha1hex": in.sha1Hex, "set_repl": setReplication, "error_reply": in.errorReply, "status_reply": statusReply,
	}
	if forEval {
		// These answer as they do on Redis, where effects are always replicated and no debugger is attached.
		functions["replicate_commands"] = func(thread *vm.LState) int { return lua.Push(thread, vm.LTrue) }
		functions["breakpoint"] = func(thread *vm.LState) int { return lua.Push(thread, vm.LFalse) }
		functions["debug"] = func(*vm.LState) int { return 0 }
	}
	api := in.withConstants(lua.TableOf(functions))
	for value, name := range []string{"REPL_NONE", "REPL_AOF", "REPL_REPLICA", "REPL_ALL"} {
		api.RawSetString(name, lua.Integer(value))
	}
	api.RawSetString("REPL_SLAVE", api.RawGetString("REPL_REPLICA"))
	in.lua.SetForEffect(api.RawGetString("call"), lua.NewFunction(in.callForEffect))
	return api
}

func (in *Interpreter) withConstants(api *vm.LTable) *vm.LTable {
	for level, name := range []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"} {
		api.RawSetString(name, lua.Integer(level))
	}
	packed := 0
	for part := range strings.SplitSeq(in.version, ".") {
		n, _ := numeral.Parse(part)
		packed = packed<<8 | int(n)
	}
	api.RawSetString("REDIS_VERSION", vm.LString(in.version))
	api.RawSetString("REDIS_VERSION_NUM", lua.Integer(packed))
	return api
}

// refusal is an error of the API itself, which unlike Lua's own carries no position.
func refusal(message string) lua.Thrown { return lua.Thrown{Value: lua.ErrorTable("ERR " + message)} }

// commandOf turns a frame into a command's arguments, which are valid until the next.
func (in *Interpreter) commandOf(thread *vm.LState) (args [][]byte, problem vm.LValue) {
	count, size := thread.GetTop(), 0
	if count == 0 {
		return nil, lua.ErrorTable("ERR Please specify at least one argument for this call")
	}
	in.command, in.digits = in.command[:0], in.digits[:0]
	for i := range count {
		var arg []byte
		switch value := thread.Get(i + 1).(type) {
		case vm.LString:
			arg = unsafex.Bytes(string(value))
		case vm.LNumber:
			start := len(in.digits)
			in.digits = appendArgument(in.digits, float64(value))
			arg = in.digits[start:len(in.digits):len(in.digits)]
		default:
			return nil, lua.ErrorTable("ERR Command arguments must be strings or integers")
		}
		if arg == nil {
			arg = []byte{}
		}
		in.command, size = append(in.command, arg), size+len(arg)
	}
	in.lua.Limits.Spend(lua.CallWork + size)
	return in.command, nil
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
func (in *Interpreter) send(thread *vm.LState) (reply []byte, problem vm.LValue) {
	args, problem := in.commandOf(thread)
	if problem != nil {
		return nil, problem
	}
	reply = in.host.Call(args, in.resp3)
	clear(args)
	if reply[0] == '-' {
		return nil, in.readReply(&reply)
	}
	in.lua.Limits.Allocate(len(reply))
	return reply, nil
}

func (in *Interpreter) call(thread *vm.LState) int {
	reply, problem := in.send(thread)
	if problem != nil {
		panic(lua.Thrown{Value: problem})
	}
	return lua.Push(thread, in.readReply(&reply))
}

func (in *Interpreter) callForEffect(thread *vm.LState) int {
	if _, problem := in.send(thread); problem != nil {
		panic(lua.Thrown{Value: problem})
	}
	return 0
}

func (in *Interpreter) protectedCall(thread *vm.LState) int {
	reply, problem := in.send(thread)
	if problem != nil {
		return lua.Push(thread, problem)
	}
	return lua.Push(thread, in.readReply(&reply))
}

func (in *Interpreter) checkPermission(thread *vm.LState) int {
	args, problem := in.commandOf(thread)
	if problem != nil {
		panic(lua.Thrown{Value: problem})
	}
	allowed, err := in.host.Allows(args)
	if err != nil {
		panic(lua.Thrown{Value: lua.ErrorTable(err.Error())})
	}
	return lua.Push(thread, vm.LBool(allowed))
}

func (in *Interpreter) setProtocol(thread *vm.LState) int {
	if thread.GetTop() != 1 {
		panic(refusal("redis.setresp() requires one argument."))
	}
	version, _ := lua.ToNumber(thread.Get(1))
	if version != 2 && version != 3 {
		panic(refusal("RESP version must be 2 or 3."))
	}
	in.resp3 = version == 3
	return 0
}

// setReplication checks its flags and no more: there are no replicas, and the log takes every write.
func setReplication(thread *vm.LState) int {
	if thread.GetTop() != 1 {
		panic(refusal("redis.set_repl() requires one argument."))
	}
	if flags, _ := lua.ToNumber(thread.Get(1)); flags < 0 || flags > 3 {
		panic(refusal("Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE."))
	}
	return 0
}

func (in *Interpreter) log(thread *vm.LState) int {
	level, ok := lua.ToNumber(thread.Get(1))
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
		if text, ok := lua.ToString(thread.Get(i)); ok {
			message = append(in.lua.Limits.AppendText(message, text), ' ')
		}
	}
	if in.lua.Env != in.load { // which is only a trial
		in.host.Log(int(level), lua.Shorten(strings.TrimSuffix(unsafex.String(message), " ")))
	}
	return 0
}

// Digest is the name of a script, in lower case.
func Digest(source []byte) (digest [2 * sha1.Size]byte) {
	sum := sha1.Sum(source)
	hex.Encode(digest[:], sum[:])
	return digest
}

func (in *Interpreter) sha1Hex(thread *vm.LState) int {
	if thread.GetTop() != 1 {
		panic(refusal("wrong number of arguments"))
	}
	text, _ := lua.ToString(thread.Get(1))
	in.lua.Limits.Spend(len(text))
	digest := Digest(unsafex.Bytes(text))
	return lua.Push(thread, vm.LString(digest[:]))
}

const errReplyArguments = "ERR wrong number or type of arguments"

func (in *Interpreter) errorReply(thread *vm.LState) int {
	text, ok := thread.Get(1).(vm.LString)
	if !ok || thread.GetTop() != 1 {
		return lua.Push(thread, lua.ErrorTable(errReplyArguments))
	}
	in.lua.Limits.Allocate(len(text))
	code, message, hasCode := strings.Cut(strings.TrimPrefix(string(text), "-"), " ")
	if !hasCode {
		code, message = "ERR", code
	}
	return lua.Push(thread, lua.ErrorTable(code+" "+strings.Trim(message, "\r\n")))
}

func statusReply(thread *vm.LState) int {
	if thread.Get(1).Type() != vm.LTString || thread.GetTop() != 1 {
		return lua.Push(thread, lua.ErrorTable(errReplyArguments))
	}
	return lua.Push(thread, lua.Pair("ok", thread.Get(1)))
}
