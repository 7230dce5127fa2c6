package acl

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
)

func rulesOf(t *testing.T, text string) *Rules {
	t.Helper()
	rules, err := NewRules().With(strings.Fields(text)...)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return rules
}

// check returns "" for a request that is allowed, or else the reason and its object.
func check(user *User, request string) string {
	args := bytes.Fields([]byte(request))
	spec := command.Lookup(args[0])
	if len(spec.Subcommands) > 0 {
		spec = spec.Subcommand(args[1])
	}
	if d := user.Check(spec, args); d != nil {
		return reasonNames[d.Reason] + " " + d.Object
	}
	return ""
}

func TestCheck(t *testing.T) {
	for rules, requests := range map[string]map[string]string{
		"":                         {"PING": "command ping", "AUTH pw": ""},
		"~* +@read -hget":          {"GET k": "", "HGET k f": "command hget", "SET k v": "command set"},
		"+config -config|set":      {"CONFIG GET x": "", "CONFIG SET x y": "command config|set"},
		"+select|1":                {"SELECT 1": "", "SELECT 2": "command select"},
		"+select|1 -select":        {"SELECT 1": "command select"},
		"+@all ~a*":                {"MGET a1 a2": "", "MGET a1 b": "key b", "MSET a1 b": ""},
		"+@all %R~r* %W~w*":        {"COPY r w": "", "COPY w r": "key w", "SET w v": "", "SET w v GET": "key w", "STRLEN w": "", "DEL r": "key r"},
		"+@all %R~k %W~k":          {"INCR k": ""},
		"+@all ~k":                 {"SORT k BY nosort": "", "SORT k BY w*": "key w*", "SORT k GET x": "key x", "SORT k STORE d": "key d"},
		"+@all ~k %R~*":            {"SORT k BY w*": ""},
		"+@all &n*":                {"PUBLISH news x": "", "SUBSCRIBE news other": "channel other", "PSUBSCRIBE n*": "", "PSUBSCRIBE ne*": "channel ne*", "UNSUBSCRIBE other": ""},
		"+mget ~a (+mget +set ~b)": {"MGET a": "", "SET b v": "", "MGET a b": "key b", "SET a v": "key a"},
	} {
		user := NewUsers().put("u", rulesOf(t, rules))
		for request, want := range requests {
			if got := check(user, request); got != want {
				t.Errorf("with %q, %s gives %q, want %q", rules, request, got, want)
			}
		}
	}
}

func TestDenialHidesTheKeyFromTheClient(t *testing.T) {
	d := NewUsers().put("u", rulesOf(t, "+get")).Check(command.Get, bytes.Fields([]byte("GET private")))
	if d.Error() != "NOPERM No permissions to access a key" || d.Explain() != "User u has no permissions to access the 'private' key" {
		t.Errorf("%q, explained as %q", d.Error(), d.Explain())
	}
}

func TestUnrestricted(t *testing.T) {
	for rules, want := range map[string]bool{
		"~* &* +@all": true, "(~* &* +@all)": true, "~* &* +@all -get +get": true,
		"~* +@all": false, "%R~* &* +@all": false, "~* &* +@all -config|set": false, "~* &* +@all reset": false,
	} {
		if rulesOf(t, rules).Unrestricted() != want {
			t.Errorf("%q: want %v", rules, want)
		}
	}
}

func TestStringMakesTheSameRulesAgain(t *testing.T) {
	for rules, want := range map[string]string{
		"":                             "off sanitize-payload resetchannels -@all",
		"on nopass allkeys &* +@all":   "on nopass sanitize-payload ~* &* +@all",
		"%R~a %W~a %W~b &c +get -GET":  "off sanitize-payload ~a %W~b resetchannels &c -@all -get",
		"+config|get +config ( ~k ) ":  "off sanitize-payload resetchannels -@all +config (~k resetchannels -@all)",
		">a >b <a (~k) clearselectors": fmt.Sprintf("off sanitize-payload #%x resetchannels -@all", sha256.Sum256([]byte("b"))),
	} {
		if got := rulesOf(t, rules).String(); got != want || rulesOf(t, got).String() != want {
			t.Errorf("%q\n got %s\nwant %s", rules, got, want)
		}
	}
}

