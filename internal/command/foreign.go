package command

import "slices"

// ForeignID is shared by all the commands that only an upstream knows.
const ForeignID ID = MaxID - 1

// Foreign describes such a command from the name, arity, flags and key positions that COMMAND INFO gives.
// One that does not say that it only reads is taken to write.
func Foreign(name string, arity int, flags []string, firstKey, lastKey, step int) *Spec {
	s := &Spec{ID: ForeignID, Name: name, Arity: arity, Group: GroupGeneric, Flags: Write}
	access := RW | Reads | Updates
	if slices.Contains(flags, "readonly") {
		s.Flags, access = ReadOnly, RO|Reads
	}
	if slices.Contains(flags, "blocking") {
		s.Flags |= Blocking | Barrier
	}
	if least := max(arity, -arity); firstKey > 0 && step > 0 && firstKey < least && lastKey < least {
		if lastKey >= 0 {
			lastKey -= firstKey
		}
		s.Keys, s.FirstKey = keys{span(firstKey, lastKey, step, access)}, firstKey
	}
	return s
}
