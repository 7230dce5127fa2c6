package command

// Commands on streams.
var (
	XAck = GroupStream.declare(Spec{Name: "xack", Arity: -4, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast | OnlyDeletes, Since: "5.0.0",
		Syntax: "key group id...", Summary: "Mark delivered entries as done"})
	XAdd = GroupStream.declare(Spec{Name: "xadd", Arity: -5, Keys: keys{at(1, RW|Updates)}, Flags: Write | DenyOOM | Fast, Tips: RandomOutput, Since: "5.0.0",
		Syntax: "key [NOMKSTREAM] [(MAXLEN|MINID) [=|~] threshold [LIMIT count]] (*|id) (field value)...", Summary: "Append an entry"})
	XAutoClaim = GroupStream.declare(Spec{Name: "xautoclaim", Arity: -6, Keys: keys{at(1, RW|Deletes)}, Flags: Write | Fast, Tips: RandomOutput, Since: "6.2.0",
		Syntax: "key group consumer min-idle-time start [COUNT count] [JUSTID]", Summary: "Take over idle entries, a page at a time"})
	XClaim = GroupStream.declare(Spec{Name: "xclaim", Arity: -6, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast, Tips: RandomOutput, Since: "5.0.0",
		Syntax: "key group consumer min-idle-time id... [IDLE ms] [TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]", Summary: "Take over the named idle entries"})
	XDel = GroupStream.declare(Spec{Name: "xdel", Arity: -3, Keys: keys{at(1, RW|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "5.0.0",
		Syntax: "key id...", Summary: "Remove entries"})
	XGroup = GroupStream.declare(Spec{Name: "xgroup", Arity: -2, Categories: CatSlow, Since: "5.0.0",
		Summary: "Manage consumer groups"})
	XGroupCreate = XGroup.declare(Spec{Name: "create", Arity: -5, Keys: keys{at(2, RW|Inserts)}, Flags: Write | DenyOOM, Since: "5.0.0",
		Syntax: "key group (id|$) [MKSTREAM] [ENTRIESREAD entries-read]", Summary: "Start a group at an id"})
	XGroupCreateConsumer = XGroup.declare(Spec{Name: "createconsumer", Arity: 5, Keys: keys{at(2, RW|Inserts)}, Flags: Write | DenyOOM, Since: "6.2.0",
		Syntax: "key group consumer", Summary: "Add a consumer to a group"})
	XGroupDelConsumer = XGroup.declare(Spec{Name: "delconsumer", Arity: 5, Keys: keys{at(2, RW|Deletes)}, Flags: Write | OnlyDeletes, Since: "5.0.0",
		Syntax: "key group consumer", Summary: "Remove a consumer and its pending entries"})
	XGroupDestroy = XGroup.declare(Spec{Name: "destroy", Arity: 4, Keys: keys{at(2, RW|Deletes)}, Flags: Write | OnlyDeletes, Since: "5.0.0",
		Syntax: "key group", Summary: "Remove a group"})
	XGroupSetID = XGroup.declare(Spec{Name: "setid", Arity: -5, Keys: keys{at(2, RW|Updates)}, Flags: Write, Since: "5.0.0",
		Syntax: "key group (id|$) [ENTRIESREAD entries-read]", Summary: "Move a group to an id"})
	XGroupHelp = XGroup.declareHelp("5.0.0", 0)
	XInfo      = GroupStream.declare(Spec{Name: "xinfo", Arity: -2, Categories: CatSlow, Since: "5.0.0",
		Summary: "Inspect a stream"})
	XInfoConsumers = XInfo.declare(Spec{Name: "consumers", Arity: 4, Keys: keys{at(2, RO|Reads)}, Flags: ReadOnly, Tips: RandomOutput, Since: "5.0.0",
		Syntax: "key group", Summary: "Describe a group's consumers"})
	XInfoGroups = XInfo.declare(Spec{Name: "groups", Arity: 3, Keys: keys{at(2, RO|Reads)}, Flags: ReadOnly, Since: "5.0.0",
		Syntax: "key", Summary: "Describe a stream's groups"})
	XInfoStream = XInfo.declare(Spec{Name: "stream", Arity: -3, Keys: keys{at(2, RO|Reads)}, Flags: ReadOnly, Since: "5.0.0",
		Syntax: "key [FULL [COUNT count]]", Summary: "Describe a stream"})
	XInfoHelp = XInfo.declareHelp("5.0.0", 0)
	XLen      = GroupStream.declare(Spec{Name: "xlen", Arity: 2, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "5.0.0",
		Syntax: "key", Summary: "Count the entries"})
	XPending = GroupStream.declare(Spec{Name: "xpending", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOutput, Since: "5.0.0",
		Syntax: "key group [[IDLE min-idle-time] start end count [consumer]]", Summary: "Show what a group has delivered but not finished"})
	XRange = GroupStream.declare(Spec{Name: "xrange", Arity: -4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "5.0.0",
		Syntax: "key start end [COUNT count]", Summary: "Read the entries between two ids"})
	XRead = GroupStream.declare(Spec{Name: "xread", Arity: -4, Keys: keys{after("STREAMS", 1, -1, 2, RO|Reads)}, finder: findStreams, Flags: ReadOnly | Blocking, Since: "5.0.0",
		Syntax: "[COUNT count] [BLOCK milliseconds] STREAMS key... id...", Summary: "Read the entries after an id, or wait for some"})
	XReadGroup = GroupStream.declare(Spec{Name: "xreadgroup", Arity: -7, Keys: keys{after("STREAMS", 4, -1, 2, RO|Reads)}, finder: findStreams, Flags: Write | Blocking, Since: "5.0.0",
		Syntax: "GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] STREAMS key... id...", Summary: "Read entries as a group's consumer, or wait for some"})
	XRevRange = GroupStream.declare(Spec{Name: "xrevrange", Arity: -4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "5.0.0",
		Syntax: "key end start [COUNT count]", Summary: "Read the entries between two ids, newest first"})
	XSetID = GroupStream.declare(Spec{Name: "xsetid", Arity: -3, Keys: keys{at(1, RW|Updates)}, Flags: Write | DenyOOM | Fast, Since: "5.0.0",
		Syntax: "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]", Summary: "Change a stream's last id and counters"})
	XTrim = GroupStream.declare(Spec{Name: "xtrim", Arity: -4, Keys: keys{at(1, RW|Deletes)}, Flags: Write | OnlyDeletes, Tips: RandomOutput, Since: "5.0.0",
		Syntax: "key (MAXLEN|MINID) [=|~] threshold [LIMIT count]", Summary: "Drop the oldest entries"})
)
