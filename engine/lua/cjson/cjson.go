// Package cjson is Lua CJSON as Redis has it, with its settings and its error messages.
package cjson

import (
	"fmt"
	"math"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/engine/lua/numeral"
)

// A Codec is one instance of the cjson library.
type Codec struct {
	limits   *lua.Limits
	scratch  *lua.Scratch
	tables   *lua.Tables
	settings settings
	null     vm.LValue
	// arrayMark is the metatable that keeps a decoded array one even when it is empty.
	arrayMark *vm.LTable
}

// settings holds switches as indexes into switchWords.
type settings struct {
	convertSparse, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth, precision    int
	encodeInvalid, decodeInvalid           int
	keepBuffer, markArrays                 int
}

const (
	off = iota
	on
	asNull

	deepestJSON = 4000 // whatever the settings say
)

var (
	switchWords = []string{"off", "on", "null"}
	defaults    = settings{
		sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000, precision: numeral.Precision, decodeInvalid: on, keepBuffer: on,
	}
)

func New(r *lua.Runtime) *Codec {
	return &Codec{&r.Limits, &r.Scratch, &r.Tables, defaults, &vm.LUserData{Metatable: r.Unindexable}, r.Tables.Freeze(lua.Pair("__is_cjson_array", vm.LTrue))}
}

// Reset undoes what a script has configured.
func (c *Codec) Reset() { c.settings = defaults }

