package schema

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// LearnZone asks a server for the offsets of a zone that it knows by name. That works for SYSTEM too,
// of which it tells only an abbreviation. ask runs a query in a session of that zone.
//
// It samples the range of TIMESTAMP every three days, and then narrows each change down to its second.
func LearnZone(name string, ask func(query string, visit func(row [][]byte) error) error) (*Zone, error) {
	const parts = 64
	var starts, steps []int64
	for start := int64(0); start < timestampEnd; start += parts * parts * parts * parts {
		starts = append(starts, start)
	}
	for step := range int64(parts) {
		steps = append(steps, step)
	}
	offsets := map[int64]int64{}
	var sampled []int64
	for step := int64(parts * parts * parts); step > 0 && len(starts) > 0; step /= parts {
		query := fmt.Sprintf("SELECT n, TIMESTAMPDIFF(SECOND, '1970-01-01 00:00:00', FROM_UNIXTIME(n)) - n "+
			"FROM (SELECT a.n + b.n * %d n FROM (%s) a, (%s) b) times", step, numberRows(starts), numberRows(steps))
		err := ask(query, func(row [][]byte) (err error) {
			at, err := strconv.ParseInt(string(row[0]), 10, 64)
			if err == nil {
				offsets[at], err = strconv.ParseInt(string(row[1]), 10, 64)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		sampled, starts = slices.Sorted(maps.Keys(offsets)), nil
		for i := 1; i < len(sampled); i++ {
			if offsets[sampled[i-1]] != offsets[sampled[i]] {
				starts = append(starts, sampled[i-1])
			}
		}
	}
	z := &Zone{name: name}
	for _, at := range sampled {
		z.add(at, offsets[at])
	}
	if builtIn, err := ParseZone(name); err == nil {
		z.beyond = builtIn.beyond
	}
	return z, nil
}

func numberRows(numbers []int64) string {
	selects := make([]string, len(numbers))
	for i, n := range numbers {
		selects[i] = fmt.Sprintf("SELECT %d n", n)
	}
	return strings.Join(selects, " UNION ALL ")
}
