package lua

import (
	"errors"
	"fmt"
	"strings"

	vm "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
)

// compiledBytes is about how much memory a byte of dense source takes on its way to instructions.
const compiledBytes = 16

// compile turns source into a function of the current environment. Errors call it name.
func (r *Runtime) compile(source, name string, constant func(global, field string) vm.LValue) (*vm.LFunction, error) {
	tree, err := parse.Parse(&meteredReader{r, strings.NewReader(source)}, name)
	if r.rethrowAbort(); err != nil {
		return nil, syntaxError(name, source, err)
	}
	r.allocate(len(source) * compiledBytes)
	links := r.links
	links.Globals, links.Constant = r.current.globals, constant
	function, err := codegen.Compile(tree, name, &links)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return function, nil
}

// A meteredReader lets the meter see the syntax tree grow.
type meteredReader struct {
	runtime *Runtime
	source  *strings.Reader
}

func (m *meteredReader) Read(into []byte) (int, error) {
	n, err := m.source.Read(into)
	m.runtime.spend(n * compiledBytes)
	return n, err
}

func syntaxError(name, source string, err error) error {
	mistake, ok := errors.AsType[*parse.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", name, err)
	}
	line, token := mistake.Pos.Line, mistake.Token
	if line == parse.EOF {
		line, token = 1+strings.Count(source, "\n"), "<eof>"
	}
	problem := strings.NewReplacer("syntax error", "unexpected symbol", "Invalid token", "unexpected symbol",
		"parse error", "'=' expected", "unterminated", "unfinished", "multiline", "long").Replace(mistake.Message)
	return fmt.Errorf("%s:%d: %s near '%.80s'", name, line, problem, token)
}

func (r *Runtime) loadString(thread *vm.LState) int {
	source := checkString(thread, 1)
	return r.pushChunk(thread, source, optString(thread, 2, source))
}

// loadPieces is load, which asks a function for the source.
func (r *Runtime) loadPieces(thread *vm.LState) int {
	reader, name := checkFunction(thread, 1), optString(thread, 2, "=(load)")
	var source []byte
	for {
		piece := apply(thread, reader)
		text, ok := toString(piece)
		if piece == vm.LNil || ok && text == "" {
			return r.pushChunk(thread, string(source), name)
		}
		if !ok {
			return push(thread, vm.LNil, vm.LString("reader function must return a string"))
		}
		source = r.appendText(source, text)
	}
}

func (r *Runtime) pushChunk(thread *vm.LState, source, name string) int {
	function, err := r.compile(source, chunkName(name), r.current.constant)
	if err != nil {
		return push(thread, vm.LNil, vm.LString(err.Error()))
	}
	return push(thread, function)
}

func chunkName(name string) string {
	const longest = 43
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return name[1:]
	}
	shown := name[:min(len(name), longest)]
	if end := strings.IndexAny(shown, "\r\n"); end >= 0 {
		shown = shown[:end]
	}
	if len(shown) < len(name) {
		shown += "..."
	}
	return `[string "` + shown + `"]`
}
