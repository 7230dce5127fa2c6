package command

import (
	"bytes"
	"strings"
	"testing"
)

// Redis's own COMMAND GETKEYS is fooled by some of these; they follow what the commands do.
var keyCases = map[string]string{
	"PING":                                "",
	"SPUBLISH channel m":                  "",
	"GET":                                 "",
	"SET k get":                           "k:OW,update",
	"SET k v IFEQ get":                    "k:OW,update",
	"SET k v EX 1 GET":                    "k:RW,access,update",
	"DELEX k":                             "k:RM,delete",
	"DELEX k IFEQ v":                      "k:RW,delete",
	"MSET a 1 b 2":                        "a:OW,update b:OW,update",
	"BITFIELD k OVERFLOW SAT GET u8 0":    "k:RO,access",
	"BITFIELD k GET u8 0 SET u8 0 1":      "k:RW,access,update",
	"ZUNIONSTORE d 2 a b WEIGHTS 1 2":     "d:OW,update a:RO,access b:RO,access",
	"ZUNIONSTORE d 3 a b":                 "",
	"EVAL s -1 a":                         "",
	"EVAL s 9223372036854775807 a":        "",
	"SORT k BY store GET store":           "k:RO,access",
	"SORT k STORE a LIMIT 0 1 STORE b":    "k:RO,access b:OW,update",
	"SORT k STORE store ALPHA":            "k:RO,access store:OW,update",
	"SORT k STORE":                        "k:RO,access",
	"SORT_RO k STORE d":                   "k:RO,access",
	"GEORADIUSBYMEMBER k store 1 km":      "k:RO,access",
	"GEORADIUS k 0 0 1 m STORE a STORE b": "k:RO,access b:OW,update",
	"GEORADIUS k 0 0 1 m STOREDIST d":     "k:RO,access d:OW,update",
	"XREAD STREAMS streams b 0 0":         "streams:RO,access b:RO,access",
	"XREAD COUNT 1 BLOCK 0":               "",
	"MIGRATE h 1 k 0 0 AUTH keys":         "k:RW,access,delete",
	"MIGRATE h 1 - 0 0 KEYS keys b":       "keys:RW,access,delete b:RW,access,delete",

	"XREADGROUP COUNT 1 GROUP streams streams STREAMS a >": "a:RO,access",
}

func TestAppendKeys(t *testing.T) {
	for request, want := range keyCases {
		args := words(request)
		var got []string
		for _, key := range Lookup(args[0]).AppendKeys(nil, args) {
			got = append(got, string(args[key.Index])+":"+strings.Join(key.Access.Names(), ","))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

// FuzzAppendKeys gives every command every prefix of the arguments.
func FuzzAppendKeys(f *testing.F) {
	for request := range keyCases {
		f.Add([]byte(request))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		args := bytes.SplitN(request, []byte(" "), 20)
		for _, s := range All() {
			for n := range len(args) + 1 {
				for _, key := range s.AppendKeys(nil, args[:n]) {
					if key.Index < 1 || key.Index >= n {
						t.Fatalf("%s finds a key at %d in %q", s, key.Index, args[:n])
					}
				}
			}
		}
	})
}
