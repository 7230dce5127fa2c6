package coalesce

import "testing"

func TestBackoffDoublesUntilAWaitPays(t *testing.T) {
	var b Backoff
	for i, want := range []int{2, 4, 8, 8, 0, 2} {
		skips := 0
		for b.Note(want == 0, 2, 8); b.Skip(); {
			skips++
		}
		if skips != want {
			t.Errorf("wait %d was followed by %d skips, want %d", i, skips, want)
		}
	}
}
