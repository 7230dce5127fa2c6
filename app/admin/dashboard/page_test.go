package dashboard_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var screenshots = flag.String("screenshots", "", "put the shop under load for a minute, and save pictures of the page in this `directory`")

const (
	markup   = `<img/src=x/onerror=window.broken=1><b>bold</b>`
	password = "pässword: 1"
)

func TestPage(t *testing.T) {
	b := openBrowser(t)
	t.Run("empty", func(t *testing.T) {
		b.t = t
		tiercel := apptest.Start(t, "", "--admin", "127.0.0.1:0")
		b.call("Page.navigate", params{"url": "http://" + tiercel.AdminAddr})
		b.await("#status", "Ready")
		b.await("main", "no reads", "No reads lately.", "No database is followed.", "No key has stood out", "No keys found.", "The slowlog is empty.")
		b.save("empty")
		tiercel.Close()
		b.await("#notices", "Tiercel does not answer")
	})
	t.Run("upstream", func(t *testing.T) {
		b.t = t
		server := testenv.StartRedis(t, testenv.Redis)
		tiercel := apptest.Start(t, "upstream: {timeout: 30s}\npolicies: [{key: 'config:*'}]", "--admin", "127.0.0.1:0", "--upstream", server.URL())
		resptest.Dial(t, tiercel.Addr).Play("SADD config:flags a b => 2\nSCARD config:flags => 2")
		b.call("Page.navigate", params{"url": "http://" + tiercel.AdminAddr})
		b.await("#tiers", "Connected", "standalone")
		b.await("#big", "config:flags")
		b.awaitAfter(func() { b.enter("#key", "config:flags") }, "#explanation", "2 items")
		b.save("upstream")
		server.Kill()
		b.await("#tiers", "Down")
	})
	t.Run("shop", func(t *testing.T) {
		b.t, b.requested = t, nil
		testShop(t, b)
	})
}

func testShop(t *testing.T, b *browser) {
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec(shopSchema)
	relay := testenv.StartRelay(t, db.Addr)
	tiercel := apptest.Start(t, fmt.Sprintf("password: %q\nmysql: {query_timeout: 30s}\n%s", password, shopPolicies), "--admin", "127.0.0.1:0", "--mysql", db.URLVia(relay.Addr))
	site := "http://" + tiercel.AdminAddr + "/"
	client := resptest.Dial(t, tiercel.Addr)
	client.Play(`
		AUTH '` + password + `'                => OK
		CONFIG SET slowlog-log-slower-than 0     => OK
		SETRANGE ` + markup + ` 5000 x           => 5001
		RPUSH "bin\xff\x00" a b c                => 3
		CONFIG SET slowlog-log-slower-than -1    => OK`)

	b.call("Page.navigate", params{"url": site})
	b.await("#login", "Sign in")
	b.save("login")
	b.enter("#password", "wrong")
	b.await("#refusal", "Wrong user or password")
	b.enter("#password", password)
	b.await("#tiers", "MariaDB", "Fresh")
	b.await("#policies", "shop:<id>", "load json")
	use := func() { client.Play("EXISTS " + markup + " => 1\n" + `EXISTS "bin\xff\x00" => 1`) }
	for _, list := range []string{"#hot", "#big", "#slow"} {
		b.awaitAfter(use, list, markup, `"bin\xff\x00"`)
	}
	b.awaitAfter(func() { b.eval(`$("#big a").click()`) }, "#explanation", markup, "string", "behaves as it does on Redis")
	b.enter("#key", `"bin\xff\x00"`)
	b.await("#explanation", "list", "3 items")
	b.awaitAfter(func() {
		client.Do("GET shop:7")
		b.enter("#key", "shop:7")
	}, "#explanation", "Cached", "id = 7", "SELECT")
	b.await("#freshness", "max_lag")
	if got := b.eval(`[window.broken, $$("main img, main td b, main dd b").length]`); got != ",0" {
		t.Errorf("a key became markup: %s", got)
	}

	if *screenshots != "" {
		client.Play("DEL " + markup + ` "bin\xff\x00" => 2` + "\nSLOWLOG RESET => OK\nCONFIG SET slowlog-log-slower-than 10000 => OK")
		stop := browse(t, tiercel.Addr, db)
		b.enter("#key", "shop:7")
		b.save("load")
		stop()
	}
	relay.Refuse()
	b.await("#notices", "Copies are not being served")
	time.Sleep(2 * time.Second) // the plans are read again meanwhile, in vain
	b.await("#policies", "Not proved fresh")
	b.save("outage")
	for _, url := range b.requested {
		if !strings.HasPrefix(url, "http://127.0.0.1:") {
			t.Errorf("the page at %s asked for %s", site, url)
		}
	}
	if len(b.faults) > 0 {
		t.Errorf("faults: %s", b.faults)
	}
}

func (b *browser) save(name string) {
	if *screenshots != "" {
		b.screenshot(filepath.Join(*screenshots, name+"-narrow.png"), "light", 420)
		b.screenshot(filepath.Join(*screenshots, name+"-dark.png"), "dark", 1280)
		b.screenshot(filepath.Join(*screenshots, name+"-light.png"), "light", 1280)
	}
}
