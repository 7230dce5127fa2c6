package command

// Commands on sets.
var (
	SAdd = GroupSet.declare(Spec{Name: "sadd", Arity: -3, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM | Fast, Since: "1.0.0",
		Syntax: "key member...", Summary: "Add members"})
	SCard = GroupSet.declare(Spec{Name: "scard", Arity: 2, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "1.0.0",
		Syntax: "key", Summary: "Count the members"})
	SDiff = GroupSet.declare(Spec{Name: "sdiff", Arity: -2, Keys: keys{from(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOrder, Since: "1.0.0",
		Syntax: "key...", Summary: "List the members that only the first set has"})
	SDiffStore = GroupSet.declare(Spec{Name: "sdiffstore", Arity: -3, Keys: keys{at(1, OW|Updates), from(2, RO|Reads)}, Flags: Write | DenyOOM, Since: "1.0.0",
		Syntax: "destination key...", Summary: "Store the members that only the first set has"})
	SInter = GroupSet.declare(Spec{Name: "sinter", Arity: -2, Keys: keys{from(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOrder, Since: "1.0.0",
		Syntax: "key...", Summary: "List the members that all the sets have"})
	SInterCard = GroupSet.declare(Spec{Name: "sintercard", Arity: -3, Keys: keys{counted(1, RO|Reads)}, Flags: ReadOnly, Since: "7.0.0",
		Syntax: "numkeys key... [LIMIT limit]", Summary: "Count the members that all the sets have"})
	SInterStore = GroupSet.declare(Spec{Name: "sinterstore", Arity: -3, Keys: keys{at(1, OW|Updates), from(2, RO|Reads)}, Flags: Write | DenyOOM, Since: "1.0.0",
		Syntax: "destination key...", Summary: "Store the members that all the sets have"})
	SIsMember = GroupSet.declare(Spec{Name: "sismember", Arity: 3, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "1.0.0",
		Syntax: "key member", Summary: "Tell whether a member is present"})
	SMembers = GroupSet.declare(Spec{Name: "smembers", Arity: 2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Tips: RandomOrder, Since: "1.0.0",
		Syntax: "key", Summary: "List the members"})
	SMIsMember = GroupSet.declare(Spec{Name: "smismember", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast | Cacheable, Since: "6.2.0",
		Syntax: "key member...", Summary: "Tell which of several members are present"})
	SMove = GroupSet.declare(Spec{Name: "smove", Arity: 4, Keys: keys{at(1, RW|Reads|Deletes), at(2, RW|Inserts)}, Flags: Write | Fast, Since: "1.0.0",
		Syntax: "source destination member", Summary: "Move a member between sets"})
	SPop = GroupSet.declare(Spec{Name: "spop", Arity: -2, Keys: keys{at(1, RW|Reads|Deletes)}, Flags: Write | Fast | OnlyDeletes, Tips: RandomOutput, Since: "1.0.0",
		Syntax: "key [count]", Summary: "Take out members at random"})
	SRandMember = GroupSet.declare(Spec{Name: "srandmember", Arity: -2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOutput, Since: "1.0.0",
		Syntax: "key [count]", Summary: "Pick members at random"})
	SRem = GroupSet.declare(Spec{Name: "srem", Arity: -3, Keys: keys{at(1, RW|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "1.0.0",
		Syntax: "key member...", Summary: "Remove members"})
	SScan = GroupSet.declare(Spec{Name: "sscan", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOutput, Since: "2.8.0",
		Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walk the members a page at a time"})
	SUnion = GroupSet.declare(Spec{Name: "sunion", Arity: -2, Keys: keys{from(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOrder, Since: "1.0.0",
		Syntax: "key...", Summary: "List the members that any of the sets has"})
	SUnionStore = GroupSet.declare(Spec{Name: "sunionstore", Arity: -3, Keys: keys{at(1, OW|Updates), from(2, RO|Reads)}, Flags: Write | DenyOOM, Since: "1.0.0",
		Syntax: "destination key...", Summary: "Store the members that any of the sets has"})
)
