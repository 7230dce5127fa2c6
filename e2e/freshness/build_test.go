package freshness

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/build"
)

// The tests share three builds: Tiercel as it is shipped, that with the race detector, and one that can leave out any safeguard.
var (
	buildDir string
	shipped  = sync.OnceValues(func() (string, error) { return build.Tiercel(filepath.Join(buildDir, "tiercel"), false) })
	withRace = sync.OnceValues(func() (string, error) { return build.Tiercel(filepath.Join(buildDir, "race"), true) })
	mutant   = sync.OnceValues(compileMutant)
)

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "freshness"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// program returns the command that runs Tiercel as it is shipped, or without one of the safeguards.
func program(t testing.TB, without string, race bool) []string {
	t.Helper()
	if without == "" {
		compiled := shipped
		if race {
			compiled = withRace
		}
		binary, err := compiled()
		must(t, err)
		return []string{"env", "GORACE=atexit_sleep_ms=0", binary}
	}
	if _, known := safeguards[without]; !known {
		t.Fatalf("no safeguard is called %q", without)
	}
	binary, err := mutant()
	must(t, err)
	return []string{"env", "WITHOUT=" + without, binary}
}

func compileMutant() (binary string, err error) {
	var removals []build.Mutation
	for _, safeguard := range safeguards {
		removals = append(removals, safeguard.removal)
	}
	return build.Tiercel(filepath.Join(buildDir, "mutant"), false, removals...)
}
