package catalog

import (
	"github.com/tiercel-cache/tiercel/internal/command"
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
			writeArguments(w, argumentsOf(s))
		}
		if s.Subcommands != nil {
			f.Add("subcommands")
			c.writeDocs(w, c.subcommands(s))
		}
		f.Close()
	}
}

func writeArguments(w *resp.Writer, arguments []argument) {
	w.Array(len(arguments))
	for _, a := range arguments {
		f := w.Fields()
		f.TextIfAny("name", a.name)
		f.TextIfAny("type", string(a.kind))
		if a.parts == nil {
			f.TextIfAny("display_text", a.name)
		}
		if a.kind == kindKey {
			f.Add("key_spec_index").Int(a.keySpec)
		}
		f.TextIfAny("token", a.token)
		if a.flags != 0 {
			f.Add("flags")
			writeWords(w, "", a.flags.names())
		}
		if a.parts != nil {
			f.Add("arguments")
			writeArguments(w, a.parts)
		}
		f.Close()
	}
}
