package dap_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/daptest"
)

func TestScopes(t *testing.T) {
	s := stopAt(t, tycho.Config{}, `local captured = 1.5
local function f(a, ...)
  local outer = function() return a end
  local a = "tab\t\255"
  return outer(), a, captured, global, ...
end
global = true
return f(1, false, nil)`, 5)
	locals, varargs, upvalues, globals := s.Scope(s.top, "Locals"), s.Scope(s.top, "Varargs"), s.Scope(s.top, "Upvalues"), s.Scope(s.top, "Globals")
	want(t, s.Show(locals), `a (shadowed 1)=1; outer=function test.lua:3; a="tab\t\xFF"`)
	want(t, s.Show(varargs), "[1]=false; [2]=nil")
	want(t, s.Variable(upvalues, "captured").Type, "number")
	want(t, s.Set(locals, "a (shadowed 1)", "captured * 2"), "3.0")
	s.Set(locals, "a", "'inner' -- a comment")
	s.Set(upvalues, "captured", "7")
	s.Set(globals, "global", "8")
	s.Set(varargs, "[2]", "9")
	s.Refused("setVariable", args{"variablesReference": locals, "name": "b", "value": "1"}, `no variable "b"`)
	s.Refused("setVariable", args{"variablesReference": locals, "name": "a", "value": "1 +"}, "unexpected symbol")
	want(t, s.finish(), "3.0 inner 7 8 false 9")
}

func TestBlockScopes(t *testing.T) {
	s := stopAt(t, tycho.Config{}, `local x = "outer"
for x = 1, 1 do
  if x then
    do local gone = 0 end
    do local x = 2 local x = 3
      seen = x
    end
  end
  loop = x
end
return x, loop, seen`, 6)
	var shown []string
	for _, scope := range daptest.Ask[protocol.ScopesResponseBody](s.Client, "scopes", args{"frameId": s.top.Id}).Scopes[:5] {
		shown = append(shown, scope.Name+": "+s.Show(scope.VariablesReference))
	}
	want(t, strings.Join(shown, "\n"), `Locals: x (shadowed 3)="outer"; x (shadowed 2)=1; x (shadowed 1)=2; x=3
Block 3: x (shadowed 1)=2; x=3
Block 1: x=1
Function: x="outer"
Varargs: `)
	s.Set(s.Scope(s.top, "Function"), "x", "'a'")
	s.Set(s.Scope(s.top, "Block 1"), "x", "'b'")
	s.Set(s.Scope(s.top, "Block 3"), "x", "'c'")
	want(t, s.finish(), "a b c")
}

func TestBrowsingTables(t *testing.T) {
	s := stopAt(t, tycho.Config{}, `local t = setmetatable({5, ["a b"] = {}}, {__index = error, __pairs = error, __tostring = error})
local long = {} for i = 1, 450 do long[i] = -i end t.self = t
return long[450]`, 3)
	locals := s.Scope(s.top, "Locals")
	want(t, s.Variable(locals, "t").Value, `{5, ["a b"] = {…}, self = {…}}`)
	want(t, s.Variable(locals, "t", "self", "self", "[1]").Value, "5")
	want(t, s.Variable(locals, "t", "(metatable)", "__index").Type, "function")

	last := s.Variable(locals, "long", "(more)", "(more)").VariablesReference
	want(t, len(s.Variables(last)), 50)
	for wanted, part := range map[string]args{"[402][403]": {"start": 1, "count": 2}, "[450]": {"start": 49}, "": {"start": 60}} {
		part["variablesReference"] = last
		names := ""
		for _, v := range daptest.Ask[protocol.VariablesResponseBody](s.Client, "variables", part).Variables {
			names += v.Name
		}
		want(t, names, wanted)
	}
	s.Set(last, "[450]", "#long")
	want(t, s.finish(), "450")
}

func TestBrowsingGoValuesAndJSON(t *testing.T) {
	type item struct {
		Name string `json:"name"`
		Tags []string
	}
	owned := &item{"a", []string{"x", "y"}}
	s := stopAt(t, tycho.Config{Globals: map[string]any{
		"owned": ffi.Ref(owned), "lent": map[string]int{"a b": 1}, "doc": ffi.JSON(`{"id": 7, "list": [true, {"deep": 1.5}]}`),
	}}, "return owned.name", 1)
	globals := s.Scope(s.top, "Globals")
	want(t, s.Show(s.Variable(globals, "owned", "Tags").VariablesReference), `[1]="x"; [2]="y"`)
	want(t, s.Variable(globals, "doc", "list", "[2]", "deep").Value, "1.5")
	want(t, s.Show(s.Evaluate(s.top, "doc.list[2]").VariablesReference), "deep=1.5")
	fields := s.Variable(globals, "owned").VariablesReference
	s.Set(fields, "name", "'b'")
	s.Refused("setVariable", args{"variablesReference": fields, "name": "name", "value": "{}"}, "want string")
	s.Refused("setVariable", args{"variablesReference": s.Variable(globals, "lent").VariablesReference, "name": `["a b"]`, "value": "2"}, "read-only")
	want(t, s.finish(), "b")
	want(t, owned.Name, "b")
}

func TestEvaluate(t *testing.T) {
	s := stopAt(t, tycho.Config{Limits: api.Limits{Steps: 100}}, "local n, t = 1, {k = {7}}\nreturn n", 2)
	want(t, s.Evaluate(s.top, "n + 1, nil, t.k").Result, "2, nil, {7}")
	want(t, s.Evaluate(s.top, "for i = 1, 1000 do n = n + 1 end").Result, "")
	want(t, s.Evaluate(s.top, "t").Type, "table")
	evaluate := func(a args) string { return daptest.Ask[protocol.EvaluateResponseBody](s.Client, "evaluate", a).Result }
	want(t, evaluate(args{"expression": "n, _VERSION"}), `nil, "Lua 5.4"`)
	want(t, strings.HasSuffix(s.Evaluate(s.top, "('x'):rep(1e5)").Result, `x…"`), true)
	want(t, len(evaluate(args{"expression": "('x'):rep(1e5)", "context": "clipboard"})), 100002)

	for code, wanted := range map[string]string{"n": "1001", "t.k[1]": "7", `t["k"][ n ]`: "nil", "...": ""} {
		want(t, evaluate(args{"expression": code, "frameId": s.top.Id, "context": "hover"}), wanted)
	}
	for _, code := range []string{"n = 0", "os.time()", "print 'a'", "t[print()]", `t["" .. print() .. ""]`} {
		s.Refused("evaluate", args{"expression": code, "frameId": s.top.Id, "context": "hover"}, "only variables and their fields")
	}

	// A client replaces what is between braces in a format.
	_, long := s.Failure(s.Send("evaluate", args{"expression": "error('{x}', 0)"}))
	want(t, fmt.Sprint(long.Format, long.Variables), "{text}map[text:{x}]")
	want(t, s.finish(), "1001")
}

func TestCancellingAnEvaluation(t *testing.T) {
	cfg := tycho.Config{Globals: map[string]any{"block": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }}}
	s := stopAt(t, cfg, twoLines, 2)
	slow := s.Send("evaluate", args{"expression": "print('busy') block()"})
	s.AwaitOutput("stdout", "busy")
	cancel := s.Send("cancel", args{"requestId": slow.Seq})
	short, _ := s.Failure(slow)
	want(t, short, "cancelled")
	daptest.Result[struct{}](s.Client, cancel)
	want(t, s.finish(), "1")
}
