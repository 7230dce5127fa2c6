package coalesce

import "testing"

func TestLapsEndByThemselves(t *testing.T) {
	new(PollYield).Close()
	var lap PollYield
	for range 100 {
		if lap.Run(); lap.poked {
			t.Fatal("a lap ended without taking its token back")
		}
	}
	lap.Close()
	lap.Run()
}
