package lua

import (
	"fmt"
	"strings"

	vm "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"

	"github.com/tiercel-cache/tiercel/engine/lua/codegen"
	"github.com/tiercel-cache/tiercel/engine/lua/syntax"
)

// compiledBytes is about how much memory a byte of dense source takes on its way to instructions.
const compiledBytes = 16

// compile turns source into a function of the current environment. Errors call it name.
func (r *Runtime) compile(source, name string, constant func(global, field string) vm.LValue) (*vm.LFunction, error) {
	tree, err := syntax.Parse(source, func(bytes int) { r.spend(bytes * compiledBytes) })
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return r.generate(tree, len(source), name, constant)
}

// compileSaved is compile for a library in the data directory. Earlier versions saved any that
// gopher-lua's parser takes, such as one with two semicolons in a row, and those must still load.
func (r *Runtime) compileSaved(source, name string, constant func(global, field string) vm.LValue) (*vm.LFunction, error) {
	function, mistake := r.compile(source, name, constant)
	if mistake == nil {
		return function, nil
	}
	tree, err := parse.Parse(strings.NewReader(source), name)
	if err != nil {
		return nil, mistake
	}
	return r.generate(tree, len(source), name, constant)
}

func (r *Runtime) generate(tree []ast.Stmt, sourceBytes int, name string, constant func(global, field string) vm.LValue) (*vm.LFunction, error) {
	r.allocate(sourceBytes * compiledBytes)
	links := r.links
	links.Globals, links.Constant = r.current.globals, constant
	function, err := codegen.Compile(tree, name, &links)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return function, nil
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
