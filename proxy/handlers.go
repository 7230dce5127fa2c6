package proxy

import "github.com/tiercel-cache/tiercel/internal/resp"

// refusal is the handler of a command that is known and never served.
func refusal(err resp.Error) Handler { return func(*Conn, [][]byte) error { return err } }

// optionalNumber reads the one argument that a subcommand may have.
func optionalNumber(args [][]byte, otherwise int64) (int64, error) {
	switch len(args) {
	case 2:
		return otherwise, nil
	case 3:
		if n, ok := resp.ParseInt(args[2]); ok {
			return n, nil
		}
		return 0, resp.ErrNotInteger
	}
	return 0, resp.WrongUsage(args)
}

func words(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}
