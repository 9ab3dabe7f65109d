package locks

import (
	"context"
	"slices"
	"sync"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
)

// Scripts meet their data in any order, and call each other through Go functions, so
// no order of locks can be kept. Instead a waiter borrows a lock whose holder cannot
// go on before the waiter does:
//
//	A holds X and waits for Y.
//	B holds Y and asks for X. A is stuck behind B, so X's holders become [A, B].
//	B ends, and releases both. A gets Y, has X back, and goes on.
//
// This is safe because A touches no data while it waits, and does not stop waiting,
// even for its context, until it has X back. To A it is as if B had run as a nested
// call. A call that really is nested is the shortest such cycle: it runs on the
// holder's goroutine, or under its Loan.
//
// graph is the wait-for graph. Only inflated locks are in it: those with a waiter or
// more than one holder.
var graph = struct {
	mu sync.Mutex
	// waits has each waiter under its own goroutine, and under those of its lenders.
	waits    map[goroutine.ID][]*waiter
	inflated map[*Lock]bool
	lent     map[*Lock]bool // those with more than one holder
}{waits: map[goroutine.ID][]*waiter{}, inflated: map[*Lock]bool{}, lent: map[*Lock]bool{}}

// A waiter waits for a lock, and then for the locks that were borrowed from it meanwhile.
type waiter struct {
	id    goroutine.ID
	loans []*Loan
	phase Phase
	wants *Lock // nil once it has that, or has given up
	err   error
	woken bool
	// asleep is a semaphore. A channel would belong to the waiter's synctest bubble,
	// and the goroutine that wakes it may be outside.
	asleep sync.Mutex
}

func (l *Lock) holder() goroutine.ID { return l.holders[len(l.holders)-1] }

func (l *Lock) acquireSlow(ctx context.Context, id goroutine.ID, phase Phase) error {
	loans := loansTo(ctx, id)
	graph.mu.Lock()
	for word := l.word.Load(); word != inflated; word = l.word.Load() {
		if word == 0 && l.word.CompareAndSwap(0, uintptr(id)) {
			graph.mu.Unlock()
			return nil
		} else if word != 0 && l.word.CompareAndSwap(word, inflated) {
			l.holders, graph.inflated[l] = append(l.holders, goroutine.ID(word)), true
		}
	}
	w := &waiter{id: id, loans: loans, phase: phase, wants: l}
	l.queue = append(l.queue, w)
	return w.wait(ctx)
}

// wait is called with graph.mu locked, and unlocks it.
func (w *waiter) wait(ctx context.Context) error {
	w.asleep.Lock()
	graph.waits[w.id] = append(graph.waits[w.id], w)
	for _, loan := range w.loans {
		graph.waits[loan.lender] = append(graph.waits[loan.lender], w)
	}
	if w.wants != nil && w.worksFor(w.wants.holder()) {
		w.grant()
	}
	if w.wakeIfReady(); !w.woken && (len(graph.lent) > 0 || w.mayBorrow()) {
		settle()
	}
	woken := w.woken
	graph.mu.Unlock()
	if !woken {
		defer context.AfterFunc(ctx, func() { w.giveUp(ctx.Err()) })()
	}
	w.asleep.Lock()
	return w.err
}

func (w *waiter) giveUp(err error) {
	graph.mu.Lock()
	defer graph.mu.Unlock()
	if w.wants != nil {
		w.err = err
		w.leaveQueue()
		w.wakeIfReady()
	}
}

func (w *waiter) leaveQueue() {
	l := w.wants
	if i := slices.Index(l.queue, w); i == 0 {
		l.queue[0], l.queue = nil, l.queue[1:]
	} else {
		l.queue = slices.Delete(l.queue, i, i+1)
	}
	w.wants = nil
}

func (w *waiter) grant() {
	l := w.wants
	if l.holders = append(l.holders, w.id); len(l.holders) > 1 {
		graph.lent[l] = true
	}
	w.leaveQueue()
	w.wakeIfReady()
}

func (w *waiter) wakeIfReady() {
	if w.woken || len(w.blockers()) > 0 {
		return
	}
	unlist := func(id goroutine.ID) {
		if graph.waits[id] = slices.DeleteFunc(graph.waits[id], func(v *waiter) bool { return v == w }); len(graph.waits[id]) == 0 {
			delete(graph.waits, id)
		}
	}
	unlist(w.id)
	for _, loan := range w.loans {
		unlist(loan.lender)
	}
	w.woken = true
	w.asleep.Unlock()
}

func (l *Lock) releaseSlow(id goroutine.ID) {
	graph.mu.Lock()
	defer graph.mu.Unlock()
	wasLent := len(graph.lent) > 0
	last := len(l.holders) - 1
	for l.holders[last] != id {
		last--
	}
	if l.holders = slices.Delete(l.holders, last, last+1); len(l.holders) <= 1 {
		delete(graph.lent, l)
	}
	switch {
	case len(l.holders) > 0:
	case len(l.queue) > 0:
		l.queue[0].grant()
	default:
		delete(graph.inflated, l)
		l.word.Store(0)
	}
	// Without a borrowed lock, the new holder runs at once and so is in no cycle.
	if wasLent {
		settle()
	}
}

// worksFor reports whether the goroutine id cannot go on before w does.
func (w *waiter) worksFor(id goroutine.ID) bool {
	return id == w.id || slices.ContainsFunc(w.loans, func(l *Loan) bool { return l.lender == id && !l.ended.Load() })
}

// blockers returns the goroutines that w waits for.
func (w *waiter) blockers() []goroutine.ID {
	if w.wants != nil {
		return append(w.borrowers(), w.wants.holder())
	}
	return w.borrowers()
}

// borrowers returns the goroutines that have locks of w.
func (w *waiter) borrowers() (ids []goroutine.ID) {
	for l := range graph.lent {
		if l.holder() != w.id && slices.Contains(l.holders, w.id) {
			ids = append(ids, l.holder())
		}
	}
	return ids
}

// mayBorrow reports whether the holder of the lock that w wants is stuck behind w.
func (w *waiter) mayBorrow() bool {
	// A borrower must be able to run at once. Otherwise two waiters could borrow from
	// each other, and each wait for the other to give back.
	if w.wants == nil || len(w.borrowers()) > 0 {
		return false
	}
	reached := []goroutine.ID{w.wants.holder()}
	for i := 0; i < len(reached); i++ {
		if w.worksFor(reached[i]) {
			return true
		}
		for _, v := range graph.waits[reached[i]] {
			if !v.worksFor(reached[i]) {
				continue
			}
			for _, id := range v.blockers() {
				if !slices.Contains(reached, id) {
					reached = append(reached, id)
				}
			}
		}
	}
	return false
}

// settle wakes those who have their locks back, and breaks all cycles.
func settle() {
	for {
		// Only the waiters of a holder can be in a cycle, or lack a lock of their own.
		var candidates []*waiter
		for l := range graph.inflated {
			for _, id := range l.holders {
				candidates = append(candidates, graph.waits[id]...)
			}
		}
		var borrower *waiter
		for _, w := range candidates {
			if w.wakeIfReady(); w.mayBorrow() {
				if borrower = w; w.borrowsUnnoticed() {
					break
				}
			}
		}
		if borrower == nil {
			return
		}
		borrower.grant()
	}
}

// borrowsUnnoticed reports whether w would interrupt no script but one that called it.
func (w *waiter) borrowsUnnoticed() bool {
	holder := w.wants.holder()
	return w.worksFor(holder) ||
		slices.ContainsFunc(graph.waits[holder], func(v *waiter) bool { return v.id == holder && v.phase == Starting })
}
