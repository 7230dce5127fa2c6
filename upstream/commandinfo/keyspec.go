package commandinfo

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/foreign"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// A keySpec is one of the key specifications in a reply to COMMAND INFO.
type keySpec struct {
	access command.Access
	// The search begins at start or, with a keyword, behind the first from start on. A negative start counts back from the end.
	start   int
	keyword string
	// With counted, the number of keys is countAt arguments further, and the keys begin first arguments further.
	counted        bool
	countAt, first int
	// Otherwise they end at last, which if negative counts from the end of one part in limit of the arguments.
	last, limit int
	step        int
}

// parseKeySpec reports whether the specification is sure to find every key that it is about.
func parseKeySpec(reply client.Reply) (k keySpec, complete bool) {
	flags := textsOf(reply.Field("flags"))
	begin, find := reply.Field("begin_search"), reply.Field("find_keys")
	from, run := begin.Field("spec"), find.Field("spec")
	k.access, k.step = foreign.Access(flags), smallInt(run.Field("keystep"))
	switch begin.Field("type").Text() {
	case "index":
		k.start = max(smallInt(from.Field("index")), 0)
	case "keyword":
		k.start, k.keyword = smallInt(from.Field("startfrom")), from.Field("keyword").Text()
	}
	switch find.Field("type").Text() {
	case "range":
		k.last, k.limit = smallInt(run.Field("lastkey")), smallInt(run.Field("limit"))
	case "keynum":
		k.counted, k.countAt, k.first = true, smallInt(run.Field("keynumidx")), smallInt(run.Field("firstkey"))
	default:
		return k, false
	}
	return k, (k.start > 0 || k.start < 0 && k.keyword != "") && k.step > 0 && k.countAt >= 0 && k.first >= 0 && !slices.Contains(flags, "incomplete")
}

// smallInt keeps a position small enough that sums and products of them cannot overflow.
func smallInt(reply client.Reply) int {
	const limit = 1 << 24
	return int(min(max(reply.Int(), -limit), limit))
}

func textsOf(reply client.Reply) (texts []string) {
	for _, item := range reply.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// isFixed reports whether the keys' places follow from the number of arguments alone.
func (k *keySpec) isFixed() bool { return k.keyword == "" && !k.counted }

// appendKeys takes a complete specification. Of a request that is cut short it gives the keys that are there.
func (k *keySpec) appendKeys(dst []command.Key, args [][]byte) []command.Key {
	first := k.begin(args)
	last := first + k.last
	switch {
	case first+k.countAt >= len(args):
		return dst
	case k.counted:
		count, _ := resp.ParseInt(args[first+k.countAt])
		first += k.first
		last = first + (int(min(max(count, 0), int64(len(args))))-1)*k.step
	case k.last < 0:
		last += (len(args) - first) / max(k.limit, 1)
	}
	for i := first; i <= min(last, len(args)-1); i += k.step {
		dst = append(dst, command.Key{Index: i, Access: k.access})
	}
	return dst
}

// begin returns len(args) if the keyword is missing.
func (k *keySpec) begin(args [][]byte) int {
	if k.keyword == "" {
		return k.start
	}
	i, step := k.start, 1
	if k.start < 0 {
		i, step = len(args)+k.start, -1
	}
	for ; 0 < i && i < len(args); i += step {
		if len(args[i]) == len(k.keyword) && strings.EqualFold(string(args[i]), k.keyword) {
			return i + 1
		}
	}
	return len(args)
}
