package command

// Commands on HyperLogLog estimators.
var (
	PFAdd = GroupHyperLogLog.declare(Spec{Name: "pfadd", Arity: -2, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM | Fast, Since: "2.8.9",
		Syntax: "key [element]...", Summary: "Record elements in an estimator"})
	PFCount = GroupHyperLogLog.declare(Spec{Name: "pfcount", Arity: -2, Keys: keys{from(1, RW|Reads)}, Flags: ReadOnly | MayReplicate, Since: "2.8.9",
		Syntax: "key...", Summary: "Estimate how many distinct elements were recorded"})
	PFDebug = GroupHyperLogLog.declare(Spec{Name: "pfdebug", Arity: 3, Keys: keys{at(2, RW|Reads)}, Flags: Write | DenyOOM | Admin, Since: "2.8.9",
		Syntax: "subcommand key", Summary: "Inspect an estimator's registers"})
	PFMerge = GroupHyperLogLog.declare(Spec{Name: "pfmerge", Arity: -2, Keys: keys{at(1, RW|Reads|Inserts), from(2, RO|Reads)}, Flags: Write | DenyOOM, Since: "2.8.9",
		Syntax: "destkey [sourcekey]...", Summary: "Fold estimators into one"})
	PFSelfTest = GroupHyperLogLog.declare(Spec{Name: "pfselftest", Arity: 1, Flags: Admin, Since: "2.8.9",
		Summary: "Check the estimator's arithmetic"})
)
