package goroutine

import "time"

// An Outsider starts goroutines that are in no bubble, even for a caller that is in one.
// That takes a goroutine which is outside already. Most Outsiders are closed soon and
// never asked, so a timer starts it only a little later.
type Outsider struct {
	timer *time.Timer
	work  chan func()
}

// NewOutsider must be called outside any bubble.
func NewOutsider() *Outsider {
	work := make(chan func())
	return &Outsider{work: work, timer: time.AfterFunc(5*time.Millisecond, func() {
		for f := range work {
			go f()
		}
	})}
}

// Go calls f on a new goroutine. That is in the caller's bubble only if o is nil.
func (o *Outsider) Go(f func()) {
	if o != nil && InBubble() {
		o.work <- f
	} else {
		go f()
	}
}

// Close ends o, which may be nil.
func (o *Outsider) Close() {
	if o != nil && !o.timer.Stop() {
		close(o.work)
	}
}
