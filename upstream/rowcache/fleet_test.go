package rowcache

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

// A command that is missing from Requests is missing from check, and from the documented rights.
func TestRequestsCoverTheScripts(t *testing.T) {
	called := regexp.MustCompile(`redis\.p?call\('(\w+)'`)
	requests := slices.Concat(Requests, RequestsFor(cache.Set), RequestsFor(cache.SortedSet), RequestsFor(cache.List))
	for _, pattern := range []string{"*.go", "../scriptguard/rows.go", "../../sync/fleet/*.go"} {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Errorf("no file matches %s", pattern)
		}
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for _, call := range called.FindAllSubmatch(source, -1) {
				if !slices.ContainsFunc(requests, func(request []string) bool { return request[0] == string(call[1]) }) {
					t.Errorf("%s runs %s", file, call[1])
				}
			}
		}
	}
}
