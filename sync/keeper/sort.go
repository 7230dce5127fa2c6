package keeper

import (
	"bytes"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// inspectSort guards SORT's BY and GET, whose keys are known only as it runs. So they can be
// neither loaded nor checked one by one. A pattern is judged by the key that it makes of a 1.
func (ps *policies) inspectSort(db int, args [][]byte, now time.Time) error {
	for i := 2; i+1 < len(args); i++ {
		prefix, rest, starred := bytes.Cut(args[i+1], []byte("*"))
		if !starred || !resp.Is(args[i], "by") && !resp.Is(args[i], "get") {
			continue
		}
		suffix, _, _ := bytes.Cut(rest, []byte("->"))
		name := slices.Concat(prefix, []byte("1"), suffix)
		switch st := ps.match(db, name); {
		case st == nil:
		case st.policy.Loads():
			return resp.Errorf("ERR SORT cannot load the keys of the policy %q through a pattern; sort first, then read them by name", st.policy.Name())
		case st.need(name, l2.Read, now).Distrust:
			return resp.Errorf("TRYAGAIN the keys of the policy %q cannot be proved fresh", st.policy.Name())
		}
	}
	return nil
}
