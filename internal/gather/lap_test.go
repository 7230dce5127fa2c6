package gather

import "testing"

func TestLapsEndByThemselves(t *testing.T) {
	new(Lap).Close()
	var lap Lap
	for range 100 {
		if lap.Run(); lap.poked {
			t.Fatal("a lap ended without taking its token back")
		}
	}
	lap.Close()
	lap.Run()
}
