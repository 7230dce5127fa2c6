package command

// Commands on hashes.
var (
	HDel = GroupHash.declare(Spec{Name: "hdel", Arity: -3, Keys: keys{at(1, RW|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "2.0.0",
		Syntax: "key field...", Summary: "Remove fields"})
	HExists = GroupHash.declare(Spec{Name: "hexists", Arity: 3, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "2.0.0",
		Syntax: "key field", Summary: "Tell whether a field is present"})
	HExpire = GroupHash.declare(Spec{Name: "hexpire", Arity: -6, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast, Since: "7.4.0",
		Syntax: "key seconds [NX|XX|GT|LT] FIELDS numfields field...", Summary: "Give fields a lifetime in seconds"})
	HExpireAt = GroupHash.declare(Spec{Name: "hexpireat", Arity: -6, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast, Since: "7.4.0",
		Syntax: "key unix-time-seconds [NX|XX|GT|LT] FIELDS numfields field...", Summary: "Give fields a deadline in Unix seconds"})
	HExpireTime = GroupHash.declare(Spec{Name: "hexpiretime", Arity: -5, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "7.4.0",
		Syntax: "key FIELDS numfields field...", Summary: "Read the deadlines of fields in Unix seconds"})
	HGet = GroupHash.declare(Spec{Name: "hget", Arity: 3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "2.0.0",
		Syntax: "key field", Summary: "Read a field"})
	HGetAll = GroupHash.declare(Spec{Name: "hgetall", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Tips: RandomOrder, Since: "2.0.0",
		Syntax: "key", Summary: "Read every field and its value"})
	HGetDel = GroupHash.declare(Spec{Name: "hgetdel", Arity: -5, Keys: keys{at(1, RW|Reads|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "8.0.0",
		Syntax: "key FIELDS numfields field...", Summary: "Read fields and remove them"})
	HGetEx = GroupHash.declare(Spec{Name: "hgetex", Arity: -5, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | Fast, Since: "8.0.0",
		Syntax: "key [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|PERSIST] FIELDS numfields field...", Summary: "Read fields and change their expiry"})
	HIncrBy = GroupHash.declare(Spec{Name: "hincrby", Arity: 4, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast | Amending, Since: "2.0.0",
		Syntax: "key field increment", Summary: "Add an amount to an integer field"})
	HIncrByFloat = GroupHash.declare(Spec{Name: "hincrbyfloat", Arity: 4, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast | Amending, Since: "2.6.0",
		Syntax: "key field increment", Summary: "Add an amount to a decimal field"})
	HKeys = GroupHash.declare(Spec{Name: "hkeys", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Tips: RandomOrder, Since: "2.0.0",
		Syntax: "key", Summary: "List the field names"})
	HLen = GroupHash.declare(Spec{Name: "hlen", Arity: 2, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "2.0.0",
		Syntax: "key", Summary: "Count the fields"})
	HMGet = GroupHash.declare(Spec{Name: "hmget", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast | Cacheable, Since: "2.0.0",
		Syntax: "key field...", Summary: "Read several fields"})
	HMSet = GroupHash.declare(Spec{Name: "hmset", Arity: -4, Keys: keys{at(1, RW|Updates)}, Flags: Write | DenyOOM | Fast, Since: "2.0.0",
		Syntax: "key (field value)...", Summary: "Store fields and answer OK"})
	HPersist = GroupHash.declare(Spec{Name: "hpersist", Arity: -5, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast, Since: "7.4.0",
		Syntax: "key FIELDS numfields field...", Summary: "Let fields live for ever"})
	HPExpire = GroupHash.declare(Spec{Name: "hpexpire", Arity: -6, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast, Since: "7.4.0",
		Syntax: "key milliseconds [NX|XX|GT|LT] FIELDS numfields field...", Summary: "Give fields a lifetime in milliseconds"})
	HPExpireAt = GroupHash.declare(Spec{Name: "hpexpireat", Arity: -6, Keys: keys{at(1, RW|Updates)}, Flags: Write | Fast, Since: "7.4.0",
		Syntax: "key unix-time-milliseconds [NX|XX|GT|LT] FIELDS numfields field...", Summary: "Give fields a deadline in Unix milliseconds"})
	HPExpireTime = GroupHash.declare(Spec{Name: "hpexpiretime", Arity: -5, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "7.4.0",
		Syntax: "key FIELDS numfields field...", Summary: "Read the deadlines of fields in Unix milliseconds"})
	HPTTL = GroupHash.declare(Spec{Name: "hpttl", Arity: -5, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Tips: RandomOutput, Since: "7.4.0",
		Syntax: "key FIELDS numfields field...", Summary: "Read how many milliseconds fields have left"})
	HRandField = GroupHash.declare(Spec{Name: "hrandfield", Arity: -2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOutput, Since: "6.2.0",
		Syntax: "key [count [WITHVALUES]]", Summary: "Pick fields at random"})
	HScan = GroupHash.declare(Spec{Name: "hscan", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOutput, Since: "2.8.0",
		Syntax: "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", Summary: "Walk the fields a page at a time"})
	HSet = GroupHash.declare(Spec{Name: "hset", Arity: -4, Keys: keys{at(1, RW|Updates)}, Flags: Write | DenyOOM | Fast, Since: "2.0.0",
		Syntax: "key (field value)...", Summary: "Store fields and count the new ones"})
	HSetEx = GroupHash.declare(Spec{Name: "hsetex", Arity: -6, Keys: keys{at(1, RW|Updates)}, Flags: Write | DenyOOM | Fast, Since: "8.0.0",
		Syntax: "key [FNX|FXX] [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|KEEPTTL] FIELDS numfields (field value)...", Summary: "Store fields together with their expiry"})
	HSetNX = GroupHash.declare(Spec{Name: "hsetnx", Arity: 4, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM | Fast, Since: "2.0.0",
		Syntax: "key field value", Summary: "Store a field if it is absent"})
	HStrLen = GroupHash.declare(Spec{Name: "hstrlen", Arity: 3, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "3.2.0",
		Syntax: "key field", Summary: "Count the bytes of a field's value"})
	HTTL = GroupHash.declare(Spec{Name: "httl", Arity: -5, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Tips: RandomOutput, Since: "7.4.0",
		Syntax: "key FIELDS numfields field...", Summary: "Read how many seconds fields have left"})
	HVals = GroupHash.declare(Spec{Name: "hvals", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Tips: RandomOrder, Since: "2.0.0",
		Syntax: "key", Summary: "List the values"})
)
