package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// vectorizeLoops gives a long loop a way to skip ahead. Now and then, at the top of an iteration, it tries to
// do many of them with an ir.Kernel. The loop itself stays as it is, and does all that is unusual: the
// remainder, a failed check, an append that must grow, the poll that finds no fuel.
//
//	loop: if --wait < 0:
//	        n = min(limit-i, #a-i, #c-i, fuel), rounded down to whole vectors
//	        if n is large, and c[i] is not just past a[i]:
//	          vector c[i..] = a[i..] * x
//	          i += n; charge n
//	      c[i] = a[i] * x, with its checks and its poll
//
// So a kernel needs no frame state, and steps stay exact. It stands for one path through the
// body (vector_path.go). The set-up makes the checks of that path for the first iteration, and cuts n
// so that they hold for all (vector_setup.go). Checks of the elements go in the kernel, which stops before
// a vector that fails one (vector_kernel.go).
func vectorizeLoops(u *unit) {
	if u.vectors.Lanes == 0 {
		return
	}
	changed := false
	for _, l := range u.longLoops() {
		changed = l.vectorize() || changed
	}
	if changed {
		u.flow = nil
	}
}

// These are the iterations that the loop does itself before it tries a kernel.
const (
	// waitAfterKernel is enough for a remainder, and then for an array to grow.
	waitAfterKernel  = 5
	waitAfterRefusal = 32
	// waitForSearch comes first in a loop that its elements may end, as many end soon.
	waitForSearch = 8
)

const maxKernels = 2 // of one loop

func (l *longLoop) vectorize() bool {
	f := l.u.f
	// The set-up reads the phis of a header that does not exist yet, and may come to nothing.
	outer := map[*ir.Value]*ir.Value{}
	for _, phi := range l.Header.Phis() {
		outer[phi] = f.NewValue(ir.Phi, phi.Type, 0, phi.Args...)
	}
	var attempts []*vectorizer
	for _, p := range l.paths() {
		if blocks := len(f.Blocks); len(attempts) < maxKernels {
			if z := newVectorizer(p, outer); z.build() {
				attempts = append(attempts, z)
			} else {
				f.Blocks = f.Blocks[:blocks]
			}
		}
	}
	if len(attempts) == 0 {
		return false
	}

	body, phis := l.Header, slices.Clone(l.Header.Phis())
	l.removeMark()
	header, wrapped := l.wrap()
	header.Values = header.Values[:0]
	for _, phi := range phis {
		header.Append(outer[phi]).Args = wrapped[phi].Args
	}
	left := f.NewValue(ir.Phi, ir.Word, 0)
	left.Block, body.Values = body, slices.Insert(body.Values, 0, left)
	w := writer{f, header}
	wait := w.emit(ir.Phi, ir.Word, 0, w.int(0), left)
	enter := func(from *ir.Block, values map[*ir.Value]*ir.Value, wait *ir.Value) {
		(&writer{f, from}).jump(body)
		for _, phi := range phis {
			phi.Args = append(phi.Args, values[phi])
		}
		left.Args = append(left.Args, wait)
	}
	refused := []*ir.Block{w.branch(ir.Ne, wait, w.int(0))}
	refused[0].Cold = true
	enter(w.block, outer, w.plus(wait, -1))
	for _, z := range attempts {
		for _, b := range refused {
			(&writer{f, b}).jump(z.entry)
		}
		if z.searches {
			wait.Args[0] = w.int(waitForSearch)
		}
		enter(z.block, z.after, w.int(waitAfterKernel))
		refused = z.refused
	}
	none := f.NewBlock()
	for _, b := range refused {
		(&writer{f, b}).jump(none)
	}
	enter(none, outer, w.int(waitAfterRefusal))
	return true
}
