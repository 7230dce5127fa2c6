package wal

// Read gives apply the records that follow a snapshot, without locking or changing the directory.
// Beside a process that is using it, Read may miss the latest records, or fail as a log is removed.
func Read(path string, from Origin, apply func(records []byte) error) error {
	d := &Dir{path: path}
	logs, err := d.survey()
	if err != nil {
		return err
	}
	for _, f := range logs {
		if from != (Origin{}) && (f.history != from.History || f.number < from.Log) {
			continue
		}
		if _, _, err := d.replay(f, apply); err != nil {
			return err
		}
	}
	return nil
}
