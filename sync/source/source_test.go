package source

import (
	"encoding/json"
	"testing"
)

// A fleet's leader posts its Status to sidecars of other versions.
func TestStatusKeepsItsJSONNames(t *testing.T) {
	const want = `{"Fresh":false,"Reason":"","Connected":false,"Lag":0,"Server":"","Position":"","Rows":0,"Resets":0,"Reconnects":0,"Statements":0}`
	if got, err := json.Marshal(Status{}); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

// The follower leaves the values of unlogged columns zero.
func TestTheZeroValueIsUnknown(t *testing.T) {
	if (Value{}).State != Unknown {
		t.Error("a value that was left out would pass for a known one")
	}
}
