package command

import "github.com/tiercel-cache/tiercel/internal/resp"

// writeInfos appends the reply of COMMAND INFO, with a null for each nil.
func (c *Catalog) writeInfos(w *resp.Writer, specs []*Spec) {
	w.Array(len(specs))
	for _, s := range specs {
		if s == nil {
			w.Null()
		} else {
			c.writeInfo(w, s)
		}
	}
}

func (c *Catalog) writeInfo(w *resp.Writer, s *Spec) {
	w.Array(10)
	w.Text(s.Name)
	w.Int(s.Arity)
	writeWords(w, "", s.Flags.Names())
	first, last, step := s.keyRange()
	w.Int(first)
	w.Int(last)
	w.Int(step)
	writeWords(w, "@", s.Categories.Names())
	tips := s.Tips.Names()
	w.Set(len(tips))
	for _, tip := range tips {
		w.Text(tip)
	}
	w.Set(len(s.Keys))
	for _, k := range s.Keys {
		k.write(w)
	}
	if s.Subcommands == nil {
		w.Set(0)
	} else {
		c.writeInfos(w, c.subcommands(s))
	}
}

// keyRange joins the fixed keys, which always adjoin, into the one range that older clients read.
func (s *Spec) keyRange() (first, last, step int) {
	for _, k := range s.Keys {
		if !k.fixed() {
			continue
		}
		if first == 0 {
			first, step = k.index, k.step
		}
		last = k.last
		if last >= 0 {
			last += k.index
		}
	}
	return first, last, step
}

func (k *KeySpec) write(w *resp.Writer) {
	w.Map(3)
	w.Text("flags")
	writeWords(w, "", k.access.Names())

	w.Text("begin_search")
	switch {
	case k.index == 0:
		beginMethod(w, "unknown", 0)
	case k.keyword == "":
		beginMethod(w, "index", 1)
		writeNumber(w, "index", k.index)
	default:
		beginMethod(w, "keyword", 2)
		writeText(w, "keyword", k.keyword)
		writeNumber(w, "startfrom", k.index)
	}

	w.Text("find_keys")
	switch {
	case k.index == 0:
		beginMethod(w, "unknown", 0)
	case k.counted:
		beginMethod(w, "keynum", 3)
		writeNumber(w, "keynumidx", 0)
		writeNumber(w, "firstkey", 1)
		writeNumber(w, "keystep", k.step)
	default:
		beginMethod(w, "range", 3)
		writeNumber(w, "lastkey", k.last)
		writeNumber(w, "keystep", k.step)
		writeNumber(w, "limit", k.limit)
	}
}

// beginMethod starts the description of a search, whose fields must follow.
func beginMethod(w *resp.Writer, kind string, fields int) {
	w.Map(2)
	writeText(w, "type", kind)
	w.Text("spec")
	w.Map(fields)
}

func writeNumber(w *resp.Writer, field string, value int) {
	w.Text(field)
	w.Int(value)
}

func writeText(w *resp.Writer, field, value string) {
	w.Text(field)
	w.Text(value)
}
