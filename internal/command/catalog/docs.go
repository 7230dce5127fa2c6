package catalog

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/syntax"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// writeDocs appends the reply of COMMAND DOCS, from which redis-cli builds its help and hints.
func (c *Catalog) writeDocs(w *resp.Writer, specs []*command.Spec) {
	w.Map(len(specs))
	for _, s := range specs {
		w.Text(s.Name)
		f := w.Fields()
		f.TextIfAny("summary", s.Summary+".")
		f.TextIfAny("since", s.Since)
		f.TextIfAny("group", string(s.Group))
		if s.Syntax != "" {
			f.Add("arguments")
			writeArguments(w, syntax.Of(s))
		}
		if s.Subcommands != nil {
			f.Add("subcommands")
			c.writeDocs(w, c.subcommands(s))
		}
		f.Close()
	}
}

func writeArguments(w *resp.Writer, arguments []syntax.Argument) {
	w.Array(len(arguments))
	for _, a := range arguments {
		f := w.Fields()
		f.TextIfAny("name", a.Name)
		f.TextIfAny("type", string(a.Kind))
		if a.Parts == nil {
			f.TextIfAny("display_text", a.Name)
		}
		if a.Kind == syntax.Key {
			f.Add("key_spec_index").Int(a.KeySpec)
		}
		f.TextIfAny("token", a.Token)
		if a.Flags != 0 {
			f.Add("flags")
			writeWords(w, "", a.Flags.Names())
		}
		if a.Parts != nil {
			f.Add("arguments")
			writeArguments(w, a.Parts)
		}
		f.Close()
	}
}
