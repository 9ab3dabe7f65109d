package profiler

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A function is a Lua or a Go function as reports show it.
type function struct {
	name string // empty if it has none
	file string
	line int
}

const goFile = "[Go]"

// functionAt returns the function on top of stack. Functions of the host have no
// name of their own, so they take the one that they were called by.
func functionAt(stack []call) function {
	p := stack[0].Proto
	switch {
	case !p.IsBuiltin:
		return luaFunction(p)
	case !vm.IsHostFunction(p):
		return function{name: vm.BuiltinOf(p).Name, file: goFile}
	case len(stack) > 1 && !stack[1].Proto.IsBuiltin:
		source, pc := stack[1].Proto.Source, stack[1].PC
		if in := source.Code[pc]; in.Op == bytecode.Call || in.Op == bytecode.TailCall {
			if _, name, ok := source.OperandName(pc, in.A); ok {
				return function{name: name, file: goFile}
			}
		}
	}
	return function{name: "[Go function]", file: goFile}
}

func luaFunction(p *object.Proto) function {
	f := function{name: "main chunk", file: fileOf(p), line: int(p.Source.LineDefined)}
	if p.Parent != nil {
		f.name = definedName(p.Parent.Source, p.MadeAt)
	}
	return f
}

// fileOf returns the whole name of p's file, or else its chunk's name as messages show it.
func fileOf(p *object.Proto) string {
	if file, ok := strings.CutPrefix(p.Source.Source, "@"); ok {
		return file
	}
	return bytecode.ShortSource(p.Source.Source)
}

// fullName tells f from others of its name.
func (f function) fullName() string {
	if f.line == 0 {
		return f.name + "@" + f.file
	}
	return fmt.Sprintf("%s@%s:%d", cmp.Or(f.name, "function"), f.file, f.line)
}

// definedName returns the name of the variable or the field that gets the closure
// which p makes at pc, or "".
func definedName(p *bytecode.Proto, pc bytecode.PC) string {
	r := p.Code[pc].A
	for pc++; int(pc) < len(p.Code); pc++ {
		if kind, name, _ := p.OperandName(pc, r); kind == bytecode.LocalName {
			return name
		}
		in := p.Code[pc]
		if name := storedName(p, pc); name != "" && in.A == r {
			if _, table, ok := p.OperandName(pc, in.B); ok && in.Op == bytecode.SetField {
				return table + "." + name
			}
			return name
		}
		if in.Op == bytecode.NewTable && in.B <= r && r-in.B < in.C {
			if key := p.Templates[in.D].Keys[r-in.B]; key != bytecode.Positional {
				return p.Constants[key].Text
			}
		}
		// Only its box, and the other items of a constructor or a declaration, may come in between.
		if in.A <= r && in.Op != bytecode.NewBox {
			break
		}
	}
	return ""
}

// storedName returns the name of the field, global or captured variable that the
// instruction at pc assigns, or "".
func storedName(p *bytecode.Proto, pc bytecode.PC) (name string) {
	switch in := p.Code[pc]; in.Op {
	case bytecode.SetField, bytecode.SetGlobal:
		name = p.Constants[in.D].Text
	case bytecode.SetUpval:
		name = p.Upvalues[in.B].Name
	case bytecode.SetBox:
		if _, name, _ = p.OperandName(pc, in.B); name == "" {
			_, name, _ = p.OperandName(pc+1, in.B) // a "local function" is in scope from then on
		}
	}
	return name
}
