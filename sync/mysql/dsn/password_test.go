package dsn

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPasswordFile(t *testing.T) {
	d := &DSN{passwordFile: filepath.Join(t.TempDir(), "password")}
	for text, want := range map[string]string{
		" hush ":   " hush ",
		"a b \r\n": "a b ", "": "", "\n": "", strings.Repeat("hush", maxPasswordFileSize): "",
	} {
		if err := os.WriteFile(d.passwordFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := d.Password(); got != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "hush") {
			t.Errorf("%.20q gave %.20q, %v", text, got, err)
		}
	}
	d.passwordFile = t.TempDir()
	if _, err := d.Password(); err == nil {
		t.Error("a directory gave a password")
	}
}

func TestCleartextNeedsAKnownServer(t *testing.T) {
	for options, want := range map[string]bool{
		"": false, "tls=false": false, "tls=preferred": false, "tls=skip-verify": false, "tls=verify-ca": false, "socket=/s": false, "tls=true": true,
	} {
		if d, err := Parse("mysql://u@db/shop?" + options); err != nil || d.AllowsCleartext() != want {
			t.Errorf("%q: %v, want %t", options, err, want)
		}
	}
}
