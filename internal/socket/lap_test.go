package socket

import "testing"

func TestLapsEndByThemselves(t *testing.T) {
	lap, err := NewLap()
	if err != nil {
		t.Fatal(err)
	}
	for range 100 {
		if lap.Run(); lap.poked {
			t.Fatal("a lap ended without taking its token back")
		}
	}
	lap.Close()
	lap.Run()
}
