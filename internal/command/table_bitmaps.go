package command

// Commands on the bits of strings.
var (
	BitCount = GroupBitmap.declare(Spec{Name: "bitcount", Arity: -2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "2.6.0",
		Syntax: "key [start end [BYTE|BIT]]", Summary: "Count the one bits of a string"})
	BitField = GroupBitmap.declare(Spec{Name: "bitfield", Arity: -2, Keys: keys{at(1, RW|Reads|Updates|variable)}, finder: findBitField, Flags: Write | DenyOOM, Since: "3.2.0",
		Syntax: "key [GET encoding offset|[OVERFLOW (WRAP|SAT|FAIL)] (SET encoding offset value|INCRBY encoding offset increment)]...", Summary: "Read and change integers packed in a string"})
	BitFieldRO = GroupBitmap.declare(Spec{Name: "bitfield_ro", Arity: -2, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "6.0.0",
		Syntax: "key [GET encoding offset]...", Summary: "Read integers packed in a string"})
	BitOp = GroupBitmap.declare(Spec{Name: "bitop", Arity: -4, Keys: keys{at(2, OW|Updates), from(3, RO|Reads)}, Flags: Write | DenyOOM, Since: "2.6.0",
		Syntax: "(AND|OR|XOR|NOT) destkey key...", Summary: "Combine strings bit by bit into a key"})
	BitPos = GroupBitmap.declare(Spec{Name: "bitpos", Arity: -3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Cacheable, Since: "2.8.7",
		Syntax: "key bit [start [end [BYTE|BIT]]]", Summary: "Find the first one or zero bit"})
	GetBit = GroupBitmap.declare(Spec{Name: "getbit", Arity: 3, Keys: keys{at(1, RO|Reads)}, Flags: ReadOnly | Fast, Since: "2.2.0",
		Syntax: "key offset", Summary: "Read one bit"})
	SetBit = GroupBitmap.declare(Spec{Name: "setbit", Arity: 4, Keys: keys{at(1, RW|Reads|Updates)}, Flags: Write | DenyOOM | Quick | Amending, Since: "2.2.0",
		Syntax: "key offset value", Summary: "Change one bit and return the old one"})
)
