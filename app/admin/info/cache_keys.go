package info

import (
	"context"
	"math"
	"time"

	"github.com/tiercel-cache/tiercel/internal/keystats"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/proxy"
)

const (
	defaultKeyCount = 10
	surveyTimeout   = 5 * time.Second
)

func parseCount(args [][]byte) (int, error) {
	if len(args) == 1 {
		return defaultKeyCount, nil
	}
	if len(args) > 2 {
		return 0, resp.ErrSyntax
	}
	count, ok := resp.ParseInt(args[1])
	if !ok || count < 1 || count > keystats.MaxListed {
		return 0, resp.Errorf("ERR count must be from 1 to %d", keystats.MaxListed)
	}
	return int(count), nil
}

func openKey(out *resp.Writer, key keystats.Key) *resp.Fields {
	m := out.Fields()
	m.Add("key").Text(key.Name)
	m.Add("db").Int(key.DB)
	return m
}

func (c *Control) hotKeys(conn *proxy.Conn, args [][]byte) error {
	count, err := parseCount(args)
	if err != nil {
		return err
	}
	keys := c.Server.Keys().Hot(count)
	conn.Out.Array(len(keys))
	for _, key := range keys {
		m := openKey(conn.Out, key.Key)
		m.Add("per_second").Double(math.Round(key.PerSecond*100) / 100)
		m.Add("reads").Int64(key.Reads)
		m.Add("writes").Int64(key.Writes)
		m.Close()
	}
	return nil
}

func (c *Control) bigKeys(conn *proxy.Conn, args [][]byte) error {
	count, err := parseCount(args)
	if err != nil {
		return err
	}
	conn.Go(func(ctx context.Context, out *resp.Writer) error {
		ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
		defer cancel()
		keys, err := c.Server.Keys().Big(ctx, count)
		if err != nil {
			return resp.Errorf("ERR %v", err)
		}
		out.Array(len(keys))
		for _, key := range keys {
			m := openKey(out, key.Key)
			m.Add("type").Text(key.Type)
			m.Add("bytes").Int64(key.Bytes)
			m.Add("length").Int64(key.Length)
			m.Close()
		}
		return nil
	})
	return nil
}
