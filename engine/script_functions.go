package engine

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

var functionCommands = cmd.Family{
	command.FCall:           {Run: onSession((*session).callFunction)},
	command.FCallRO:         {Run: onSession((*session).callFunction)},
	command.FunctionLoad:    {Run: onSession((*session).functionLoad)},
	command.FunctionDelete:  {Run: onSession((*session).functionDelete)},
	command.FunctionFlush:   {Run: onSession((*session).functionFlush)},
	command.FunctionList:    {Run: onSession((*session).functionList)},
	command.FunctionStats:   {Run: onSession((*session).functionStats)},
	command.FunctionDump:    {Run: onSession((*session).functionDump)},
	command.FunctionRestore: {Run: onSession((*session).functionRestore)},
	command.FunctionKill:    {Run: onSession((*session).killNothing)},
}

func (c *session) callFunction(args [][]byte) error {
	f, err := c.engine.function(args[1])
	if err != nil {
		return err
	}
	keys, arguments, err := splitKeys(args, "ERR Bad number of keys provided")
	if err != nil {
		return err
	}
	return c.runProgram(program{&f.Routine, f.Flags, true}, keys, arguments)
}

func (c *session) functionLoad(args [][]byte) error {
	options, source := args[2:len(args)-1], string(args[len(args)-1])
	for _, option := range options {
		if !resp.Is(option, "replace") {
			return resp.Errorf("ERR Unknown option given: %s", option)
		}
	}
	loaded := &c.engine.scripting.libraries
	if name, _ := libraryName(source); len(options) == 0 && loaded.byName[name] != nil {
		return resp.Errorf("ERR Library '%s' already exists", name)
	}
	lib, err := c.engine.compileLibrary(source, libraryTimeout)
	if err != nil {
		return err
	}
	if err := loaded.add(lib); err != nil {
		return err
	}
	c.engine.ks.Stats.Changes++
	c.tx.Out.Text(lib.name)
	return nil
}

func (c *session) replaceLibraries(with libraries) {
	c.engine.scripting.libraries = with
	c.engine.ks.Stats.Changes++
	c.tx.Out.OK()
}

func (c *session) functionDelete(args [][]byte) error {
	remaining := c.engine.scripting.libraries
	if !remaining.remove(string(args[2])) {
		return resp.Error("ERR Library not found")
	}
	c.replaceLibraries(remaining)
	return nil
}

func (c *session) functionFlush(args [][]byte) error {
	if len(args) > 3 {
		return cmd.ErrSubcommand(args)
	}
	if !isFlushMode(args[2:]) {
		return resp.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	c.replaceLibraries(libraries{})
	return nil
}

func (c *session) functionList(args [][]byte) error {
	withCode, filtered, listed := false, false, c.engine.scripting.libraries.sorted()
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
	c.tx.Out.Array(len(listed))
	for _, lib := range listed {
		lib.describe(c.tx.Out, withCode)
	}
	return nil
}

func writeTexts(out *resp.Writer, texts ...string) {
	for _, text := range texts {
		out.Text(text)
	}
}

func (lib *library) describe(out *resp.Writer, withCode bool) {
	if withCode {
		out.Map(4)
	} else {
		out.Map(3)
	}
	writeTexts(out, "library_name", lib.name, "engine", "LUA", "functions")
	out.Array(len(lib.functions))
	for _, f := range lib.functions {
		out.Map(3)
		if writeTexts(out, "name", f.Name, "description"); f.Description == nil {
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
		writeTexts(out, "library_code", lib.source)
	}
}

func (c *session) functionStats([][]byte) error {
	c.engine.scripting.libraries.writeStats(c.tx.Out, (*resp.Writer).Null)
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

func (c *session) functionDump([][]byte) error {
	var body []byte
	for _, source := range c.engine.librarySources() {
		body = rdb.AppendLibrary(body, unsafex.Bytes(source))
	}
	c.tx.Out.Bulk(rdb.Seal(body, rdb.Common))
	return nil
}

func (c *session) functionRestore(args [][]byte) error {
	result, replace := c.engine.scripting.libraries, false
	switch {
	case len(args) > 4:
		return cmd.ErrSubcommand(args)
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
		if restored[i], err = c.engine.compileLibrary(source, libraryTimeout); err != nil {
			return err
		}
		if name := restored[i].name; !replace && result.byName[name] != nil {
			return resp.Errorf("ERR Library %s already exists", name)
		}
	}
	if err := result.add(restored...); err != nil {
		return err
	}
	c.replaceLibraries(result)
	return nil
}
