package freshness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// A mutation breaks Tiercel on purpose. The new text asks the variable `without` whether to.
type mutation struct{ file, old, new string }

// The tests share three builds: Tiercel as it is shipped, that with the race detector, and one that can leave out any safeguard.
var (
	buildDir string
	shipped  = sync.OnceValues(func() (string, error) { return compile("tiercel", nil, false) })
	withRace = sync.OnceValues(func() (string, error) { return compile("race", nil, true) })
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

// build returns the command that runs Tiercel as it is shipped, or without one of the safeguards.
func build(t testing.TB, without string, race bool) []string {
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
	root, err := filepath.Abs("../..")
	if err != nil {
		return "", err
	}
	sources := map[string][]byte{}
	for _, safeguard := range safeguards {
		m := safeguard.removal
		path := filepath.Join(root, m.file)
		if sources[path] == nil {
			if sources[path], err = os.ReadFile(path); err != nil {
				return "", err
			}
		}
		if bytes.Count(sources[path], []byte(m.old)) != 1 {
			return "", fmt.Errorf("%s no longer has exactly one %q: update the mutation", m.file, m.old)
		}
		sources[path] = bytes.Replace(sources[path], []byte(m.old), []byte(m.new), 1)
		dir := filepath.Dir(path)
		sources[filepath.Join(dir, "without.go")] = fmt.Appendf(nil, `package %s; import "os"; var without = os.Getenv("WITHOUT")`, filepath.Base(dir))
	}
	return compile("mutant", sources, false)
}

// compile builds Tiercel with some files replaced.
func compile(name string, sources map[string][]byte, race bool) (binary string, err error) {
	binary = filepath.Join(buildDir, name)
	replaced := map[string]string{}
	for path, source := range sources {
		replaced[path] = fmt.Sprint(binary, len(replaced), ".go")
		err = errors.Join(err, os.WriteFile(replaced[path], source, 0o600))
	}
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": replaced}) // cannot fail for strings
	if err := errors.Join(err, os.WriteFile(binary+".json", overlay, 0o600)); err != nil {
		return "", err
	}
	// These are the options of make build and of make test, whose packages are then in the build cache.
	mode, cgo := "-trimpath", "CGO_ENABLED=0"
	if race {
		mode, cgo = "-race", "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", "build", mode, "-ldflags=-w", "-overlay", binary+".json", "-o", binary, "./cmd/tiercel")
	cmd.Dir, cmd.Env = "../..", append(os.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building Tiercel: %w\n%s", err, output)
	}
	return binary, nil
}
