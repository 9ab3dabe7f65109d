package embedding

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/dop251/goja"
	"github.com/expr-lang/expr"
	exprvm "github.com/expr-lang/expr/vm"
	"github.com/tidwall/gjson"
	lua "github.com/yuin/gopher-lua"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

// Request is what the rule looks at.
type Request struct {
	Country  string
	Amount   float64
	Age      int
	Verified bool
	Attempts int
}

const (
	condition = `r.Country == "NL" and r.Amount < 500 and r.Age >= 18 and r.Verified and r.Attempts < 3`
	luaRule   = "return function(r) return " + condition + " end"
)

var (
	request = &Request{Country: "NL", Amount: 120.5, Age: 34, Verified: true, Attempts: 1}
	ctx     = context.Background()
)

func compile(src string) (*tycho.Engine, *tycho.Program) {
	eng := tycho.New(tycho.Options{})
	return eng, must(eng.Compile("bench.lua", []byte(src)))
}

func preparedRule[In any](in In) func(int) {
	_, prog := compile(luaRule)
	rule := must(tycho.Prepare[In, bool](ctx, prog, tycho.Config{Limits: api.Limits{Steps: 10_000}}))
	return func(n int) {
		for range n {
			expect(must(rule(ctx, in)), true)
		}
	}
}

// gopherFunction runs src, which returns a function.
func gopherFunction(l *lua.LState, src string) lua.LValue {
	check(l.DoString(src))
	defer l.Pop(1)
	return l.Get(-1)
}

func gopherCall(l *lua.LState, f lua.LValue, args ...lua.LValue) lua.LValue {
	check(l.CallByParam(lua.P{Fn: f, NRet: 1, Protect: true}, args...))
	v := l.Get(-1)
	l.Pop(1)
	return v
}

// gopherProxy returns a userdata whose metamethods are written by hand, which is
// the fastest way to bind a Go value in gopher-lua.
func gopherProxy(l *lua.LState, x any, meta *lua.LTable) lua.LValue {
	u := l.NewUserData()
	u.Value, u.Metatable = x, meta
	return u
}

func gojaFunction(rt *goja.Runtime, src string) goja.Callable {
	f, _ := goja.AssertFunction(must(rt.RunString("(" + src + ")")))
	return f
}

//go:noinline
func goRule(r *Request) bool {
	return r.Country == "NL" && r.Amount < 500 && r.Age >= 18 && r.Verified && r.Attempts < 3
}

func structRule() job {
	return job{"rule on a struct (only tycho isolates calls and limits steps)", []contender{
		{ours, func() func(int) { return preparedRule(request) }},
		{"expr", func() func(int) {
			prog := must(expr.Compile(strings.ReplaceAll(condition, "r.", ""), expr.Env(request), expr.AsBool()))
			var reused exprvm.VM
			return func(n int) {
				for range n {
					expect(must(reused.Run(prog, request)), any(true))
				}
			}
		}},
		{"gopher-lua", func() func(int) {
			l := lua.NewState()
			meta := l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{"__index": func(l *lua.LState) int {
				switch r := l.CheckUserData(1).Value.(*Request); l.CheckString(2) {
				case "Country":
					l.Push(lua.LString(r.Country))
				case "Amount":
					l.Push(lua.LNumber(r.Amount))
				case "Age":
					l.Push(lua.LNumber(r.Age))
				case "Verified":
					l.Push(lua.LBool(r.Verified))
				default:
					l.Push(lua.LNumber(r.Attempts))
				}
				return 1
			}})
			rule := gopherFunction(l, luaRule)
			return func(n int) {
				for range n {
					expect(gopherCall(l, rule, gopherProxy(l, request, meta)), lua.LValue(lua.LTrue))
				}
			}
		}},
		{"goja", func() func(int) {
			rt := goja.New()
			rule := gojaFunction(rt, "r => "+strings.ReplaceAll(condition, " and ", " && "))
			return func(n int) {
				for range n {
					expect(must(rule(nil, rt.ToValue(request))).ToBoolean(), true)
				}
			}
		}},
		{"go", func() func(int) {
			return func(n int) {
				for range n {
					expect(goRule(request), true)
				}
			}
		}},
	}, []target{speed("expr", 8), noAllocation}}
}

// event returns 1.5 KB of JSON with the rule's fields spread through it.
func event() []byte {
	var text []byte
	for i, field := range []string{`"Country":"NL"`, `"Amount":120.5`, `"Age":34`, `"Verified":true`, `"Attempts":1`} {
		text = fmt.Appendf(text, `,%s,"note%d":"%s","item%[2]d":{"sku":"A-%[2]d","price":19.95,"tags":["new","sale","gift"],"stock":{"ams":12,"rtm":0}}`,
			field, i, strings.Repeat("lorem ipsum ", 16))
	}
	text[0] = '{'
	return append(text, '}')
}

func jsonRule() job {
	text := event()
	return job{fmt.Sprintf("rule on %d bytes of JSON", len(text)), []contender{
		{ours, func() func(int) { return preparedRule(ffi.JSON(text)) }},
		{"gjson", func() func(int) {
			text := string(text)
			return func(n int) {
				for range n {
					expect(gjson.Valid(text) && gjson.Get(text, "Country").Str == "NL" && gjson.Get(text, "Amount").Num < 500 &&
						gjson.Get(text, "Age").Int() >= 18 && gjson.Get(text, "Verified").Bool() && gjson.Get(text, "Attempts").Int() < 3, true)
				}
			}
		}},
		{"goja", func() func(int) {
			rt := goja.New()
			rule := gojaFunction(rt, "text => { const r = JSON.parse(text); return "+strings.ReplaceAll(condition, " and ", " && ")+" }")
			return func(n int) {
				for range n {
					expect(must(rule(nil, rt.ToValue(string(text)))).ToBoolean(), true)
				}
			}
		}},
	}, []target{within("gjson", 1.5)}}
}

func parallelRule() job {
	return job{"rule from two goroutines", []contender{
		{ours, func() func(int) {
			work := preparedRule(request)
			return func(n int) {
				var wg sync.WaitGroup
				wg.Go(func() { work(n / 2) })
				work(n - n/2)
				wg.Wait()
			}
		}},
		{"one goroutine", func() func(int) { return preparedRule(request) }},
	}, []target{speed("one goroutine", 1.8)}}
}
