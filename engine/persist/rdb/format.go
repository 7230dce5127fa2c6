// Package rdb reads and writes Redis's snapshot format, as whole files and as the payloads of DUMP.
//
// It reads every encoding that Redis and Valkey write for the types that Tiercel has, and writes
// only the plain ones, which all of them read. A length in the input is a claim: nothing is
// allocated for it until the bytes are known to be there. It knows nothing of the keyspace.
package rdb

// Version says which types a file or payload may hold.
type Version uint16

const (
	// Common is read by Redis from 7.2 on and by every Valkey.
	Common Version = 11
	// FieldTTLs is needed by a hash whose fields expire, and is read by Redis from 7.4 on.
	FieldTTLs Version = 12

	newestRedis Version = 15
	// Valkey 9 numbers its formats from here, and gives some types and opcodes its own meanings.
	firstValkey, newestValkey Version = 80, 80
)

func (v Version) isKnown() bool {
	return 1 <= v && v <= newestRedis || firstValkey <= v && v <= newestValkey
}

// Type is the byte that says how a value is encoded.
type Type byte

// The types that Tiercel writes.
const (
	TypeString    Type = 0
	TypeList      Type = 1
	TypeSet       Type = 2
	TypeHash      Type = 4
	TypeSortedSet Type = 5
	TypeModule    Type = 7
	TypeStream    Type = 21
	TypeHashTTLs  Type = 24
)

// The types that it only reads.
const (
	typeSortedSetText     Type = 3
	typeListZiplist       Type = 10
	typeSetIntset         Type = 11
	typeSortedSetZiplist  Type = 12
	typeHashZiplist       Type = 13
	typeListZiplists      Type = 14
	typeStream1           Type = 15
	typeHashListpack      Type = 16
	typeSortedSetListpack Type = 17
	typeListListpacks     Type = 18
	typeStream2           Type = 19
	typeSetListpack       Type = 20
	typeHashTTLsEarly     Type = 22 // Valkey's differs from that of Redis's release candidates
	typeHashListpackEarly Type = 23
	typeHashListpackTTLs  Type = 25
	typeStream4           Type = 26
	typeStream5           Type = 27
)

// Version is the oldest that has the type.
func (t Type) Version() Version {
	if t == TypeHashTTLs {
		return FieldTTLs
	}
	return Common
}

// Kind is what a value is, however it is encoded.
type Kind uint8

// The kinds. Function and Aux are items of a file that are not keys.
const (
	unknown Kind = iota
	String
	List
	Set
	SortedSet
	Hash
	Stream
	Module
	Function
	Aux
)

var kinds = [256]Kind{
	TypeString: String, TypeModule: Module,
	TypeList: List, typeListZiplist: List, typeListZiplists: List, typeListListpacks: List,
	TypeSet: Set, typeSetIntset: Set, typeSetListpack: Set,
	TypeSortedSet: SortedSet, typeSortedSetText: SortedSet, typeSortedSetZiplist: SortedSet, typeSortedSetListpack: SortedSet,
	TypeHash: Hash, typeHashZiplist: Hash, typeHashListpack: Hash, TypeHashTTLs: Hash,
	typeHashTTLsEarly: Hash, typeHashListpackEarly: Hash, typeHashListpackTTLs: Hash,
	TypeStream: Stream, typeStream1: Stream, typeStream2: Stream, typeStream4: Stream, typeStream5: Stream,
}

// What stands in a type's place before anything but a key.
const (
	opSlotInfo          = 244
	opFunction          = 245
	opModuleAux         = 247
	opIdle              = 248
	opFrequency         = 249
	opAux               = 250
	opResize            = 251
	opExpireTimeMillis  = 252
	opExpireTimeSeconds = 253
	opSelect            = 254
	opEnd               = 255
)
