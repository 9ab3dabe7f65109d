package profiler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

const (
	// manyShapes is the number of shapes whose tests take longer than the access.
	manyShapes = 5
	// costlyCall is the share of the time from which a line's calls are worth a remark.
	costlyCall = 0.03
	// costlyMixture is the same for code that is meant to take values of any type.
	costlyMixture = 0.10
	// warmUp is how long a function may be interpreted without anything being wrong.
	warmUp = 80 * time.Millisecond
	// One failed speculation costs up to some hundred deoptimizations in each piece of code
	// that made it, until that is replaced. These are more than that.
	manyDeopts, manyCodes = 2000, 3
	// deoptCost is roughly the time of one, with the interpreting that follows.
	deoptCost = 2 * time.Microsecond
)

// examine returns what kept a line slow, in sentences.
func (r *report) examine(l *lineTime) (findings []string) {
	f, d := r.functions[l.proto], r.record.deopts[l.line]
	own := l.spent
	for _, spent := range l.inGo {
		own -= spent
	}
	warm, inHotFunction := r.share(own) >= warmLine, r.share(f.spent) >= hotFunction
	const retyped = 1<<feedback.OperandType | 1<<feedback.ResultType
	if 2*own >= l.spent && (warm || inHotFunction && d != nil && d.reasons&retyped != 0) {
		findings = append(findings, typeChange(l.line, r.share(own) >= costlyMixture))
	}
	shapes := l.first(tooManyShapes)
	if warm {
		findings = append(findings, shapes)
	}
	if r.share(own) >= costlyCall && shapes == "" {
		findings = append(findings, cmp.Or(l.first(tooManyCallees), r.inlineFailure(l.line)))
	}
	if d != nil && (warm || inHotFunction) && r.repeated(d) {
		findings = append(findings, d.explain(l.line))
	}
	if !f.explained {
		f.explained = true
		findings = append(findings, r.stayedInterpreted(l.proto))
	}
	return slices.DeleteFunc(findings, func(text string) bool { return text == "" })
}

// instructions yields those of the line.
func (l line) instructions(yield func(stackmap.Position) bool) {
	for pc := range bytecode.PC(len(l.proto.Instrs)) {
		if l.proto.Source.Line(pc) == l.number && !yield(stackmap.Position{Proto: l.proto, PC: pc}) {
			return
		}
	}
}

// first returns the first thing that find says of an instruction of l that has an inline cache.
func (l line) first(find func(at stackmap.Position, site *object.InlineCache) string) string {
	for at := range l.instructions {
		if site := at.Proto.Instrs[at.PC].CacheIfAny(); site != nil {
			if text := find(at, site); text != "" {
				return text
			}
		}
	}
	return ""
}

func tooManyShapes(at stackmap.Position, site *object.InlineCache) string {
	in := at.Proto.Source.Code[at.PC]
	if in.Op != bytecode.GetField && in.Op != bytecode.Self && in.Op != bytecode.SetField {
		return ""
	}
	count := fmt.Sprint(site.Paths.Size())
	if site.Paths.Megamorphic() {
		count = fmt.Sprint("more than ", feedback.MaxCases)
	} else if site.Paths.Size() < manyShapes {
		return ""
	}
	key := at.Proto.Source.Constants[in.D].Text
	if in.Op == bytecode.Self {
		return fmt.Sprintf("Too many table shapes: method '%s' is called on %s kinds of object.", key, count)
	}
	return fmt.Sprintf("Too many table shapes: field '%s' is used on %s kinds of table. Give them the same keys, in the same order.", key, count)
}

func tooManyCallees(at stackmap.Position, site *object.InlineCache) string {
	if !site.Targets.Megamorphic() {
		return ""
	}
	return fmt.Sprintf("%s is not inlined: it goes to more than %d different functions.", callAt(at, ""), feedback.MaxCases)
}

// callAt names the call that an instruction makes, by its own name for the callee if it has one.
func callAt(at stackmap.Position, callee string) string {
	if in := at.Proto.Source.Code[at.PC]; in.Op == bytecode.Call || in.Op == bytecode.TailCall {
		if _, name, _ := at.Proto.Source.OperandName(at.PC, in.A); name != "" && name != "?" && name != "pcall" && name != "xpcall" {
			callee = name
		}
	}
	if callee == "" {
		return "The call"
	}
	return "The call of '" + callee + "'"
}

