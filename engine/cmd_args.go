package engine

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

func parseInt(arg []byte) (int64, error) { return parseIntOr(arg, resp.ErrNotInteger) }

func parseIntOr(arg []byte, invalid resp.Error) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		return 0, invalid
	}
	return n, nil
}

// parseIntIn reads an integer from least to most, with Redis's usual errors.
func parseIntIn(arg []byte, least, most int64) (int64, error) {
	n, err := parseInt(arg)
	if err == nil && (n < least || n > most) {
		return 0, resp.Errorf("ERR value is out of range, value must between %d and %d", least, most)
	}
	return n, err
}

// parseInts reads two integers, such as the ends of a range.
func parseInts(a, b []byte) (first, second int64, err error) {
	if first, err = parseInt(a); err == nil {
		second, err = parseInt(b)
	}
	return first, second, err
}

const (
	errNotPositive   resp.Error = "ERR value is out of range, must be positive"
	errNumKeys       resp.Error = "ERR numkeys should be greater than 0"
	errNegativeLimit resp.Error = "ERR LIMIT can't be negative"
)

// parseAtLeast reads a count that has one error for all that can be wrong with it.
func parseAtLeast(arg []byte, least int64, invalid resp.Error) (int, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < least {
		return 0, invalid
	}
	return int(n), nil
}

// trimSpaceLeft drops the white space that C's strtod and its kin pass over.
func trimSpaceLeft(text []byte) []byte { return bytes.TrimLeft(text, " \t\n\v\f\r") }

// errSubcommand is for a subcommand whose arguments fit none of its forms.
func errSubcommand(args [][]byte) resp.Error {
	return resp.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], bytes.ToUpper(args[0]))
}
