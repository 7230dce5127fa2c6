package sandbox

import (
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

const (
	deepestReply = 2000
	// passedOnField marks, as on Redis, an error that has already been counted.
	passedOnField = "ignore_error_stats_update"
)

func isPassedOn(value vm.LValue) bool {
	table, ok := value.(*vm.LTable)
	return ok && vm.LVAsBool(table.RawGetString(passedOnField))
}

// readReply converts the reply at the start of *encoded, and moves past it.
func (in *Interpreter) readReply(encoded *[]byte) vm.LValue {
	token, size, err := resp.NextToken(*encoded)
	if err != nil {
		panic(refusal("The command's reply cannot be read: " + err.Error()))
	}
	*encoded = (*encoded)[size:]
	switch token.Kind {
	case '$':
		return in.lua.Scratch.CopyOf(token.Text)
	case ':':
		n, _ := resp.ParseInt(token.Text)
		return in.lua.Scratch.Number(float64(n))
	case '_':
		if in.resp3 {
			return vm.LNil
		}
		return vm.LFalse
	case '+':
		return lua.Pair("ok", in.lua.Scratch.CopyOf(token.Text))
	case '-', '!':
		table := lua.ErrorTable(string(token.Text))
		table.RawSetString(passedOnField, vm.LTrue)
		return table
	case '#':
		return vm.LBool(token.Text[0] == 't')
	case ',':
		n, _ := numeral.Parse(unsafex.String(token.Text))
		return lua.Pair("double", in.lua.Scratch.Number(n))
	case '(':
		return lua.Pair("big_number", vm.LString(token.Text))
	case '=':
		format, text, _ := strings.Cut(string(token.Text), ":")
		verbatim := lua.Pair("string", vm.LString(text))
		verbatim.RawSetString("format", vm.LString(format))
		return lua.Pair("verbatim_string", verbatim)
	}
	return in.readAggregate(token, encoded)
}

func (in *Interpreter) readAggregate(token resp.Token, encoded *[]byte) vm.LValue {
	next := func() vm.LValue {
		in.lua.Limits.Spend(lua.ElementWork)
		return in.readReply(encoded)
	}
	switch token.Kind {
	case '%':
		table := lua.NewTable(0, token.Children/2)
		for range token.Children / 2 {
			in.lua.Tables.RawSet(table, next(), next())
		}
		return lua.Pair("map", table)
	case '~':
		table := lua.NewTable(0, token.Children)
		for range token.Children {
			in.lua.Tables.RawSet(table, next(), vm.LTrue)
		}
		return lua.Pair("set", table)
	case '|': // attributes, and then the reply
		for range token.Children - 1 {
			next()
		}
		return next()
	}
	table := in.lua.Scratch.List(token.Children)
	for i := range token.Children {
		in.lua.Tables.SetElement(table, i+1, next())
	}
	return table
}

// writeReply converts what a script returns. It runs no metamethods.
func (in *Interpreter) writeReply(out *resp.Writer, value vm.LValue, depth int) {
	switch value := value.(type) {
	case vm.LString:
		in.reserve(out, len(value)+16)
		out.Text(string(value))
	case vm.LNumber:
		out.Int64(numeral.Truncate(float64(value)))
	case vm.LBool:
		switch {
		case in.resp3:
			out.Bool(bool(value))
		case bool(value):
			out.Int(1)
		default:
			out.Null()
		}
	case *vm.LTable:
		in.reserve(out, lua.ElementWork)
		if depth == deepestReply {
			out.Error(resp.Error("ERR reached lua stack limit"))
		} else if !in.writeTagged(out, value, depth+1) {
			in.writeArray(out, value, depth+1)
		}
	default:
		out.Null()
	}
}

// reserve makes room in the reply, within both the script's limit and the output's.
func (in *Interpreter) reserve(out *resp.Writer, bytes int) {
	limits := &in.lua.Limits
	limits.Spend(bytes + 1)
	if out.HasRoom(bytes) {
		return
	}
	if in.host.ReplyRoom(out.Len()+bytes) == 0 {
		limits.Allocate(max(out.Len()+bytes, out.Len()/2*3))
	}
	if !out.Reserve(bytes) {
		limits.Abort(lua.ErrTooLarge)
	}
}

// writeArray stops at the first nil.
func (in *Interpreter) writeArray(out *resp.Writer, table *vm.LTable, depth int) {
	count := 0
	for lua.Element(table, count+1) != vm.LNil {
		count++
	}
	in.reserve(out, count*4)
	out.Array(count)
	for i := range count {
		in.writeReply(out, lua.Element(table, i+1), depth)
	}
}

// writeTagged writes a table that has a field which names a type of reply, and reports whether it had.
func (in *Interpreter) writeTagged(out *resp.Writer, table *vm.LTable, depth int) bool {
	if text, ok := in.textField(out, table, "err"); ok {
		in.invocation.passedOn = depth == 1 && isPassedOn(table)
		out.Error(resp.Error(strings.TrimRight(text, "\r\n")))
	} else if text, ok := in.textField(out, table, "ok"); ok {
		out.Status(text)
	} else if n, ok := table.RawGetString("double").(vm.LNumber); ok {
		out.Double(float64(n))
	} else if text, ok := in.textField(out, table, "big_number"); ok {
		writeBigNumber(out, text)
	} else if verbatim, ok := table.RawGetString("verbatim_string").(*vm.LTable); ok && in.writeVerbatim(out, verbatim) {
		return true
	} else if entries, ok := table.RawGetString("map").(*vm.LTable); ok {
		in.writeEntries(out, resp.Map, entries, depth)
	} else if members, ok := table.RawGetString("set").(*vm.LTable); ok {
		in.writeEntries(out, resp.Set, members, depth)
	} else {
		return false
	}
	return true
}

// textField returns a field that is a string, and makes room for it.
func (in *Interpreter) textField(out *resp.Writer, table *vm.LTable, name string) (string, bool) {
	text, ok := table.RawGetString(name).(vm.LString)
	if ok {
		in.reserve(out, len(text)+32)
	}
	return string(text), ok
}

// writeBigNumber blanks line breaks in the output, so that the digits are not copied for it.
func writeBigNumber(out *resp.Writer, digits string) {
	if start := out.Len(); out.RESP3 {
		out.Status(digits)
		out.Buf[start] = '('
		return
	}
	out.Text(digits)
	end := out.Len() - len("\r\n")
	resp.BlankLineBreaks(out.Buf[end-len(digits) : end])
}

func (in *Interpreter) writeVerbatim(out *resp.Writer, verbatim *vm.LTable) bool {
	format, hasFormat := verbatim.RawGetString("format").(vm.LString)
	text, hasText := in.textField(out, verbatim, "string")
	if !hasFormat || !hasText {
		return false
	}
	out.Verbatim(text)
	if out.RESP3 {
		copy(out.Buf[out.Len()-len("txt:\r\n")-len(text):], (format[:min(len(format), 3)] + "   ")[:3])
	}
	return true
}

func (in *Interpreter) writeEntries(out *resp.Writer, kind resp.Aggregate, table *vm.LTable, depth int) {
	count, _, _ := in.lua.Tables.Count(table)
	out.Begin(kind, count)
	for key, value := range in.lua.Tables.Entries(table) {
		in.writeReply(out, key, depth)
		if kind == resp.Map {
			in.writeReply(out, value, depth)
		}
	}
}

// failureReply has memory of its own.
func failureReply(f *lua.Failure) resp.Error {
	table, ok := f.Value.(*vm.LTable)
	if !ok {
		return resp.Error("ERR " + lua.Shorten(lua.Describe(f.Value)))
	}
	if message, ok := lua.ToString(table.RawGetString("err")); ok {
		return resp.Error(strings.Clone(lua.Shorten(message)))
	}
	return "ERR unknown error"
}
