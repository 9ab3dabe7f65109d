package tycho_test

import (
	"context"
	"net/netip"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type backend struct {
	Host netip.Addr `lua:"host" json:"address"`
	Port uint16     `json:"port,omitempty"`
}

type appConfig struct {
	Timeout  time.Duration      `json:"timeout"`
	Backends []backend          `json:"backends"`
	Weights  map[string]float64 `json:"weights"`
	Secret   string             `json:"-"`
}

func TestEval(t *testing.T) {
	cfg := tycho.Config{Strict: true, Modules: fstest.MapFS{
		"lib.lua": {Data: []byte("return function(port)\n  return {port = port}\nend")},
	}}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for src, want := range map[string]string{
			"return {timeout = '1m', backends = {{host = '::1', port = 80}}, weights = {a = 1}}":  "{1m0s [{::1 80}] map[a:1] }",
			"return setmetatable({timeout = 0.25}, {__index = {timeout = 9, weights = {b = 2}}})": "{250ms [] map[b:2] }",

			"return {\n backends = {{port = 1},\n {port = '80'}}}": `test.lua:3: backends[2].port: want uint16, got string "80"`,
			"\nreturn {timout = 1}":                                `test.lua:2: unknown key "timout" (did you mean "timeout"?)`,
			"return {Secret = 'x'}":                                `test.lua:1: unknown key "Secret"`,
			"return {backends = {port = 1}}":                       `test.lua:1: backends: want []tycho_test.backend, got a table with the key "port"`,
			"return {backends = {{}, nil, {}}}":                    `test.lua:1: backends[2]: want tycho_test.backend, got nil`,
			"return {weights = {['a b'] = true}}":                  `test.lua:1: weights["a b"]: want float64, got boolean true`,
			"return {weights = {1}}":                               `test.lua:1: weights: bad key: want string, got number 1`,
			"return {timeout = 'soon'}":                            `test.lua:1: timeout: want time.Duration (seconds, or text such as "1m30s"), got string "soon"`,
			"return {backends = {{host = 'x'}}}":                   `test.lua:1: backends[1].host: want netip.Addr, got string "x": ParseAddr("x"): unable to parse IP`,
			"return {timeout = timout}":                            `test.lua:1: undefined global 'timout'`,
			"":                                                     `test.lua: script returns nothing, want tycho_test.appConfig`,
			"return nil":                                           `test.lua: want tycho_test.appConfig, got nil`,

			"local make, list = require 'lib', {}\n" +
				"for i = 1, 9000 do list[i % 3 + 1] = make(i * 7.5 // 1) end return {backends = list}": `lib.lua:2: backends[1].port: want uint16, got number 67500.0`,
		} {
			if got, err := tycho.Eval[appConfig](t.Context(), e.Program(src), cfg); err != nil {
				wantText(t, err, want)
			} else {
				wantText(t, got, want)
			}
		}
	})
}

func TestEvalRepeats(t *testing.T) {
	e := engines.Default(t)
	prog := e.Program(`local out = {tostring({}), tostring(print), tostring(env), math.random(1e9)}
		for k in pairs(env) do out[#out + 1] = k end
		return table.concat(out, " ")`)
	cfg := tycho.Config{Globals: map[string]any{"env": map[string]int{"d": 1, "b": 2, "a": 3, "c": 4}}}
	first := must(tycho.Eval[string](t.Context(), prog, cfg))
	if !strings.HasSuffix(first, " a b c d") {
		t.Errorf("output is %s", first)
	}
	for range 5 {
		wantText(t, must(tycho.Eval[string](t.Context(), prog, cfg)), first)
	}
}

func TestEvalKeepsFunctions(t *testing.T) {
	type hooks struct {
		Double func(context.Context, int) (int, error)
	}
	h := must(tycho.Eval[hooks](t.Context(), engines.Default(t).Program("return {Double = function(x) return 2 * x end}"), tycho.Config{}))
	wantText(t, must(h.Double(t.Context(), 21)), "42")
}

func TestEvalWantsAResult(t *testing.T) {
	prog := engines.Default(t).Program("timeout = 1")
	_, err := tycho.Eval[*appConfig](t.Context(), prog, tycho.Config{})
	wantText(t, err, "test.lua: script returns nothing, want *tycho_test.appConfig")
	_, err = tycho.Eval[struct{}](t.Context(), prog, tycho.Config{})
	wantIs(t, err, nil)
}
