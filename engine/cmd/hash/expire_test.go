package hash

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/cmd/generic"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A client runs handlers on a keyspace of its own, whose time moves only when told.
type client struct {
	ks *keyspace.Keyspace
	tx keyspace.Tx
}

var commands = cmd.NewTable(Commands, generic.Commands)

func newClient(t *testing.T) *client {
	ks := keyspace.New(keyspace.Options{})
	t.Cleanup(ks.Arena.Close)
	ks.SetNow(1_800_000_000_000)
	return &client{ks, keyspace.Tx{Keyspace: ks, DB: ks.DBs[0], Client: new(store.Client)}}
}

func (c *client) do(request string) string {
	args := bytes.Fields([]byte(request))
	spec := command.Lookup(args[0])
	if len(spec.Subcommands) > 0 {
		spec = spec.Subcommand(args[1])
	}
	c.tx.Call, c.tx.Out = &store.Call{Request: store.Request{Spec: spec, Args: args}}, new(resp.Writer)
	if err := commands[spec.ID].Run(&c.tx, args); err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(c.tx.Out.Buf))
}

// reload replaces a key with what its DUMP holds.
func (c *client) reload(t *testing.T, key string) {
	db := c.ks.DBs[0]
	e := db.Keys.Find([]byte(key))
	if !e.Exists() {
		return
	}
	var v value.Saved
	v.Open(c.ks, e)
	payload := v.AppendPayload(nil)
	db.Remove(e)
	if _, err := value.LoadPayload(db, []byte(key), payload); err != nil {
		t.Fatal(err)
	}
}

func TestFieldsExpireAlikePackedAndInATable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	templates := []string{
		"HSET h @ $", "HSET h @ $ @ $", "HINCRBY h @ 1", "HDEL h @", "HEXPIRE h # FIELDS 2 @ @", "HEXPIRE h # LT FIELDS 1 @", "HPERSIST h FIELDS 1 @",
		"HSETEX h EX # FIELDS 2 @ $ @ $", "HSETEX h KEEPTTL FIELDS 1 @ $", "HGETEX h EX # FIELDS 1 @", "HGETDEL h FIELDS 1 @",
	}
	// The first never packs, the second unpacks now and then, and the third never does.
	var clients []*client
	for _, limit := range []int{0, 5, 100} {
		c := newClient(t)
		c.ks.Limits.HashEntries = limit
		clients = append(clients, c)
	}
	for step := range 1500 {
		words := strings.Fields(templates[random.IntN(len(templates))])
		for i, word := range words {
			if text, ok := map[string]string{"@": fmt.Sprint("f", random.IntN(8)), "#": fmt.Sprint(random.IntN(6)), "$": strings.Repeat("1", 1+random.IntN(3))}[word]; ok {
				words[i] = text
			}
		}
		passes, request := random.IntN(4) == 0, strings.Join(words, " ")
		var want []string
		for i, c := range clients {
			c.ks.Replaying = step%100 >= 70 // which leaves dead fields in place
			if passes {
				c.ks.SetNow(c.ks.Now + 1000)
			}
			got := []string{c.do(request), c.do("HLEN h"), c.do("HTTL h FIELDS 8 f0 f1 f2 f3 f4 f5 f6 f7"), c.do("HMGET h f0 f1 f2 f3 f4 f5 f6 f7")}
			if i == 0 {
				want = got
			} else if !slices.Equal(got, want) {
				t.Fatalf("step %d, %s: client %d answers %q, and the table %q", step, request, i, got, want)
			}
			if step%7 == 0 {
				c.reload(t, "h")
			}
		}
	}
}

func TestPackedFieldsExpireUnasked(t *testing.T) {
	c := newClient(t)
	c.do("HSETEX all EX 10 FIELDS 2 a 1 b 2")
	c.do("HSET some a 1 b 2 c 3")
	c.do("HEXPIRE some 10 FIELDS 1 b")
	c.do("COPY some other")
	if got := c.do("OBJECT ENCODING some"); !strings.HasSuffix(got, "listpackex") {
		t.Errorf("the encoding is %q", got)
	}
	c.ks.SetNow(c.ks.Now + 11000)
	db := c.ks.DBs[0]
	for more := true; more; {
		more = db.ExpireSomeFields()
	}
	left := new(value.HashIn(db, nil, db.Keys.Find([]byte("other")))).Elements().List
	if db.Keys.Len() != 2 || db.ExpiringHashes.Len() != 0 || c.ks.Stats.ExpiredFields != 4 || !slices.Equal(left, listpack.List("\x01a\x011\x01c\x013")) {
		t.Errorf("%d keys are left, %d to expire, after %d fields; one holds %q", db.Keys.Len(), db.ExpiringHashes.Len(), c.ks.Stats.ExpiredFields, left)
	}
}
