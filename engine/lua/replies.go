package lua

import (
	"strings"

	vm "github.com/yuin/gopher-lua"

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
func (r *Runtime) readReply(encoded *[]byte) vm.LValue {
	token, size, err := resp.NextToken(*encoded)
	if err != nil {
		panic(refusal("The command's reply cannot be read: " + err.Error()))
	}
	*encoded = (*encoded)[size:]
	switch token.Kind {
	case '$':
		return r.scratch.copyOf(token.Text)
	case ':':
		n, _ := resp.ParseInt(token.Text)
		return r.scratch.number(float64(n))
	case '_':
		if r.resp3 {
			return vm.LNil
		}
		return vm.LFalse
	case '+':
		return pair("ok", r.scratch.copyOf(token.Text))
	case '-', '!':
		table := errorTable(string(token.Text))
		table.RawSetString(passedOnField, vm.LTrue)
		return table
	case '#':
		return vm.LBool(token.Text[0] == 't')
	case ',':
		n, _ := numeral.Parse(unsafex.String(token.Text))
		return pair("double", r.scratch.number(n))
	case '(':
		return pair("big_number", vm.LString(token.Text))
	case '=':
		format, text, _ := strings.Cut(string(token.Text), ":")
		verbatim := pair("string", vm.LString(text))
		verbatim.RawSetString("format", vm.LString(format))
		return pair("verbatim_string", verbatim)
	}
	return r.readAggregate(token, encoded)
}

func (r *Runtime) readAggregate(token resp.Token, encoded *[]byte) vm.LValue {
	next := func() vm.LValue {
		r.spend(elementWork)
		return r.readReply(encoded)
	}
	switch token.Kind {
	case '%':
		table := newTable(0, token.Children/2)
		for range token.Children / 2 {
			r.store(table, next(), next())
		}
		return pair("map", table)
	case '~':
		table := newTable(0, token.Children)
		for range token.Children {
			r.store(table, next(), vm.LTrue)
		}
		return pair("set", table)
	case '|': // attributes, and then the reply
		for range token.Children - 1 {
			next()
		}
		return next()
	}
	table := r.scratch.list(token.Children)
	for i := range token.Children {
		r.setElement(table, i+1, next())
	}
	return table
}

// writeReply converts what a script returns. It runs no metamethods.
func (r *Runtime) writeReply(out *resp.Writer, value vm.LValue, depth int) {
	switch value := value.(type) {
	case vm.LString:
		out.Buf = r.grow(out.Buf, len(value)+16)
		out.Text(string(value))
	case vm.LNumber:
		out.Int64(numeral.Truncate(float64(value)))
	case vm.LBool:
		switch {
		case r.resp3:
			out.Bool(bool(value))
		case bool(value):
			out.Int(1)
		default:
			out.Null()
		}
	case *vm.LTable:
		if out.Buf = r.grow(out.Buf, elementWork); depth == deepestReply {
			out.Error(resp.Error("ERR reached lua stack limit"))
		} else if !r.writeTagged(out, value, depth+1) {
			r.writeArray(out, value, depth+1)
		}
	default:
		out.Null()
	}
}

// writeArray stops at the first nil.
func (r *Runtime) writeArray(out *resp.Writer, table *vm.LTable, depth int) {
	count := 0
	for element(table, count+1) != vm.LNil {
		count++
	}
	out.Buf = r.grow(out.Buf, count*4)
	out.Array(count)
	for i := range count {
		r.writeReply(out, element(table, i+1), depth)
	}
}

// writeTagged writes a table that has a field which names a type of reply, and reports whether it had.
func (r *Runtime) writeTagged(out *resp.Writer, table *vm.LTable, depth int) bool {
	if text, ok := r.textField(out, table, "err"); ok {
		r.invocation.passedOn = depth == 1 && isPassedOn(table)
		out.Error(resp.Error(strings.TrimRight(text, "\r\n")))
	} else if text, ok := r.textField(out, table, "ok"); ok {
		out.Status(text)
	} else if n, ok := table.RawGetString("double").(vm.LNumber); ok {
		out.Double(float64(n))
	} else if text, ok := r.textField(out, table, "big_number"); ok {
		writeBigNumber(out, text)
	} else if verbatim, ok := table.RawGetString("verbatim_string").(*vm.LTable); ok && r.writeVerbatim(out, verbatim) {
		return true
	} else if entries, ok := table.RawGetString("map").(*vm.LTable); ok {
		r.writeEntries(out, resp.Map, entries, depth)
	} else if members, ok := table.RawGetString("set").(*vm.LTable); ok {
		r.writeEntries(out, resp.Set, members, depth)
	} else {
		return false
	}
	return true
}

// textField returns a field that is a string, and makes room for it.
func (r *Runtime) textField(out *resp.Writer, table *vm.LTable, name string) (string, bool) {
	text, ok := table.RawGetString(name).(vm.LString)
	if ok {
		out.Buf = r.grow(out.Buf, len(text)+32)
	}
	return string(text), ok
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

func writeBigNumber(out *resp.Writer, digits string) {
	if digits = lineBreaks.Replace(digits); out.RESP3 {
		out.Raw([]byte("(" + digits + "\r\n"))
	} else {
		out.Text(digits)
	}
}

func (r *Runtime) writeVerbatim(out *resp.Writer, verbatim *vm.LTable) bool {
	format, hasFormat := verbatim.RawGetString("format").(vm.LString)
	text, hasText := r.textField(out, verbatim, "string")
	if !hasFormat || !hasText {
		return false
	}
	if out.Verbatim(text); out.RESP3 {
		copy(out.Buf[out.Len()-len("txt:\r\n")-len(text):], (format[:min(len(format), 3)] + "   ")[:3])
	}
	return true
}

func (r *Runtime) writeEntries(out *resp.Writer, kind resp.Aggregate, table *vm.LTable, depth int) {
	count, _, _ := r.survey(table)
	out.Begin(kind, count)
	for key, value := range r.entries(table) {
		if r.writeReply(out, key, depth); kind == resp.Map {
			r.writeReply(out, value, depth)
		}
	}
}
