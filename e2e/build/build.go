// Package build compiles Tiercel for the tests that run it as a process, as it is shipped or broken on purpose.
package build

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// root is the module's directory, seen from that of a test.
const root = "../.."

// A Mutation replaces the one place where a file has Old. New may ask the variable `leftOut`,
// which holds $WITHOUT, so that one build can leave out any of several safeguards.
type Mutation struct{ File, Old, New string }

// Tiercel builds the program at a path, which it returns.
func Tiercel(binary string, race bool, mutations ...Mutation) (string, error) {
	sources, err := mutate(mutations)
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
	cmd.Dir, cmd.Env = root, append(os.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building Tiercel: %w\n%s", err, output)
	}
	return binary, nil
}

// mutate returns the new text of each file that changes.
func mutate(mutations []Mutation) (map[string][]byte, error) {
	sources := map[string][]byte{}
	for _, m := range mutations {
		path, err := filepath.Abs(filepath.Join(root, m.File))
		if err == nil && sources[path] == nil {
			sources[path], err = os.ReadFile(path)
		}
		if err != nil {
			return nil, err
		}
		if bytes.Count(sources[path], []byte(m.Old)) != 1 {
			return nil, fmt.Errorf("%s no longer has exactly one %q: update the mutation", m.File, m.Old)
		}
		sources[path] = bytes.Replace(sources[path], []byte(m.Old), []byte(m.New), 1)
		dir := filepath.Dir(path)
		sources[filepath.Join(dir, "without.go")] = fmt.Appendf(nil, `package %s; import "os"; var leftOut = os.Getenv("WITHOUT")`, filepath.Base(dir))
	}
	return sources, nil
}
