package command

// Commands of Lua scripts and functions.
var (
	Eval = GroupScripting.declare(Spec{Name: "eval", Arity: -3, Keys: keys{counted(2, RW|Reads|Updates)}, Flags: NoScript | Stale | SkipMonitor | NoMandatoryKeys | MayReplicate, Since: "2.6.0",
		Syntax: "script numkeys [key]... [arg]...", Summary: "Run a Lua script"})
	EvalRO = GroupScripting.declare(Spec{Name: "eval_ro", Arity: -3, Keys: keys{counted(2, RO|Reads)}, Flags: ReadOnly | NoScript | Stale | SkipMonitor | NoMandatoryKeys, Since: "7.0.0",
		Syntax: "script numkeys [key]... [arg]...", Summary: "Run a Lua script that only reads"})
	EvalSha = GroupScripting.declare(Spec{Name: "evalsha", Arity: -3, Keys: keys{counted(2, RW|Reads|Updates)}, Flags: NoScript | Stale | SkipMonitor | NoMandatoryKeys | MayReplicate, Since: "2.6.0",
		Syntax: "sha1 numkeys [key]... [arg]...", Summary: "Run a loaded script by its digest"})
	EvalShaRO = GroupScripting.declare(Spec{Name: "evalsha_ro", Arity: -3, Keys: keys{counted(2, RO|Reads)}, Flags: ReadOnly | NoScript | Stale | SkipMonitor | NoMandatoryKeys, Since: "7.0.0",
		Syntax: "sha1 numkeys [key]... [arg]...", Summary: "Run a loaded script that only reads by its digest"})
	FCall = GroupScripting.declare(Spec{Name: "fcall", Arity: -3, Keys: keys{counted(2, RW|Reads|Updates)}, Flags: NoScript | Stale | SkipMonitor | NoMandatoryKeys | MayReplicate, Since: "7.0.0",
		Syntax: "function numkeys [key]... [arg]...", Summary: "Call a library's function"})
	FCallRO = GroupScripting.declare(Spec{Name: "fcall_ro", Arity: -3, Keys: keys{counted(2, RO|Reads)}, Flags: ReadOnly | NoScript | Stale | SkipMonitor | NoMandatoryKeys, Since: "7.0.0",
		Syntax: "function numkeys [key]... [arg]...", Summary: "Call a library's function that only reads"})
	Function = GroupScripting.declare(Spec{Name: "function", Arity: -2, Categories: CatSlow, Since: "7.0.0",
		Summary: "Manage function libraries"})
	FunctionDelete = Function.declare(Spec{Name: "delete", Arity: 3, Flags: Write | NoScript | OnlyDeletes, Tips: AllShards | AllSucceeded, Since: "7.0.0",
		Syntax: "library-name", Summary: "Remove a library"})
	FunctionDump = Function.declare(Spec{Name: "dump", Arity: 2, Flags: NoScript, Since: "7.0.0",
		Summary: "Serialize all libraries"})
	FunctionFlush = Function.declare(Spec{Name: "flush", Arity: -2, Flags: Write | NoScript | OnlyDeletes, Tips: AllShards | AllSucceeded, Since: "7.0.0",
		Syntax: "[ASYNC|SYNC]", Summary: "Remove all libraries"})
	FunctionKill = Function.declare(Spec{Name: "kill", Arity: 2, Flags: NoScript | AllowBusy, Tips: AllShards | OneSucceeded, Since: "7.0.0",
		Summary: "Stop the running function if it has not written"})
	FunctionList = Function.declare(Spec{Name: "list", Arity: -2, Flags: NoScript, Tips: RandomOrder, Since: "7.0.0",
		Syntax: "[LIBRARYNAME library-name-pattern] [WITHCODE]", Summary: "Describe the libraries"})
	FunctionLoad = Function.declare(Spec{Name: "load", Arity: -3, Flags: Write | DenyOOM | NoScript, Tips: AllShards | AllSucceeded, Since: "7.0.0",
		Syntax: "[REPLACE] function-code", Summary: "Add a library from its source"})
	FunctionRestore = Function.declare(Spec{Name: "restore", Arity: -3, Flags: Write | DenyOOM | NoScript, Tips: AllShards | AllSucceeded, Since: "7.0.0",
		Syntax: "serialized-value [FLUSH|APPEND|REPLACE]", Summary: "Add the libraries that FUNCTION DUMP serialized"})
	FunctionStats = Function.declare(Spec{Name: "stats", Arity: 2, Flags: NoScript | AllowBusy, Tips: RandomOutput | AllShards | SpecialResponse, Since: "7.0.0",
		Summary: "Show the running function and library counts"})
	FunctionHelp = Function.declareHelp("7.0.0", 0)
	Script       = GroupScripting.declare(Spec{Name: "script", Arity: -2, Categories: CatSlow, Since: "2.6.0",
		Summary: "Manage loaded scripts"})
	ScriptDebug = Script.declare(Spec{Name: "debug", Arity: 3, Flags: NoScript, Since: "3.2.0",
		Syntax: "(YES|SYNC|NO)", Summary: "Choose how later scripts are debugged"})
	ScriptExists = Script.declare(Spec{Name: "exists", Arity: -3, Flags: NoScript, Tips: AllShards | AndReplies, Since: "2.6.0",
		Syntax: "sha1...", Summary: "Tell which digests are loaded"})
	ScriptFlush = Script.declare(Spec{Name: "flush", Arity: -2, Flags: NoScript, Tips: AllNodes | AllSucceeded, Since: "2.6.0",
		Syntax: "[ASYNC|SYNC]", Summary: "Forget all scripts"})
	ScriptKill = Script.declare(Spec{Name: "kill", Arity: 2, Flags: NoScript | AllowBusy, Tips: AllShards | OneSucceeded, Since: "2.6.0",
		Summary: "Stop the running script if it has not written"})
	ScriptLoad = Script.declare(Spec{Name: "load", Arity: 3, Flags: NoScript | Stale, Tips: AllNodes | AllSucceeded, Since: "2.6.0",
		Syntax: "script", Summary: "Compile a script and return its digest"})
	ScriptHelp = Script.declareHelp("5.0.0", 0)
)
