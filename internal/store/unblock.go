package store

import "github.com/tiercel-cache/tiercel/internal/resp"

// ParseUnblock reads CLIENT UNBLOCK, which a store serves. Without a reason the wait ends as at its timeout.
func ParseUnblock(args [][]byte) (client int64, reason, err error) {
	switch {
	case len(args) > 4:
		return 0, nil, resp.WrongUsage(args)
	case len(args) == 4 && resp.Is(args[3], "error"):
		reason = resp.Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	case len(args) == 4 && !resp.Is(args[3], "timeout"):
		return 0, nil, resp.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	client, ok := resp.ParseInt(args[2])
	if !ok {
		return 0, nil, resp.ErrNotInteger
	}
	return client, reason, nil
}
