package resp

// Fields writes a map whose size is known only at its end.
type Fields struct {
	w            *Writer
	start, count int
}

// Fields begins a map, which Close ends.
func (w *Writer) Fields() *Fields { return &Fields{w: w, start: w.Len()} }

// Add writes a field's name, and returns the writer for its value.
func (f *Fields) Add(name string) *Writer {
	f.count++
	f.w.Text(name)
	return f.w
}

// TextIfAny adds a field unless its value is empty.
func (f *Fields) TextIfAny(name, value string) {
	if value != "" {
		f.Add(name).Text(value)
	}
}

// Close ends the map.
func (f *Fields) Close() { f.w.Wrap(f.start, Map, f.count) }