var inlineFailures = [...]string{
	stackmap.OpenArguments:  "it passes very many arguments, or a number that varies, as '...' or a call in the last place can",
	stackmap.TooDeep:        "it is too deep inside other inlined calls",
	stackmap.Recursive:      "the function is already running, as in recursion",
	stackmap.CalleeTooLarge: "the function is too large",
	stackmap.CallerTooLarge: "the code around it is too large already",
}

// inlineFailure explains a call that the code which ran at l did not inline.
func (r *report) inlineFailure(l line) string {
	for _, code := range slices.Backward(r.record.ran[l]) {
		for _, failure := range code.LineTable.FailedInlines {
			if lineAt(failure.Position) != l {
				continue
			}
			// Little can be done about recursion, so once is enough.
			if recursive := failure.Why == stackmap.Recursive; !recursive || !r.toldOfRecursion {
				r.toldOfRecursion = r.toldOfRecursion || recursive
				return fmt.Sprintf("%s is not inlined: %s.", callAt(failure.Position, luaFunction(failure.Callee).name), inlineFailures[failure.Why])
			}
		}
	}
	return ""
}

var deoptReasons = [feedback.NumReasons]string{
	feedback.Unreached:      "a branch ran for the first time",
	feedback.OperandType:    "an operand had a new type",
	feedback.ResultType:     "a variable, a field or a call gave a new type",
	feedback.Shape:          "a table had a new shape",
	feedback.Metatable:      "a metatable changed",
	feedback.CallTarget:     "a call went to a new function",
	feedback.OtherClass:     "a class was not its own __index",
	feedback.OtherClosure:   "a recursive call went to another closure",
	feedback.Bounds:         "an index was outside the array or string",
	feedback.ValueCount:     "a call or '...' gave a new number of values",
	feedback.Domain:         "a value was unusual, such as a negative divisor",
	feedback.FieldStore:     "a field got a new kind of value",
	feedback.CoroutineState: "a coroutine could not be resumed or could not yield",
	feedback.Invalidated:    "a field or a variable that had been stable changed",
	feedback.Debugger:       "a hook, the debugger or the debug library needed the function",
	feedback.Collector:      "a finalizer ran or a weak table was cleared",
	feedback.Caught:         "pcall caught an error",
	feedback.General:        "an error was raised, or an operation was as rare",
	feedback.Stress:         "--stress forced it",
}

// repeated reports whether d is more than any program has as it warms up.
func (r *report) repeated(d *deopts) bool {
	const routine = 1<<feedback.Unreached | 1<<feedback.Invalidated
	costly := d.count >= manyDeopts && r.share(time.Duration(d.count)*deoptCost) >= warmLine
	return d.reasons&^routine != 0 && (costly || len(d.codes) >= manyCodes)
}

func (d *deopts) explain(l line) string {
	all := d.reasons
	for at := range l.instructions {
		if site := at.Proto.Instrs[at.PC].CacheIfAny(); site != nil {
			all |= site.Failures.Reasons()
		}
	}
	var reasons []string
	for reason := range feedback.NumReasons {
		if all.Has(reason) {
			reasons = append(reasons, cmp.Or(deoptReasons[reason], reason.String()))
		}
	}
	return fmt.Sprintf("Machine code fell back to the interpreter here %d times: %s.", d.count, strings.Join(reasons, "; "))
}

// stayedInterpreted explains a hot function that ran mostly in the interpreter.
func (r *report) stayedInterpreted(p *object.Proto) string {
	const oftenReplaced = 4
	f, h := r.functions[p], &p.History
	if r.share(f.interpreted) < hotFunction || f.interpreted < f.optimized {
		return ""
	}
	var why string
	switch {
	case h.Declined.Load() != nil:
		reason, _, _ := strings.Cut((*h.Declined.Load()).Error(), "\n")
		why = "it cannot be compiled (" + reason + ")"
	case h.Deopts.Load() >= oftenReplaced:
		why = fmt.Sprintf("its machine code was thrown away %d times", h.Deopts.Load())
	case f.interpreted < warmUp:
		return ""
	case h.Compilations.Load() == 0 && !h.Busy.Load() && f.optimized == 0:
		why = "it made too few calls and loop iterations to be compiled, or a hook or a breakpoint was set"
	default:
		why = "it was waiting for the compiler, or kept falling back from machine code"
	}
	return fmt.Sprintf("This function stayed interpreted for %s of the time: %s.", r.percent(f.interpreted), why)
}
