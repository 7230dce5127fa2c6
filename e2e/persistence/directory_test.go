package persistence

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

const secondLog = "00000002.log"

// files is a directory's content, by name.
type files map[string][]byte

func filesIn(t *testing.T, dir string) files {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	all := files{}
	for _, entry := range entries {
		all[entry.Name()] = read(t, dir, entry.Name())
	}
	return all
}

func (f files) write(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, data := range f {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func (f files) with(name string, data []byte) files {
	changed := maps.Clone(f)
	if changed[name] = data; data == nil {
		delete(changed, name)
	}
	return changed
}

func flipped(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 0x10
	return data
}

// smallDirectory has a snapshot and a log of two frames, the last from the returned offset on.
func smallDirectory(t *testing.T) (_ files, lastFrame int) {
	t.Helper()
	dir := t.TempDir()
	running, c := start(t, dir)
	c.Play("SET saved yes => OK\nSAVE => OK\nSET a 1 => OK")
	lastFrame = len(read(t, dir, secondLog))
	run(t, c, "MULTI\nSET a 2\nSET b 2\nEXEC")
	running.Close()
	return filesIn(t, dir), lastFrame
}

func TestTornTailIsTrimmed(t *testing.T) {
	t.Parallel()
	whole, lastFrame := smallDirectory(t)
	log := whole[secondLog]
	for name, torn := range map[string][]byte{
		"in the header":       log[:lastFrame+3],
		"between two records": log[:len(log)-10],
		"before the end mark": log[:len(log)-1],
		"zeros for the frame": append(bytes.Clone(log[:lastFrame]), make([]byte, 100_000)...),
		"zeros for its end":   append(bytes.Clone(log[:len(log)-5]), make([]byte, 5)...),
	} {
		t.Run(name, func(t *testing.T) {
			dir := whole.with(secondLog, torn).write(t)
			running, c := start(t, dir)
			c.Play(`MGET saved a b => ["yes" "1" nil]` + "\nSET c 3 => OK")
			running.Close()
			expectKept(t, dir, `MGET a b c => ["1" nil "3"]`)
		})
	}
	server := startProcess(t)
	server.Kill()
	for name, data := range whole.with(secondLog, log[:len(log)-1]) {
		must(t, os.WriteFile(filepath.Join(server.Dir, name), data, 0o600))
	}
	server.Restart()
	if want := fmt.Sprintf("%s offset=%d", secondLog, lastFrame); !bytes.Contains(server.Log(), []byte(want)) {
		t.Errorf("want %q in:\n%s", want, server.Log())
	}
}

func TestDamageStopsTheStartAndChangesNothing(t *testing.T) {
	t.Parallel()
	whole, lastFrame := smallDirectory(t)
	another, _ := smallDirectory(t)
	log, snapshot := whole[secondLog], whole["dump.rdb"]
	value := bytes.Index(snapshot, []byte("\x00\x05saved"))
	for want, damaged := range map[string]files{
		secondLog + ": offset 32: a frame's header is damaged":                     whole.with(secondLog, flipped(log, 35)),
		secondLog + ": offset 32: a frame does not match its checksum":             whole.with(secondLog, flipped(log, lastFrame-2)),
		fmt.Sprintf("%s: offset %d: a frame does not match", secondLog, lastFrame): whole.with(secondLog, flipped(log, len(log)-2)),
		secondLog + ": offset 0: its format is version 17":                         whole.with(secondLog, flipped(log, 10)),
		secondLog + ": offset 0: its header is damaged":                            whole.with(secondLog, flipped(log, 15)),
		secondLog + " continues another dump.rdb":                                  whole.with("dump.rdb", another["dump.rdb"]),
		"00000001.log is missing, or dump.rdb is not the one":                      whole.with("dump.rdb", nil),
		fmt.Sprintf("dump.rdb: offset %d: the checksum is wrong", len(snapshot)):   whole.with("dump.rdb", flipped(snapshot, value+8)),
		fmt.Sprintf("dump.rdb: offset %d: the data ends early", value+8):           whole.with("dump.rdb", snapshot[:value+9]),
		fmt.Sprintf("dump.rdb: offset %d: type 99 is not one", value+1):            whole.with("dump.rdb", slices.Concat(snapshot[:value], []byte{99}, snapshot[value+1:])),
		"dump.rdb: offset 9: RDB version 42 is newer":                              whole.with("dump.rdb", []byte("REDIS0042\xff")),
		"dump.rdb: offset 9: it is not an RDB file":                                whole.with("dump.rdb", []byte("<!DOCTYPE html>")),
	} {
		dir := damaged.write(t)
		if _, err := apptest.TryStart(t, "", "--dir", dir); err == nil || !strings.Contains(err.Error(), filepath.Join(dir, want)) {
			t.Errorf("got %v, want %s", err, want)
		}
		if !maps.EqualFunc(filesIn(t, dir), damaged, bytes.Equal) {
			t.Errorf("%s: the directory has changed", want)
		}
	}
}

func TestDirectoryIsLockedAndPrivate(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new", "data")
	first, c := start(t, dir)
	c.Play("SAVE => OK")
	if _, err := apptest.TryStart(t, "", "--dir", dir); err == nil || !strings.Contains(err.Error(), "another process is using") {
		t.Errorf("a second start gave %v", err)
	}
	for _, name := range []string{".", "dump.rdb", secondLog} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	first.Close()
	start(t, dir)

	if _, err := apptest.TryStart(t, "", "--dir", filepath.Join(dir, "dump.rdb", "below")); err == nil || !strings.Contains(err.Error(), "--persistence none") {
		t.Errorf("a directory that cannot be made gave %v", err)
	}
}

func TestLogIsCompactedWhenItHasGrown(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, c := start(t, dir)
	run(t, c, each(2000, "INCR n\n")+"CONFIG SET auto-aof-rewrite-min-size 10kb")
	c.Await("INFO persistence", "rdb_saves:1")
	c.Await("INFO persistence", "rdb_bgsave_in_progress:0")
	if _, kept := filesIn(t, dir)["00000001.log"]; kept {
		t.Error("the first log is still there")
	}
	expectKept(t, dir, `GET n => "2000"`)
}

func TestCommandsAndSettings(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, c := start(t, dir)
	c.Play(`
		CONFIG GET appendonly appendfsync dir => ["appendonly" "yes" "appendfsync" "everysec" "dir" "` + dir + `"]
		CONFIG SET dir /tmp => -ERR CONFIG SET failed...
		CONFIG SET dbfilename other.rdb => -ERR CONFIG SET failed...
		CONFIG SET appendonly no => -ERR CONFIG SET failed...
		CONFIG SET appendfsync no => -ERR CONFIG SET failed...
		SET a 1 => OK
		MULTI => OK
		BGSAVE => QUEUED
		BGSAVE => QUEUED
		BGREWRITEAOF => QUEUED
		EXEC => [Background saving started -ERR Background save already in progress Background append only file rewriting scheduled]
		SYNC => -ERR Tiercel has no replicas...`)
	c.Await("INFO persistence", `rdb_changes_since_last_save:0\r\nrdb_bgsave_in_progress:0`)
	c.Await("INFO persistence", "rdb_last_save_time:"+c.Do("LASTSAVE"))

	dir = filepath.Join(t.TempDir(), "unused")
	resptest.Dial(t, apptest.Start(t, "", "--persistence", "none", "--dir", dir).Addr).Play(`
		CONFIG GET appendonly => ["appendonly" "no"]
		SAVE => -ERR nothing is kept on disk under --persistence none...
		BGSAVE => -ERR nothing is kept...
		WAITAOF 1 0 0 => -ERR WAITAOF cannot be used...
		WAITAOF 0 0 0 => [0 0]`)
	if _, err := os.Stat(dir); err == nil {
		t.Error("a directory was made though persistence is off")
	}
}

// The fixture was written by the first version of the format, and must load for as long as that is read.
func TestFormat1(t *testing.T) {
	t.Parallel()
	expectKept(t, "testdata/format-1", `
		DBSIZE => 14
		MGET text number empty brief => ["hello" "-69999" "" nil]
		PEXPIRETIME mortal => `+farOff+`
		LLEN list => 3
		SMEMBERS set:integers => ["-2" "1" "70000"]
		ZRANGE ranks 0 2 WITHSCORES => ["b" "-2.5" "a" "3" "17" "17"]
		HGETALL hash => ["a" "1" "2" "b" "" ""]
		HPEXPIRETIME fields FIELDS 3 a b c => [`+farOff+` -1 -2]
		XRANGE stream 3 + => [["3-0" ["other" "-5000"]] ["4-7" ["a" "3" "b" "text"]] ["5-0" ["a" "4" "b" "text"]]]
		XPENDING stream readers => [3 "1-1" "4-7" [["ann" "2"] ["bob" "1"]]]
		BF.MEXISTS filter a b c => [1 1 0]
		FCALL answer 0 => 42
		SELECT 15 => OK
		GET text => "elsewhere!"`)
}

// Its log has two batches in several frames, of which one ends in an empty frame, and then a third that is cut short.
func TestFormat1WithBatchesInParts(t *testing.T) {
	t.Parallel()
	dir := imageOf(t, "testdata/format-1-parts")
	_, c := start(t, dir)
	c.Play("SET later yes => OK")
	expectKept(t, dir, `
		MGET n first between later torn => ["3" "in parts" "whole" "yes" nil]
		SELECT 3 => OK
		LRANGE second 0 -1 => ["a" "b"]`)
}