func (c *Codec) Table() *vm.LTable {
	s := &c.settings
	table := lua.TableOf(lua.Functions{
		"encode": c.encode, "decode": c.decode,
		"encode_sparse_array":        configure(choice(&s.convertSparse, on), amount(&s.sparseRatio, 0, math.MaxInt32), amount(&s.sparseSafe, 0, math.MaxInt32)),
		"encode_max_depth":           configure(amount(&s.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":           configure(amount(&s.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision":    configure(amount(&s.precision, 1, numeral.Precision)),
		"encode_keep_buffer":         configure(choice(&s.keepBuffer, on)),
		"encode_invalid_numbers":     configure(choice(&s.encodeInvalid, asNull)),
		"decode_invalid_numbers":     configure(choice(&s.decodeInvalid, on)),
		"decode_array_with_array_mt": configure(choice(&s.markArrays, on)),
		"new": func(thread *vm.LState) int {
			another := *c
			another.Reset()
			return lua.Push(thread, another.Table())
		},
	})
	table.RawSetString("null", c.null)
	table.RawSetString("_NAME", vm.LString("cjson"))
	table.RawSetString("_VERSION", vm.LString("2.1.0"))
	return table
}

// An option takes a setting's new value from an argument that is not nil, and returns the current one.
type option func(thread *vm.LState, argument int) vm.LValue

func configure(options ...option) vm.LGFunction {
	return func(thread *vm.LState) int {
		if thread.GetTop() > len(options) {
			panic(lua.ArgError(len(options)+1, "found too many arguments"))
		}
		thread.SetTop(len(options))
		for i, o := range options {
			thread.Push(o(thread, i+1))
		}
		return len(options)
	}
}

func amount(setting *int, least, most int) option {
	return func(thread *vm.LState, argument int) vm.LValue {
		n := lua.OptInt(thread, argument, *setting)
		if n < least || n > most {
			panic(lua.ArgError(1, fmt.Sprintf("expected integer between %d and %d", least, most)))
		}
		*setting = n
		return lua.Integer(n)
	}
}

func choice(setting *int, last int) option {
	values := []vm.LValue{vm.LFalse, vm.LTrue, vm.LString(switchWords[asNull])}
	return func(thread *vm.LState, argument int) vm.LValue {
		given := thread.Get(argument)
		if given == vm.LNil {
			return values[*setting]
		}
		for i, word := range switchWords[:last+1] {
			if given == values[i] || given == vm.LString(word) {
				*setting = i
				return values[i]
			}
		}
		panic(lua.ArgError(argument, "invalid option '"+lua.Shorten(lua.CheckString(thread, argument))+"'"))
	}
}

func requireOneArgument(thread *vm.LState) {
	if thread.GetTop() != 1 {
		panic(lua.ArgError(1, "expected 1 argument"))
	}
}

func (c *Codec) encode(thread *vm.LState) int {
	requireOneArgument(thread)
	return lua.Push(thread, c.scratch.Built(c.appendValue(c.limits.Grow(c.scratch.Buffer(), 128), thread.Get(1), 0)))
}

func (c *Codec) appendValue(text []byte, value vm.LValue, depth int) []byte {
	text = c.limits.Grow(text, 32)
	switch value := value.(type) {
	case vm.LString:
		return c.limits.AppendQuoted(text, string(value), &escapes)
	case vm.LNumber:
		return c.appendNumber(text, float64(value))
	case vm.LBool:
		return append(text, value.String()...)
	case *vm.LTable:
		depth++
		if depth > min(c.settings.encodeDepth, deepestJSON) {
			panic(lua.Errorf("Cannot serialise, excessive nesting (%d)", depth))
		}
		return c.appendTable(text, value, depth)
	case *vm.LNilType, *vm.LUserData:
		return append(text, "null"...)
	}
	panic(lua.Errorf("Cannot serialise %s: type not supported", value.Type()))
}

func (c *Codec) appendNumber(text []byte, n float64) []byte {
	switch {
	case numeral.IsFinite(n):
	case c.settings.encodeInvalid == off:
		panic(lua.Error("Cannot serialise number: must not be NaN or Inf"))
	case c.settings.encodeInvalid == asNull:
		return append(text, "null"...)
	case math.IsNaN(n):
		n = math.NaN()
	}
	return numeral.Append(text, n, c.settings.precision)
}

var escapes = func() (escapes [256]string) {
	for c := range ' ' {
		escapes[c] = fmt.Sprintf(`\u%04x`, c)
	}
	for i := range len(escapedCharacters) {
		escapes[escapedCharacters[i]] = `\` + escapeLetters[i:i+1]
	}
	escapes[0x7f] = `\u007f`
	return escapes
}()

const escapeLetters, escapedCharacters = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// appendTable spares the usual tables a count: those with only fields, and lists too short to count as sparse.
func (c *Codec) appendTable(text []byte, table *vm.LTable, depth int) []byte {
	if _, special := table.Metatable.(*vm.LTable); !special {
		if length := table.Len(); length == 0 {
			if key, _ := table.Next(vm.LNil); key == vm.LNil || key.Type() == vm.LTString {
				return c.appendObject(text, table, depth)
			}
		} else if length <= c.settings.sparseSafe {
			if key, _ := table.Next(lua.Integer(length)); key == vm.LNil {
				return c.appendArray(text, table, length, depth)
			}
		}
	}
	if length, isArray := c.arrayLength(table); isArray {
		return c.appendArray(text, table, length, depth)
	}
	return c.appendObject(text, table, depth)
}

func (c *Codec) arrayLength(table *vm.LTable) (length int, isArray bool) {
	if metatable, ok := table.Metatable.(*vm.LTable); ok && vm.LVAsBool(c.tables.Contents(metatable).RawGetString("__is_cjson_array")) {
		return c.tables.Length(table), true
	}
	count, last, indexed := c.tables.Count(table)
	s := &c.settings
	if !indexed || count == 0 || last > math.MaxInt32 {
		return 0, false
	}
	if s.sparseRatio == 0 || last <= float64(max(count*s.sparseRatio, s.sparseSafe)) {
		return int(last), true
	}
	if s.convertSparse == off {
		panic(lua.Error("Cannot serialise table: excessively sparse array"))
	}
	return 0, false
}

func (c *Codec) appendArray(text []byte, table *vm.LTable, length, depth int) []byte {
	text = append(text, '[')
	for i := range length {
		if i > 0 {
			text = append(text, ',')
		}
		text = c.appendValue(text, lua.Element(table, i+1), depth)
	}
	return append(text, ']')
}

func (c *Codec) appendObject(text []byte, table *vm.LTable, depth int) []byte {
	text = append(text, '{')
	start := len(text)
	for key, value := range c.tables.Entries(table) {
		if len(text) > start {
			text = append(text, ',')
		}
		switch key := key.(type) {
		case vm.LString:
			text = c.limits.AppendQuoted(text, string(key), &escapes)
		case vm.LNumber:
			text = append(c.appendNumber(append(text, '"'), float64(key)), '"')
		default:
			panic(lua.Errorf("Cannot serialise %s: table key must be a number or string", key.Type()))
		}
		text = c.appendValue(append(text, ':'), value, depth)
	}
	return append(text, '}')
}
