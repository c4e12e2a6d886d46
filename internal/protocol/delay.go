package protocol

import "time"

// DelayLevels returns a broker's default delays, of level 1 first.
func DelayLevels() [18]time.Duration {
	const s, m, h = time.Second, time.Minute, time.Hour
	return [...]time.Duration{s, 5 * s, 10 * s, 30 * s, m, 2 * m, 3 * m, 4 * m, 5 * m, 6 * m, 7 * m, 8 * m, 9 * m, 10 * m, 20 * m, 30 * m, h, 2 * h}
}
