package memory

import "testing"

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
