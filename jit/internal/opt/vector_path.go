package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A path is one way through the body of a loop, as straight-line code.
type path struct {
	*longLoop
	// values has all that it does, in order. A Branch among them is a check that the path is taken.
	values []*ir.Value
	taken  map[*ir.Value]ir.Cond // what holds at each Guard and Branch
	// known has what a phi or a tag is on this path.
	known map[*ir.Value]*ir.Value
	// selects has, for a phi after two arms that only compute, the Select that gives the same.
	selects map[*ir.Value]*ir.Value
}

// A guess settles the branches that go both ways.
type guess struct{ ints, appends bool }

const maxPathValues = 160

// paths returns the ones that are likely to be worth a kernel, the likeliest first.
func (l *longLoop) paths() (paths []*path) {
	for _, g := range [...]guess{{}, {appends: true}, {ints: true}, {ints: true, appends: true}} {
		p := &path{longLoop: l, taken: map[*ir.Value]ir.Cond{}, known: map[*ir.Value]*ir.Value{}, selects: map[*ir.Value]*ir.Value{}}
		guessed, ok := p.follow(g)
		if ok && !slices.ContainsFunc(paths, func(q *path) bool { return slices.Equal(p.values, q.values) }) {
			paths = append(paths, p)
		}
		if !guessed {
			break
		}
	}
	return paths
}

// resolve returns what v is on this path.
func (p *path) resolve(v *ir.Value) *ir.Value {
	for p.known[v] != nil {
		v = p.known[v]
	}
	if s := p.selects[v]; s != nil {
		return s
	}
	return v
}

// follow finds the path, and reports whether g mattered.
func (p *path) follow(g guess) (guessed, ok bool) {
	for b := p.Header; len(p.values) < maxPathValues && p.u.flow.LoopOf(b) == p.Loop; {
		for _, v := range b.Values[len(b.Phis()) : len(b.Values)-1] {
			if p.add(v); !fitsKernel(v) && v != p.mark && v != p.poll {
				return guessed, false
			}
		}
		if b == p.latch {
			return guessed, true
		}
		way := 0
		if branch := b.Terminator(); branch.Op == ir.Branch {
			var known bool
			if way, known = p.likelyWay(branch); !known {
				way, known = p.guessWay(branch, g)
				guessed = guessed || known
			}
			if !known {
				if b = p.flatten(branch); b == nil {
					return guessed, false
				}
				continue
			}
			p.values = append(p.values, branch)
			p.learn(branch, branch.Cond^ir.Cond(way))
		}
		next := b.Succs[way]
		if !p.has(next) {
			break
		}
		for _, phi := range next.Phis() {
			p.known[phi] = phi.Args[slices.Index(next.Preds, b)]
		}
		b = next
	}
	return guessed, false
}

// fitsKernel is a first test, which spares most loops a closer look.
func fitsKernel(v *ir.Value) bool {
	switch v.Op {
	case ir.Guard, ir.Barrier, ir.Charge:
		return true
	}
	return v.Op.Has(ir.Pure|ir.Reads) && v.Memory != ir.Acquire || v.Region != ir.Anywhere
}

func (p *path) add(v *ir.Value) {
	if p.values = append(p.values, v); v.Op == ir.Guard {
		p.learn(v, v.Cond)
	}
}

func (p *path) learn(check *ir.Value, cond ir.Cond) {
	p.taken[check] = cond
	x, y := p.resolve(check.Args[0]), p.resolve(check.Args[1])
	if x.Region != ir.Tags || !p.defines(x) || !y.IsConst() {
		return
	}
	// The kernel or the set-up checks what is known of a tag, where it is loaded.
	if cond == ir.Eq {
		p.known[x] = y
	} else if cond == ir.Ne && object.Tag(y.Aux) == object.TagTable { // before a store to a row of mixed numbers
		p.known[x] = p.u.f.Const(int64(object.TagFloat))
	}
}

// likelyWay returns the index of the successor that branch takes, if that is known or the other is rare.
func (p *path) likelyWay(branch *ir.Value) (way int, ok bool) {
	isLikely := func(b *ir.Block) bool { return p.has(b) && !b.Cold }
	first, second := isLikely(branch.Block.Succs[0]), isLikely(branch.Block.Succs[1])
	if holds, known := Holds(branch.Cond, p.resolve(branch.Args[0]), p.resolve(branch.Args[1])); known {
		first, second = holds, !holds
	}
	return wayOf(first), first != second
}

func wayOf(holds bool) int {
	if holds {
		return 0
	}
	return 1
}

func (p *path) guessWay(branch *ir.Value, g guess) (way int, ok bool) {
	x, y := p.resolve(branch.Args[0]), p.resolve(branch.Args[1])
	switch tag := object.Tag(y.Aux); {
	case branch.Cond == ir.Below && y.Region == ir.Lengths:
		return wayOf(!g.appends), true
	case branch.Cond == ir.Eq && y.IsConst() && tag.Summary() != object.Mixed && (x.Region == ir.Tags || x.Op == ir.Phi):
		return wayOf(g.ints == (tag == object.TagInt)), true
	}
	return 0, false
}

// flatten takes both arms of branch into the path if they only compute, and returns where they meet, or nil.
func (p *path) flatten(branch *ir.Value) *ir.Block {
	arms := branch.Block.Succs
	for _, arm := range arms {
		if len(arm.Succs) != 1 || arm.Succs[0] != arms[0].Succs[0] ||
			slices.ContainsFunc(arm.Values, func(v *ir.Value) bool { return !v.Op.Has(ir.Pure | ir.Terminates) }) {
			return nil
		}
	}
	join := arms[0].Succs[0]
	for _, phi := range join.Phis() {
		yes, no := phi.Args[slices.Index(join.Preds, arms[0])], phi.Args[slices.Index(join.Preds, arms[1])]
		if p.resolve(yes) == p.resolve(no) {
			p.known[phi] = yes
			continue
		}
		// It stands in no block's list, and unlike a real Select it may be of floats.
		s := p.u.f.NewValue(ir.Select, phi.Type, 0, branch.Args[0], branch.Args[1], yes, no)
		s.Cond, s.Block, p.selects[phi] = branch.Cond, join, s
	}
	return join
}
