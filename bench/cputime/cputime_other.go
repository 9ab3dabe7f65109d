//go:build !unix

package cputime

import "time"

var started = time.Now()

// Used returns wall time, as these systems have no getrusage.
func Used() time.Duration { return time.Since(started) }
