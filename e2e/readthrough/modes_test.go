package readthrough

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// inFleet returns the settings that put a sidecar before a new upstream.
func inFleet(t *testing.T) string {
	return fmt.Sprintf("upstream: {url: %q, timeout: 30s}\n", testenv.StartRedis(t, testenv.Redis).URL())
}

// engineAndFleet runs body in turn with the settings for each store.
func engineAndFleet(t *testing.T, body func(t *testing.T, store string)) {
	t.Helper()
	t.Run("engine", func(t *testing.T) { body(t, "") })
	t.Run("fleet", func(t *testing.T) { body(t, inFleet(t)) })
}

// eachInBothModes is each, on the engine and then in a fleet, for a test that changes no table.
func eachInBothModes(t *testing.T, tables, settings string, body func(*rig)) {
	t.Helper()
	eachDatabase(t, tables, func(t *testing.T, db *testenv.Database) {
		engineAndFleet(t, func(t *testing.T, store string) { body(start(t, db, db.URL(), store+settings)) })
	})
}
