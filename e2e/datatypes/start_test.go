package datatypes

import (
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

func startTiercel(t *testing.T) (addr string) {
	t.Helper()
	return apptest.Start(t, "engine: {persistence: none}").Addr
}

func dialTiercel(t *testing.T) *resptest.Client {
	t.Helper()
	return resptest.Dial(t, startTiercel(t))
}
