package upstream

import (
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// Reply and words are the client's, which nearly every file here uses.
type (
	Reply = client.Reply
	words = client.Words
)

func errorReply(err error) Reply {
	var w resp.Writer
	w.Error(err)
	return w.Buf
}

func wordsOf(args [][]byte) words {
	ws := make(words, len(args))
	for i, arg := range args {
		ws[i] = string(arg)
	}
	return ws
}

func withoutPlainCode(err error) string { return strings.TrimPrefix(err.Error(), "ERR ") }

func unreachable(cause error) error {
	return resp.Errorf("TRYAGAIN the upstream cannot be reached: %v", cause)
}

func nullArray(mode client.Mode) Reply {
	w := resp.Writer{RESP3: mode.RESP3}
	w.NullArray()
	return w.Buf
}
