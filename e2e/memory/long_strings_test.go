package memory

import (
	"fmt"
	"strings"
	"testing"
)

// The pages of a bitmap that SETBIT has only lengthened are not resident until they are written to, so any copy shows.
func TestNamesAndExpiryTimesLeaveALongStringInPlace(t *testing.T) {
	for _, persistence := range []string{"none", "everysec"} {
		t.Run(persistence, func(t *testing.T) {
			p := start(t, 256*megabyte, "--persistence", persistence)
			p.Play("SETBIT bits 536870911 1 => 0\nSETBIT bits 7 1 => 0")
			before := p.status("VmHWM")
			for _, step := range []string{
				"EXPIRE bits 1000 => 1", "RENAME bits a:much:longer:name => OK", "PERSIST a:much:longer:name => 1", "RENAMENX a:much:longer:name b => 1",
				"PEXPIREAT b 99999999999999 => 1", "MOVE b 1 => 1",
			} {
				p.Play(step)
				if grown := p.status("VmHWM") - before; grown > 32*megabyte {
					t.Fatalf("%s took %d MB", step, grown/megabyte)
				}
			}
			const check = "DBSIZE => 0\nSELECT 1 => OK\nPEXPIRETIME b => 99999999999999\nSTRLEN b => 67108864\nBITCOUNT b => 2\nBITPOS b 1 => 7"
			p.Play(check)
			if persistence != "none" {
				p.restart()
				p.Play(check)
			}
		})
	}
}

// A store that passed the limit could not be replayed either.
func TestStoringALongMemberAgainMakesRoomFirst(t *testing.T) {
	p := startEvicting(t, 128*megabyte, "--persistence", "everysec")
	p.Play("CONFIG SET maxmemory-policy volatile-lru => OK") // so that the source is not the victim
	p.SendRaw(encode("GEOADD", "source", "1", "1", strings.Repeat("m", 20*megabyte)))
	p.Expect("1")
	p.Play(`EVAL "for i = 1, 1000 do redis.call('GEOADD', 'source', 100, 50, i) end" 0 => nil`)
	fillers := batchOf(func(i int) []string {
		return []string{"SET", fmt.Sprint(serial, i), strings.Repeat("v", 10_000), "EX", "999"}
	})
	for _, store := range []string{
		"GEOSEARCHSTORE copy source FROMLONLAT 1 1 BYRADIUS 1 KM", "GEORADIUS source 1 1 1 KM STORE copy",
		"ZRANGESTORE copy source 0 0", "SORT source BY nosort LIMIT 0 1 STORE copy",
	} {
		p.write(1, 60*megabyte, fillers)
		p.Play(store + " => 1\nDEL copy => 1")
	}
	p.restart()
	p.Play("ZCARD source => 1001")
}
