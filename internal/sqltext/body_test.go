package sqltext

import (
	"fmt"
	"testing"
)

const routine = `BEGIN
	DECLARE n INT;
	DECLARE c CURSOR FOR SELECT id FROM cursored, db.second;
	FETCH NEXT FROM c INTO n;
	CALL helper; CALL db.other(1);
	IF EXISTS (WITH x (a) AS (SELECT 1 /*! FROM hidden */) SELECT a FROM x) THEN RETURN inner_one(n); END IF;
END`

func TestParseBody(t *testing.T) {
	body, err := ParseBody(routine)
	if err != nil {
		t.Fatal(err)
	}
	want := "[cursored db.second hidden x] [x] [helper db.other db.other EXISTS x AS inner_one]"
	if got := fmt.Sprint(body.Tables, body.Defined, body.Routines); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAddHint(t *testing.T) {
	for text, want := range map[string]string{
		"(SELECT 1) UNION SELECT 2":            "(SELECT /*+ H */ 1) UNION SELECT 2",
		"select /*+ BKA(t) */ ?":               "select /*+ H  BKA(t) */ ?",
		"WITH x AS (SELECT 1) SELECT 'SELECT'": "WITH x AS (SELECT 1) SELECT /*+ H */ 'SELECT'",
	} {
		if got := AddHint(text, "H"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzParseBody(f *testing.F) {
	f.Add(routine)
	f.Fuzz(func(t *testing.T, text string) {
		if body, err := ParseBody(text); err == nil && len(body.Tables) > len(text) {
			t.Errorf("%q names %d tables", text, len(body.Tables))
		}
	})
}
