package dsn

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // an image may have no zone files
)

// an image may have no zone files

var offsetShape = regexp.MustCompile(`^([+-])(\d\d?):([0-5]\d)$`)

// ParseZone reads a time zone other than SYSTEM. It has a location if it is a name, and otherwise an offset in seconds.
func ParseZone(text string) (offset int64, location *time.Location, err error) {
	if parts := offsetShape.FindStringSubmatch(text); parts != nil {
		minutes, _ := strconv.ParseInt(parts[1]+parts[3], 10, 64)
		hours, _ := strconv.ParseInt(parts[1]+parts[2], 10, 64)
		minutes += 60 * hours
		if -14*60 < minutes && minutes <= 14*60 {
			return 60 * minutes, nil, nil
		}
	}
	if strings.EqualFold(text, "UTC") {
		return 0, nil, nil
	}
	location, err = time.LoadLocation(text)
	if err != nil || text == "" || text == "Local" {
		return 0, nil, fmt.Errorf("want SYSTEM, UTC, an offset from -13:59 to +14:00, or a name such as Europe/Berlin, got %q", text)
	}
	return 0, location, nil
}

// CheckZone says what is wrong with a value of mysql.time_zone.
func CheckZone(text string) (err error) {
	if !strings.EqualFold(text, "SYSTEM") {
		_, _, err = ParseZone(text)
	}
	return err
}
