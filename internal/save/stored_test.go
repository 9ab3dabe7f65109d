package save_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

var store = flag.String("store", "", "write the saves of a new format version to testdata/`name`-*.save")

func gameConfig() tycho.Config {
	cfg := configOf(newWorld())
	cfg.Deterministic, cfg.Limits = true, api.Limits{Memory: 1 << 20, Steps: 20_000}
	cfg.Modules = fstest.MapFS{"counter.lua": {Data: []byte(`local n = 0 return {up = function() n = n + 1 return n end}`)}}
	return cfg
}

// startGame runs testdata/game.lua as far as the stored saves have.
func startGame(e engines.Engine, cfg tycho.Config) (*tycho.State, []api.Value) {
	src, err := os.ReadFile("testdata/game.lua")
	must(e.T, err)
	st := e.State(cfg)
	keep, err := st.Run(e.T.Context(), e.Program(string(src)))
	must(e.T, err)
	_, _, err = keep[0].Coroutine().ResumeFor(e.T.Context(), 100)
	must(e.T, err)
	return st, keep
}

func finishGame(t testing.TB, st *tycho.State, kept []api.Value) {
	_, _, err := kept[0].Coroutine().Resume(t.Context())
	must(t, err)
	_, err = kept[1].Function().Call(t.Context())
	must(t, err)
	must(t, st.Close(t.Context()))
}

// Never replace a stored save: each release must read those of all before it.
func TestStoredSavesLoad(t *testing.T) {
	everything := tycho.Config{Compat51: true, Strict: true, Modules: fstest.MapFS{}, Grants: ^tycho.Grant(0)}
	if e := engines.Default(t); *store != "" {
		var out strings.Builder
		cfg := gameConfig()
		cfg.Stdout = &out
		st, keep := startGame(e, cfg)
		must(t, os.WriteFile("testdata/"+*store+"-game.save", saved(t, st, keep...), 0o666))
		finishGame(t, st, keep)
		must(t, os.WriteFile("testdata/"+*store+"-game.out", []byte(out.String()), 0o666))

		st = e.State(everything)
		e.Run(st, `others = {require "json", ipairs{}, utf8.codes(""), utf8.codes("", true), io.lines(), newproxy(), (""):gmatch("")}`)
		must(t, os.WriteFile("testdata/"+*store+"-library.save", saved(t, st), 0o666))
	}
	games, err := filepath.Glob("testdata/*-game.save")
	if err != nil || len(games) == 0 {
		t.Fatalf("no saves: %v", err)
	}
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		must(t, err)
		return data
	}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, path := range games {
			var out strings.Builder
			cfg, name := gameConfig(), strings.TrimSuffix(path, "-game.save")
			cfg.Stdout = &out
			st, kept := restored(e, read(path), cfg)
			finishGame(t, st, kept)
			if want := strings.ReplaceAll(string(read(name+"-game.out")), "\r\n", "\n"); out.String() != want {
				t.Errorf("%s printed\n%s\nwant\n%s", path, &out, want)
			}
			st, _ = restored(e, read(name+"-library.save"), everything)
			e.Run(st, `assert(io.type(io.stdout) == "file" and others[1].encode{1} == "[1]")`)
		}
	})
}
