package command

// Commands on keys of any type.
var (
	Copy = GroupGeneric.declare(Spec{Name: "copy", Arity: -3, Keys: keys{at(1, RO|Reads), at(2, OW|Updates)}, Flags: Write | DenyOOM, Since: "6.2.0",
		Syntax: "source destination [DB destination-db] [REPLACE]", Summary: "Duplicate a value under another key"})
	Del = GroupGeneric.declare(Spec{Name: "del", Arity: -2, Keys: keys{from(1, RM|Deletes)}, Flags: Write | Quick | OnlyDeletes, Tips: MultiShard | SumReplies, Since: "1.0.0",
		Syntax: "key...", Summary: "Delete keys"})
	Dump = GroupGeneric.declare(Spec{Name: "dump", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOutput, Since: "2.6.0",
		Syntax: "key", Summary: "Serialize a value"})
	Exists = GroupGeneric.declare(Spec{Name: "exists", Arity: -2, Keys: keys{from(1, RO)}, Flags: ReadOnly | Fast, Tips: MultiShard | SumReplies, Since: "1.0.0",
		Syntax: "key...", Summary: "Count which of the keys are present"})
	Expire = GroupGeneric.declare(Spec{Name: "expire", Arity: -3, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast | Renewing, Since: "1.0.0",
		Syntax: "key seconds [NX|XX|GT|LT]", Summary: "Give a key a lifetime in seconds"})
	ExpireAt = GroupGeneric.declare(Spec{Name: "expireat", Arity: -3, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast | Renewing, Since: "1.2.0",
		Syntax: "key unix-time-seconds [NX|XX|GT|LT]", Summary: "Give a key a deadline in Unix seconds"})
	ExpireTime = GroupGeneric.declare(Spec{Name: "expiretime", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "7.0.0",
		Syntax: "key", Summary: "Read a key's deadline in Unix seconds"})
	Keys = GroupGeneric.declare(Spec{Name: "keys", Arity: 2, Flags: ReadOnly, Categories: CatKeyspace | CatDangerous, Tips: AllShards | RandomOrder, Since: "1.0.0",
		Syntax: "pattern", Summary: "List the keys that match a pattern"})
	Migrate = GroupGeneric.declare(Spec{Name: "migrate", Arity: -6, Keys: keys{at(3, RW|Reads|Deletes), after("KEYS", -2, -1, 0, RW|Reads|Deletes|incomplete)}, finder: findMigrate, Flags: Write, Categories: CatKeyspace | CatDangerous, Tips: RandomOutput, Since: "2.6.0",
		Syntax: `host port (key|"") destination-db timeout [COPY] [REPLACE] [AUTH password|AUTH2 username password] [KEYS key...]`, Summary: "Hand keys over to another server"})
	Move = GroupGeneric.declare(Spec{Name: "move", Arity: 3, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | Fast, Since: "1.0.0",
		Syntax: "key db", Summary: "Move a key to another database"})
	Object = GroupGeneric.declare(Spec{Name: "object", Arity: -2, Categories: CatSlow, Since: "2.2.3",
		Summary: "Inspect how a value is kept"})
	ObjectEncoding = Object.declare(Spec{Name: "encoding", Arity: 3, Keys: keys{at(2, RO)}, Flags: ReadOnly, Tips: RandomOutput, Since: "2.2.3",
		Syntax: "key", Summary: "Name a value's representation"})
	ObjectFreq = Object.declare(Spec{Name: "freq", Arity: 3, Keys: keys{at(2, RO)}, Flags: ReadOnly, Tips: RandomOutput, Since: "4.0.0",
		Syntax: "key", Summary: "Read a key's use counter"})
	ObjectIdleTime = Object.declare(Spec{Name: "idletime", Arity: 3, Keys: keys{at(2, RO)}, Flags: ReadOnly, Tips: RandomOutput, Since: "2.2.3",
		Syntax: "key", Summary: "Read the seconds since a key was used"})
	ObjectRefCount = Object.declare(Spec{Name: "refcount", Arity: 3, Keys: keys{at(2, RO)}, Flags: ReadOnly, Tips: RandomOutput, Since: "2.2.3",
		Syntax: "key", Summary: "Count the references to a value"})
	ObjectHelp = Object.declareHelp("6.2.0", 0)
	Persist    = GroupGeneric.declare(Spec{Name: "persist", Arity: 2, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast | Renewing, Since: "2.2.0",
		Syntax: "key", Summary: "Let a key live for ever"})
	PExpire = GroupGeneric.declare(Spec{Name: "pexpire", Arity: -3, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast | Renewing, Since: "2.6.0",
		Syntax: "key milliseconds [NX|XX|GT|LT]", Summary: "Give a key a lifetime in milliseconds"})
	PExpireAt = GroupGeneric.declare(Spec{Name: "pexpireat", Arity: -3, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast | Renewing, Since: "2.6.0",
		Syntax: "key unix-time-milliseconds [NX|XX|GT|LT]", Summary: "Give a key a deadline in Unix milliseconds"})
	PExpireTime = GroupGeneric.declare(Spec{Name: "pexpiretime", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "7.0.0",
		Syntax: "key", Summary: "Read a key's deadline in Unix milliseconds"})
	PTTL = GroupGeneric.declare(Spec{Name: "pttl", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Tips: RandomOutput, Since: "2.6.0",
		Syntax: "key", Summary: "Read how many milliseconds a key has left"})
	RandomKey = GroupGeneric.declare(Spec{Name: "randomkey", Arity: 1, Flags: ReadOnly, Tips: AllShards | SpecialResponse | RandomOutput, Since: "1.0.0",
		Summary: "Pick a key at random"})
	Rename = GroupGeneric.declare(Spec{Name: "rename", Arity: 3, Keys: keys{at(1, RW|Reads|Deletes), at(2, OW|Updates)}, Flags: Write | Quick, Since: "1.0.0",
		Syntax: "key newkey", Summary: "Give a key another name"})
	RenameNX = GroupGeneric.declare(Spec{Name: "renamenx", Arity: 3, Keys: keys{at(1, RW|Reads|Deletes), at(2, OW|Inserts)}, Flags: Write | Fast, Since: "1.0.0",
		Syntax: "key newkey", Summary: "Give a key another name if that is free"})
	Restore = GroupGeneric.declare(Spec{Name: "restore", Arity: -4, Keys: keys{at(1, OW|Updates)}, Flags: Write | DenyOOM, Categories: CatKeyspace | CatDangerous, Since: "2.6.0",
		Syntax: "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]", Summary: "Store a value that DUMP serialized"})
	Scan = GroupGeneric.declare(Spec{Name: "scan", Arity: -2, Flags: ReadOnly, Tips: RandomOutput | SpecialRequest | SpecialResponse, Since: "2.8.0",
		Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Walk the keys a page at a time"})
	Sort = GroupGeneric.declare(Spec{Name: "sort", Arity: -2, Keys: keys{at(1, RO|Reads), anywhere(RO | Reads), anywhere(OW | Updates)}, finder: findSort, Flags: Write | DenyOOM, Categories: CatSet | CatSortedSet | CatList | CatDangerous, Since: "1.0.0",
		Syntax: "key [BY pattern] [LIMIT offset count] [GET pattern]... [ASC|DESC] [ALPHA] [STORE destination]", Summary: "Order a collection's elements, and list or store them"})
	SortRO = GroupGeneric.declare(Spec{Name: "sort_ro", Arity: -2, Keys: keys{at(1, RO|Reads), anywhere(RO | Reads)}, finder: findSort, Flags: ReadOnly, Categories: CatSet | CatSortedSet | CatList | CatDangerous, Since: "7.0.0",
		Syntax: "key [BY pattern] [LIMIT offset count] [GET pattern]... [ASC|DESC] [ALPHA]", Summary: "List a collection's elements in order"})
	Touch = GroupGeneric.declare(Spec{Name: "touch", Arity: -2, Keys: keys{from(1, RO)}, Flags: ReadOnly | Fast, Tips: MultiShard | SumReplies, Since: "3.2.1",
		Syntax: "key...", Summary: "Mark keys as just used"})
	TTL = GroupGeneric.declare(Spec{Name: "ttl", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Tips: RandomOutput, Since: "1.0.0",
		Syntax: "key", Summary: "Read how many seconds a key has left"})
	Type = GroupGeneric.declare(Spec{Name: "type", Arity: 2, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "1.0.0",
		Syntax: "key", Summary: "Name the type of a key's value"})
	Unlink = GroupGeneric.declare(Spec{Name: "unlink", Arity: -2, Keys: keys{from(1, RM|Deletes)}, Flags: Write | Fast | OnlyDeletes, Tips: MultiShard | SumReplies, Since: "4.0.0",
		Syntax: "key...", Summary: "Delete keys and free their memory later"})
	Wait = GroupGeneric.declare(Spec{Name: "wait", Arity: 3, Flags: Blocking | Barrier, Categories: CatConnection, Tips: AllShards | MinReply, Since: "3.0.0",
		Syntax: "numreplicas timeout", Summary: "Wait until replicas have this connection's writes"})
	WaitAOF = GroupGeneric.declare(Spec{Name: "waitaof", Arity: 4, Flags: Blocking | Barrier, Categories: CatConnection, Tips: AllShards | MinReply, Since: "7.2.0",
		Syntax: "numlocal numreplicas timeout", Summary: "Wait until this connection's writes are on disk"})
)