func TestBadRules(t *testing.T) {
	for rules, want := range map[string]fault{
		"bogus": errSyntax, "%X~k": errSyntax, "%~k": errSyntax, "(on)": errSyntax, "(+get": errUnclosed,
		"+nothing": errUnknownCommand, "+@nothing": errUnknownCommand, "-select|1": errUnknownCommand, "+config|get|x": errNestedArgument,
		"~* ~k": errAfterAllKeys, "&* &c": errAfterAllChannels, "<secret": errNoPassword, "#abc": errBadHash,
	} {
		words := strings.Fields(rules)
		_, err := NewRules().With(words...)
		if e, ok := errors.AsType[*RuleError](err); !ok || e.Error() != string(want) || e.Index != len(words)-1 {
			t.Errorf("%q gives %#v, want %q", rules, err, want)
		}
	}
}

func TestWithLeavesTheOldRulesAlone(t *testing.T) {
	old := rulesOf(t, ">a >b %R~k &c +select|1 +get")
	before := old.String()
	if _, err := old.With("<a", "%W~k", "&d", "+select|2", "-get"); err != nil {
		t.Fatal(err)
	}
	if old.String() != before || check(NewUsers().put("u", old), "SELECT 2") == "" {
		t.Errorf("%s has become %s", before, old)
	}
}

func TestLogIn(t *testing.T) {
	users := NewUsers()
	users.put("on", rulesOf(t, "on >a >b"))
	users.put("off", rulesOf(t, "off >a"))
	users.put("none", rulesOf(t, "on"))
	for login, want := range map[string]bool{
		"default:any": true, "on:a": true, "on:b": true, "on:c": false, "on:": false, "off:a": false, "none:": false, "unknown:a": false,
	} {
		name, password, _ := strings.Cut(login, ":")
		user, denial := users.LogIn(name, []byte(password))
		if (user != nil) != want || !want && denial.Error() != "WRONGPASS invalid username-password pair or user is disabled." {
			t.Errorf("%s gives %v, %v", login, user, denial)
		}
	}
}

func TestChangesReachLoggedInUsers(t *testing.T) {
	users := NewUsers()
	kept, gone := users.put("kept", NewRules()), users.put("gone", rulesOf(t, "+ping"))
	if users.Set("kept", "+ping", "bogus") == nil || users.Set("new", "bogus") == nil || check(kept, "PING") == "" || users.Find("new") != nil {
		t.Error("a failed Set has changed something")
	}
	if _, err := users.Remove("gone", DefaultName); err == nil || gone.Removed() {
		t.Error("Remove must refuse a list with the default user whole")
	}
	users.Replace(map[string]*Rules{DefaultName: NewRules(), "kept": rulesOf(t, "+ping")})
	if check(kept, "PING") != "" || kept.Removed() || check(gone, "PING") == "" || !gone.Removed() || users.Default.Rules().IsOpen() {
		t.Error("Replace has missed a user")
	}
	if n, err := users.Remove("kept", "kept", "gone"); n != 1 || err != nil {
		t.Errorf("Remove gives %d, %v", n, err)
	}
}

func TestLogGroupsRepeatsWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log Log
		log.MaxLen.Store(3)
		deny := func(keys ...string) {
			for _, key := range keys {
				log.Add(&Denial{Reason: ForKey, User: "u", Object: key}, "toplevel", "")
			}
		}
		expect := func(want ...string) {
			t.Helper()
			var got []string
			for _, e := range log.entries {
				got = append(got, fmt.Sprintf("#%d %s x%d", e.id, e.object, e.count))
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		deny("a", "b", "a")
		expect("#1 b x1", "#0 a x2")
		<-time.After(time.Minute + 1) // on the fake clock
		deny("a", "c")
		expect("#0 a x2", "#2 a x1", "#3 c x1")
		log.Clear()
		expect()
		if n := log.Counts[ForKey].Load(); n != 5 {
			t.Errorf("%d refusals are counted, want 5", n)
		}
	})
}
