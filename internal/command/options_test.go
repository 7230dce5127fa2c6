package command

import "testing"

func TestAmends(t *testing.T) {
	for line, want := range map[string]bool{
		"INCR k": true, "append k x": true, "ZADD k NX Ch incr 1 m": true, "BITFIELD k GET u8 0 set u8 0 1": true,
		"SET k 1": false, "HSET k incr 1": false, "ZADD k 1 incr": false, "ZADD k nx ch": false, "BITFIELD k GET u8 0": false, "BITFIELD k": false,
	} {
		if args := words(line); Lookup(args[0]).Amends(args) != want {
			t.Errorf("%s: want %v", line, want)
		}
	}
}
