package persist

import (
	"errors"
	"math"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/internal/setting"
)

// Settings lists what CONFIG shows of persistence. d is nil without any.
func (d *Disk) Settings() []setting.Setting {
	const (
		fixedFiles = "can't set protected config"
		atStart    = "persistence is chosen at start-up, with --persistence"
	)
	if d == nil {
		return []setting.Setting{setting.Fixed("save", "", atStart), setting.Fixed("appendonly", "no", atStart)}
	}
	return []setting.Setting{
		setting.Fixed("save", "", "snapshots follow the size of the log: see auto-aof-rewrite-percentage"),
		setting.Fixed("appendonly", "yes", atStart),
		setting.Fixed("dir", d.dir.Path(""), fixedFiles),
		setting.Fixed("dbfilename", wal.SnapshotName, fixedFiles),
		setting.Size("auto-aof-rewrite-min-size", &d.compactor.leastSize, 0, math.MaxInt64),
		setting.Int("auto-aof-rewrite-percentage", &d.compactor.growthPercent, 0, math.MaxInt32),
		{Name: "appendfsync", Get: d.syncMode, Parse: d.parseSyncMode},
	}
}

func (d *Disk) syncMode() string {
	if d.syncAlways.Load() {
		return "always"
	}
	return "everysec"
}

func (d *Disk) parseSyncMode(text string) (apply func(), err error) {
	always := strings.EqualFold(text, "always")
	if !always && !strings.EqualFold(text, "everysec") {
		return nil, errors.New("argument(s) must be one of the following: everysec, always")
	}
	return func() { d.syncAlways.Store(always) }, nil
}
