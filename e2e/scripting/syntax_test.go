package scripting

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSyntaxAgreesWithRedis(t *testing.T) {
	p := startPair(t)
	for _, source := range []string{
		// Comments and white space.
		"--[== note\nreturn 1", "--[=\nreturn 1", "--[\nreturn 1", "--[=[ ]] ]=] return 1", "--[==[\n]=]==]return 1", "return 1 --", "return 1 --[=",
		"\freturn\v1", "--a\rreturn 1", "--[[", "--[[ [[ ]] return 1", "", ";", "return;", "return 1;;", "local a;; return 1",
		// Names.
		"local goto = 1 return goto", "local t = {goto = 2} function t:goto() return 3 end return t:goto()", "goto done", "::done::",
		"local function goto(goto) return goto end for goto = 1, 1 do end return goto 'x'", "return \xc3\xa9", "return $", "return \x01", "return 1 ~ 2",
		// Numerals.
		"return {0x1p4, 0XfF, 0x1P2, 007, 00, 3., .5e1, 5.e1, 1E+2, 1e-0, 0x1e+1, tostring(1e999), tostring(0xffffffffffffffffff)}",
		"return 1e", "return 0x", "return 1..2", "return 1and 2", "return 1_0", "return 1.2.3", "return 0x1p-1", "return 1 .. 2",
		// Strings.
		`return "\q\x41\z \u{41}\0651\0\255\'"`, `return "\256"`, `return "a\`, "return 'a\nb'", "return 'a\\\r\nb\\\n\rc\\\rd'", "return '\x00\xff'",
		"return [[\r\na\r\n\n\r\r\rb]]", "return [==[]]]=]]===]]==]", "return [[a]=]]", "return [[a[[b]]", "return [=[a[=[b]=]", "return [=", "return [[",
		// Calls across lines.
		"return tostring(\n(1))", "return tostring(tostring(1)\n)", "return tostring\n(1)", "return {tostring\n(1)}", "return tostring\n'a'",
		"local function f() return f end return type(f()\n(1))", "local a = tostring(1);\n(tostring)(2) return a",
		// The grammar.
		"return {1,,2}", "return {,}", "return {1;2,;}", "return {1;2,}", "local a (a) = 1", "local a = {} ;(a).b = 1 return a.b", "(tostring(1))", "a", "a.b:c = 1",
		"return 1 return 2", "while true do break; end return 1", "while true do break return 1 end", "for a do end", "for a, b = 1, 2 do end",
		"return function(a, ...,b) end", "return function(a,) end", "function a:b.c() end", "if 1 then\nelse\nelse end", "return ('a'):upper():rep(2)",
		"return {2^-1*4, -2^2, 2^3^2, not 1 == 2, #'ab'..'c', 1 .. 2 == '12', 7-2-1, - - 1, 1 < 2 == true}",
		"local function f() return 1, 2 end return {((f()))}", "local function f(...) return {((...))} end return f(1, 2)",
		"return ('a')" + strings.Repeat(":upper()", 1000), "return " + strings.Repeat("(", 150) + "1" + strings.Repeat(")", 150),
		// The lines of errors.
		"\r\n\n\r\r\rerror('x')", "local s = [[\n\n]] --[[\r]] local t = 'a\\\nb' error('x')", "('a')\n:upper()\n:rep({})", "local t = {\n1,\nerror('x')\n}",
	} {
		if ours, theirs := p.do("EVAL", source, "0"); ours != theirs {
			t.Errorf("%.80q\nTiercel: %q\nRedis:   %q", source, ours, theirs)
		}
	}
}

// Valid programs with a few pieces changed are taken or refused as Redis does, in the same words.
func TestDamagedProgramsAgreeWithRedis(t *testing.T) {
	pieces := strings.Fields(`and do else elseif end for function goto if in local nil not repeat return then until while
		a b 1 0x e . .. , ; : :: = == ~ < ( ) { } [ ] [[ ]] [=[ ]=] [= -- - ^ # ' " \ \9`)
	pieces = append(pieces, "\n", "\r", "\f")
	p, failures := startPair(t), 0
	for seed := *firstSeed; seed < *firstSeed+10**programs && failures < 5; seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		words := strings.SplitAfter([]string{
			"local a , b = 1 , { x = 'y' ; [ 2 ] = - 3 ^ 4 , f ( ) } return a .. [[ b ]]",
			"for i = 1 , # t do if i < 2 then a . b [ 1 ] , c = 1 elseif not b then f 'x' else t : m { } end end",
			"function a . b : c ( d , e ) repeat local function f ( ) end until ( d ) end --[=[ x ]=] while a do end",
			"for k , v in f ( a ) do do return ; end end -- x \n ( f ) ( \" y \" , function ( ) end )",
		}[seed%4], " ")
		for range 1 + random.IntN(2) {
			at := random.IntN(len(words))
			words = slices.Replace(words, at, at+random.IntN(2), pieces[random.IntN(len(pieces))]+" "[:random.IntN(2)])
		}
		source := strings.Join(words, "")
		ours, theirs := p.do("SCRIPT", "LOAD", source)
		if ours != theirs && !strings.Contains(theirs, "cannot use '...'") { // which the parser leaves for later
			failures++
			t.Errorf("%q\nTiercel: %q\nRedis:   %q", source, ours, theirs)
		}
	}
}
