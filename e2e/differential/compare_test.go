package differential

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// reply is a decoded reply that keeps its bytes.
type reply struct {
	raw      string // with the children
	head     string // without them
	text     string // of a scalar
	children []reply
}

// decode reads the reply at the start of in, which must hold all of it.
func decode(in string) reply {
	token, size, _ := resp.NextToken(unsafex.Bytes(in)) // resp.ReplySize has checked it
	r := reply{head: in[:size], text: unsafex.String(token.Text)}
	if token.Children > 0 {
		r.children = make([]reply, 0, token.Children)
	}
	for range token.Children {
		child := decode(in[size:])
		r.children, size = append(r.children, child), size+len(child.raw)
	}
	r.raw = in[:size]
	return r
}

func (r reply) isError() bool { return r.raw[0] == '-' }

func (r reply) isNull() bool {
	return r.raw == "_\r\n" || r.raw == "$-1\r\n" || r.raw == "*-1\r\n"
}

// comparison reports whether got is as good as want. Neither is an error.
type comparison func(want, got reply) bool

func exact(want, got reply) bool { return want.raw == got.raw }

func sameKind(want, got reply) bool { return want.raw[0] == got.raw[0] }

// sameShape allows scalars to differ in content.
func sameShape(want, got reply) bool {
	return sameKind(want, got) && want.isNull() == got.isNull() && slices.EqualFunc(want.children, got.children, sameShape)
}

func unordered(want, got reply) bool { return sameGroups(want, got, 1) }

// unorderedPairs suits a map, a flat array of pairs and an array of two-element arrays.
func unorderedPairs(want, got reply) bool {
	if len(want.children) > 0 && want.children[0].children != nil {
		return unordered(want, got)
	}
	return sameGroups(want, got, 2)
}

func sameGroups(want, got reply, size int) bool {
	return want.head == got.head && slices.Equal(sortedGroups(want.children, size), sortedGroups(got.children, size))
}

func sortedGroups(replies []reply, size int) []string {
	var groups []string
	for chunk := range slices.Chunk(replies, size) {
		group := chunk[0].raw
		for _, r := range chunk[1:] {
			group += r.raw
		}
		groups = append(groups, group)
	}
	slices.Sort(groups)
	return groups
}

// scanned compares whole scans, whose items have size elements and may come more than once.
func scanned(size int) comparison {
	return func(want, got reply) bool {
		if want.head != got.head || len(want.children) != 2 {
			return exact(want, got)
		}
		items := func(r reply) []string { return slices.Compact(sortedGroups(r.children[1].children, size)) }
		return exact(want.children[0], got.children[0]) && sameKind(want.children[1], got.children[1]) &&
			slices.Equal(items(want), items(got))
	}
}

const (
	// skewSeconds is how far apart a loaded machine may run a request on the two servers.
	skewSeconds = 20
	// farFuture, the year 2100, is beyond every deadline that came from a lifetime.
	farFuture = 4102444800
)

// near allows positive integers, also within an array, to differ by the skew.
func near(u unit) comparison { return nearBelow(u, 1<<63-1) }

// nearUnlessGiven is near for deadlines, of which those that a request spelled out must be exact.
func nearUnlessGiven(u unit) comparison { return nearBelow(u, farFuture*int64(u)) }

func nearBelow(u unit, limit int64) comparison {
	var compare comparison
	compare = func(want, got reply) bool {
		if want.children != nil {
			return want.head == got.head && slices.EqualFunc(want.children, got.children, compare)
		}
		a, _ := strconv.ParseInt(want.text, 10, 64) // 0 if it is no number
		b, _ := strconv.ParseInt(got.text, 10, 64)
		if a <= 0 || b <= 0 || a >= limit {
			return exact(want, got)
		}
		return sameKind(want, got) && max(a-b, b-a) <= skewSeconds*int64(u)
	}
	return compare
}

// judge compares the replies of one connection, in order.
type judge struct {
	reference version
	queued    []request // since MULTI
}

func (j *judge) agrees(r request, want, got reply) bool {
	switch name := strings.ToUpper(r.args[0]); {
	case want.raw == "+QUEUED\r\n":
		j.queued = append(j.queued, r)
		return exact(want, got)
	case name == "MULTI" && !want.isError():
		j.queued = nil
	case name == "EXEC" && want.children != nil && want.head == got.head:
		for i, queued := range j.queued {
			if !j.same(queued, want.children[i], got.children[i]) {
				return false
			}
		}
		return true
	}
	return j.same(r, want, got)
}

func (j *judge) same(r request, want, got reply) bool {
	switch {
	case exact(want, got):
		return true
	case !want.isError() && !got.isError():
		return r.comparison()(want, got)
	case j.reference.judgesErrors():
		return false
	}
	wantCode, _, _ := strings.Cut(want.raw, " ")
	return strings.HasPrefix(got.raw, wantCode+" ")
}
