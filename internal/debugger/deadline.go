package debugger

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A game gives its scripts the deadline of a frame, which any stop outlasts. The host's context
// cannot be changed, so the State goes on under a new one, with the same values and a deadline
// that is later by the length of the stop. Other calls, in other States too, may have been given
// the frame's context, and meet its deadline only after the stop. So the stops are kept, and each
// deadline is checked against them before it ends a call.

// A StopLog has the recent stops of the Debuggers that share it. The zero StopLog is empty, and
// is safe for concurrent use.
type StopLog struct {
	mu    sync.Mutex
	stops []loggedStop // in the order of their ends
}

type loggedStop struct {
	start, end time.Time
	deadline   time.Time // of the call that stopped, or zero
}

const maxLoggedStops = 1024

// add notes a stop of a call with ctx, from start until now.
func (l *StopLog) add(ctx context.Context, start time.Time) {
	deadline, _ := ctx.Deadline()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stops = append(l.stops[max(len(l.stops)-maxLoggedStops, 0):], loggedStop{start, time.Now(), deadline})
}

// postponed returns what deadline becomes if the clock stands still during stops.
func (l *StopLog) postponed(deadline time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A deadline after the end of a stop may also have been set after it, unless it is that
	// of the call that stopped, or one that an earlier stop has shown to be old.
	old := false
	for _, stop := range l.stops {
		if !deadline.Before(stop.start) && (old || !deadline.After(stop.end) || deadline.Equal(stop.deadline)) {
			old, deadline = true, deadline.Add(stop.end.Sub(stop.start))
		}
	}
	return deadline
}

// extend returns a context that stands in for ctx, or nil if no stop has taken from its time.
func (l *StopLog) extend(ctx context.Context) context.Context {
	deadline, has := ctx.Deadline()
	if !has || errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	later := l.postponed(deadline)
	if later.Equal(deadline) || !later.After(time.Now()) {
		return nil
	}
	extended, cancel := context.WithDeadline(context.WithoutCancel(ctx), later)
	context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			cancel()
		}
	})
	return extended
}

// PauseDeadlines makes the stops in log, and those of d, not count toward deadlines. A nil log undoes that.
func (d *Debugger) PauseDeadlines(log *StopLog) { d.stopLog.Store(log) }

func (d *Debugger) extend(ctx context.Context) context.Context {
	if log := d.stopLog.Load(); log != nil {
		return log.extend(ctx)
	}
	return nil
}
