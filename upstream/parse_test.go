package upstream

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

func TestParseURL(t *testing.T) {
	for url, want := range map[string]string{
		"redis://cache":                                "[cache:6379]  false / /",
		"REDISS://u:p%40w@[::1]:7000/0":                "[[::1]:7000]  true u/p@w /",
		"redis://:pw@a:1,b":                            "[a:1 b:6379]  false /pw /",
		"redis+sentinel://a,[::1]/main":                "[a:26379 [::1]:26379] main false / /",
		"rediss+sentinel://:x@a/m?sentinel_password=y": "[a:26379] m true /x /y",
	} {
		e, err := ParseURL(url)
		if err != nil {
			t.Errorf("%s: %v", url, err)
		} else if got := fmt.Sprint(e.Addrs, " ", e.Service, " ", e.TLS, " ", e.Login.User, "/", e.Login.Password, " ",
			e.SentinelLogin.User, "/", e.SentinelLogin.Password); got != want {
			t.Errorf("%s gave %s, want %s", url, got, want)
		}
	}
	for _, url := range []string{
		"", "cache:6379", "http://:secret@cache", "redis://", "redis://secret@cache", "redis://:se/secret@cache", "redis://:secret#@cache",
		"redis://:%secret@cache", "redis://:secret@cache:0", "redis://:secret@cache/2", "redis://cache?password=secret", "redis+sentinel://:secret@a",
	} {
		if _, err := ParseURL(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v, want an error without the password", url, err)
		}
	}
}

func TestSlots(t *testing.T) {
	// As CLUSTER KEYSLOT gives them.
	for key, want := range map[string]int{"": 0, "123456789": 12739, "a": 15495, "x{a}y{b}": 15495, "b": 3300} {
		if got := Slot([]byte(key)); got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
	for slot := range slotCount {
		if key := append(appendSlotTag(nil, slot), "{other}"...); Slot(key) != slot || len(key) != tagLength+len("{other}") {
			t.Fatalf("%q is not in slot %d", key, slot)
		}
	}
}

// However a stream is cut up, the scanner ends a reply where the whole-reply parser does.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{"+OK\r\n", "$-1\r\n", "$0\r\n\r\n", "*2\r\n$3\r\na\r\n\r\n%1\r\n:1\r\n_\r\n+next", "|1\r\n+a\r\n+b\r\n#t\r\n", "*-1\r\n", "$x\r\n", "?\r\n", "0-1\r\n"} {
		f.Add([]byte(seed), uint8(1))
		f.Add([]byte(seed), uint8(200))
	}
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		var s scanner
		var ended bool
		var err error
		taken := 0
		for arrived := 0; !ended && err == nil && arrived < len(stream); {
			arrived = min(arrived+max(int(step), 1), len(stream))
			var n int
			n, ended, err = s.scan(stream[taken:arrived])
			taken += n
		}
		size, wantErr := resp.ReplySize(stream)
		if wantErr == nil && (!ended || taken != size) || errors.Is(wantErr, resp.ErrIncomplete) && ended {
			t.Errorf("took %d, ended %t, %v; want %d, %v", taken, ended, err, size, wantErr)
		}
	})
}
