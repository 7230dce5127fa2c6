package fleet

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

func TestEntryListsKeysUpToALimit(t *testing.T) {
	sent := entry{}
	sent.add(nil, []cache.Key{{Policy: 1, Name: "a"}, {Policy: 1, Name: "\xff"}})
	sent.add(nil, []cache.Key{{Policy: 2, Name: "a"}, {Policy: 2, Name: strings.Repeat("b", maxListedForClients)}})
	sent.add(nil, []cache.Key{{Policy: 2, Name: "c"}}) // must not pass for the whole list
	text, err := json.Marshal(sent)
	var received entry
	if err != nil || json.Unmarshal(text, &received) != nil {
		t.Fatalf("%s: %v", text, err)
	}
	if keys := received[1].Keys; len(keys) != 2 || string(keys[1]) != "\xff" {
		t.Errorf("the first policy has %q", keys)
	}
	if listed, found := received[2]; !found || len(listed.Keys) > 0 {
		t.Errorf("the second policy has %q, want a listing without keys", listed.Keys)
	}
}
