package lines

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

var daysPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

// ParseDuration is [time.ParseDuration] with days of 24 hours, spaces and capitals.
// M is refused, since it may stand for months.
func ParseDuration(text string) (time.Duration, error) {
	refusal := fmt.Errorf("%.60q is not a duration such as 90s, 15m, 2h or 1d", text)
	days, rest := "0", strings.ToLower(strings.Join(strings.Fields(text), ""))
	if parts := daysPattern.FindStringSubmatch(rest); parts != nil {
		days, rest = parts[1], "0s"+parts[2]
	}
	hours, daysErr := time.ParseDuration(days + "h")
	d, err := time.ParseDuration(rest)
	if daysErr != nil || err != nil || strings.Contains(text, "M") || hours > (math.MaxInt64-max(d, 0))/24 {
		return 0, refusal
	}
	return 24*hours + d, nil
}
