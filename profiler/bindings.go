package profiler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// costlyBinding is the share of the time from which a binding is worth a remark.
const costlyBinding = 0.05

// A binding is an instruction that has left Lua for a Go function of the host, or for Go data
// that machine code does not reach by itself.
type binding struct {
	stackmap.Position
	builtin *vm.Builtin
}

// bindingAt returns the binding that the time of stack went to, if it did. The last call of
// stack is its only one in Lua.
func bindingAt(stack []call) (binding, bool) {
	b := binding{stack[len(stack)-1].Position, vm.BuiltinOf(stack[0].Proto)}
	return b, vm.IsBinding(stack[0].Proto) || b.op() == bytecode.ForIn && b.class() != nil
}

func (b binding) code() bytecode.Instr { return b.Proto.Source.Code[b.PC] }
func (b binding) op() bytecode.Op      { return b.code().Op }

// class returns that of the first view that the instruction has met, or nil.
func (b binding) class() *object.Class {
	if site := b.Proto.Instrs[b.PC].CacheIfAny(); site != nil && site.Classes.Size() > 0 {
		return site.Classes.Cases()[0].Value
	}
	return nil
}

// isData reports whether b works on Go data, and runs no function of the host.
func (b binding) isData() bool {
	switch b.op().Kind() {
	case bytecode.TableGet, bytecode.TableSet:
		return true
	}
	return b.op() == bytecode.Self || !vm.IsBinding(&b.builtin.Proto) ||
		slices.Contains([]string{"pairs", "entries", "len", "eq", "index", "get", "set"}, b.ownName())
}

func (b binding) ownName() string { return strings.TrimPrefix(b.builtin.Name, vm.BindingPrefix) }

// name returns what a line's time is said to be inside.
func (b binding) name() string {
	if b.isData() {
		return "Go data"
	} else if b.op() == bytecode.ForIn {
		return "a Go iterator"
	}
	if in := b.code(); in.Op == bytecode.Call || in.Op == bytecode.TailCall {
		if _, name, ok := b.Proto.Source.OperandName(b.PC, in.A); ok && name != "pcall" && name != "xpcall" {
			return "the Go function '" + name + "'"
		}
	}
	if vm.IsHostFunction(&b.builtin.Proto) {
		return "a Go function"
	}
	return "the Go function '" + b.ownName() + "'"
}

// access says what the instruction does to Go data, and what could be done about its cost.
func (b binding) access() (what, advice string) {
	of := "Go data"
	if c := b.class(); c != nil && c.Binding != nil {
		of = "a " + c.Binding.TypeName()
	}
	place := "an item or a key"
	if op := b.op(); op == bytecode.GetField || op == bytecode.SetField || op == bytecode.Self {
		place = "'" + b.Proto.Source.Constants[b.code().D].Text + "'"
	}
	switch op := b.op(); {
	case op.Kind() == bytecode.TableSet:
		return "Storing " + place + " of " + of,
			"Only numbers, short strings, pointers and small structs are replaced in place. Change the fields of a value, and not the whole of it."
	case op.Kind() == bytecode.TableGet || op == bytecode.Self:
		return "Reading " + place + " of " + of,
			"It is converted each time, as is a struct or a slice in a map or an interface. Keep it in a local."
	case op == bytecode.ForIn || b.ownName() == "pairs":
		return "Going through " + of, "pairs sorts the keys of a Go map each time. A slice with ipairs is faster."
	}
	return "Work on " + of, "Keep the result in a local, or have the host pass the data by ffi.Copy."
}

// explainBindings returns a sentence for each binding that took much of the time at l.
func (r *report) explainBindings(l *lineTime) (findings []string) {
	for _, b := range slices.SortedFunc(maps.Keys(l.bindings), func(a, b binding) int {
		return cmp.Or(cmp.Compare(l.bindings[b], l.bindings[a]), cmp.Compare(a.PC, b.PC), strings.Compare(a.builtin.Name, b.builtin.Name))
	}) {
		spent := r.percent(l.bindings[b])
		switch {
		case r.share(l.bindings[b]) < costlyBinding:
		case b.isData():
			what, advice := b.access()
			findings = append(findings, fmt.Sprintf("%s took %s of the time in Go bindings. %s", what, spent, advice))
		case b.builtin.Leaf.Load() != nil || b.op() == bytecode.ForIn:
			findings = append(findings, fmt.Sprintf("Go bindings: %s took %s of the time. Go's own profiler can look inside it.", b.name(), spent))
		default:
			findings = append(findings, fmt.Sprintf("Go bindings: %s took %s of the time, with the conversion of its arguments and results. "+
				"Numbers, strings, pointers and small structs convert fastest.", b.name(), spent))
		}
	}
	return findings
}
