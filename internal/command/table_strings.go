package command

// Commands on strings.
var (
	Append = GroupString.declare(Spec{Name: "append", Arity: 3, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM | Fast | Amending, Since: "2.0.0",
		Syntax: "key value", Summary: "Add bytes to the end of a string"})
	Decr = GroupString.declare(Spec{Name: "decr", Arity: 2, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast | Amending, Since: "1.0.0",
		Syntax: "key", Summary: "Subtract one from an integer"})
	DecrBy = GroupString.declare(Spec{Name: "decrby", Arity: 3, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast | Amending, Since: "1.0.0",
		Syntax: "key decrement", Summary: "Subtract an amount from an integer"})
	DelEx = GroupString.declare(Spec{Name: "delex", Arity: -2, Keys: keys{at(1, RW|Deletes|variable)}, finder: findDelEx, Flags: Write | Fast | OnlyDeletes, Since: "8.4.0",
		Syntax: "key [IFEQ comparison|IFNE comparison|IFDEQ digest|IFDNE digest]", Summary: "Delete a string if its value meets a condition"})
	Digest = GroupString.declare(Spec{Name: "digest", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "8.4.0",
		Syntax: "key", Summary: "Hash a string, for IFDEQ and IFDNE"})
	Get = GroupString.declare(Spec{Name: "get", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "1.0.0",
		Syntax: "key", Summary: "Read a string"})
	GetDel = GroupString.declare(Spec{Name: "getdel", Arity: 2, Keys: keys{at(1, RW|Reads|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "6.2.0",
		Syntax: "key", Summary: "Read a string and delete it"})
	GetEx = GroupString.declare(Spec{Name: "getex", Arity: -2, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | Fast | Renewing, Since: "6.2.0",
		Syntax: "key [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|PERSIST]", Summary: "Read a string and change its expiry"})
	GetRange = GroupString.declare(Spec{Name: "getrange", Arity: 4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Since: "2.4.0",
		Syntax: "key start end", Summary: "Read part of a string"})
	GetSet = GroupString.declare(Spec{Name: "getset", Arity: 3, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast, Since: "1.0.0",
		Syntax: "key value", Summary: "Replace a string and return the old one"})
	Incr = GroupString.declare(Spec{Name: "incr", Arity: 2, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast | Amending, Since: "1.0.0",
		Syntax: "key", Summary: "Add one to an integer"})
	IncrBy = GroupString.declare(Spec{Name: "incrby", Arity: 3, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast | Amending, Since: "1.0.0",
		Syntax: "key increment", Summary: "Add an amount to an integer"})
	IncrByFloat = GroupString.declare(Spec{Name: "incrbyfloat", Arity: 3, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast | Amending, Since: "2.6.0",
		Syntax: "key increment", Summary: "Add an amount to a decimal number"})
	LCS = GroupString.declare(Spec{Name: "lcs", Arity: -3, Keys: keys{span(1, 1, 1, RO|Reads)}, Flags: ReadOnly, Since: "7.0.0",
		Syntax: "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]", Summary: "Find the longest subsequence that two strings share"})
	MGet = GroupString.declare(Spec{Name: "mget", Arity: -2, Keys: keys{from(1, RO|Reads)}, Flags: ReadOnly | Fast, Tips: MultiShard, Since: "1.0.0",
		Syntax: "key...", Summary: "Read several strings"})
	MSet = GroupString.declare(Spec{Name: "mset", Arity: -3, Keys: keys{span(1, -1, 2, OW|Updates)}, Flags: Write | DenyOOM | Quick, Tips: MultiShard | AllSucceeded, Since: "1.0.1",
		Syntax: "(key value)...", Summary: "Store several strings at once"})
	MSetNX = GroupString.declare(Spec{Name: "msetnx", Arity: -3, Keys: keys{span(1, -1, 2, OW|Inserts)}, Flags: Write | DenyOOM | Quick, Since: "1.0.1",
		Syntax: "(key value)...", Summary: "Store several strings if none of the keys exists"})
	PSetEx = GroupString.declare(Spec{Name: "psetex", Arity: 4, Keys: keys{at(1, OW|Updates)}, Flags: Write | DenyOOM | Quick, Since: "2.6.0",
		Syntax: "key milliseconds value", Summary: "Store a string that lives for some milliseconds"})
	Set = GroupString.declare(Spec{Name: "set", Arity: -3, Keys: keys{at(1, RW|Reads|Updates|variable)}, finder: findSet, Flags: Write | DenyOOM | Quick, Since: "1.0.0",
		Syntax: "key value [NX|XX|IFEQ comparison|IFNE comparison|IFDEQ digest|IFDNE digest] [GET] [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|KEEPTTL]", Summary: "Store a string, replacing a value of any type"})
	SetEx = GroupString.declare(Spec{Name: "setex", Arity: 4, Keys: keys{at(1, OW|Updates)}, Flags: Write | DenyOOM | Quick, Since: "2.0.0",
		Syntax: "key seconds value", Summary: "Store a string that lives for some seconds"})
	SetNX = GroupString.declare(Spec{Name: "setnx", Arity: 3, Keys: keys{at(1, OW|Inserts)}, Flags: Write | DenyOOM | Fast, Since: "1.0.0",
		Syntax: "key value", Summary: "Store a string if the key is free"})
	SetRange = GroupString.declare(Spec{Name: "setrange", Arity: 4, Keys: keys{at(1, RW|Updates)}, Flags: Write | DenyOOM | Amending, Since: "2.2.0",
		Syntax: "key offset value", Summary: "Overwrite part of a string"})
	StrLen = GroupString.declare(Spec{Name: "strlen", Arity: 2, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "2.2.0",
		Syntax: "key", Summary: "Count the bytes of a string"})
	Substr = GroupString.declare(Spec{Name: "substr", Arity: 4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Since: "1.0.0",
		Syntax: "key start end", Summary: "Read part of a string, as GETRANGE does"})
)
