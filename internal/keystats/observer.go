package keystats

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// An observer is a client of the store inside the process, whose questions count as neither hits nor uses.
type observer struct {
	store.Conn
	syncx.Signal // its Host's Wake
	client       store.Client
}

// lastObserver counts down, away from the IDs of real clients.
var lastObserver atomic.Int64

func observe(store store.Store) *observer {
	o := &observer{Signal: syncx.NewSignal()}
	o.client.ID, o.client.Host, o.client.Observer = lastObserver.Add(-1), o, true
	o.client.NoTouch.Store(true)
	o.Conn = store.Open(&o.client)
	return o
}

func (o *observer) use(ctx context.Context, db int) (err error) {
	if db != int(o.client.DB.Load()) {
		_, err = o.ask(ctx, [][]string{{"SELECT", strconv.Itoa(db)}})
	}
	return err
}

// ask runs commands and returns the scalars of their replies in order, with "" for a null.
func (o *observer) ask(ctx context.Context, questions [][]string) (answers []string, err error) {
	calls := make([]store.Call, len(questions))
	for i, words := range questions {
		call := &calls[i]
		for _, word := range words {
			call.Args = append(call.Args, []byte(word))
		}
		call.Spec = command.Lookup(call.Args[0])
		if len(call.Spec.Subcommands) > 0 {
			call.Spec = call.Spec.Subcommand(call.Args[1])
		}
	}
	var out resp.Writer
	for len(calls) > 0 {
		done, stop := o.Do(calls, &out)
		calls = calls[done:]
		if stop != store.Waiting {
			continue
		}
		select {
		case <-o.Signal:
		case <-ctx.Done():
			return nil, fmt.Errorf("the store did not answer: %w", ctx.Err())
		}
	}
	for rest := out.Buf; len(rest) > 0; {
		token, size, err := resp.NextToken(rest)
		rest = rest[size:]
		switch {
		case err != nil:
			return nil, err
		case token.Kind == '*':
		case token.Kind != '-':
			answers = append(answers, string(token.Text))
		case bytes.HasPrefix(token.Text, []byte("WRONGTYPE")): // the key has just been replaced
			answers = append(answers, "")
		default:
			return nil, fmt.Errorf("the store refused to describe its keys: %s", token.Text)
		}
	}
	return answers, nil
}

// The rest of store.Host serves transactions and scripts, which an observer has none of.

func (*observer) Gone() bool                                { return false }
func (*observer) Run(*store.Call, *resp.Writer) error       { return errors.ErrUnsupported }
func (*observer) Admit([][]byte, *store.Call) error         { return errors.ErrUnsupported }
func (*observer) HangUp()                                   {}
func (*observer) Configure(*store.Call, *resp.Writer) error { return errors.ErrUnsupported }
func (*observer) Record(*store.Call, []byte, bool)          {}
