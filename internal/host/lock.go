package host

import (
	"context"
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// The lock of an Isolate is one atomic word. Locking swaps it to running and returns the
// old value, and unlocking stores that back. A goroutine that cannot swap gets ErrBusy
// at once: to wait would turn a host's mistake into a deadlock.
//
// A Go function that a script calls must be able to use the State, although the script's
// call has not returned. It may do so from another goroutine, so the lock cannot go by
// goroutine. Instead the word holds a re-entry token while the function runs: a number
// that is new for each call, and that the function's context carries too.
//
//	st.Run(ctx, prog)           idle → running
//	  the script calls f(ctx')  running → 7, and ctx' carries 7
//	    g.Call(ctx')            7 → running → 7
//	    g.Call(ctx)             ErrBusy: ctx has no token
//	    t.Get("x")              7 → running → 7; it runs no Lua, so any token will do
//	  f returns                 7 → running
//	Run returns                 running → idle
//
// No token is used twice, so a context that f has kept cannot enter a later call.

// A Token is a value of the lock word.
type Token uint64

const (
	idle Token = iota
	running
	parked // free, in a Pool
	closed
	// firstToken and all above it are re-entry tokens.
	firstToken
)

func (s *Isolate) swapLock(from, to Token) bool {
	return s.lock.CompareAndSwap(uint64(from), uint64(to))
}

// lockError says why the lock could not be taken.
func (s *Isolate) lockError() error {
	switch Token(s.lock.Load()) {
	case closed:
		return ErrClosed
	case parked:
		return errParked
	}
	return ErrBusy
}

// TryLock locks an idle State. The caller must follow it with UnlockIfOpen.
func (s *Isolate) TryLock() bool { return s.swapLock(idle, running) }

// UnlockIfOpen makes the State idle again, unless it has been closed.
func (s *Isolate) UnlockIfOpen() {
	if !s.Closed() {
		s.Unlock(idle)
	}
}

// lockToRun locks in order to run Lua. If a Go function is running, ctx must come from it.
func (s *Isolate) lockToRun(ctx context.Context) (Token, error) {
	if s.swapLock(idle, running) {
		return idle, nil
	}
	if c, ok := ctx.Value(s).(*reentryContext); ok && s.swapLock(c.token, running) {
		return c.token, nil
	}
	return 0, s.lockError()
}

// LockForAccess locks in order to read or write values, which needs no context. It returns
// the value to unlock to, and the context to use.
func (s *Isolate) LockForAccess() (Token, context.Context, error) {
	if old := Token(s.lock.Load()); (old == idle || old >= firstToken) && s.swapLock(old, running) {
		return old, s.Context(), nil
	}
	return 0, nil, s.lockError()
}

// Unlock sets the lock word, usually to what it was before locking.
func (s *Isolate) Unlock(to Token) { s.lock.Store(uint64(to)) }

// A reentryContext is the context of one call of a Go function.
type reentryContext struct {
	context.Context
	isolate uint64 // its id
	token   Token
}

// Value takes an Isolate as a key, so that a chain of calls through several States
// finds the innermost token of each.
func (c *reentryContext) Value(key any) any {
	if s, ok := key.(*Isolate); ok && s.id == c.isolate {
		return c
	} else if n, ok := key.(*nesting); ok {
		*n++
	}
	return c.Context.Value(key)
}

// A nesting is a key that no context has, and that counts the reentryContexts that it passes.
type nesting int

// Nesting returns the number of calls from scripts to Go functions that ctx has come through.
func Nesting(ctx context.Context) int {
	var n nesting
	ctx.Value(&n)
	return int(n)
}

// NextToken returns the token that the next BeginReentry will. A function's arguments
// need it, and are converted first.
func (s *Isolate) NextToken() Token { return s.lastToken + 1 }

// ReentryContext returns the context that carries token.
func (s *Isolate) ReentryContext(token Token) context.Context {
	ctx := s.Context()
	if lent := s.LendLocks(); lent != nil {
		s.endLoans(token) // of a call that failed in its arguments
		ctx, s.lent = lent, append(s.lent, lentLocks{token, lent})
	}
	return &reentryContext{ctx, s.id, token}
}

// BeginReentry puts a new token in the lock, for the Go function about to run. The caller
// must defer EndReentry.
func (s *Isolate) BeginReentry() Token {
	s.MayTakeLong()
	s.FlushStdout()
	s.lastToken++
	token := s.lastToken
	s.Unlock(token)
	return token
}

// EndReentry takes the lock back. It waits for any goroutine that the function left inside.
func (s *Isolate) EndReentry(token Token) {
	for !s.swapLock(token, running) {
		// A nested call that ended its goroutine has closed the State. Unwind this one too.
		if Token(s.lock.Load()) == closed && s.swapLock(closed, running) {
			panic(vm.Abandoned{})
		}
		time.Sleep(50 * time.Microsecond)
	}
	if len(s.lent) > 0 {
		s.endLoans(token)
	}
}
