package vm

import "github.com/tycho-lua/tycho/internal/runtime/object"

// An Epoch is a span of time in which no machine code was retired.
//
// Machine code calls other code without telling Go, so a State does not know what is on its
// stack. It holds the Epoch in which it last did know, with the code that it had then. Code
// that is retired later is kept until Go's collector finds that nobody holds that Epoch.
//
// Only the main stack is looked at. A State with coroutines has its units keep all their code.
type Epoch struct {
	Number uint64
	_      *byte // Go allocates small objects without pointers in batches, which die together
}

// codeInUse keeps the machine code that a State's main stack may have frames of.
type codeInUse struct {
	epoch *Epoch // nil until the host's call first enters machine code
	older []*object.Code
}

// holdCode must come before the State enters code from Go. That may have been retired
// since it was looked up, so the Epoch does not cover it.
func (s *State) holdCode(code *object.Code) {
	if u := &s.codeInUse; u.epoch == nil {
		u.epoch, u.older = s.Engine.Epoch.Load(), append(u.older, code)
	}
}

// releaseCode is for when the main stack is empty.
func (s *State) releaseCode() {
	if u := &s.codeInUse; u.epoch != nil {
		if u.epoch != s.Engine.Epoch.Load() {
			clear(s.safepointCache[:]) // or it would keep retired code
		}
		for i := range u.older {
			u.older[i] = nil
		}
		u.epoch, u.older = nil, u.older[:0]
	}
}

// Walking the stack must cost little, however often other programs retire code.
const renewalPeriod, maxRenewedStack = 16, 64 << 10

// renewEpoch lets go of retired code during a long call. It is for a safepoint.
func (s *State) renewEpoch() {
	u, sp := &s.codeInUse, s.spOf(s.Main)
	if u.epoch == nil || s.safepoints%renewalPeriod != 0 || s.Main.Top-sp > maxRenewedStack {
		return
	}
	now := s.Engine.Epoch.Load()
	if now == u.epoch {
		return
	}
	var found []*object.Code
	for f := range s.framesFrom(s.Main, sp) {
		if f.Optimized() && f.inlined.Parent == nil {
			found = append(found, &f.reader.Safepoint.Code.Code)
		}
	}
	u.epoch, u.older = now, found
	clear(s.safepointCache[:])
}
