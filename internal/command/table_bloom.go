package command

// Commands on Bloom filters.
var (
	BFAdd = GroupBloom.declare(Spec{Name: "bf.add", Arity: 3, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast, Since: "8.0.0",
		Syntax: "key item", Summary: "Record an item in a filter"})
	BFExists = GroupBloom.declare(Spec{Name: "bf.exists", Arity: 3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "8.0.0",
		Syntax: "key item", Summary: "Tell whether an item may have been recorded"})
	BFInfo = GroupBloom.declare(Spec{Name: "bf.info", Arity: -2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "8.0.0",
		Syntax: "key [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]", Summary: "Describe a filter"})
	BFMAdd = GroupBloom.declare(Spec{Name: "bf.madd", Arity: -3, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Fast, Since: "8.0.0",
		Syntax: "key item...", Summary: "Record several items in a filter"})
	BFMExists = GroupBloom.declare(Spec{Name: "bf.mexists", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "8.0.0",
		Syntax: "key item...", Summary: "Tell which of several items may have been recorded"})
	BFReserve = GroupBloom.declare(Spec{Name: "bf.reserve", Arity: -4, Keys: keys{at(1, RW|Inserts)}, Flags: Write | DenyOOM, Since: "8.0.0",
		Syntax: "key error-rate capacity [EXPANSION expansion] [NONSCALING]", Summary: "Create a filter of a chosen size and accuracy"})
)
