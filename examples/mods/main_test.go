package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// frames reloads the mods of g, and runs n frames of a quarter of a second.
func frames(t *testing.T, g *game, n int) {
	t.Helper()
	check(t, g.reload(t.Context()))
	for range n {
		g.frame(t.Context(), 0.25)
	}
}

const firstOutput = `stopped broken.lua: broken.lua:3: main.Entity has no field "vell" (did you mean "vel"?)
poison.lua: cured at 40 hp
scout.lua: orcs are near elves in 198 places
`

func TestGame(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("scripts")))
	var out strings.Builder
	g := newGame(os.DirFS(dir), &out)
	play := func(n int, wantOutput string, first Entity) {
		t.Helper()
		out.Reset()
		if frames(t, g, n); out.String() != wantOutput || g.entities[0] != first {
			t.Errorf("the first entity is %v, and the output\n%s", g.entities[0], &out)
		}
	}
	write := func(name, source string) { check(t, os.WriteFile(filepath.Join(dir, name), []byte(source), 0o666)) }
	play(24, firstOutput, Entity{"elf", Vec{6, 12}, Vec{1, 2}, 40})

	write("broken.lua", "entities[1].vel = vec(1, 0)")
	write("greedy.lua", `spawn(function() while true do pcall(type, 1) end end) spawn(function() log("still served") end)`)
	write("stuck.lua", "spawn(function() table.sort({1, 2}, function() while true do end end) end)")
	write("typo.lua", "spawn(updat)")
	play(4, `stopped typo.lua: typo.lua:1: bad argument #1 to 'spawn' (want api.Function, got nil)
stopped stuck.lua: stuck.lua:1: step limit exceeded
greedy.lua: still served
`, Entity{"elf", Vec{7, 12}, Vec{1, 0}, 40})
}

func TestLoadedGameGoesOnAsItWouldHave(t *testing.T) {
	var out strings.Builder
	unbroken, g := newGame(os.DirFS("scripts"), new(strings.Builder)), newGame(os.DirFS("scripts"), &out)
	frames(t, unbroken, 24)
	for range 8 {
		frames(t, g, 3)
		var file bytes.Buffer
		check(t, g.save(&file))
		g = newGame(os.DirFS("scripts"), &out)
		check(t, g.load(&file))
	}
	if out.String() != firstOutput || !slices.Equal(g.entities, unbroken.entities) {
		t.Errorf("the first entity is %v, and the output\n%s", g.entities[0], &out)
	}
}
