package dap

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A container is what a variablesReference stands for: a scope, or a page of a value's fields.
type container struct {
	// frame is where new values are evaluated, or nil.
	frame *debugger.Frame
	scope func() ([]debugger.Variable, error) // or nil

	value host.Value
	skip  int
}

const (
	// pageSize is the number of fields that are listed before a "(more)".
	pageSize = 200
	// How much of a string is shown in a list, and as the result of an evaluation.
	listedString, evaluatedString = 1 << 10, 64 << 10
)

func (p *pause) refer(c *container) int {
	id := p.session.newID()
	p.containers[id] = c
	return id
}

func (p *pause) scopes(args protocol.ScopesArguments) (protocol.ResponseMessage, error) {
	f, err := p.frame(args.FrameId)
	if err != nil {
		return nil, err
	}
	scopes := []protocol.Scope{}
	add := func(name, hint string, list func() ([]debugger.Variable, error)) {
		scopes = append(scopes, protocol.Scope{Name: name, PresentationHint: hint, VariablesReference: p.refer(&container{frame: f, scope: list})})
	}
	if !f.Proto.IsBuiltin {
		// Editors expand the first scope, so that one has the locals of all blocks. The
		// blocks follow if there is more to tell than that all are the function's own.
		add("Locals", "locals", f.Locals)
		if depths := f.Blocks(); len(depths) > 0 && depths[0] > 0 {
			for _, depth := range depths {
				add(blockName(depth), "", func() ([]debugger.Variable, error) { return f.BlockLocals(depth) })
			}
		}
		if f.Proto.IsVararg {
			add("Varargs", "arguments", f.VarArgs)
		}
		add("Upvalues", "", f.Upvalues)
	}
	env, err := f.Evaluate(p.session.ctx, "_ENV")
	if err != nil {
		return nil, err
	}
	scopes = append(scopes, protocol.Scope{Name: "Globals", Expensive: true, VariablesReference: p.refer(&container{frame: f, value: env[0]})})
	return &protocol.ScopesResponse{Body: protocol.ScopesResponseBody{Scopes: scopes}}, nil
}

func blockName(depth int) string {
	if depth == 0 {
		return "Function"
	}
	return fmt.Sprintf("Block %d", depth)
}

// list returns the variables of a container, with names that differ, since that is all
// that a client has to tell them apart.
func (p *pause) list(reference int) (c *container, list []debugger.Variable, more bool, err error) {
	mark := " (%d)"
	if c = p.containers[reference]; c == nil {
		return nil, nil, false, fmt.Errorf("there is no variablesReference %d in this stop", reference)
	} else if c.scope != nil {
		mark = " (shadowed %d)"
		list, err = c.scope()
	} else if list, err = p.Fields(c.value, c.skip, pageSize+1); len(list) > pageSize {
		list, more = list[:pageSize], true
	}
	seen := map[string]int{}
	for i, v := range slices.Backward(list) {
		if n := seen[v.Name]; n > 0 {
			list[i].Name += fmt.Sprintf(mark, n)
		}
		seen[v.Name]++
	}
	return c, list, more, err
}

// show returns v without a name.
func (p *pause) show(f *debugger.Frame, v host.Value, maxLength int) (shown protocol.Variable) {
	d, err := p.Describe(v, maxLength)
	if shown.Value = d.Text; err != nil {
		shown.Value = "(" + err.Error() + ")"
	}
	if p.session.client.SupportsVariableType {
		shown.Type = d.Type
	}
	if d.HasFields {
		shown.VariablesReference = p.refer(&container{frame: f, value: v})
	}
	return shown
}

func (p *pause) variables(args protocol.VariablesArguments) (protocol.ResponseMessage, error) {
	c, list, more, err := p.list(args.VariablesReference)
	if err != nil {
		return nil, err
	}
	shown := []protocol.Variable{}
	add := func(name string, v protocol.Variable) {
		v.Name = name
		shown = append(shown, v)
	}
	for _, v := range list {
		add(v.Name, p.show(c.frame, v.Value, listedString))
	}
	if more {
		add("(more)", protocol.Variable{Value: "…", VariablesReference: p.refer(&container{frame: c.frame, value: c.value, skip: c.skip + pageSize})})
	}
	if meta, _ := p.Metatable(c.value); c.skip == 0 && meta.Tag() == object.TagTable {
		add("(metatable)", p.show(c.frame, meta, listedString))
	}
	if args.Filter == "indexed" {
		shown = shown[:0] // all are named
	}
	if p.session.client.SupportsVariablePaging {
		shown = page(shown, args.Start, args.Count)
	}
	return &protocol.VariablesResponse{Body: protocol.VariablesResponseBody{Variables: shown}}, nil
}

// run evaluates code in f, which may be nil.
func (p *pause) run(ctx context.Context, f *debugger.Frame, code string) ([]host.Value, error) {
	if f == nil {
		return p.Evaluate(ctx, code)
	}
	return f.Evaluate(ctx, code)
}

func (p *pause) setVariable(ctx context.Context, args protocol.SetVariableArguments) (protocol.ResponseMessage, error) {
	c, list, _, err := p.list(args.VariablesReference)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(list, func(v debugger.Variable) bool { return v.Name == args.Name })
	if i < 0 {
		return nil, fmt.Errorf("there is no variable %q to set", args.Name)
	}
	values, err := p.run(ctx, c.frame, "return ("+args.Value+"\n)")
	if err == nil {
		err = list[i].SetValue(append(values, host.Value{})[0])
	}
	if err != nil {
		return nil, err
	}
	v := p.show(c.frame, list[i].Value, listedString)
	return &protocol.SetVariableResponse{Body: protocol.SetVariableResponseBody{Value: v.Value, Type: v.Type, VariablesReference: v.VariablesReference}}, nil
}

// hoverable matches a variable and its fields, as in a.b[1]["c"][i]. The protocol wants
// no side effects of a hover, whose text may be any that the user has selected.
var hoverable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(\.\.\.|\w+(\.\w+|\[\s*(-?[\w.]+|"[^"\\]*"|'[^'\\]*')\s*\])*)\s*$`)
})

func (p *pause) evaluate(ctx context.Context, args protocol.EvaluateArguments) (_ protocol.ResponseMessage, err error) {
	if args.Context == "hover" && !hoverable().MatchString(args.Expression) {
		return nil, errors.New("a hover shows only variables and their fields")
	}
	var f *debugger.Frame
	if args.FrameId != 0 {
		if f, err = p.frame(args.FrameId); err != nil {
			return nil, err
		}
	}
	values, err := p.run(ctx, f, args.Expression)
	if err != nil {
		return nil, err
	}
	maxLength := evaluatedString
	if args.Context == "clipboard" {
		maxLength = math.MaxInt
	}
	r, texts := &protocol.EvaluateResponse{}, []string{}
	for _, value := range page(values, 0, pageSize) {
		v := p.show(f, value, maxLength)
		if texts = append(texts, v.Value); len(values) == 1 {
			r.Body.Type, r.Body.VariablesReference = v.Type, v.VariablesReference
		}
	}
	if len(values) > pageSize {
		texts = append(texts, "…")
	}
	r.Body.Result = strings.Join(texts, ", ")
	return r, nil
}
