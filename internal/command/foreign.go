package command

import "slices"

// ForeignID is shared by all the commands that only an upstream knows.
const ForeignID ID = MaxID - 1

// Foreign describes such a command, but for its keys, from the name, arity, flags and tips that COMMAND INFO gives.
// One that does not say that it only reads is taken to write, and one that says neither to change its connection too.
func Foreign(name string, arity int, flags, tips []string) *Spec {
	s := &Spec{ID: ForeignID, Name: name, Arity: arity, Group: GroupGeneric, Flags: Write}
	if slices.Contains(flags, "readonly") {
		s.Flags = ReadOnly
	} else if !slices.Contains(flags, "write") {
		s.Flags |= Barrier
	}
	if slices.Contains(flags, "blocking") {
		s.Flags |= Blocking | Barrier
	}
	// Nothing says how to split its arguments by slot, or how to merge replies by a rule of their own.
	if s.Tips = Tips(bitsOf(tips, tipNames)) &^ MultiShard; s.Tips&SpecialResponse != 0 {
		s.Tips &^= AllNodes | AllShards
	}
	return s
}

// WithKeys returns a foreign command's Spec for one request, which has these keys.
func (s *Spec) WithKeys(found []Key) *Spec {
	if len(found) == 0 {
		return s
	}
	bound := *s
	bound.FirstKey, bound.Keys = found[0].Index, make(keys, len(found))
	for i, key := range found {
		bound.Keys[i] = at(key.Index, key.Access)
	}
	return &bound
}

// AccessNamed is the reverse of Access.Names. It ignores other names.
func AccessNamed(names []string) Access { return Access(bitsOf(names, accessNames)) }

// bitsOf is the reverse of namesOf.
func bitsOf(picked, names []string) (bits uint32) {
	for i, name := range names {
		if slices.Contains(picked, name) {
			bits |= 1 << i
		}
	}
	return bits
}
