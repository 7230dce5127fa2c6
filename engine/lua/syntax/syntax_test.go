package syntax

import (
	"errors"
	"strings"
	"testing"

	"github.com/yuin/gopher-lua/ast"
)

func parse(source string) ([]ast.Stmt, error) { return Parse(source, func(int) {}) }

func TestStrings(t *testing.T) {
	for literal, want := range map[string]string{
		`"\a\q\x41\0651\"\\"`:     "\aqx41A1\"\\",
		"'a\\\r\nb\\\n\rc'":       "a\nb\nc",
		"[[\r\na\r\n\n\r\r\rb]]":  "a\n\n\n\nb",
		"[==[]]]=]]===][[\\n]==]": `]]]=]]===][[\n`,
		"'\x00\xff'":              "\x00\xff",
	} {
		chunk, err := parse("return " + literal)
		if err != nil {
			t.Errorf("%q: %v", literal, err)
		} else if got := chunk[0].(*ast.ReturnStmt).Exprs[0].(*ast.StringExpr).Value; got != want {
			t.Errorf("%q is %q, want %q", literal, got, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for source, want := range map[string]string{
		"if a then\r\n\r\n":                  "3: 'end' expected (to close 'if' at line 1) near '<eof>'",
		"a = 3..4":                           "1: malformed number near '3..4'",
		"a = '\\256'":                        "1: escape sequence too large near '''",
		"f\n(1)":                             "2: ambiguous syntax (function call x new statement) near '('",
		"a = 1;;":                            "1: unexpected symbol near ';'",
		"--[=[ ]]":                           "1: unfinished long comment near '<eof>'",
		"a = " + strings.Repeat("(", 10_000): "1: chunk has too many syntax levels",
	} {
		if _, err := parse(source); err == nil || err.Error() != want {
			t.Errorf("%.40q: %v, want %s", source, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("--[==[ a ]==] local goto, b = 0x1p4, {f\n(1); [ [[k]] ] = '\\65\\\n', c = ...} --[= d")
	f.Add("for i = 1, #t do repeat a.b:c'd'{} until not (i ^ -2 .. .5e+1 ~= 3) end function a.b:c(d, ...) return end")
	f.Fuzz(func(t *testing.T, source string) {
		read := 0
		_, err := Parse(source, func(bytes int) { read += bytes })
		if mistake, ok := errors.AsType[*Error](err); ok && (mistake.Line < 1 || mistake.Line > len(source)+1) {
			t.Fatalf("the error is on line %d", mistake.Line)
		} else if err == nil && read != len(source) {
			t.Fatalf("%d bytes were read of %d", read, len(source))
		}
	})
}
