package engine

import "github.com/tiercel-cache/tiercel/internal/resp"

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
