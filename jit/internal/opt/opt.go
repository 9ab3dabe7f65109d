// Package opt holds the passes over the SSA form.
//
// Compiling counts as running time, so each pass is a sweep or two over the blocks
// in the order of ir.Analyze, with tables indexed by ID. No pass moves a load or a
// guard: the builder peels inner loops, and value numbering then finds the
// invariant ones in the peeled iteration.
package opt

import (
	"fmt"
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Options are aids to testing and debugging. The zero value runs every pass.
type Options struct {
	// Verify checks the input, and the result of each pass.
	Verify bool
	// Dump, if set, is called with "input" and then after each pass.
	Dump func(pass string, f *ir.Func)
	// Disabled names passes to leave out. None is needed for correct code.
	Disabled []string
	// Vectors is what the CPU offers.
	Vectors ir.VectorUnit
}

var passes = []struct {
	name string
	run  func(*unit)
}{
	{"phis", removePhis},
	{"fold", fold},
	{"cse", numberValues},
	// Sharing a load with the peeled iteration makes its phi redundant.
	{"phis", removePhis},
	// Ranges must see Div and Rem before they are expanded.
	{"ranges", applyRanges},
	{"phis", removePhis},
	{"strength", reduceStrength},
	{"cse", numberValues},
	// A dead use would keep a value from becoming a float, and a block from being empty.
	{"deadcode", removeDeadCode},
	{"floats", retypeFloats},
	{"licm", hoistInvariants},
	// No pass that shares or folds values may follow, as those know nothing of scales.
	{"addresses", scaleAddresses},
	{"blocks", simplifyBlocks},
	// These three look for their loops' blocks in one piece. The last removes the marks that all go by.
	{"carry", carryStores},
	{"vectors", vectorizeLoops},
	{"counted", stripMineLoops},
	// Kernels are made of paths, so branches stay until here.
	{"selects", formSelects},
}

// forLongLoops is the passes that most functions have no use for, and need no analysis for.
var forLongLoops = []string{"carry", "vectors", "counted"}

// Passes returns the names that Options.Disabled accepts, sorted.
func Passes() []string {
	var names []string
	for _, p := range passes {
		names = append(names, p.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Run optimizes f in place, and with it the Envs of its frame states. It leaves critical
// edges in no particular form, so a back end calls ir.Analyze again.
func Run(f *ir.Func, opt Options) error {
	for _, name := range opt.Disabled {
		if !slices.Contains(Passes(), name) {
			return fmt.Errorf("unknown pass %q, want one of %v", name, Passes())
		}
	}
	if err := opt.inspect(f, "input"); err != nil {
		return fmt.Errorf("%s: input: %w", f.Name, err)
	}
	u := newUnit(f)
	u.vectors = opt.Vectors
	defer u.lasting.Release()
	for _, p := range passes {
		if slices.Contains(opt.Disabled, p.name) {
			continue
		}
		if u.hasMarks || !slices.Contains(forLongLoops, p.name) {
			u.analyze()
			p.run(u)
		}
		u.scratch.Release()
		if err := opt.inspect(f, p.name); err != nil {
			return fmt.Errorf("%s: after %s: %w", f.Name, p.name, err)
		}
	}
	return nil
}

func (opt *Options) inspect(f *ir.Func, pass string) error {
	if opt.Dump != nil {
		opt.Dump(pass, f)
	}
	if opt.Verify {
		return ir.Verify(f)
	}
	return nil
}
