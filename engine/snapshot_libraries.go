package engine

import "errors"

func (e *Engine) librarySources() []string { return nil }

func (e *Engine) loadLibrarySource(string) error { return errors.New("this version has no functions") }
