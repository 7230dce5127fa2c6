package endpoint

import (
	"fmt"
	"strings"
	"testing"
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
