package coalesce

import "testing"

func TestCompanyStopsWaitingWhenNobodyComes(t *testing.T) {
	var c YieldGroup
	c.Await(3, 2)
	if c.backoff.Skip() {
		t.Error("one who was too heavy to wait started a back-off")
	}
	c.Await(2, 2)
	if !c.backoff.Skip() || c.waiting.Load() != 0 {
		t.Errorf("a wait in vain started no back-off, or left %d waiting", c.waiting.Load())
	}
}
