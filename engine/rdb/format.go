// Package rdb reads and writes Redis's snapshot format, as whole files and as the payloads of DUMP.
//
// It reads every encoding that Redis and Valkey write for the types that Tiercel has, and writes
// only the plain ones, which all of them read. A length in the input is a claim: nothing is
// allocated for it until the bytes are known to be there. It knows nothing of the keyspace.
package rdb

import (
	"encoding/binary"
	"errors"
)

// Version says which types a file or payload may hold.
type Version uint16

const (
	// Common is read by Redis from 7.2 on and by every Valkey.
	Common Version = 11
	// FieldDeadlines is needed by a hash whose fields expire, and is read by Redis from 7.4 on.
	FieldDeadlines Version = 12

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
	TypeString        Type = 0
	TypeList          Type = 1
	TypeSet           Type = 2
	TypeHash          Type = 4
	TypeSortedSet     Type = 5
	TypeModule        Type = 7
	TypeStream        Type = 21
	TypeHashDeadlines Type = 24
)

// The types that it only reads.
const (
	typeSortedSetText         Type = 3
	typeListZiplist           Type = 10
	typeSetIntset             Type = 11
	typeSortedSetZiplist      Type = 12
	typeHashZiplist           Type = 13
	typeListZiplists          Type = 14
	typeStream1               Type = 15
	typeHashListpack          Type = 16
	typeSortedSetListpack     Type = 17
	typeListListpacks         Type = 18
	typeStream2               Type = 19
	typeSetListpack           Type = 20
	typeHashDeadlinesEarly    Type = 22 // Valkey's differs from that of Redis's release candidates
	typeHashListpackEarly     Type = 23
	typeHashListpackDeadlines Type = 25
	typeStream4               Type = 26
	typeStream5               Type = 27
)

// Version is the oldest that has the type.
func (t Type) Version() Version {
	if t == TypeHashDeadlines {
		return FieldDeadlines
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
	TypeHash: Hash, typeHashZiplist: Hash, typeHashListpack: Hash, TypeHashDeadlines: Hash,
	typeHashDeadlinesEarly: Hash, typeHashListpackEarly: Hash, typeHashListpackDeadlines: Hash,
	TypeStream: Stream, typeStream1: Stream, typeStream2: Stream, typeStream4: Stream, typeStream5: Stream,
}

// What stands in a type's place before anything but a key.
const (
	opSlotInfo        = 244
	opFunction        = 245
	opModuleAux       = 247
	opIdle            = 248
	opFrequency       = 249
	opAux             = 250
	opResize          = 251
	opDeadlineMillis  = 252
	opDeadlineSeconds = 253
	opSelect          = 254
	opEnd             = 255
)

// FooterSize is what Seal adds.
const FooterSize = 2 + 8

// ErrFooter means that a payload was not made by DUMP, or by too new a server.
var ErrFooter = errors.New("payload version or checksum are wrong")

// Seal makes a payload of a body, by appending the version and the checksum.
func Seal(body []byte, v Version) []byte { return appendFooter(body, checksum(0, body), v) }

func appendFooter(dst []byte, sum uint64, v Version) []byte {
	dst = binary.LittleEndian.AppendUint16(dst, uint16(v))
	return binary.LittleEndian.AppendUint64(dst, checksum(sum, dst[len(dst)-2:]))
}

// OpenPayload checks a payload's footer and returns a decoder of its body.
func OpenPayload(payload []byte) (*Decoder, error) {
	end := len(payload) - FooterSize
	if end < 0 {
		return nil, ErrFooter
	}
	v := Version(binary.LittleEndian.Uint16(payload[end:]))
	if !v.isKnown() || binary.LittleEndian.Uint64(payload[end+2:]) != checksum(0, payload[:end+2]) {
		return nil, ErrFooter
	}
	return &Decoder{window: payload[:end], version: v, windowSize: UsualWindow}, nil
}

// AppendLibrary appends a function library's source, as a file and FUNCTION DUMP hold it.
func AppendLibrary(dst, source []byte) []byte { return AppendString(append(dst, opFunction), source) }

// Libraries returns the sources in a payload of FUNCTION DUMP.
func Libraries(payload []byte) (sources []string, err error) {
	d, err := OpenPayload(payload)
	if err != nil {
		return nil, err
	}
	for d.ok() && d.left() > 0 {
		if d.byte() != opFunction {
			return nil, errors.New("given type is not a function")
		}
		sources = append(sources, string(d.Bytes()))
	}
	return sources, d.Err()
}
