package readthrough

import (
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/policy"
)

var (
	replyOK  = []byte("+OK\r\n")
	replyOne = []byte(":1\r\n")
)

func reply(encoded []byte) store.Decision { return store.Decision{Action: store.Reply, Reply: encoded} }

func rewrite(spec *command.Spec, args ...[]byte) store.Decision {
	return store.Decision{Action: store.Rewrite, Spec: spec, Args: args}
}

// inspectWrite decides about a write to a key that MySQL owns.
func (c *Coordinator) inspectWrite(db int, spec *command.Spec, args [][]byte, st *policyState) store.Decision {
	if !st.policy.IgnoresWrites() {
		return refuse(st.writeRefusal())
	}
	if (spec == command.HSet || spec == command.HMSet) && len(args)%2 != 0 {
		return refuse(resp.WrongArity(spec.Name))
	}
	switch spec {
	case command.Set:
		if !hasGetOption(args[3:]) {
			return reply(replyOK)
		}
		fallthrough
	case command.GetEx, command.GetSet:
		return rewrite(command.Get, []byte("GET"), args[1])
	case command.MSet, command.MSetNX:
		return c.ignorePairs(db, spec, args)
	case command.SetEx, command.PSetEx, command.HMSet:
		return reply(replyOK)
	case command.SetNX, command.HSetNX, command.Expire, command.PExpire, command.ExpireAt, command.PExpireAt, command.Persist:
		return reply(replyOne)
	case command.HSet:
		return replyCount(len(args[2:]) / 2)
	case command.HDel:
		return replyCount(len(args[2:]))
	}
	return st.ignoreElements(spec, args)
}

// ignoreElements discards the writes with which an application keeps a set, sorted set or list up to date.
func (st *policyState) ignoreElements(spec *command.Spec, args [][]byte) store.Decision {
	switch load := st.policy.Load; {
	case load == policy.LoadSet && (spec == command.SAdd || spec == command.SRem), load == policy.LoadZSet && spec == command.ZRem:
		return replyCount(len(args[2:]))
	case load == policy.LoadZSet && spec == command.ZAdd && !spec.Amends(args):
		pairs := args[2:]
		for len(pairs) > 0 && slices.ContainsFunc([]string{"nx", "xx", "gt", "lt", "ch"}, func(option string) bool { return resp.Is(pairs[0], option) }) {
			pairs = pairs[1:]
		}
		if len(pairs) == 0 || len(pairs)%2 != 0 {
			return refuse(resp.ErrSyntax)
		}
		return replyCount(len(pairs) / 2)
	case load != policy.LoadList:
	case spec == command.LPush, spec == command.RPush, spec == command.LPushX, spec == command.RPushX:
		return rewrite(command.LLen, []byte("LLEN"), args[1])
	case spec == command.LRem:
		return reply(replyOne)
	case spec == command.LTrim:
		return reply(replyOK)
	}
	return refuse(st.writeRefusal())
}

func replyCount(n int) store.Decision { return reply([]byte(":" + strconv.Itoa(n) + "\r\n")) }

// hasGetOption looks through SET's options, passing over the values that a condition compares with.
func hasGetOption(options [][]byte) bool {
	for i := 0; i < len(options); i++ {
		switch option := options[i]; {
		case resp.Is(option, "get"):
			return true
		case resp.Is(option, "ifeq") || resp.Is(option, "ifne") || resp.Is(option, "ifdeq") || resp.Is(option, "ifdne"):
			i++
		}
	}
	return false
}

// writeRefusal answers a write that is not ignored.
func (st *policyState) writeRefusal() error {
	if st.policy.IgnoresWrites() {
		return st.refusal("this command's reply cannot be given without writing")
	}
	return st.refusal("DEL drops the copy, and `writes: ignore` discards writes")
}

func (st *policyState) refusal(hint string) error {
	return resp.Errorf("ERR the key is loaded from MySQL by the policy %q and cannot be written; %s", st.policy.Name(), hint)
}

// ignorePairs leaves an MSET only the keys that are not ignored.
func (c *Coordinator) ignorePairs(db int, spec *command.Spec, args [][]byte) store.Decision {
	if len(args)%2 == 0 {
		return refuse(resp.WrongArity(spec.Name))
	}
	kept := [][]byte{args[0]}
	for pair := range slices.Chunk(args[1:], 2) {
		if st := c.active.Load().match(db, pair[0]); st == nil || !st.policy.IgnoresWrites() {
			kept = append(kept, pair...)
		}
	}
	switch {
	case len(kept) > 1:
		return rewrite(spec, kept...)
	case spec == command.MSet:
		return reply(replyOK)
	}
	return reply(replyOne)
}
