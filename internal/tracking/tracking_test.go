package tracking

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// enable gives the settings after CLIENT TRACKING ON with some options. Only client 7 exists.
func enable(old *Options, options string) (*Options, error) {
	o, err := Parse(bytes.Fields([]byte(options)), func(id int64) bool { return id == 7 })
	if err == nil {
		err = o.Check(old)
	}
	o.Merge(old)
	return &o, err
}

func TestRefusedOptions(t *testing.T) {
	for _, c := range []struct{ first, second, want string }{
		{"", "redirect 8", "does not exist"},
		{"", "redirect x", "not an integer"},
		{"", "redirect 7 redirect 7", "a single other client"},
		{"", "prefix", "syntax error"},
		{"", "prefix a", "requires BCAST"},
		{"", "bcast", "switch BCAST"},
		{"optin", "optout", "switch OPTIN/OPTOUT"},
		{"bcast prefix ab", "bcast prefix a", "an existing prefix 'ab'"},
		{"bcast prefix z", "bcast prefix a prefix ab", "another provided prefix 'ab'"},
	} {
		old, _ := enable(nil, c.first)
		if _, err := enable(old, c.second); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q after %q: got %v, want %q", c.second, c.first, err, c.want)
		}
	}
}

func TestPrefixesAddUp(t *testing.T) {
	old, _ := enable(nil, "bcast prefix b")
	if o, err := enable(old, "bcast prefix a"); err != nil || !slices.Equal(o.Prefixes, []string{"a", "b"}) {
		t.Errorf("got %q and %v", o.Prefixes, err)
	}
}

func TestCachingTurnsTheDefaultRound(t *testing.T) {
	for word, o := range map[string]*Options{"yes": {OptIn: true}, "no": {OptOut: true}} {
		client := new(store.Client)
		before := o.Wants(client)
		if err := o.Caching(client, []byte(word), new(resp.Writer)); err != nil || before != o.OptOut || o.Wants(client) != o.OptIn {
			t.Errorf("%s: wanted %v before and %v after, with the error %v", word, before, o.Wants(client), err)
		}
	}
}

func TestSend(t *testing.T) {
	client, target := &store.Client{OnPush: func() {}}, &store.Client{OnPush: func() {}}
	expect := func(c *store.Client, want string) {
		t.Helper()
		var out resp.Writer
		c.DrainPushes(&out)
		if got := strings.ReplaceAll(string(out.Buf), "\r\n", " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	direct, redirected := &Options{}, &Options{Redirect: 7}
	direct.Send(client, client, []string{"k"})
	expect(client, "")

	client.RESP3.Store(true)
	direct.Send(client, client, nil)
	expect(client, ">2 $10 invalidate _ ")

	target.Subscribed.Store(true)
	redirected.Send(client, target, []string{"k"})
	expect(target, "*3 $7 message $20 __redis__:invalidate *1 $1 k ")

	redirected.Send(client, nil, []string{"k"})
	expect(client, ">2 $21 tracking-redir-broken :7 ")
	if !client.BrokenRedirect.Load() {
		t.Error("the redirect is not marked as broken")
	}
}
