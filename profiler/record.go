package profiler

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A record is the vm.Recorder of a Profile.
//
// A sample has two halves. At a tick, the sampler reads which line machine code is at,
// with the functions inlined around it. The callers can be read only at the next runtime
// call, and the function may have returned by then. So its time is kept pending until a
// stack has that function again, and is attributed to that stack.
type record struct {
	calls   []call
	ids     map[call]uint32 // indexes in calls
	samples []*sample
	byStack map[stackKey]*sample
	pending map[*object.Proto][]pendingTime // by the function that was compiled
	callers map[*object.Proto]stackKey      // that such a function last had

	ran    map[line][]*stackmap.Code // the instrumented code that was sampled at each line
	deopts map[line]*deopts
}

// A call is a frame of a stack.
type call struct {
	stackmap.Position
	optimized bool
	inlined   bool // into the next call
}

// A stackKey is the ids of calls, innermost first, as varints.
type stackKey string

// A sample is the time spent with one stack.
type sample struct {
	stack stackKey
	count int64
	spent time.Duration
}

type pendingTime struct {
	frame *stackmap.VirtualFrame
	count int64
	spent time.Duration
}

// A line is a line of a Lua function.
type line struct {
	proto  *object.Proto
	number int
}

func lineAt(at stackmap.Position) line { return line{at.Proto, at.Line()} }

// deopts counts the deoptimizations at a line.
type deopts struct {
	count   int
	reasons feedback.Reasons
	codes   []*stackmap.Code
}

func newRecord() *record {
	return &record{
		ids: map[call]uint32{}, byStack: map[stackKey]*sample{},
		pending: map[*object.Proto][]pendingTime{}, callers: map[*object.Proto]stackKey{},
		ran: map[line][]*stackmap.Code{}, deopts: map[line]*deopts{},
	}
}

// Sample implements vm.Recorder.
func (r *record) Sample(stack []vm.Call, sampled vm.InstrumentedLine, spent time.Duration) (more bool) {
	switch {
	case spent == 0:
	case sampled.Code == nil:
		r.add(r.keyOf(stack), 1, spent)
	default:
		r.hold(sampled, spent)
	}
	for i := 0; i < len(stack) && len(r.pending) > 0; i++ {
		p := stack[i].Proto
		if code := stack[i].Code; code != nil {
			p = code.Proto
		}
		if !stack[i].Inlined && r.pending[p] != nil {
			r.callers[p] = r.keyOf(stack[i+1:])
			r.attribute(p)
		}
	}
	if sampled.Code != nil {
		return r.pending[sampled.Code.Proto] != nil
	}
	return spent == 0 && len(r.pending) > 0
}

func (r *record) hold(sampled vm.InstrumentedLine, spent time.Duration) {
	if at := lineAt(sampled.Frame.Position); !slices.Contains(r.ran[at], sampled.Code) {
		r.ran[at] = append(r.ran[at], sampled.Code)
	}
	list := r.pending[sampled.Code.Proto]
	i := slices.IndexFunc(list, func(w pendingTime) bool { return w.frame == sampled.Frame })
	if i < 0 {
		i, list = len(list), append(list, pendingTime{frame: sampled.Frame})
	}
	list[i].count++
	list[i].spent += spent
	r.pending[sampled.Code.Proto] = list
}

// attribute puts the pending time of p below its latest callers.
func (r *record) attribute(p *object.Proto) {
	for _, w := range r.pending[p] {
		var key []byte
		for f := w.frame; f != nil; f = f.Parent {
			key = r.appendCall(key, call{f.Position, true, f.Parent != nil})
		}
		r.add(stackKey(key)+r.callers[p], w.count, w.spent)
	}
	delete(r.pending, p)
}

func (r *record) finish() {
	for p := range r.pending {
		r.attribute(p)
	}
}

func (r *record) appendCall(key []byte, c call) []byte {
	id, known := r.ids[c]
	if !known {
		id = uint32(len(r.calls))
		r.ids[c], r.calls = id, append(r.calls, c)
	}
	return binary.AppendUvarint(key, uint64(id))
}

func (r *record) keyOf(stack []vm.Call) stackKey {
	key := make([]byte, 0, 256)
	for _, c := range stack {
		key = r.appendCall(key, call{c.Position, c.Code != nil, c.Inlined})
	}
	return stackKey(key)
}

func (r *record) add(stack stackKey, count int64, spent time.Duration) {
	s := r.byStack[stack]
	if s == nil {
		s = &sample{stack: stack}
		r.byStack[stack], r.samples = s, append(r.samples, s)
	}
	s.count += count
	s.spent += spent
}

// stack returns the calls of s that a script's author knows of. Go functions below
// all Lua frames are the host's entry frames, and a stack that has no Lua at all is empty.
func (r *record) stack(s *sample) (stack []call) {
	lua := 0
	for key := []byte(s.stack); len(key) > 0; {
		id, size := binary.Uvarint(key)
		key = key[size:]
		switch c := r.calls[id]; {
		case !c.Proto.Hidden:
			if stack = append(stack, c); !c.Proto.IsBuiltin {
				lua = len(stack)
			}
		case len(stack) > 0 && !c.inlined:
			stack[len(stack)-1].inlined = false
		}
	}
	return stack[:lua]
}

// Deopt implements vm.Recorder.
func (r *record) Deopt(site *stackmap.Safepoint, why vm.Deopt) {
	at := site.State.SpeculatedAt
	if !why.Reason.IsSpeculation() {
		at = site.State.Frame.Visible().Position
	}
	d := r.deopts[lineAt(at)]
	if d == nil {
		d = new(deopts)
		r.deopts[lineAt(at)] = d
	}
	d.count++
	d.reasons |= 1 << why.Reason
	if !slices.Contains(d.codes, site.Code) {
		d.codes = append(d.codes, site.Code)
	}
}
