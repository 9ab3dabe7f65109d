package locks

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
)

// A Loan says that a goroutine waits for work that may run on others. That work may
// take the goroutine's locks. A Loan is a context, by which Acquire finds it.
type Loan struct {
	context.Context
	lender      goroutine.ID
	used, ended atomic.Bool
}

type loanKey struct{}

// Lend returns a Loan of the locks of lender, which must End it.
func Lend(ctx context.Context, lender goroutine.ID) *Loan { return &Loan{Context: ctx, lender: lender} }

// Value implements context.Context.
func (l *Loan) Value(key any) any {
	if key == (loanKey{}) {
		return l
	}
	return l.Context.Value(key)
}

// End ends the Loan, and waits until the lender has its locks back. l may be nil.
func (l *Loan) End() {
	// A borrower sets used and then reads ended, so one of the two sees the other.
	if l == nil || l.ended.Swap(true) || !l.used.Load() {
		return
	}
	graph.mu.Lock()
	_ = (&waiter{id: l.lender}).wait(context.Background()) // only a context makes it fail
}

// A Worker is a goroutine that works for one lender after another, and gets no context from them.
type Worker struct{ Loan atomic.Pointer[Loan] }

var workers sync.Map // from goroutine.ID to *Worker

// Run makes the caller that goroutine for as long as work runs.
func (w *Worker) Run(work func()) {
	id := goroutine.Current()
	workers.Store(id, w)
	defer workers.Delete(id)
	work()
}

// loansTo returns the Loans under which the goroutine id runs a call with ctx.
func loansTo(ctx context.Context, id goroutine.ID) (loans []*Loan) {
	add := func(l *Loan) {
		for ; l != nil; l, _ = l.Context.Value(loanKey{}).(*Loan) {
			l.used.Store(true)
			loans = append(loans, l)
		}
	}
	l, _ := ctx.Value(loanKey{}).(*Loan)
	add(l)
	if w, ok := workers.Load(id); ok {
		add(w.(*Worker).Loan.Load())
	}
	return loans
}
