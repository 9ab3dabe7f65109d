// Package reftest lets tests compare with reference Lua where it is installed.
package reftest

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/reflua"
	"github.com/tycho-lua/tycho/lang"
)

// Lua returns the path of reference Lua 5.4, or skips the test if there is none.
func Lua(t testing.TB) string {
	t.Helper()
	return Version(t, lang.Lua54)
}

// Version is Lua for any version.
func Version(t testing.TB, v lang.Version) string {
	t.Helper()
	path, err := reflua.FindVersion(v)
	if errors.Is(err, reflua.ErrNotInstalled) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return path
}

// A Case is the result that Tycho gave for a call.
type Case struct {
	Call string // a Lua function and its arguments, separated by commas
	Got  string // the results through tostring, joined by "|"; or "error: " and the message
}

const driver = `
local function hex(c) return ("%02x"):format(c:byte()) end
function report(ok, ...)
  local t = table.pack(...)
  for i = 1, t.n do t[i] = tostring(t[i]) end
  print((((ok and "" or "error: ") .. table.concat(t, "|")):gsub(".", hex)))
end
`

// Compare runs prelude and then every call on reference Lua, and reports the results that differ.
func Compare(t *testing.T, prelude string, cases []Case) {
	t.Helper()
	var script strings.Builder
	script.WriteString(driver + prelude + "\n")
	for _, c := range cases {
		script.WriteString("report(pcall(" + c.Call + "))\n")
	}
	out, err := reflua.Run(t.Context(), Lua(t), script.String())
	if err != nil {
		t.Fatal(err)
	}
	lines, wrong := strings.Split(out, "\n"), 0
	for i, c := range cases {
		want, err := hex.DecodeString(lines[i])
		if err != nil {
			t.Fatal(err)
		}
		if c.Got != string(want) {
			t.Errorf("%s\n got %q\nwant %q", c.Call, c.Got, want)
			if wrong++; wrong == 10 {
				t.FailNow()
			}
		}
	}
}
