package tycho_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

func TestEvalNamesTheKeysLine(t *testing.T) {
	type app struct {
		Port  int            `lua:"port"`
		Name  string         `lua:"name"`
		List  []int          `lua:"list"`
		Pair  [2]int         `lua:"pair"`
		Sizes map[string]int `lua:"sizes"`
	}
	const mark = "--!" // on the line at fault
	var many strings.Builder
	for i := range 120 {
		fmt.Fprintf(&many, "k%d = 1,\n", i)
	}
	items := strings.Repeat("1,\n", 120)
	modules := map[string]string{"bad.lua": "return {\nport = 'x', --!\nname = 'a',\n}", "good.lua": "return {\nport = 1,\n}"}
	cfg := tycho.Config{Modules: fstest.MapFS{
		"bad.lua": {Data: []byte(modules["bad.lua"])}, "good.lua": {Data: []byte(modules["good.lua"])},
	}}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, src := range []string{
			"return {\nport = 'x', --!\n\nname = 'a',\n}",
			"return {\nport = { --!\n1,\n},\nname = 'a'}",
			"return {\nport = --!\ntostring(\n1\n),\nname = 'a'}",
			"return {\nprot = 1, --!\nname = 'a',\n}",
			"return {\n['po' .. 'rt'] = --!\n'x',\n}",
			"return {port = 1,\nport = 'x', --!\nname = 'a'}",
			"return {list = {\n1,\n'x', --!\n3,\n}}",
			"return {list = {\n" + items + "'x', --!\n" + items + "}}",
			"return {list = {\n1,\ntable.unpack{2, 'x'} --!\n}}",
			"return {list = {\n1,\nx = 2, --!\n3}}",
			"return {pair =\n{ --!\n1,\n2,\n3}}",
			"return {sizes = {\n" + many.String() + "z = --!\n'x',\ny = 1}}",
			"return {sizes = {\na = 1,\n[true] = 1, --!\nb = 2}}",
			"local t = {port = 1}\nt.port = 'x' --!\nreturn t",
			"local t = {}\nt.prot = { --!\n}\nreturn t",
			"local t = {list = {1, 2}}\nt.list[2.0] = 'x' --!\nreturn t",
			"local t = {list = {1, 2}}\nfor i = 1, 999 do\nt.list[i] = i ~= 500 and i --!\nt.port = i\nend\nreturn t",
			"local t = {}\nlocal function set(v)\nt.port = v --!\nend\nset(1) set(2) t.port = 'x'\nset('x')\nreturn t",
			"local t = {\nname = 1, --!\nport = 0}\nfor i = 1, 999 do t.port, t[i], t[i] = i, nil, i end\ncollectgarbage()\nreturn t",
			"local t = require('json').decode '{}'\nt.port = 'x' --!\nreturn t",
			"local t = { --!\nport = 1}\nrawset(t, 'port', 'x')\nreturn t",
			"local t = require 'good'\nt.port = 'x' --!\nreturn t",
			"local t = require 'bad'\nt.name = 'b'\nreturn t",
			"return setmetatable({}, {__index = require 'bad'})",
		} {
			file, text := "test.lua", src
			if !strings.Contains(src, mark) {
				file, text = "bad.lua", modules["bad.lua"]
			}
			before, _, _ := strings.Cut(text, mark)
			_, err := tycho.Eval[app](t.Context(), e.Program(src), cfg)
			if got, _ := errors.AsType[*api.Error](err); got == nil || got.Source != file || got.Line != 1+strings.Count(before, "\n") {
				t.Errorf("%s\ngave %v", src, err)
			}
		}
	})
}

func TestRequireCycle(t *testing.T) {
	files := fstest.MapFS{}
	for name, src := range map[string]string{
		"main": "return require 'a'", "a": "return require 'b'", "b": "return (require 'a')",
		"early":   "package.loaded.early = {n = 7} return require('partner')",
		"partner": "return {n = require('early').n}",
		"guarded": "if seen then return {n = 7} end seen = true return require 'guarded'",
		"broken":  "error 'broken'",
	} {
		files[name+".lua"] = &fstest.MapFile{Data: []byte(src)}
	}
	e, cfg := engines.Default(t), tycho.Config{Modules: files}
	for src, want := range map[string]string{
		"return require 'main'":       "require cycle: a.lua -> b.lua -> a.lua",
		"return require('early').n":   "7",
		"return require('guarded').n": "7",
		"for i = 1, 5 do pcall(require, 'broken') end return require 'broken'":  "broken.lua:1: broken",
		"function package.preload.p() require 'p' end return require('p') or 0": "require cycle: p -> p",
	} {
		n, err := tycho.Eval[int](t.Context(), e.Program(src), cfg)
		results, errRun := e.State(cfg).Run(t.Context(), e.Program(src))
		if err == nil && errRun == nil {
			wantText(t, n, want)
			wantText(t, results[0], want)
		} else if !strings.HasSuffix(fmt.Sprint(err), want) || !strings.HasSuffix(fmt.Sprint(errRun), want) {
			t.Errorf("%s gave %v in Eval and %v in a State, want %s", src, err, errRun, want)
		}
	}
	// As in reference Lua, a State lets a module load itself many times.
	wantText(t, e.Run(e.State(cfg), "n = 0 function package.preload.p() n = n + 1 return n == 50 or require 'p' end require 'p' return n"), "50")
}
