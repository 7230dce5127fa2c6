//go:build !race

package freshness

const raceDetector = false
