package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/reflua"
)

// Where Debian's lua-penlight, lua-dkjson, lua-unit and lua-argparse are.
const debianLibraries = "/usr/share/lua/5.4"

// TestLibraries runs code that was not written for Tycho, and compares with reference Lua.
func TestLibraries(t *testing.T) {
	for script, module := range map[string]string{
		"penlight.lua": "pl/List.lua", "dkjson.lua": "dkjson.lua", "luaunit.lua": "luaunit.lua", "argparse.lua": "argparse.lua",
	} {
		t.Run(script, func(t *testing.T) {
			lua, err := reflua.Find()
			if err == nil {
				_, err = os.Stat(filepath.Join(debianLibraries, module))
			}
			if err != nil && os.Getenv("CI") == "true" {
				t.Fatal(err)
			} else if err != nil {
				t.Skip(err)
			}
			env := []string{"LUA_PATH_5_4=" + debianLibraries + "/?.lua", "LUA_CPATH_5_4=", "LUA_INIT_5_4="}
			reference := exec.CommandContext(t.Context(), lua, script)
			reference.Dir, reference.Env = "testdata/libraries", env
			want := outcomeOf(t, reference)
			if want.stdout == "" || want.stderr != "" {
				t.Fatalf("reference Lua gave %#v", want)
			}
			for _, mode := range words("off auto eager") {
				cmd := command(t, append(env, "TYCHO_VERIFY=1"), "--jit="+mode, script)
				cmd.Dir = reference.Dir
				if got := outcomeOf(t, cmd); got != want {
					t.Errorf("--jit=%s gave status %d and\n%s%s\nwant status %d and\n%s", mode, got.status, got.stdout, got.stderr, want.status, want.stdout)
				}
			}
		})
	}
}
