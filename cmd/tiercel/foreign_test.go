package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestKeysThatAPolicyWouldHideAreNamed(t *testing.T) {
	t.Parallel()
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec("CREATE TABLE cart (id INT PRIMARY KEY); CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (1)")
	const items = `{key: "item:<id>", table: item, load: json}, {key: "note:<id>", table: item}`
	before := writeFile(t, "policies: ["+items+"]")
	after := writeFile(t, "policies: ["+items+`, {key: "cart:<id>", table: cart, load: json}]`)
	for name, store := range map[string][]string{
		"embedded": {"--dir", t.TempDir()},
		"fleet":    {"--upstream", testenv.StartRedis(t, testenv.Redis).URL()},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(words ...string) []string { return append(append(words, "--mysql", db.URL()), store...) }
			const persistence = "TIERCEL_ENGINE_PERSISTENCE=everysec"
			p := start(t, with(persistence, "--config", before, "--drain", "0s")...)
			client := resptest.Dial(t, p.addr)
			await(t, `"state" "cached"`, func() string { return client.Do("GET item:1") + client.Do("CACHE.EXPLAIN item:1") })
			client.Play(`
				HSET cart:2 tea 1     => 1
				MSET cart:3 a cart:4 b cart:mine c => OK
				SAVE                  => OK
				DEL cart:3            => 1
				RENAME cart:4 cart:5  => OK`)

			report, _ := run(t, 0, with(persistence, "check", "--config", after)...)
			contains(t, report, `policy "cart:<id>": 2 keys hold a value that Tiercel did not write`, `"cart:2"`, `"cart:5"`,
				"cannot see open transactions", "GRANT PROCESS")
			yaml, notes := run(t, 0, with(persistence, "init")...)
			contains(t, notes, "2 keys hold", `"cart:2"`, "Wrote 1 policy")
			contains(t, yaml, `#- key: "cart:<id>"`, `  - key: "item:<id>"`)
			if strings.Contains(report+notes, "item:1") {
				t.Errorf("a copy is named:\n%s%s", report, notes)
			}

			p.signal(syscall.SIGTERM)
			p.expectCleanExit()
			start(t, with(persistence, "--config", after)...).awaitLog(`hides values.*cart:<id>.*keys\W+2.*cart:5`)
		})
	}
}
