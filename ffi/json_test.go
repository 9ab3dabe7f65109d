package ffi_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

// randomJSON returns a document without repeated keys.
func randomJSON(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	text := func() (text string) {
		for range r.IntN(4) {
			text += pick("a", "é", ".", "*", "#", "]", "}", ",", `\\`, `\"`, `\/`, `\n`, `\b`, `\u0000`, `\u0061`, `\ud83d`, `\uDE00`)
		}
		return text
	}
	space := func() string { return pick("", "", " ", "\n\t") }
	kind := r.IntN(min(2+2*depth, 4))
	if kind == 0 {
		return pick("null", "true", "false", "0", "-12", "1.5", "-2E+3", "1e-7", "0.1")
	} else if kind == 1 {
		return `"` + text() + `"`
	}
	var members []string
	for i := range r.IntN(4) {
		key := ""
		if kind == 2 {
			key = fmt.Sprintf(`"%s%d"%s:`, text(), i, space())
		}
		value := randomJSON(r, depth-1)
		if kind == 2 && value == "null" { // pairs cannot find it, so the script has to know its name
			if key = `"none":`; i > 0 {
				continue
			}
		}
		members = append(members, space()+key+space()+value+space())
	}
	return "{["[kind-2:kind-1] + space() + strings.Join(members, ",") + "}]"[kind-2:kind-1]
}

func TestJSONAgreesWithPackageJSON(t *testing.T) {
	e := engines.Default(t)
	read, err := tycho.Prepare[ffi.JSON, []ffi.JSON](t.Context(), e.Program(`
		local json = require "json"
		-- copy reads from a view the keys that like has.
		local function copy(v, like)
			if type(like) ~= "table" then return v end
			local t = json.encode(like):find "^%[" and json.array() or {}
			for k, x in pairs(like) do t[k] = copy(v[k], x) end
			for i = 1, #like do t[i] = json.isnull(v, i) and json.null or t[i] end
			t.none = json.isnull(v, "none") and json.null or nil
			return t
		end
		return function(doc)
			local decoded = json.decode(doc)
			return {decoded, copy(doc, decoded), copy(doc, doc)}
		end`), tycho.Config{})
	if err != nil {
		t.Fatal(err)
	}
	parse := func(text []byte) (x any) {
		if err := json.Unmarshal(text, &x); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		return x
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		doc := ffi.JSON(`{"k":[` + randomJSON(r, 3) + "]}")
		results, err := read(t.Context(), doc)
		if err != nil {
			t.Fatalf("%s: %v", doc, err)
		}
		for i, got := range results {
			if !reflect.DeepEqual(parse(got), parse(doc)) {
				t.Fatalf("way %d:\ngot  %s\nwant %s", i+1, got, doc)
			}
		}
	}
}

func TestLongJSONIsWhole(t *testing.T) {
	e := engines.Default(t)
	rows := make([]map[string]string, 40_000)
	for i := range rows {
		rows[i] = map[string]string{"id": fmt.Sprint(i + 1), "name": "é\n"}
	}
	view, _ := json.Marshal(rows)
	want, _ := json.Marshal([]any{rows, strings.Repeat("é\"", 300_000), rows})
	st := e.State(tycho.Config{Globals: map[string]any{"view": ffi.JSON(view)}})
	e.Run(st, `local rows = {}
		for i = 1, 40000 do rows[i] = {id = tostring(i), name = "é\n"} end
		doc = {rows, ('é"'):rep(300000), view}`)
	if got, err := ffi.As[string](e.Run(st, `return require("json").encode(doc)`)); err != nil || got != string(want) {
		t.Errorf("json.encode gave %d bytes that differ from the %d wanted; error: %v", len(got), len(want), err)
	}
	if got, err := ffi.As[ffi.JSON](e.Run(st, `return doc`)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("As gave %d bytes that differ from the %d wanted; error: %v", len(got), len(want), err)
	}
}

func TestEncodingJSONStaysNearTheMemoryLimit(t *testing.T) {
	const limit = 32 << 20
	e := engines.Default(t)
	st := e.State(tycho.Config{Limits: api.Limits{Memory: limit}})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := e.Fail(st, `local t = ("x"):rep(1000)
		for _ = 1, 60 do t = {t, t} end
		require("json").encode(t)`)
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, api.ErrMemory) || took > limit*5/4 {
		t.Errorf("allocated %d bytes under a limit of %d, and ended with %v", took, limit, err)
	}
}
