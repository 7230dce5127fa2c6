// Package syntax parses Lua 5.1 into gopher-lua's syntax tree, and words its errors as Lua does.
//
// It takes the place of that library's own parser, which refuses some valid programs (goto as a
// name, a comment that starts like a long bracket, form feeds) and takes others that Redis refuses.
package syntax

import (
	"fmt"

	"github.com/yuin/gopher-lua/ast"
)

// maxLevels is how deeply Lua lets blocks and expressions nest.
const maxLevels = 200

// Error is a mistake in the source.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Message) }

// Catch turns a panic with an Error into err. It must be deferred.
func Catch(err *error) {
	cause := recover()
	if mistake, ok := cause.(*Error); ok {
		*err = mistake
	} else if cause != nil {
		panic(cause)
	}
}

// Parse returns a chunk's statements. It tells progress of each stretch of source that it has
// read, and lets a panic from there pass.
func Parse(source string, progress func(bytes int)) (chunk []ast.Stmt, err error) {
	defer Catch(&err)
	p := &parser{lexer: lexer{rest: source, line: 1}, progress: progress}
	p.advance()
	chunk = p.block()
	p.expect(kindEOF)
	return chunk, nil
}

type parser struct {
	lexer    lexer
	token    token
	lastLine int // of the token before
	levels   int
	progress func(bytes int)
}

// advance returns the token that it leaves.
func (p *parser) advance() token {
	left, unread := p.token, len(p.lexer.rest)
	p.lastLine, p.token = left.line, p.lexer.next()
	p.progress(unread - len(p.lexer.rest))
	return left
}

// lookAhead returns the token after this one. As in Lua, this one then counts as being on that one's line.
func (p *parser) lookAhead() token {
	ahead := p.lexer
	next := ahead.next()
	p.token.line = next.line
	return next
}

func (p *parser) fail(format string, args ...any) {
	p.lexer.fail(fmt.Sprintf(format, args...), p.token.String())
}

func (p *parser) accept(kind string) bool {
	found := p.token.kind == kind
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(kind string) token {
	if p.token.kind != kind {
		p.fail("'%s' expected", kind)
	}
	return p.advance()
}

// expectClosing is expect for what ends a construct.
func (p *parser) expectClosing(kind string, opening token) {
	if p.token.kind != kind && p.token.line != opening.line {
		p.fail("'%s' expected (to close '%s' at line %d)", kind, opening.kind, opening.line)
	}
	p.expect(kind)
}

func (p *parser) name() string { return p.expect(kindName).text }

func (p *parser) enter() {
	p.levels++
	if p.levels > maxLevels {
		panic(&Error{p.token.line, "chunk has too many syntax levels"})
	}
}

func (p *parser) leave() { p.levels-- }

func at[Node ast.PositionHolder](line int, node Node) Node {
	node.SetLine(line)
	return node
}
