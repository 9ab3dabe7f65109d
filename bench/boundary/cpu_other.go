//go:build !unix

package boundary

import "time"

var started = time.Now()

// cpuTime returns wall time, as these systems have no getrusage.
func cpuTime() time.Duration { return time.Since(started) }
