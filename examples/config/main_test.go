package main

import (
	"fmt"
	"os"
	"testing"
)

func TestBuiltIn(t *testing.T) {
	app, err := load(t.Context(), "", "production")
	if got, want := fmt.Sprint(app, err), "{shop-production 2s WARN {true server.pem} [{web-1 8080} {web-2 8080} {web-3 8080}]} <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMistakes(t *testing.T) {
	t.Chdir(t.TempDir())
	for source, want := range map[string]string{
		"\nreturn {name = 'a', timout = 5}":                                  `app.lua:2: unknown key "timout" (did you mean "timeout"?)`,
		"return {name = 'a', backends = require 'lib.fleet' ('a', 1, '80')}": `lib/fleet.lua:5: backends[1].port: want uint16, got string "80"`,
		"return {\ntls = {enabled = True}}":                                  "app.lua:1: missing required key \"name\"\napp.lua:2: undefined global 'True'",
	} {
		if err := os.WriteFile("app.lua", []byte(source), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := load(t.Context(), "app.lua", "test"); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
