//go:build unix

package boundary

import (
	"syscall"
	"time"
)

// cpuTime returns what all threads of this process have used, so Go's collector counts.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
