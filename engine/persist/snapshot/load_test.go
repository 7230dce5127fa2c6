package snapshot

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
)

// fileOfHashes has the keys 0, 1 and so on. Each hash is its names and values in turn.
func fileOfHashes(hashes ...[]string) []byte {
	file := rdb.AppendHeader(nil, rdb.Common)
	for i, texts := range hashes {
		file = rdb.AppendCount(rdb.AppendKey(file, rdb.TypeHash, fmt.Append(nil, i), 0, nil), len(texts)/2)
		for _, text := range texts {
			file = rdb.AppendString(file, []byte(text))
		}
	}
	return append(file, "\xff\x00\x00\x00\x00\x00\x00\x00\x00"...) // an end without a checksum
}

// load has no use for rdb.Decoder.ShortHash if a packed hash's strings must be shorter than those that it offers.
func load(t testing.TB, file []byte, shortcut bool) (*keyspace.Keyspace, error) {
	ks := keyspace.New(keyspace.Options{})
	t.Cleanup(ks.Arena.Close)
	if !shortcut {
		ks.Limits.HashValue = rdb.ShortLength - 1
	}
	_, err := NewSource(ks, nil, nil).Load(rdb.OpenFile(bytes.NewReader(file), int64(len(file)), rdb.UsualWindow))
	return ks, err
}

func TestShortHashesLoadAsOthersDo(t *testing.T) {
	var many []string
	for i := range 100 { // their count takes two bytes
		many = append(many, fmt.Sprint("field", i), fmt.Sprint(i))
	}
	for _, texts := range [][]string{{"a", "1"}, {"", ""}, {"a", "b", "b", "a"}, {"a", strings.Repeat("v", rdb.ShortLength-1)}, many} {
		var packed [2]string
		for i, shortcut := range []bool{false, true} {
			ks, err := load(t, fileOfHashes(texts), shortcut)
			if err != nil {
				t.Fatal(err)
			}
			packed[i] = string(ks.DBs[0].Keys.Find([]byte("0")).Value())
		}
		if packed[0] != packed[1] {
			t.Errorf("%q is %q, and by the shortcut %q", texts, packed[0], packed[1])
		}
	}
	for _, shortcut := range []bool{false, true} {
		if _, err := load(t, fileOfHashes([]string{"a", "1", "a", "2"}), shortcut); err == nil {
			t.Errorf("a field came twice, and was accepted (shortcut: %v)", shortcut)
		}
	}
}
