package commandinfo

import (
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// encodeList makes a reply of words and nested [ lists ].
func encodeList(text string) client.Reply {
	var w resp.Writer
	var starts, counts []int
	for _, word := range strings.Fields(strings.NewReplacer("[", " [ ", "]", " ] ").Replace(text)) {
		n := len(starts) - 1
		if word == "]" {
			w.Wrap(starts[n], resp.Array, counts[n])
			starts, counts = starts[:n], counts[:n]
			continue
		}
		if n >= 0 {
			counts[n]++
		}
		if word == "[" {
			starts, counts = append(starts, w.Len()), append(counts, 0)
		} else {
			w.Text(word)
		}
	}
	return w.Buf
}

func specText(flags, begin, find string) string {
	return "[flags [" + flags + "] begin_search [type " + begin + "] find_keys [type " + find + "]]"
}

func movable(specs ...string) string {
	return "[x -2 [write movablekeys] 0 0 0 [] [] [" + strings.Join(specs, " ") + "] []]"
}

const atOne, oneKey = "index spec [index 1]", "range spec [lastkey 0 keystep 1 limit 0]"

var (
	countedPairs = movable(specText("OW", atOne, "keynum spec [keynumidx 0 firstkey 1 keystep 2]"))
	afterStreams = movable(specText("RO", "keyword spec [keyword STREAMS startfrom 1]", "range spec [lastkey -1 keystep 1 limit 2]"))

	keyCases = []struct{ info, request, want string }{
		{countedPairs, "x 2 a 1 b 2 EX 9", "a b"},
		{countedPairs, "x 0 a", ""},
		{countedPairs, "x 9223372036854775807 a 1", "a"},
		{countedPairs, "x -1 a 1", ""},
		{afterStreams, "x COUNT 1 streams a b 0 0", "a b"},
		{afterStreams, "x COUNT 1 streams", ""},
		{afterStreams, "x a", ""},
		{movable(specText("RW", "keyword spec [keyword KEYS startfrom -2]", "range spec [lastkey -1 keystep 1 limit 0]")), "x keys 0 KEYS a b", "a b"},
		{movable(specText("OW", "keyword spec [keyword TO startfrom 2]", oneKey), specText("RO", atOne, oneKey)), "x a to b", "a b"},
		{"[x -1 [write module] 1 -2 2]", "x a 1 b 2 timeout", "a b"},
		{"[x -1 [write module] 2 3 1]", "x sub a", "a"},
		{"[x -1 [readonly module] 0 0 0]", "x index", ""},
		{"[x -2 [write movablekeys] 1 1 1]", "x a", "ask"},
		{movable(specText("RW", atOne, oneKey)), "x a", "ask"},
		{movable(specText("RW incomplete", "keyword spec [keyword KEYS startfrom 1]", oneKey)), "x a", "ask"},
		{movable(specText("RW", "unknown spec []", "unknown spec []")), "x a", "ask"},
	}
)

func TestKeysByTheUpstreamsSpecs(t *testing.T) {
	for _, c := range keyCases {
		info, found := Parse(encodeList(c.info)), []string{"ask"}
		if args, _ := resp.AppendWords(nil, []byte(c.request)); !info.Incomplete {
			keys := info.KeysIn(args)
			found = nil
			for _, key := range info.Spec.WithKeys(keys).AppendKeys(nil, args) {
				found = append(found, string(args[key.Index]))
			}
		}
		if got := strings.Join(found, " "); got != c.want {
			t.Errorf("%s under %s: got %q, want %q", c.request, c.info, got, c.want)
		}
	}
}

func TestSubcommandsHaveTheirOwnDescriptions(t *testing.T) {
	info := Parse(encodeList(`[HIMPORT -2 [] 0 0 0 [] [] [] [
		[himport|prepare -4 [denyoom] 0 0 0 [] [request_policy:all_shards] [] []]
		[himport|set -5 [write] 2 2 1 [] [] [` + specText("OW update", "index spec [index 2]", oneKey) + `] []]
		[himport|save 2 [admin] 0 0 0 [] [] [] []]]]`))
	prepare, set := info.Subcommands["prepare"], info.Subcommands["set"]
	if prepare.Spec.Tips != command.AllShards || !prepare.MayBeRelayed() || info.Subcommands["save"].MayBeRelayed() {
		t.Errorf("got %+v", info.Subcommands)
	}
	if want := []keySpec{{access: command.OW | command.Updates, start: 2, step: 1}}; !slices.Equal(set.keys, want) {
		t.Errorf("got %+v, want %+v", set.keys, want)
	}
}

func FuzzCommandInfo(f *testing.F) {
	for _, c := range keyCases {
		f.Add([]byte(encodeList(c.info)), c.request)
	}
	f.Fuzz(func(t *testing.T, reply []byte, request string) {
		args, _ := resp.AppendWords(nil, []byte(request))
		if _, err := resp.ReplySize(reply); err != nil || len(args) == 0 {
			return
		}
		if info := Parse(reply); info != nil && !info.Incomplete {
			keys := info.KeysIn(args)
			if slices.ContainsFunc(keys, func(key command.Key) bool { return key.Index < 1 || key.Index >= len(args) }) {
				t.Fatalf("got %v for %d arguments", keys, len(args))
			}
		}
	})
}
