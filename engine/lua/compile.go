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

// Compile turns source into a function of the current environment. Errors call it name.
func (r *Runtime) Compile(source, name string) (*vm.LFunction, error) {
	r.Limits.Allocate(len(source) * compiledBytes) // one long token is copied before any progress is told
	tree, err := syntax.Parse(source, func(bytes int) { r.Limits.Spend(bytes * compiledBytes) })
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return r.generate(tree, len(source), name)
}

// CompileSaved is Compile for a library in the data directory. Earlier versions saved any that
// gopher-lua's parser takes, such as one with two semicolons in a row, and those must still load.
func (r *Runtime) CompileSaved(source, name string) (*vm.LFunction, error) {
	function, mistake := r.Compile(source, name)
	if mistake == nil {
		return function, nil
	}
	tree, err := parse.Parse(strings.NewReader(source), name)
	if err != nil {
		return nil, mistake
	}
	return r.generate(tree, len(source), name)
}

func (r *Runtime) generate(tree []ast.Stmt, sourceBytes int, name string) (*vm.LFunction, error) {
	r.Limits.Allocate(sourceBytes * compiledBytes)
	links := r.links
	links.Globals, links.Constant = r.Env.Globals, r.Env.constant
	function, err := codegen.Compile(tree, name, &links)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return function, nil
}
