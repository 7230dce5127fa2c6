package script

import (
	"maps"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

func (m *Manager) callFunction(tx *keyspace.Tx, args [][]byte) error {
	f, err := m.function(args[1])
	if err != nil {
		return err
	}
	keys, arguments, err := splitKeys(args, "ERR Bad number of keys provided")
	if err != nil {
		return err
	}
	return m.runner.run(tx, f, keys, arguments)
}

func (m *Manager) functionLoad(tx *keyspace.Tx, args [][]byte) error {
	options, source := args[2:len(args)-1], string(args[len(args)-1])
	for _, option := range options {
		if !resp.Is(option, "replace") {
			return resp.Errorf("ERR Unknown option given: %s", option)
		}
	}
	if name, _ := libraryName(source); len(options) == 0 && m.libraries.byName[name] != nil {
		return resp.Errorf("ERR Library '%s' already exists", name)
	}
	lib, err := m.compileLibrary(source, libraryTimeout)
	if err != nil {
		return err
	}
	if err := m.libraries.add(lib); err != nil {
		return err
	}
	tx.Keyspace.Stats.Changes++
	tx.Out.Text(lib.name)
	return nil
}

func acknowledgeChange(tx *keyspace.Tx) error {
	tx.Keyspace.Stats.Changes++
	tx.Out.OK()
	return nil
}

func (m *Manager) functionDelete(tx *keyspace.Tx, args [][]byte) error {
	if !m.libraries.remove(string(args[2])) {
		return resp.Error("ERR Library not found")
	}
	return acknowledgeChange(tx)
}

func (m *Manager) functionFlush(tx *keyspace.Tx, args [][]byte) error {
	if len(args) > 3 {
		return resp.WrongUsage(args)
	}
	if !isFlushMode(args[2:]) {
		return resp.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	m.FlushLibraries()
	return acknowledgeChange(tx)
}

func (m *Manager) functionList(tx *keyspace.Tx, args [][]byte) error {
	withCode, filtered, listed := false, false, slices.Collect(maps.Values(m.libraries.byName))
	for args = args[2:]; len(args) > 0; args = args[1:] {
		switch {
		case resp.Is(args[0], "withcode") && !withCode:
			withCode = true
		case !resp.Is(args[0], "libraryname") || filtered:
			return resp.Errorf("ERR Unknown argument %s", args[0])
		case len(args) == 1:
			return resp.Error("ERR library name argument was not given")
		default:
			args, filtered = args[1:], true
			pattern := []byte(strings.ToLower(unsafex.String(args[0])))
			listed = slices.DeleteFunc(listed, func(lib *library) bool { return !glob.Match(pattern, []byte(strings.ToLower(lib.name))) })
		}
	}
	slices.SortFunc(listed, compareNames)
	tx.Out.Array(len(listed))
	for _, lib := range listed {
		lib.describe(tx.Out, withCode)
	}
	return nil
}

func (lib *library) describe(out *resp.Writer, withCode bool) {
	if withCode {
		out.Map(4)
	} else {
		out.Map(3)
	}
	out.Texts("library_name", lib.name, "engine", "LUA", "functions")
	out.Array(len(lib.functions))
	for _, f := range lib.functions {
		out.Map(3)
		out.Texts("name", f.Name, "description")
		if f.Description == nil {
			out.Null()
		} else {
			out.Text(*f.Description)
		}
		out.Text("flags")
		flags := f.Flags.Names()
		out.Set(len(flags))
		for _, flag := range flags {
			out.Status(flag)
		}
	}
	if withCode {
		out.Texts("library_code", lib.source)
	}
}

func (m *Manager) functionStats(tx *keyspace.Tx, _ [][]byte) error {
	m.libraries.writeStats(tx.Out, (*resp.Writer).Null)
	return nil
}

func (l *libraries) writeStats(out *resp.Writer, writeRunning func(*resp.Writer)) {
	out.Map(2)
	out.Text("running_script")
	writeRunning(out)
	out.Text("engines")
	out.Map(1)
	out.Text("LUA")
	out.Map(2)
	out.Text("libraries_count")
	out.Int(len(l.byName))
	out.Text("functions_count")
	out.Int(len(l.functions))
}

func (m *Manager) functionDump(tx *keyspace.Tx, _ [][]byte) error {
	var body []byte
	for _, source := range m.LibrarySources() {
		body = rdb.AppendLibrary(body, unsafex.Bytes(source))
	}
	tx.Out.Bulk(rdb.Seal(body, rdb.Common))
	return nil
}

func (m *Manager) functionRestore(tx *keyspace.Tx, args [][]byte) error {
	result, replace := m.libraries, false
	switch {
	case len(args) > 4:
		return resp.WrongUsage(args)
	case len(args) == 3 || resp.Is(args[3], "append"):
	case resp.Is(args[3], "flush"):
		result = libraries{}
	case resp.Is(args[3], "replace"):
		replace = true
	default:
		return resp.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	sources, err := rdb.Libraries(args[2])
	if err != nil {
		return resp.Errorf("ERR DUMP %s", err)
	}
	restored := make([]*library, len(sources))
	for i, source := range sources {
		restored[i], err = m.compileLibrary(source, libraryTimeout)
		if err != nil {
			return err
		}
		if name := restored[i].name; !replace && result.byName[name] != nil {
			return resp.Errorf("ERR Library %s already exists", name)
		}
	}
	if err := result.add(restored...); err != nil {
		return err
	}
	m.libraries = result
	return acknowledgeChange(tx)
}
