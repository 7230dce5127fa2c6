package proxy

import (
	"math"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// refusal is the handler of a command that is known and never served.
func refusal(err resp.Error) Handler { return func(*Conn, [][]byte) error { return err } }

// errUsage is for a subcommand that has more arguments than it can use.
func errUsage(spec *command.Spec, args [][]byte) error {
	return resp.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], spec.Parent)
}

// optionalNumber reads the one argument that a subcommand may have.
func optionalNumber(spec *command.Spec, args [][]byte, otherwise int64) (int64, error) {
	switch len(args) {
	case 2:
		return otherwise, nil
	case 3:
		if n, ok := resp.ParseInt(args[2]); ok {
			return n, nil
		}
		return 0, resp.ErrNotInteger
	}
	return 0, errUsage(spec, args)
}

func words(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}

func (c *Conn) texts(texts ...string) {
	for _, text := range texts {
		c.Out.Text(text)
	}
}

const never time.Duration = math.MaxInt64

// duration multiplies without overflowing.
func duration(n int64, unit time.Duration) time.Duration {
	return time.Duration(min(n, int64(never/unit))) * unit
}
