package command

// Commands on lists.
var (
	BLMove = GroupList.declare(Spec{Name: "blmove", Arity: 6, Keys: keys{at(1, RW|Reads|Deletes), at(2, RW|Inserts)}, Flags: Write | DenyOOM | Blocking, Since: "6.2.0",
		Syntax: "source destination (LEFT|RIGHT) (LEFT|RIGHT) timeout", Summary: "Move an end element between lists, waiting for one"})
	BLMPop = GroupList.declare(Spec{Name: "blmpop", Arity: -5, Keys: keys{counted(2, RW|Reads|Deletes)}, Flags: Write | Blocking | OnlyDeletes, Since: "7.0.0",
		Syntax: "timeout numkeys key... (LEFT|RIGHT) [COUNT count]", Summary: "Pop from the first list that has elements, waiting for one"})
	BLPop = GroupList.declare(Spec{Name: "blpop", Arity: -3, Keys: keys{span(1, -2, 1, RW|Reads|Deletes)}, Flags: Write | Blocking | OnlyDeletes, Since: "2.0.0",
		Syntax: "key... timeout", Summary: "Pop a head, waiting for one"})
	BRPop = GroupList.declare(Spec{Name: "brpop", Arity: -3, Keys: keys{span(1, -2, 1, RW|Reads|Deletes)}, Flags: Write | Blocking | OnlyDeletes, Since: "2.0.0",
		Syntax: "key... timeout", Summary: "Pop a tail, waiting for one"})
	BRPopLPush = GroupList.declare(Spec{Name: "brpoplpush", Arity: 4, Keys: keys{at(1, RW|Reads|Deletes), at(2, RW|Inserts)}, Flags: Write | DenyOOM | Blocking, Since: "2.2.0",
		Syntax: "source destination timeout", Summary: "Move a tail to another list's head, waiting for one"})
	LIndex = GroupList.declare(Spec{Name: "lindex", Arity: 3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "1.0.0",
		Syntax: "key index", Summary: "Read the element at a position"})
	LInsert = GroupList.declare(Spec{Name: "linsert", Arity: 5, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM, Since: "2.2.0",
		Syntax: "key (BEFORE|AFTER) pivot element", Summary: "Put an element next to another"})
	LLen = GroupList.declare(Spec{Name: "llen", Arity: 2, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "1.0.0",
		Syntax: "key", Summary: "Count the elements"})
	LMove = GroupList.declare(Spec{Name: "lmove", Arity: 5, Keys: keys{at(1, RW|Reads|Deletes), at(2, RW|Inserts)}, Flags: Write | DenyOOM | Quick, Since: "6.2.0",
		Syntax: "source destination (LEFT|RIGHT) (LEFT|RIGHT)", Summary: "Move an end element between lists"})
	LMPop = GroupList.declare(Spec{Name: "lmpop", Arity: -4, Keys: keys{counted(1, RW|Reads|Deletes)}, Flags: Write | OnlyDeletes, Since: "7.0.0",
		Syntax: "numkeys key... (LEFT|RIGHT) [COUNT count]", Summary: "Pop from the first list that has elements"})
	LPop = GroupList.declare(Spec{Name: "lpop", Arity: -2, Keys: keys{at(1, RW|Reads|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "1.0.0",
		Syntax: "key [count]", Summary: "Take elements off the head"})
	LPos = GroupList.declare(Spec{Name: "lpos", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "6.0.6",
		Syntax: "key element [RANK rank] [COUNT num-matches] [MAXLEN len]", Summary: "Find the positions of an element"})
	LPush = GroupList.declare(Spec{Name: "lpush", Arity: -3, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM | Fast, Since: "1.0.0",
		Syntax: "key element...", Summary: "Put elements on the head"})
	LPushX = GroupList.declare(Spec{Name: "lpushx", Arity: -3, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM | Fast, Since: "2.2.0",
		Syntax: "key element...", Summary: "Put elements on the head of an existing list"})
	LRange = GroupList.declare(Spec{Name: "lrange", Arity: 4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "1.0.0",
		Syntax: "key start stop", Summary: "Read the elements between two positions"})
	LRem = GroupList.declare(Spec{Name: "lrem", Arity: 4, Keys: keys{at(1, RW|Deletes)}, Flags: Write | OnlyDeletes, Since: "1.0.0",
		Syntax: "key count element", Summary: "Remove occurrences of an element"})
	LSet = GroupList.declare(Spec{Name: "lset", Arity: 4, Keys: keys{at(1, RW|Updates)}, Flags: Write | DenyOOM, Since: "1.0.0",
		Syntax: "key index element", Summary: "Replace the element at a position"})
	LTrim = GroupList.declare(Spec{Name: "ltrim", Arity: 4, Keys: keys{at(1, RW|Deletes)}, Flags: Write | OnlyDeletes, Since: "1.0.0",
		Syntax: "key start stop", Summary: "Keep only the elements between two positions"})
	RPop = GroupList.declare(Spec{Name: "rpop", Arity: -2, Keys: keys{at(1, RW|Reads|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "1.0.0",
		Syntax: "key [count]", Summary: "Take elements off the tail"})
	RPopLPush = GroupList.declare(Spec{Name: "rpoplpush", Arity: 3, Keys: keys{at(1, RW|Reads|Deletes), at(2, RW|Inserts)}, Flags: Write | DenyOOM | Quick, Since: "1.2.0",
		Syntax: "source destination", Summary: "Move a tail to another list's head"})
	RPush = GroupList.declare(Spec{Name: "rpush", Arity: -3, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM | Fast, Since: "1.0.0",
		Syntax: "key element...", Summary: "Put elements on the tail"})
	RPushX = GroupList.declare(Spec{Name: "rpushx", Arity: -3, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM | Fast, Since: "2.2.0",
		Syntax: "key element...", Summary: "Put elements on the tail of an existing list"})
)
