package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// retypeFloats keeps floats out of word registers. A payload is loaded and merged
// as a word, but a frame state or a Store64 takes a float as well as its bits. So a web of
// loads and phis becomes floats if it meets a float and nothing needs it as a word.
//
//	v1 = load64 v0
//	f2 = bitstofloat v1     becomes     f1 = load64 v0
func retypeFloats(u *unit) {
	w := webs{unit: u, nodes: arena.Table[webNode](&u.scratch, u.f.NumValues())}
	if !w.skipConversions() {
		return
	}
	w.connect()
	w.retype()
	removeDeadCode(u)
}

type webs struct {
	*unit
	nodes []webNode // by ID, a union-find forest
}

type webNode struct {
	parent *webNode
	// These two are of the value alone.
	usedAsWord, used bool
	// These two are of the whole web, and kept in its root.
	meetsFloat, staysWord bool
}

func (w *webs) root(v *ir.Value) *webNode {
	n := &w.nodes[v.ID]
	for n.parent != nil {
		if n.parent.parent != nil {
			n.parent = n.parent.parent
		}
		n = n.parent
	}
	return n
}

func isConversion(v *ir.Value) bool { return v.Op == ir.FloatBits || v.Op == ir.BitsToFloat }

// skipConversions has stores and frame states look through conversions, and notes how
// values are used. It reports whether there is any conversion.
func (w *webs) skipConversions() (found bool) {
	for _, b := range w.f.Blocks {
		for _, v := range b.Values {
			found = found || isConversion(v)
			for i, arg := range v.Args {
				w.nodes[arg.ID].used = true
				switch {
				case v.Op == ir.Store64 && i == 0:
					if arg.Op == ir.FloatBits {
						v.Args[0] = arg.Args[0]
					}
				case v.Op == ir.BitsToFloat:
					w.nodes[arg.ID].meetsFloat = true
				case v.Op != ir.Phi:
					w.nodes[arg.ID].usedAsWord = true
				}
			}
		}
	}
	if !found {
		return false
	}
	for _, e := range w.envs {
		for i, v := range e.Values {
			// A float that is used anyway is cheaper to keep than its bits as well.
			if v.Op == ir.FloatBits || v.Op == ir.BitsToFloat && !w.nodes[v.ID].used && v.Args[0].Op != ir.Context {
				e.Values[i] = v.Args[0]
			}
		}
	}
	return true
}

// mayRetype reports whether v could as well be a float, as far as its own uses go.
func (w *webs) mayRetype(v *ir.Value) bool {
	return (v.Op == ir.Phi || v.Op == ir.Load64) && v.Type == ir.Word && !w.nodes[v.ID].usedAsWord
}

// connect joins each word phi with its arguments. A word that enters a loop is left
// out of the web, as converting it once costs less than converting in the loop.
func (w *webs) connect() {
	for _, b := range w.f.Blocks {
		loop := w.flow.LoopOf(b)
		for _, phi := range b.Phis() {
			if phi.Type != ir.Word {
				continue
			}
			web := w.root(phi)
			web.staysWord = web.staysWord || !w.mayRetype(phi)
			for i, arg := range phi.Args {
				switch {
				case arg.Op == ir.FloatBits:
					web.meetsFloat = true
				case w.mayRetype(arg):
					if other := w.root(arg); other != web {
						other.parent = web
						web.meetsFloat = web.meetsFloat || other.meetsFloat
						web.staysWord = web.staysWord || other.staysWord
					}
				case !arg.IsConst() && (i > 0 || loop == nil || loop.Header != b):
					web.staysWord = true
				}
			}
		}
	}
}

func (w *webs) retype() {
	for _, b := range w.f.Blocks {
		for _, v := range b.Values {
			if w.mayRetype(v) {
				if web := w.root(v); web.meetsFloat && !web.staysWord {
					v.Type = ir.Float
				}
			} else if v.Op == ir.BitsToFloat && v.Args[0].Type == ir.Float {
				w.replace(v, v.Args[0])
			} else if v.Op == ir.BitsToFloat && w.canReload(v) {
				load := v.Args[0]
				v.Op, v.Args, v.Aux, v.Memory, v.Region = load.Op, append(w.f.NewList(len(load.Args))[:0], load.Args...), load.Aux, load.Memory, load.Region
			}
		}
	}
	for _, b := range w.f.Blocks {
		for _, phi := range b.Phis() {
			for i, arg := range phi.Args {
				if arg.Type != phi.Type {
					phi.Args[i] = w.asFloat(arg, b.Preds[i])
				}
			}
		}
	}
	w.applyReplacements()
}

// canReload reports whether the conversion v can instead repeat the load of its argument, which has to stay a word. That is
// how a number of either type is used, and a float comes sooner from memory than from a word register.
func (w *webs) canReload(v *ir.Value) bool {
	const farthest = 40
	load, b := v.Args[0], v.Block
	if load.Op != ir.Load64 || load.Memory == ir.Acquire || b.Cold {
		return false
	}
	before := b.Values[:slices.Index(b.Values, v)]
	for distance := 0; distance < farthest; distance++ {
		if len(before) == 0 {
			if len(b.Preds) != 1 {
				return false
			}
			b = b.Preds[0]
			before = b.Values
		}
		last := before[len(before)-1]
		if before = before[:len(before)-1]; last == load || last.Op.Has(ir.Writes|ir.RunsCode|ir.Leaf) {
			return last == load
		}
	}
	return false
}

// asFloat returns the float with the bits v, for use at the end of b.
func (w *webs) asFloat(v *ir.Value, b *ir.Block) *ir.Value {
	x := Fold(w.f, ir.BitsToFloat, 0, v)
	if x == nil {
		x = w.f.NewValue(ir.BitsToFloat, ir.Float, 0, v)
		appendBeforeTerminator(b, x)
	}
	return x
}

func appendBeforeTerminator(b *ir.Block, v *ir.Value) {
	v.Block = b
	b.Values = slices.Insert(b.Values, len(b.Values)-1, v)
}
