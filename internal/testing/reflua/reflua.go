// Package reflua finds and runs reference Lua, for tests and benchmarks that compare with it.
package reflua

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/lang"
)

// ErrNotInstalled reports that no reference Lua was named and none is on PATH.
var ErrNotInstalled = errors.New("no reference Lua found")

// Find returns the program that $LUA54 names, or else the first Lua 5.4 on PATH.
func Find() (string, error) { return FindVersion(lang.Lua54) }

// FindVersion is Find for any version. The variables are LUA51, LUA54 and LUA55.
func FindVersion(v lang.Version) (string, error) {
	dotted := strings.TrimPrefix(v.String(), "Lua ")
	digits := strings.ReplaceAll(dotted, ".", "")
	if path := os.Getenv("LUA" + digits); path != "" {
		return path, check(path, v.String())
	}
	for _, name := range []string{"lua" + dotted, "lua" + digits, "lua"} {
		if path, err := exec.LookPath(name); err == nil && check(path, v.String()) == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w: set LUA%s, or put lua%s, lua%[2]s or lua on PATH", ErrNotInstalled, digits, dotted)
}

// Check returns an error unless the program at path says that it is Lua 5.4.
func Check(path string) error { return check(path, "Lua 5.4") }

// FindExact is Find for the release that Tycho follows. Earlier ones give some errors
// on other lines.
func FindExact() (string, error) {
	path, err := Find()
	if err != nil {
		return "", err
	}
	return path, check(path, "Lua 5.4.8")
}

func check(path, version string) error {
	banner, err := exec.Command(path, "-v").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s -v: %w", path, err)
	}
	if !bytes.HasPrefix(banner, []byte(version)) {
		return fmt.Errorf("%s is %q, want %s", path, bytes.TrimSpace(banner), version)
	}
	return nil
}

// Run runs source on the Lua at path and returns its standard output, with Unix line ends.
func Run(ctx context.Context, path, source string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, path, "-")
	// Lua 5.1 has no -E.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LUA_") })
	cmd.Stdin = strings.NewReader(source)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", path, err, strings.TrimSpace(stderr.String()))
	}
	return strings.ReplaceAll(string(out), "\r\n", "\n"), err
}

// Quote returns s as a Lua string literal made of printable ASCII.
func Quote(s string) string {
	b := []byte{'"'}
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			b = fmt.Appendf(b, `\%03d`, c)
		} else {
			b = append(b, c)
		}
	}
	return string(append(b, '"'))
}
