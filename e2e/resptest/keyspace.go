package resptest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Keyspace is all that a server stores, as a text for each key, in a form that is the same on
// Tiercel, Redis and Valkey.
type Keyspace map[string]string

// ReadKeyspace describes the server at a TCP address.
func ReadKeyspace(t testing.TB, addr string) Keyspace {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: patience, DisableIdentity: true})
	defer client.Close()
	conn := client.Conn()
	defer conn.Close()
	do := func(args ...any) any {
		reply, err := conn.Do(t.Context(), args...).Result()
		if err != nil {
			return err // a key may expire in the middle, and an old server lacks some commands
		}
		return reply
	}
	all := Keyspace{}
	for db := range 16 {
		do("SELECT", db)
		keys, err := conn.Keys(t.Context(), "*").Result()
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range keys {
			all[fmt.Sprintf("%d %q", db, key)] = fmt.Sprint(do("TYPE", key), " until ", do("PEXPIRETIME", key), ": ", readValue(do, key))
		}
	}
	libraries, _ := do("FUNCTION", "LIST", "WITHCODE").([]any)
	for _, library := range libraries {
		fields, _ := library.(map[any]any)
		all[fmt.Sprint("library ", fields["library_name"])] = fmt.Sprint(fields["library_code"])
	}
	return all
}

func readValue(do func(...any) any, key string) string {
	switch do("TYPE", key) {
	case "string":
		return fmt.Sprintf("%q", do("GET", key))
	case "list":
		return fmt.Sprintf("%q", do("LRANGE", key, 0, -1))
	case "set":
		return fmt.Sprintf("%q", sortedTexts(do("SMEMBERS", key)))
	case "zset":
		return strings.ReplaceAll(fmt.Sprint(do("ZRANGE", key, 0, -1, "WITHSCORES")), " -0]", " 0]") // only a large set keeps the sign
	case "hash":
		fields := sortedTexts(do("HKEYS", key))
		deadlines, _ := do(append([]any{"HPEXPIRETIME", key, "FIELDS", len(fields)}, fields...)...).([]any)
		if !slices.ContainsFunc(deadlines, func(deadline any) bool { return deadline != int64(-1) }) {
			deadlines = nil
		}
		return fmt.Sprintf("%q %q %v", fields, do(append([]any{"HMGET", key}, fields...)...), deadlines)
	case "stream":
		return fmt.Sprint(lasting(do("XINFO", "STREAM", key, "FULL", "COUNT", 0)))
	}
	return fmt.Sprintf("%q", do("DUMP", key))
}

func sortedTexts(reply any) []any {
	texts, _ := reply.([]any)
	slices.SortFunc(texts, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return texts
}

var lastingFields = strings.Fields("length last-generated-id max-deleted-entry-id entries-added entries groups name last-delivered-id " +
	"entries-read pending consumers active-time")

// lasting drops what XINFO says of a stream's layout, and of reads that found nothing.
func lasting(reply any) any {
	switch parts := reply.(type) {
	case map[any]any:
		maps.DeleteFunc(parts, func(name, _ any) bool { return !slices.Contains(lastingFields, fmt.Sprint(name)) })
		for _, part := range parts {
			lasting(part)
		}
	case []any:
		for _, part := range parts {
			lasting(part)
		}
	}
	return reply
}

// Differences returns "" if there are none.
func (want Keyspace) Differences(got Keyspace) string {
	const before, shown, most = 60, 300, 5
	var found []string
	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(got))))) {
		if a, b := want[key], got[key]; a != b && len(found) < most {
			same := 0
			for same < min(len(a), len(b)) && a[same] == b[same] {
				same++
			}
			from := max(0, same-before)
			found = append(found, fmt.Sprintf("%.100s, from byte %d:\n  want %.*s\n  got  %.*s", key, from, shown, a[from:], shown, b[from:]))
		}
	}
	return strings.Join(found, "\n")
}

// ExpectSameKeyspace compares two idle servers, more than once if need be, since keys may be expiring.
func ExpectSameKeyspace(t testing.TB, want, got string) {
	t.Helper()
	for pause := 10 * time.Millisecond; ; pause *= 4 {
		differences := ReadKeyspace(t, want).Differences(ReadKeyspace(t, got))
		if differences == "" {
			return
		}
		if pause > time.Second {
			t.Fatalf("the keyspaces differ:\n%s", differences)
		}
		time.Sleep(pause)
	}
}
