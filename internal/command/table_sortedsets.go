package command

// Commands on sorted sets.
var (
	BZMPop = GroupSortedSet.declare(Spec{Name: "bzmpop", Arity: -5, Keys: keys{counted(2, RW|Reads|Deletes)}, Flags: Write | Blocking | OnlyDeletes, Since: "7.0.0",
		Syntax: "timeout numkeys key... (MIN|MAX) [COUNT count]", Summary: "Pop from the first sorted set that has members, waiting for one"})
	BZPopMax = GroupSortedSet.declare(Spec{Name: "bzpopmax", Arity: -3, Keys: keys{span(1, -2, 1, RW|Reads|Deletes)}, Flags: Write | Blocking | Fast | OnlyDeletes, Since: "5.0.0",
		Syntax: "key... timeout", Summary: "Pop the highest member, waiting for one"})
	BZPopMin = GroupSortedSet.declare(Spec{Name: "bzpopmin", Arity: -3, Keys: keys{span(1, -2, 1, RW|Reads|Deletes)}, Flags: Write | Blocking | Fast | OnlyDeletes, Since: "5.0.0",
		Syntax: "key... timeout", Summary: "Pop the lowest member, waiting for one"})
	ZAdd = GroupSortedSet.declare(Spec{Name: "zadd", Arity: -4, Keys: keys{at(1, RW|Updates)}, Flags: Write | DenyOOM | Fast, Since: "1.2.0",
		Syntax: "key [NX|XX] [GT|LT] [CH] [INCR] (score member)...", Summary: "Add members or change their scores"})
	ZCard = GroupSortedSet.declare(Spec{Name: "zcard", Arity: 2, Keys: keys{at(1, RO)}, Flags: ReadOnly | Fast, Since: "1.2.0",
		Syntax: "key", Summary: "Count the members"})
	ZCount = GroupSortedSet.declare(Spec{Name: "zcount", Arity: 4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast | Cacheable, Since: "2.0.0",
		Syntax: "key min max", Summary: "Count the members between two scores"})
	ZDiff = GroupSortedSet.declare(Spec{Name: "zdiff", Arity: -3, Keys: keys{counted(1, RO|Reads)}, Flags: ReadOnly, Since: "6.2.0",
		Syntax: "numkeys key... [WITHSCORES]", Summary: "List the members that only the first sorted set has"})
	ZDiffStore = GroupSortedSet.declare(Spec{Name: "zdiffstore", Arity: -4, Keys: keys{at(1, OW|Updates), counted(2, RO|Reads)}, Flags: Write | DenyOOM, Since: "6.2.0",
		Syntax: "destination numkeys key...", Summary: "Store the members that only the first sorted set has"})
	ZIncrBy = GroupSortedSet.declare(Spec{Name: "zincrby", Arity: 4, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast | Amending, Since: "1.2.0",
		Syntax: "key increment member", Summary: "Add an amount to a score"})
	ZInter = GroupSortedSet.declare(Spec{Name: "zinter", Arity: -3, Keys: keys{counted(1, RO|Reads)}, Flags: ReadOnly, Since: "6.2.0",
		Syntax: "numkeys key... [WEIGHTS weight...] [AGGREGATE (SUM|MIN|MAX|COUNT)] [WITHSCORES]", Summary: "List the members that all the sorted sets have"})
	ZInterCard = GroupSortedSet.declare(Spec{Name: "zintercard", Arity: -3, Keys: keys{counted(1, RO|Reads)}, Flags: ReadOnly, Since: "7.0.0",
		Syntax: "numkeys key... [LIMIT limit]", Summary: "Count the members that all the sorted sets have"})
	ZInterStore = GroupSortedSet.declare(Spec{Name: "zinterstore", Arity: -4, Keys: keys{at(1, OW|Updates), counted(2, RO|Reads)}, Flags: Write | DenyOOM, Since: "2.0.0",
		Syntax: "destination numkeys key... [WEIGHTS weight...] [AGGREGATE (SUM|MIN|MAX|COUNT)]", Summary: "Store the members that all the sorted sets have"})
	ZLexCount = GroupSortedSet.declare(Spec{Name: "zlexcount", Arity: 4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast | Cacheable, Since: "2.8.9",
		Syntax: "key min max", Summary: "Count the members between two names"})
	ZMPop = GroupSortedSet.declare(Spec{Name: "zmpop", Arity: -4, Keys: keys{counted(1, RW|Reads|Deletes)}, Flags: Write | OnlyDeletes, Since: "7.0.0",
		Syntax: "numkeys key... (MIN|MAX) [COUNT count]", Summary: "Pop from the first sorted set that has members"})
	ZMScore = GroupSortedSet.declare(Spec{Name: "zmscore", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast | Cacheable, Since: "6.2.0",
		Syntax: "key member...", Summary: "Read several scores"})
	ZPopMax = GroupSortedSet.declare(Spec{Name: "zpopmax", Arity: -2, Keys: keys{at(1, RW|Reads|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "5.0.0",
		Syntax: "key [count]", Summary: "Take out the highest members"})
	ZPopMin = GroupSortedSet.declare(Spec{Name: "zpopmin", Arity: -2, Keys: keys{at(1, RW|Reads|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "5.0.0",
		Syntax: "key [count]", Summary: "Take out the lowest members"})
	ZRandMember = GroupSortedSet.declare(Spec{Name: "zrandmember", Arity: -2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOutput, Since: "6.2.0",
		Syntax: "key [count [WITHSCORES]]", Summary: "Pick members at random"})
	ZRange = GroupSortedSet.declare(Spec{Name: "zrange", Arity: -4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "1.2.0",
		Syntax: "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", Summary: "List members by rank, score or name"})
	ZRangeByLex = GroupSortedSet.declare(Spec{Name: "zrangebylex", Arity: -4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "2.8.9",
		Syntax: "key min max [LIMIT offset count]", Summary: "List the members between two names"})
	ZRangeByScore = GroupSortedSet.declare(Spec{Name: "zrangebyscore", Arity: -4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "1.0.5",
		Syntax: "key min max [WITHSCORES] [LIMIT offset count]", Summary: "List the members between two scores"})
	ZRangeStore = GroupSortedSet.declare(Spec{Name: "zrangestore", Arity: -5, Keys: keys{at(1, OW|Updates), at(2, RO|Reads)}, Flags: Write | DenyOOM, Since: "6.2.0",
		Syntax: "destination source min max [BYSCORE|BYLEX] [REV] [LIMIT offset count]", Summary: "Store members chosen by rank, score or name"})
	ZRank = GroupSortedSet.declare(Spec{Name: "zrank", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "2.0.0",
		Syntax: "key member [WITHSCORE]", Summary: "Read a member's position from the lowest"})
	ZRem = GroupSortedSet.declare(Spec{Name: "zrem", Arity: -3, Keys: keys{at(1, RW|Deletes)}, Flags: Write | Fast | OnlyDeletes, Since: "1.2.0",
		Syntax: "key member...", Summary: "Remove members"})
	ZRemRangeByLex = GroupSortedSet.declare(Spec{Name: "zremrangebylex", Arity: 4, Keys: keys{at(1, RW|Deletes)}, Flags: Write | OnlyDeletes, Since: "2.8.9",
		Syntax: "key min max", Summary: "Remove the members between two names"})
	ZRemRangeByRank = GroupSortedSet.declare(Spec{Name: "zremrangebyrank", Arity: 4, Keys: keys{at(1, RW|Deletes)}, Flags: Write | OnlyDeletes, Since: "2.0.0",
		Syntax: "key start stop", Summary: "Remove the members between two positions"})
	ZRemRangeByScore = GroupSortedSet.declare(Spec{Name: "zremrangebyscore", Arity: 4, Keys: keys{at(1, RW|Deletes)}, Flags: Write | OnlyDeletes, Since: "1.2.0",
		Syntax: "key min max", Summary: "Remove the members between two scores"})
	ZRevRange = GroupSortedSet.declare(Spec{Name: "zrevrange", Arity: -4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "1.2.0",
		Syntax: "key start stop [WITHSCORES]", Summary: "List members by rank, highest first"})
	ZRevRangeByLex = GroupSortedSet.declare(Spec{Name: "zrevrangebylex", Arity: -4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "2.8.9",
		Syntax: "key max min [LIMIT offset count]", Summary: "List the members between two names, last first"})
	ZRevRangeByScore = GroupSortedSet.declare(Spec{Name: "zrevrangebyscore", Arity: -4, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "2.2.0",
		Syntax: "key max min [WITHSCORES] [LIMIT offset count]", Summary: "List the members between two scores, highest first"})
	ZRevRank = GroupSortedSet.declare(Spec{Name: "zrevrank", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "2.0.0",
		Syntax: "key member [WITHSCORE]", Summary: "Read a member's position from the highest"})
	ZScan = GroupSortedSet.declare(Spec{Name: "zscan", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly, Tips: RandomOutput, Since: "2.8.0",
		Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walk the members a page at a time"})
	ZScore = GroupSortedSet.declare(Spec{Name: "zscore", Arity: 3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "1.2.0",
		Syntax: "key member", Summary: "Read a score"})
	ZUnion = GroupSortedSet.declare(Spec{Name: "zunion", Arity: -3, Keys: keys{counted(1, RO|Reads)}, Flags: ReadOnly, Since: "6.2.0",
		Syntax: "numkeys key... [WEIGHTS weight...] [AGGREGATE (SUM|MIN|MAX|COUNT)] [WITHSCORES]", Summary: "List the members that any of the sorted sets has"})
	ZUnionStore = GroupSortedSet.declare(Spec{Name: "zunionstore", Arity: -4, Keys: keys{at(1, OW|Updates), counted(2, RO|Reads)}, Flags: Write | DenyOOM, Since: "2.0.0",
		Syntax: "destination numkeys key... [WEIGHTS weight...] [AGGREGATE (SUM|MIN|MAX|COUNT)]", Summary: "Store the members that any of the sorted sets has"})
)
