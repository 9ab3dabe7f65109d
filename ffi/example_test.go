package ffi_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

func run(src string, globals map[string]any) []api.Value {
	eng := tycho.New(tycho.Options{})
	prog, err := eng.Compile("example.lua", []byte(src))
	if err != nil {
		log.Fatal(err)
	}
	st, err := eng.NewState(tycho.Config{Globals: globals, Stdout: os.Stdout})
	if err != nil {
		log.Fatal(err)
	}
	results, err := st.Run(context.Background(), prog)
	if err != nil {
		log.Fatal(err)
	}
	return results
}

func ExampleAs() {
	results := run(`return {1, 2, 300}, function(s) return s:rep(2) end`, nil)
	fmt.Println(ffi.As[[]int](results[0]))
	fmt.Println(ffi.As[[]int8](results[0]))
	twice, _ := ffi.As[func(context.Context, string) (string, error)](results[1])
	fmt.Println(twice(context.Background(), "ab"))
	// Output:
	// [1 2 300] <nil>
	// [] [3]: want int8, got number 300
	// abab <nil>
}

func ExampleRef() {
	points := []struct{ X int }{{1}, {2}}
	run(`for _, p in ipairs(points) do p.X = p.X * 10 end
		table.insert(points, {X = 5})`, map[string]any{"points": ffi.Ref(&points)})
	fmt.Println(points)
	// Output: [{10} {20} {5}]
}

func ExampleJSON() {
	run(`local json = require "json"
		print(event.id, event.note, json.isnull(event, "note"), #event.tags, json.encode{tags = event.tags})`,
		map[string]any{"event": ffi.JSON(`{"id": 9007199254740993, "note": null, "tags": []}`)})
	// Output: 9007199254740993	nil	true	0	{"tags":[]}
}

func ExampleYield() {
	body := run(`return function() print("got", ask("name")) end`, map[string]any{
		"ask": func(question string) ffi.Yield { return ffi.Yield{Value: question} },
	})[0]
	co, _ := body.Function().NewCoroutine()
	fmt.Println(co.Resume(context.Background()))
	fmt.Println(co.Resume(context.Background(), "Ada"))
	// Output:
	// [name] false <nil>
	// got	Ada
	// [] true <nil>
}

func Example_function() {
	run(`print(larger(3, 4))`, map[string]any{"larger": func(a, b int) int { return max(a, b) }})
	// Output: 4
}
