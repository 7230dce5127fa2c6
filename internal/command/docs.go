package command

import "github.com/tiercel-cache/tiercel/internal/resp"

// fields appends a map whose size is not known beforehand.
type fields struct {
	w        *resp.Writer
	start, n int
}

func beginFields(w *resp.Writer) fields { return fields{w: w, start: w.Len()} }

// add appends a field's name; its value must follow.
func (f *fields) add(name string) {
	f.w.Text(name)
	f.n++
}

// text appends a field unless its value is empty.
func (f *fields) text(name, value string) {
	if value != "" {
		f.add(name)
		f.w.Text(value)
	}
}

func (f *fields) end() { f.w.Wrap(f.start, resp.Map, f.n) }

// writeDocs appends the reply of COMMAND DOCS, from which redis-cli builds its help and hints.
func (c *Catalog) writeDocs(w *resp.Writer, specs []*Spec) {
	w.Map(len(specs))
	for _, s := range specs {
		w.Text(s.Name)
		f := beginFields(w)
		f.text("summary", s.Summary+".")
		f.text("since", s.Since)
		f.text("group", string(s.Group))
		if s.Syntax != "" {
			f.add("arguments")
			writeArguments(w, s.arguments())
		}
		if s.Subcommands != nil {
			f.add("subcommands")
			c.writeDocs(w, c.subcommands(s))
		}
		f.end()
	}
}

func writeArguments(w *resp.Writer, arguments []argument) {
	w.Array(len(arguments))
	for _, a := range arguments {
		f := beginFields(w)
		f.text("name", a.name)
		f.text("type", string(a.kind))
		if a.parts == nil {
			f.text("display_text", a.name)
		}
		if a.kind == kindKey {
			f.add("key_spec_index")
			w.Int(a.keySpec)
		}
		f.text("token", a.token)
		if a.flags != 0 {
			f.add("flags")
			writeWords(w, "", namesOf(uint32(a.flags), argumentFlagNames))
		}
		if a.parts != nil {
			f.add("arguments")
			writeArguments(w, a.parts)
		}
		f.end()
	}
}
