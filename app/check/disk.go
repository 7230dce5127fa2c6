package check

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// checkDirectory neither makes nor locks the data directory, which a Tiercel may be using.
func (r *Report) checkDirectory(dir string) {
	nearest := dir
	info, err := os.Stat(nearest)
	for errors.Is(err, fs.ErrNotExist) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
		info, err = os.Stat(nearest)
	}
	if err == nil && !info.IsDir() {
		err = unix.ENOTDIR
	} else if err == nil {
		err = unix.Access(nearest, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		r.add(problem, remedy{fix: []string{"choose another with --dir, or keep nothing on disk with --persistence none"}},
			"the data directory %s cannot be written to: %v", dir, err)
		return
	}
	r.pass("the data directory %s can be written to", dir)
}
