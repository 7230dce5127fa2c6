package keeper

import (
	"slices"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

var (
	replyOK  = []byte("+OK\r\n")
	replyOne = []byte(":1\r\n")
)

// refuseWrite answers a write to a key that MySQL owns.
func (k *Keeper) refuseWrite(db int, call *store.Call, now time.Time, st *policyState) error {
	if !st.policy.IgnoresWrites() {
		return st.writeRefusal()
	}
	if (call.Spec == command.HSet || call.Spec == command.HMSet) && len(call.Args)%2 != 0 {
		return resp.WrongArity(call.Spec.Name)
	}
	call.Dependencies = call.Dependencies[:0]
	switch call.Spec {
	case command.Set:
		if !hasGetOption(call.Args[3:]) {
			call.Reply = replyOK
			return nil
		}
		fallthrough
	case command.GetEx, command.GetSet:
		call.Spec, call.Args = command.Get, [][]byte{[]byte("GET"), call.Args[1]}
		return k.Inspect(db, call, now)
	case command.MSet, command.MSetNX:
		return k.ignorePairs(db, call, now)
	case command.SetEx, command.PSetEx, command.HMSet:
		call.Reply = replyOK
	case command.SetNX, command.HSetNX, command.Expire, command.PExpire, command.ExpireAt, command.PExpireAt, command.Persist:
		call.Reply = replyOne
	case command.HSet:
		call.Reply = []byte(":" + strconv.Itoa(len(call.Args[2:])/2) + "\r\n")
	case command.HDel:
		call.Reply = []byte(":" + strconv.Itoa(len(call.Args[2:])) + "\r\n")
	default:
		return st.writeRefusal()
	}
	return nil
}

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
func (k *Keeper) ignorePairs(db int, call *store.Call, now time.Time) error {
	if len(call.Args)%2 == 0 {
		return resp.WrongArity(call.Spec.Name)
	}
	kept := [][]byte{call.Args[0]}
	for pair := range slices.Chunk(call.Args[1:], 2) {
		if st := k.active.Load().match(db, pair[0]); st == nil || !st.policy.IgnoresWrites() {
			kept = append(kept, pair...)
		}
	}
	switch {
	case len(kept) > 1:
		call.Args = kept
		return k.Inspect(db, call, now)
	case call.Spec == command.MSet:
		call.Reply = replyOK
	default:
		call.Reply = replyOne
	}
	return nil
}
