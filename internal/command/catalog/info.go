package catalog

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// writeInfos appends the reply of COMMAND INFO, with a null for each nil.
func (c *Catalog) writeInfos(w *resp.Writer, specs []*command.Spec) {
	w.Array(len(specs))
	for _, s := range specs {
		if s == nil {
			w.Null()
		} else {
			c.writeInfo(w, s)
		}
	}
}

func (c *Catalog) writeInfo(w *resp.Writer, s *command.Spec) {
	w.Array(10)
	w.Text(s.Name)
	w.Int(s.Arity)
	writeWords(w, "", s.Flags.Names())
	first, last, step := keyRange(s)
	w.Int(first)
	w.Int(last)
	w.Int(step)
	writeWords(w, "@", s.Categories.Names())
	tips := s.Tips.Names()
	w.Set(len(tips))
	w.Texts(tips...)
	w.Set(len(s.Keys))
	for _, k := range s.Keys {
		writeKeySpec(w, k)
	}
	if s.Subcommands == nil {
		w.Set(0)
	} else {
		c.writeInfos(w, c.subcommands(s))
	}
}

// keyRange joins the fixed keys, which always adjoin, into the one range that older clients read.
func keyRange(s *command.Spec) (first, last, step int) {
	for _, k := range s.Keys {
		if !k.Fixed() {
			continue
		}
		if first == 0 {
			first, step = k.Index, k.Step
		}
		last = k.Last
		if last >= 0 {
			last += k.Index
		}
	}
	return first, last, step
}

func writeKeySpec(w *resp.Writer, k command.KeySpec) {
	w.Map(3)
	w.Text("flags")
	writeWords(w, "", k.Access.Names())

	w.Text("begin_search")
	switch {
	case k.Index == 0:
		beginMethod(w, "unknown", 0)
	case k.Keyword == "":
		beginMethod(w, "index", 1)
		writeNumber(w, "index", k.Index)
	default:
		beginMethod(w, "keyword", 2)
		w.Texts("keyword", k.Keyword)
		writeNumber(w, "startfrom", k.Index)
	}

	w.Text("find_keys")
	switch {
	case k.Index == 0:
		beginMethod(w, "unknown", 0)
	case k.Counted:
		beginMethod(w, "keynum", 3)
		writeNumber(w, "keynumidx", 0)
		writeNumber(w, "firstkey", 1)
		writeNumber(w, "keystep", k.Step)
	default:
		beginMethod(w, "range", 3)
		writeNumber(w, "lastkey", k.Last)
		writeNumber(w, "keystep", k.Step)
		writeNumber(w, "limit", k.Limit)
	}
}

// beginMethod starts the description of a search, whose fields must follow.
func beginMethod(w *resp.Writer, kind string, fields int) {
	w.Map(2)
	w.Texts("type", kind, "spec")
	w.Map(fields)
}

func writeNumber(w *resp.Writer, field string, value int) {
	w.Text(field)
	w.Int(value)
}
