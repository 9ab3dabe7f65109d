package annotate_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"iter"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

var update = flag.Bool("update", false, "rewrite testdata/host.lua")

type Vec struct{ X, Y float64 }

type Tags []string

func (t Tags) Has(tag string) bool { return slices.Contains(t, tag) }

type Entity struct {
	Name    string                         `lua:"name"`
	Health  int                            `json:"health"`
	Pos     Vec                            `lua:"pos"`
	Target  *Entity                        `lua:"target"`
	Tags    Tags                           `lua:"tags"`
	Stock   map[string][]int               `lua:"stock"`
	Wait    time.Duration                  `lua:"wait"`
	OnHit   func(*Entity, int) (bool, int) `lua:"on_hit"`
	Hidden  int                            `lua:"-"`
	Private struct{ A any }                `lua:"private"`
	Odd     bool                           `lua:"a \"b\"]\nos.exit() --\\"`
	End     *string                        `lua:"end"`
}

func (e *Entity) Heal(context.Context, uint8, ...string) error { return nil }
func (e *Entity) Near() iter.Seq2[int, *Entity]                { return nil }

type Money int64

func (Money) LuaMembers() map[string]any {
	return map[string]any{"__name": "money\n", "__add": func(a, b Money) Money { return a + b }, "cents": func(m Money) int64 { return int64(m) }}
}

type (
	step func() step
	tree map[string]tree
)

var oddNames = []string{"two words", "end", "x\r\nerror('run')", `]]--"\`, "\xff\u2028é", "", "_ENV"}

func annotations(t *testing.T, cfg tycho.Config) []byte {
	eng := tycho.New(tycho.Options{Types: []ffi.TypeSpec{ffi.Type[Vec](map[string]any{
		"__mul": func(v Vec, k float64) Vec { return v }, "length": func(v Vec) float64 { return v.X },
	})}})
	var out bytes.Buffer
	if err := eng.WriteAnnotations(&out, cfg); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func config() tycho.Config {
	game := map[string]any{"level": 1, "quit": func(*int) {}}
	game["self"] = game
	cfg := tycho.Config{
		Globals: map[string]any{
			"player": ffi.Ref(&Entity{}), "all": ffi.Copy([]*Entity{}), "game": game, "later": nil, "next_step": step(nil), "root": tree{},
			"spawn": func(Entity, time.Duration) (*Entity, error) { return nil, nil },
			"on":    func(string, func(context.Context, *Entity) error) {},
			"raw":   func([]api.Value) (api.Value, error) { return api.Value{}, nil },
		},
		Preload: map[string]any{"bank": ffi.Module{"dollars": func(int64) Money { return 0 }, "a\nb": ffi.Module{"rate": 1.5}}},
	}
	for _, name := range oddNames {
		cfg.Globals[name] = true
	}
	return cfg
}

func TestGolden(t *testing.T) {
	const file = "testdata/host.lua"
	got := annotations(t, config())
	if *update {
		if err := os.WriteFile(file, got, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(file); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%v; run with -update, and read the difference:\n%s", err, got)
	}
}

// Run as Lua, the file does nothing but assign nil to each global.
func TestNamesStayText(t *testing.T) {
	eng, cfg := tycho.New(tycho.Options{}), config()
	prog, err := eng.Compile("run.lua", []byte(`local names, env = {}, {}
		local record = {__newindex = function(_, name) names[#names + 1] = name end}
		env._G = setmetatable({}, record)
		assert(load(source, "host", "t", setmetatable(env, record)))()
		return names`))
	if err != nil {
		t.Fatal(err)
	}
	names, err := tycho.Eval[[]string](t.Context(), prog, tycho.Config{Globals: map[string]any{"source": annotations(t, cfg)}})
	if err != nil || len(names) != len(cfg.Globals) {
		t.Fatalf("%q, %v", names, err)
	}
	for _, name := range names {
		if _, ok := cfg.Globals[name]; !ok {
			t.Errorf("assigns %q", name)
		}
	}
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, os.ErrClosed }

func TestWriteError(t *testing.T) {
	if err := tycho.New(tycho.Options{}).WriteAnnotations(brokenWriter{}, config()); !errors.Is(err, os.ErrClosed) {
		t.Error(err)
	}
}

// The server finds nothing wrong in the file, and in testdata/mod.lua what its comments say.
func TestLanguageServer(t *testing.T) {
	server, err := exec.LookPath("lua-language-server")
	if err != nil || testing.Short() {
		t.Skip("needs lua-language-server, and takes seconds")
	}
	mod, err := os.ReadFile("testdata/mod.lua")
	if err != nil {
		t.Fatal(err)
	}
	dir, out, cfg := t.TempDir(), t.TempDir(), config()
	cfg.Globals["request"] = &http.Request{} // it leads to hundreds of types
	two := tycho.Config{Preload: map[string]any{"my-clock": ffi.Module{"now": os.Getpid}, "greet": strings.ToUpper}}
	for name, text := range map[string][]byte{"host.lua": annotations(t, cfg), "two.lua": annotations(t, two), "mod.lua": mod} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	report := filepath.Join(out, "check.json")
	log, _ := exec.CommandContext(t.Context(), server, "--check", dir, "--checklevel=Warning", "--check_format=json",
		"--check_out_path", report, "--logpath", out, "--metapath", out).CombinedOutput() // it fails if it finds anything
	var found map[string][]struct {
		Code, Message string
		Range         struct{ Start struct{ Line int } }
	}
	if data, err := os.ReadFile(report); err != nil || json.Unmarshal(data, &found) != nil {
		t.Fatalf("%v\n%s%s", err, log, data)
	}
	lines := strings.Split(string(mod), "\n")
	for file, diagnostics := range found {
		for _, d := range diagnostics {
			if line := d.Range.Start.Line; filepath.Base(file) == "mod.lua" && strings.HasSuffix(lines[line], "--! "+d.Code) {
				lines[line] = ""
			} else {
				t.Errorf("%s:%d: %s: %s", filepath.Base(file), line+1, d.Code, d.Message)
			}
		}
	}
	for _, line := range lines {
		if strings.Contains(line, "--!") {
			t.Errorf("not found: %s", line)
		}
	}
}
