package commands

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

// OfferSnapshots serves the part of replication that redis-cli --rdb uses. It must come before Serve.
// The proxy closes the files that take returns.
func OfferSnapshots(s *proxy.Server, take func(context.Context) (*os.File, error)) {
	s.Handle(map[*command.Spec]proxy.Handler{
		command.ReplConf: replConf,
		command.Sync: func(c *proxy.Conn, _ [][]byte) error {
			if !c.WantsSnapshot {
				return errNoReplicas // one would load the snapshot and never hear of a change
			}
			c.Go(func(ctx context.Context, out *resp.Writer) error {
				file, err := take(ctx)
				if err != nil {
					return err
				}
				defer file.Close()
				return sendFile(ctx, c, file, out)
			})
			return nil
		},
	})
}

const errNoReplicas resp.Error = "ERR Tiercel has no replicas; it only gives a snapshot, after REPLCONF rdb-only 1, as redis-cli --rdb asks for"

func replConf(c *proxy.Conn, args [][]byte) error {
	if len(args)%2 == 0 {
		return resp.ErrSyntax
	}
	for i := 1; i < len(args); i += 2 {
		if resp.Is(args[i], "rdb-only") {
			c.WantsSnapshot = string(args[i+1]) == "1"
		} else if !resp.Is(args[i], "capa") {
			return errNoReplicas
		}
	}
	return ok(c, nil)
}

// sendFile answers with a bulk string that is never in memory whole: each piece goes as a push, once
// the client has taken the one before.
func sendFile(ctx context.Context, c *proxy.Conn, file *os.File, out *resp.Writer) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	c.Client.Push(fmt.Appendf(nil, "$%d\r\n", info.Size()))
	piece := make([]byte, 2*wire.FlushAt)
	for offset := int64(0); ctx.Err() == nil; {
		if c.Client.HasPushes() || c.Wire.HasQueuedOutput() {
			time.Sleep(time.Millisecond)
			continue
		}
		if offset == info.Size() {
			out.Raw([]byte("\r\n"))
			return nil
		}
		n, err := file.ReadAt(piece, offset)
		if err != nil && (err != io.EOF || n == 0) {
			c.Wire.Kill() // an error would be taken for data
			return err
		}
		c.Client.Push(piece[:n])
		offset += int64(n)
	}
	return ctx.Err()
}
