package embedding

import (
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
	"github.com/expr-lang/expr"
	exprvm "github.com/expr-lang/expr/vm"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

// These jobs are those of a service whose tenants each have a rule. Every engine checks the types
// of a rule as it loads it, and builds its constants then. Only Tycho limits steps.

const tenants = 5000

// A ruleEngine loads rules. Each goes into a function that evaluates it for the current input.
type ruleEngine struct {
	name string
	// open returns the loader for the order as a struct, or as the JSON that parse was last given.
	open func(inJSON bool) (load func(tenantRule) func() bool, parse func(text []byte))
}

var ruleEngines = []ruleEngine{{ours, openTycho}, {"expr", openExpr}, {"cel-go", openCEL}}

var ruleLimits = tycho.Config{Limits: api.Limits{Steps: 10_000}}

func tychoLoader[In any](in *In) func(tenantRule) func() bool {
	rules := must(tycho.NewRules[In, bool](tycho.New(tycho.Options{}), "req", ruleLimits))
	return func(r tenantRule) func() bool {
		rule := must(rules.Compile("tenant", r.lua))
		return func() bool { return must(rule.Eval(ctx, *in)) }
	}
}

func openTycho(inJSON bool) (func(tenantRule) func() bool, func([]byte)) {
	if !inJSON {
		return tychoLoader(&order), nil
	}
	var doc ffi.Document
	return tychoLoader(&doc), func(text []byte) { doc = must(ffi.ParseJSON(text)) }
}

// An exprEnv has the functions that expr is told to call as it compiles. Its own date and
// duration would parse their text at each evaluation.
type exprEnv[Req any] struct {
	Req Req `expr:"req"`
}

func (exprEnv[Req]) Constant(text string) time.Time { return must(time.Parse(time.RFC3339, text)) }
func (exprEnv[Req]) Span(text string) time.Duration { return must(time.ParseDuration(text)) }

func exprLoader[Req any](env *exprEnv[Req]) func(tenantRule) func() bool {
	var reused exprvm.VM
	parseTime := expr.Function("parseTime", func(args ...any) (any, error) { return time.Parse(time.RFC3339, args[0].(string)) }, new(func(string) time.Time))
	return func(r tenantRule) func() bool {
		prog := must(expr.Compile(r.expr, expr.Env(env), expr.AsBool(), expr.ConstExpr("Constant"), expr.ConstExpr("Span"), parseTime))
		return func() bool { return must(reused.Run(prog, env)).(bool) }
	}
}

func openExpr(inJSON bool) (func(tenantRule) func() bool, func([]byte)) {
	if !inJSON {
		return exprLoader(&exprEnv[*Order]{order}), nil
	}
	env := &exprEnv[map[string]any]{}
	return exprLoader(env), func(text []byte) { env.Req = unmarshal(text) }
}

func unmarshal(text []byte) (m map[string]any) {
	check(json.Unmarshal(text, &m))
	return m
}

func openCEL(inJSON bool) (func(tenantRule) func() bool, func([]byte)) {
	options := []cel.EnvOption{ext.NativeTypes(reflect.TypeFor[Order](), ext.ParseStructTag("json")), cel.Variable("req", cel.ObjectType("embedding.Order"))}
	if inJSON {
		options = []cel.EnvOption{cel.Variable("req", cel.DynType)}
	}
	env, variables := must(cel.NewEnv(options...)), map[string]any{"req": order}
	activation := must(cel.NewActivation(variables))
	load := func(r tenantRule) func() bool {
		ast, issues := env.Compile(r.cel)
		check(issues.Err())
		prog := must(env.Program(ast, cel.EvalOptions(cel.OptOptimize)))
		return func() bool {
			v, _, err := prog.Eval(activation)
			return must(v, err).Value().(bool)
		}
	}
	return load, func(text []byte) { variables["req"] = unmarshal(text) }
}

func eachEngine(prepare func(ruleEngine) func(int)) (list []contender) {
	for _, e := range ruleEngines {
		list = append(list, contender{e.name, func() func(int) { return prepare(e) }})
	}
	return list
}

type loadedRule struct {
	eval func() bool
	want bool
}

func loadAll(load func(tenantRule) func() bool, rules []tenantRule) (loaded []loadedRule) {
	for _, r := range rules {
		loaded = append(loaded, loadedRule{load(r), r.want})
	}
	return loaded
}

// takeTurns evaluates count rules, each for a run of calls before the next.
func takeTurns(e ruleEngine, count, run int) func(int) {
	load, _ := e.open(false)
	rules := loadAll(load, tenantRules(count, false))
	next := 0
	return func(n int) {
		for ; n > 0; n -= run {
			r := rules[next]
			if next++; next == count {
				next = 0
			}
			for range min(n, run) {
				expect(r.eval(), r.want)
			}
		}
	}
}

// hotRule has many rules, so that no one choice of conditions decides the figure.
func hotRule() job {
	return job{"tenants: a hot rule", eachEngine(func(e ruleEngine) func(int) { return takeTurns(e, 50, 200) }),
		[]target{speed("expr", 5), noAllocation}}
}

func rulesInTurn() job {
	return job{fmt.Sprintf("tenants: %d rules in turn", tenants), eachEngine(func(e ruleEngine) func(int) { return takeTurns(e, tenants, 1) }),
		[]target{speed("expr", 2)}}
}

func loadRule() job {
	return job{"tenants: load a rule", eachEngine(func(e ruleEngine) func(int) {
		load, _ := e.open(false)
		rules := tenantRules(tenants, false)
		return func(n int) {
			for i := range n {
				r := rules[i%tenants]
				expect(load(r)(), r.want)
			}
		}
	}), []target{within("expr", 1), ruleMemory}}
}

// ruleMemory judges what a rule keeps of Go's heap once it has been used.
func ruleMemory(map[string]cost) (figure, goal string, met bool) {
	var kept []float64
	for _, e := range ruleEngines {
		before := liveHeap()
		work := takeTurns(e, tenants, 1)
		work(10 * tenants)
		kept = append(kept, (liveHeap()-before)/tenants)
		runtime.KeepAlive(work)
		figure += fmt.Sprintf("%s %.0f, ", e.name, kept[len(kept)-1])
	}
	return figure + "bytes kept for a rule in use", "no more than expr", kept[0] <= kept[1]
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func rulesOnJSON() job {
	text := must(json.Marshal(order))
	return job{fmt.Sprintf("tenants: 50 rules on %d bytes of JSON", len(text)), eachEngine(func(e ruleEngine) func(int) {
		load, parse := e.open(true)
		rules := loadAll(load, tenantRules(50, true))
		return func(n int) {
			for range n {
				parse(text)
				for _, r := range rules {
					expect(r.eval(), r.want)
				}
			}
		}
	}), []target{speed("expr", 3)}}
}

func rulesInParallel() job {
	inTurn := func(goroutines int) func(int) {
		load, _ := openTycho(false)
		rules := loadAll(load, tenantRules(tenants, false))
		return func(n int) {
			var wg sync.WaitGroup
			for g := range goroutines {
				wg.Go(func() {
					for i := range (n + g) / goroutines {
						r := rules[(i+g*tenants/2)%tenants]
						expect(r.eval(), r.want)
					}
				})
			}
			wg.Wait()
		}
	}
	return job{"tenants: two goroutines", []contender{
		{ours, func() func(int) { return inTurn(2) }},
		{"one goroutine", func() func(int) { return inTurn(1) }},
	}, []target{speed("one goroutine", 1.8)}}
}

func nestedRule() job {
	const condition = `req.user.country == "NL"`
	return job{"prepared rule on a nested pointer and a string", []contender{
		{ours, func() func(int) {
			_, prog := compile("return function(req) return " + condition + " end")
			rule := must(tycho.Prepare[*Order, bool](ctx, prog, ruleLimits))
			return func(n int) {
				for range n {
					expect(must(rule(ctx, order)), true)
				}
			}
		}},
		{"expr", func() func(int) {
			env := &exprEnv[*Order]{order}
			prog := must(expr.Compile(condition, expr.Env(env), expr.AsBool()))
			var reused exprvm.VM
			return func(n int) {
				for range n {
					expect(must(reused.Run(prog, env)), any(true))
				}
			}
		}},
	}, []target{speed("expr", 8), noAllocation}}
}
