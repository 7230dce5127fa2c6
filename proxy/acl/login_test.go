package acl

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

type clientLine string

func (l clientLine) String() string { return string(l) }

func newLogin(t *testing.T, defaultRules, aliceRules string) (*Login, *Control, *resp.Parser) {
	t.Helper()
	login, control, parser := new(Login), new(Control), new(resp.Parser)
	control.Init(map[string]*Rules{DefaultName: rulesOf(t, defaultRules), "alice": rulesOf(t, aliceRules)}, false, new(setting.Registry))
	login.Init(control, clientLine("id=1"), parser)
	return login, control, parser
}

func TestLoginLiftsTheParsersLimitsUntilReset(t *testing.T) {
	login, control, parser := newLogin(t, "on >pw", "on >secret +get ~a*")
	if err := login.LogIn("alice", []byte("wrong")); err == nil || !parser.Unauthenticated || control.Log.Counts[ForAuth].Load() != 1 {
		t.Errorf("a wrong password gave %v, lifted the limits or went unlogged", err)
	}
	if err := login.LogIn("alice", []byte("secret")); err != nil || parser.Unauthenticated || !login.IsAuthenticated() {
		t.Fatalf("the right password gave %v, or left the limits", err)
	}
	err := login.Authorize(command.Get, bytes.Fields([]byte("GET b")))
	if denial, ok := errors.AsType[*Denial](err); !ok || denial.User != "alice" || denial.Reason != ForKey {
		t.Errorf("another's key gave %v", err)
	}
	login.Reset()
	if login.IsAuthenticated() || login.User().Name != DefaultName {
		t.Error("Reset left the client logged in")
	}
}

func TestALostChannelMattersOnlyWhileItMayBeSubscribed(t *testing.T) {
	login, control, _ := newLogin(t, "on nopass +@all &a &b", "")
	note := func(spec *command.Spec, request string, certain bool) bool {
		return login.NoteSubscriptions(spec, bytes.Fields([]byte(request)), certain)
	}
	if !note(command.Subscribe, "SUBSCRIBE a b", true) || !login.MayListen() {
		t.Fatal("allowed channels were refused")
	}
	if err := control.Users.Set(DefaultName, "resetchannels", "&a"); err != nil {
		t.Fatal(err)
	}
	note(command.Unsubscribe, "UNSUBSCRIBE b", false)
	note(command.PUnsubscribe, "PUNSUBSCRIBE", true)
	if login.MayListen() {
		t.Error("a channel was forgotten that may still be subscribed")
	}
	note(command.Unsubscribe, "UNSUBSCRIBE b", true)
	if !login.MayListen() {
		t.Error("a channel that was left still counts")
	}
	if note(command.Subscribe, "SUBSCRIBE b", true) {
		t.Error("a subscription that raced with the change was let through")
	}
}
