package persistence

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
)

var foreignFiles = flag.String("files", "testdata/redis", "a directory of RDB files, which TestImport loads here and in Redis")

func hasFieldDeadlines(c *resptest.Client) bool { return c.Do("HTTL none FIELDS 1 f") == "[-2]" }

func loadInto(t *testing.T, server *testenv.RedisServer, snapshot []byte) {
	t.Helper()
	server.Kill()
	must(t, os.WriteFile(filepath.Join(server.Dir, "dump.rdb"), snapshot, 0o600))
	server.Restart()
}

func TestMovingIn(t *testing.T) {
	t.Parallel()
	testenv.EachRedis(t, func(t *testing.T, server *testenv.RedisServer) {
		c := resptest.Dial(t, server.Addr)
		if run(t, c, "CONFIG SET maxmemory-policy allkeys-lfu\n"+everyType); hasFieldDeadlines(c) {
			run(t, c, fieldDeadlines)
		}
		c.Play("SAVE => OK")
		dir := withSnapshot(t, read(t, server.Dir, "dump.rdb"))
		running, ours := start(t, dir)
		resptest.ExpectSameKeyspace(t, server.Addr, running.Addr)
		ours.Play("FCALL answer 0 => 42\nINCR number => -69999")
		running.Close()
		expectKept(t, dir, `MGET number text => ["-69999" "hello"]`)

		c.Do("FUNCTION FLUSH")
		c.Do("SWAPDB 15 1")
		run(t, c, "SELECT 1\nFLUSHDB\nSELECT 0")
		restored, ours := start(t, t.TempDir())
		copyKeys(t, c, ours)
		resptest.ExpectSameKeyspace(t, server.Addr, restored.Addr)
	})
}

// copyKeys uses DUMP and RESTORE.
func copyKeys(t *testing.T, from, to *resptest.Client) {
	t.Helper()
	for _, key := range regexp.MustCompile(`"[^"]+"`).FindAllString(from.Do("KEYS *"), -1) {
		deadline, _ := strconv.ParseInt(from.Do("PEXPIRETIME "+key), 10, 64)
		from.Send("DUMP " + key)
		bulk := func(text string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(text), text) }
		to.SendRaw("*5\r\n" + bulk("RESTORE") + bulk(strings.Trim(key, `"`)) + bulk(fmt.Sprint(max(deadline, 0))) + from.ReadRaw() + bulk("ABSTTL"))
		if reply := to.Next(); reply != "OK" {
			t.Fatalf("RESTORE %s: %s", key, reply)
		}
	}
}

func TestMovingOut(t *testing.T) {
	t.Parallel()
	testenv.EachRedis(t, func(t *testing.T, server *testenv.RedisServer) {
		dir := t.TempDir()
		running, c := start(t, dir)
		theirs := resptest.Dial(t, server.Addr)
		if theirs.Do("CLIENT NO-TOUCH off") != "OK" {
			t.Log("a Redis before 7.2 reads nothing that Tiercel writes")
			return
		}
		if run(t, c, everyType); server.Flavor == testenv.Redis && hasFieldDeadlines(theirs) {
			run(t, c, fieldDeadlines)
		}
		theirs.Do("CONFIG SET sanitize-dump-payload yes")
		copyKeys(t, c, theirs)
		run(t, theirs, "FUNCTION LOAD "+library+"\nSELECT 15\nSET text elsewhere")
		resptest.ExpectSameKeyspace(t, running.Addr, server.Addr)

		c.Play("SAVE => OK")
		loadInto(t, server, read(t, dir, "dump.rdb"))
		resptest.ExpectSameKeyspace(t, running.Addr, server.Addr)

		run(t, c, filters+"\n"+`SET lookalike "\x00tiercel-dump\x00"`+"\nSAVE")
		loadInto(t, server, read(t, dir, "dump.rdb"))
		resptest.Dial(t, server.Addr).Play("TYPE filter => string\nSAVE => OK")
		back, _ := start(t, withSnapshot(t, read(t, server.Dir, "dump.rdb")))
		resptest.ExpectSameKeyspace(t, running.Addr, back.Addr)
	})
}

func TestDownloadWithRedisCLI(t *testing.T) {
	t.Parallel()
	cli := testenv.Redis.Program(t, "redis-cli")
	for _, mode := range []string{"everysec", "none"} {
		running := apptest.Start(t, "", "--persistence", mode)
		run(t, resptest.Dial(t, running.Addr), everyType+fieldDeadlines+filters+"\nSETRANGE bulky 1000000 end")
		dir := t.TempDir()
		if out, err := exec.CommandContext(t.Context(), cli, "-u", "redis://"+running.Addr, "--rdb", filepath.Join(dir, "dump.rdb")).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		copied, _ := start(t, dir)
		resptest.ExpectSameKeyspace(t, running.Addr, copied.Addr)
	}
}

func TestImport(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(*foreignFiles, "*.rdb"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files in %s: %v", *foreignFiles, err)
	}
	server := testenv.StartRedis(t, testenv.Redis)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			running, err := apptest.TryStart(t, "", "--dir", withSnapshot(t, read(t, path)))
			if err != nil && strings.Contains(err.Error(), "holds data of the module type") {
				t.Log("refused:", err)
				return
			}
			must(t, err)
			loadInto(t, server, read(t, path))
			resptest.ExpectSameKeyspace(t, server.Addr, running.Addr)
			t.Log(len(resptest.ReadKeyspace(t, running.Addr)), "keys and libraries")
		})
	}
}

func TestRestoreRefusesWhatIsWrong(t *testing.T) {
	t.Parallel()
	_, c := start(t, t.TempDir())
	payload := func(body string) string {
		return `"` + regexp.MustCompile("..").ReplaceAllString(fmt.Sprintf("%x", rdb.Seal([]byte(body), rdb.Common)), `\x$0`) + `"`
	}
	text, repeated := payload("\x00\x01v"), payload("\x04\x02\x01m\x00\x01m\x00")
	c.Play(`
		SET k old => OK
		DUMP none => nil
		RESTORE k 0 ` + text + ` => -BUSYKEY...
		RESTORE k -1 ` + text + ` REPLACE => -ERR Invalid TTL value, must be >= 0
		RESTORE k 0 ` + text + ` IDLETIME 1 FREQ 1 => -ERR syntax error
		RESTORE k 0 "\x00\x01v\x0b\x0012345678" REPLACE => -ERR DUMP payload version or checksum are wrong
		RESTORE k 0 ` + repeated + ` REPLACE => -ERR Bad data format: offset 8: a collection holds the same element twice
		GET k => "old"
		RESTORE k 5000000 ` + text + ` REPLACE IDLETIME 1000 => OK
		OBJECT IDLETIME k => 100...
		GET k => "v"
		RESTORE k 1 ` + text + ` REPLACE ABSTTL => OK
		EXISTS k => 0`)
}
