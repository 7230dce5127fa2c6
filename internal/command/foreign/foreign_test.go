package foreign

import (
	"bytes"
	"testing"
)

func words(request string) [][]byte { return bytes.Fields([]byte(request)) }

func TestForeignCommandsMayAmend(t *testing.T) {
	if !New("increx", -2, nil, nil).Amends(words("INCREX k")) || New("json.set", -4, nil, nil).Amends(words("JSON.SET k $ 1")) {
		t.Error("a command that only an upstream knows is judged wrongly")
	}
}
