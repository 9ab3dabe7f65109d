// Package reflua finds and runs reference Lua 5.4, for tests and benchmarks that compare with it.
package reflua

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// ErrNotInstalled reports that no reference Lua was named and none is on PATH.
var ErrNotInstalled = errors.New("no Lua 5.4 found: set LUA54, or put lua5.4, lua54 or lua on PATH")

// Find returns the program that $LUA54 names, or else the first Lua 5.4 on PATH.
func Find() (string, error) {
	if path := os.Getenv("LUA54"); path != "" {
		return path, Check(path)
	}
	for _, name := range []string{"lua5.4", "lua54", "lua"} {
		if path, err := exec.LookPath(name); err == nil && Check(path) == nil {
			return path, nil
		}
	}
	return "", ErrNotInstalled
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
	cmd := exec.CommandContext(ctx, path, "-E", "-")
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
			b = fmt.Appendf(b, `\x%02x`, c)
		} else {
			b = append(b, c)
		}
	}
	return string(append(b, '"'))
}
