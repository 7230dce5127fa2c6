package schema

import (
	"errors"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestOldestOf(t *testing.T) {
	own := listedTransaction{1, 5000, true}
	for name, c := range map[string]struct {
		list []listedTransaction
		want source.Transaction
		err  error
	}{
		"none open":           {list: []listedTransaction{own}},
		"the older of two":    {list: []listedTransaction{{2, 4999, false}, own, {3, 4990, false}}, want: source.Transaction{Session: 3, Age: 11 * time.Second}},
		"in the same second":  {list: []listedTransaction{own, {2, 5000, false}}, want: source.Transaction{Session: 2, Age: time.Second}},
		"begun since":         {list: []listedTransaction{own, {2, 5002, false}}},
		"the clock went back": {list: []listedTransaction{own, {2, 5000 + 3600 - 20, false}}, want: source.Transaction{Session: 2, Age: 21 * time.Second}},
		"another's list":      {list: []listedTransaction{{2, 4000, false}}, err: source.ErrTransactionsOutdated},
		"an old, empty list":  {err: source.ErrTransactionsOutdated},
	} {
		if got, err := oldestOf(c.list); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %v and %v, want %v and %v", name, got, err, c.want, c.err)
		}
	}
}
