package persistence

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

// releasedQueries stand in for commands whose replies depend on how the data is laid out.
var releasedQueries = map[string]string{
	"HASH": `local all = redis.call('HKEYS', KEYS[1]) table.sort(all) for i, field in ipairs(all) do ` +
		`all[i] = {field, redis.call('HGET', KEYS[1], field), redis.call('HPEXPIRETIME', KEYS[1], 'FIELDS', 1, field)[1]} end return all`,
	"STREAM": `redis.setresp(3) local s = redis.call('XINFO', 'STREAM', KEYS[1], 'FULL', 'COUNT', 0).map ` +
		`local all = {s['last-generated-id'], s['max-deleted-entry-id'], s['entries-added']} ` +
		`for _, group in ipairs(s.groups) do all[#all + 1] = {group.map.name, group.map.pending} ` +
		`for _, c in ipairs(group.map.consumers) do all[#all + 1] = {c.map.name, c.map['active-time'], c.map.pending} end end return all`,
}

// askReleased returns a reply as the transcripts have it, a long one as its digest.
func askReleased(c *resptest.Client, query string) string {
	if name, key, _ := strings.Cut(query, " "); releasedQueries[name] != "" {
		query = fmt.Sprintf(`EVAL "%s" 1 %s`, releasedQueries[name], key)
	}
	reply := c.Do(query)
	if len(reply) > 400 {
		return fmt.Sprintf("sha256:%.8x", sha256.Sum256([]byte(reply)))
	}
	return reply
}

func TestDirectoriesOfAnEarlierVersionOpen(t *testing.T) {
	const fixture = "testdata/861e225"
	archive, err := zip.OpenReader(filepath.Join(fixture, "directories.zip"))
	must(t, err)
	defer archive.Close()
	for name, header := range map[string]string{"rdb11": "REDIS0011", "rdb12": "REDIS0012"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			written, err := fs.Sub(archive, name)
			must(t, err)
			must(t, os.CopyFS(dir, written))
			if !strings.HasPrefix(string(read(t, dir, "dump.rdb")), header) {
				t.Fatal("the snapshot is not", header)
			}
			for _, state := range []string{"as it was left", "after a new snapshot"} {
				running, c := start(t, dir)
				for line := range strings.Lines(string(read(t, fixture, name+".txt"))) {
					query, want, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " => ")
					if got := askReleased(c, query); got != want {
						t.Errorf("%s: %s gives %s, want %s", state, query, got, want)
					}
				}
				c.Play("SAVE => OK")
				running.Close()
			}
		})
	}
}
