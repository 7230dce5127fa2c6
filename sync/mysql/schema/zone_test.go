package schema

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
)

func mustParseZone(t *testing.T, name string) *Zone {
	t.Helper()
	z, err := ParseZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

func TestZoneConversions(t *testing.T) {
	for _, c := range []struct{ zone, wall, want string }{
		{"utc", "2024-01-15 12:00:00", "Z 2024-01-15 12:00:00 false"},
		{"-0:30", "2024-01-15 12:00:00.250", "-00:30 2024-01-15 12:30:00.250 false"},
		{"+08:00", "0000-00-00 00:00:00", "Z 0000-00-00 00:00:00 false"},
		{"-08:00", "9999-12-31 23:59:59", "-08:00 9999-12-31 23:59:59 false"},
		{"Europe/Berlin", "2024-10-27 01:59:59", "+02:00 2024-10-26 23:59:59 false"},
		{"Europe/Berlin", "2024-10-27 02:00:00", "+02:00 2024-10-27 00:00:00 true"},
		{"Europe/Berlin", "2024-10-27 03:00:00", "+01:00 2024-10-27 02:00:00 false"},
		{"Europe/Berlin", "2024-03-31 02:30:00", "+01:00 2024-03-31 01:30:00 false"}, // skipped
		{"Australia/Lord_Howe", "2024-04-07 01:45:00", "+11:00 2024-04-06 14:45:00 true"},
		{"America/New_York", "1965-07-01 12:00:00", "-04:00 1965-07-01 16:00:00 false"},
	} {
		z := mustParseZone(t, c.zone)
		utc, repeated := z.AppendUTC(nil, []byte(c.wall))
		if got := fmt.Sprintf("%s %s %t", z.AppendOffset(nil, []byte(c.wall)), utc, repeated); got != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.wall, c.zone, got, c.want)
		}
	}
}

func TestAZoneWithoutANameKeepsItsLastRules(t *testing.T) {
	named := mustParseZone(t, "America/New_York")
	nameless := &Zone{periods: named.periods}
	for unix := int64(timestampEnd); unix < timestampEnd+30*365*86400; unix += 5 * 3600 {
		if got, want := nameless.OffsetAt(unix), named.OffsetAt(unix); got != want {
			t.Fatalf("at %d the offset is %d, want %d", unix, got, want)
		}
	}
}

func TestCheckZone(t *testing.T) {
	for text, want := range map[string]bool{
		"SYSTEM": true, "UTC": true, "+14:00": true, "Asia/Shanghai": true,
		"": false, "Local": false, "+14:01": false, "8": false, "+08:60": false, "Mars/Olympus": false, "../etc/passwd": false,
	} {
		if err := dsn.CheckZone(text); (err == nil) != want {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzZone(f *testing.F) {
	f.Add("Europe/Berlin", "2024-10-27 01:30:00.5")
	f.Add("-13:59", "0001-01-01 00:00:00")
	f.Fuzz(func(t *testing.T, name, utc string) {
		z, err := ParseZone(name)
		if err != nil {
			return
		}
		wall, repeated := z.AppendWall(nil, []byte(utc))
		back, _ := z.AppendUTC(nil, wall)
		if inRange := hasShape([]byte(utc), "0000-00-00 00:00:00") && utc > "1970" && utc < "2038"; inRange && !repeated && string(back) != utc {
			t.Errorf("%s is %s in %s, which is %s", utc, wall, name, back)
		}
	})
}
