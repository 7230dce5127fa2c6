package upstream

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// A merger appends the one reply to a call whose ops all have theirs.
type merger = func(ops []pipeline.Op, out *resp.Writer)

// mergerOf follows the command's tips.
func mergerOf(spec *command.Spec) merger {
	switch tips := spec.Tips; {
	case tips&command.SumReplies != 0:
		return fold(func(a, b int64) int64 { return a + b })
	case tips&(command.MinReply|command.AndReplies) != 0:
		return least
	case tips&command.OneSucceeded != 0 || spec == command.RandomKey:
		return anyAnswer
	case spec == command.Keys || spec == command.PubSubShardChannels:
		return concatenate
	case spec == command.Role:
		return fewestReplicas
	}
	listing := pipeline.IsForeign(spec) && spec.Tips&command.AllSucceeded == 0 // without a tip, each shard lists its own
	return func(ops []pipeline.Op, out *resp.Writer) {
		if listing && ops[0].Reply[0] == '*' {
			concatenate(ops, out)
		} else if !failed(ops, out) {
			out.Raw(ops[0].Reply)
		}
	}
}

// failed appends the first error, if there is one.
func failed(ops []pipeline.Op, out *resp.Writer) bool {
	i := slices.IndexFunc(ops, func(o pipeline.Op) bool { return o.Reply.IsError() })
	if i >= 0 {
		out.Raw(ops[i].Reply)
	}
	return i >= 0
}

var least = fold(func(a, b int64) int64 { return min(a, b) })

// fold combines integers, or arrays of them place by place.
func fold(combine func(a, b int64) int64) merger {
	return func(ops []pipeline.Op, out *resp.Writer) {
		if failed(ops, out) {
			return
		}
		var totals []int64
		for _, o := range ops {
			numbers := []client.Reply{o.Reply}
			if o.Reply[0] == '*' {
				numbers = o.Reply.Items()
			}
			for i, n := range numbers {
				if i == len(totals) {
					totals = append(totals, n.Int())
				} else {
					totals[i] = combine(totals[i], n.Int())
				}
			}
		}
		if ops[0].Reply[0] == '*' {
			out.Array(len(totals))
		}
		for _, n := range totals {
			out.Int64(n)
		}
	}
}

// fewestReplicas picks the reply to ROLE that WAIT can live up to on every shard.
func fewestReplicas(ops []pipeline.Op, out *resp.Writer) {
	replicas := func(o pipeline.Op) int {
		if role := o.Reply.Items(); len(role) == 3 {
			return len(role[2].Items())
		}
		return math.MaxInt // a primary that has just been demoted
	}
	if !failed(ops, out) {
		out.Raw(slices.MinFunc(ops, func(a, b pipeline.Op) int { return cmp.Compare(replicas(a), replicas(b)) }).Reply)
	}
}

// anyAnswer picks a reply that says something, or else the error that says most.
func anyAnswer(ops []pipeline.Op, out *resp.Writer) {
	order := rand.Perm(len(ops))
	for _, wanted := range []func(client.Reply) bool{
		func(r client.Reply) bool { return !r.IsError() && !r.IsNull() },
		func(r client.Reply) bool { return r.IsError() && !r.HasPrefix("-NOTBUSY") },
	} {
		if i := slices.IndexFunc(order, func(i int) bool { return wanted(ops[i].Reply) }); i >= 0 {
			out.Raw(ops[order[i]].Reply)
			return
		}
	}
	out.Raw(ops[0].Reply)
}

func concatenate(ops []pipeline.Op, out *resp.Writer) {
	if failed(ops, out) {
		return
	}
	start, total := out.Len(), 0
	for _, o := range ops {
		token, size, _ := resp.NextToken(o.Reply)
		total += token.Children
		out.Raw(o.Reply[size:])
	}
	out.Wrap(start, resp.Array, total)
}

// mergeMGet takes each key's value from the part that sources names.
func mergeMGet(ops []pipeline.Op, parts []store.Call, sources []int, out *resp.Writer) {
	for i := range ops {
		switch o := &ops[i]; {
		case parts[i].Spec == command.Get && o.Reply.HasPrefix("-WRONGTYPE"):
			o.Reply = nil
		case o.Reply.IsError():
			out.Raw(o.Reply)
			return
		case parts[i].Spec == command.MGet:
			_, size, _ := resp.NextToken(o.Reply)
			o.Reply = o.Reply[size:]
		}
	}
	out.Array(len(sources))
	for _, i := range sources {
		if size, err := resp.ReplySize(ops[i].Reply); err != nil {
			out.Null()
		} else {
			out.Raw(ops[i].Reply[:size])
			ops[i].Reply = ops[i].Reply[size:]
		}
	}
}
