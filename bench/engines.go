package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/testing/reflua"
)

const (
	tycho      = "tycho"
	tychoOff   = "tycho-off"
	tychoEager = "tycho-eager"
	// tychoBaseline is the first tier alone.
	tychoBaseline = "tycho-baseline"
	// tychoLimited has all limits set, but too high to end a workload.
	tychoLimited = "tycho-limited"
	// These run the workloads as another version of Lua.
	tycho51   = "tycho-5.1"
	tycho55   = "tycho-5.5"
	lua54     = "lua54"
	luajit    = "luajit"
	luajitOff = "luajit-off"
	gopherLua = "gopher-lua"
)

var (
	defaultEngines = []string{tycho, tychoOff, lua54, luajit, gopherLua}
	realEngines    = []string{tycho, tychoBaseline, tychoOff, lua54, luajit, luajitOff}
	jitModes       = map[string]string{tycho: "auto", tychoOff: "off", tychoEager: "eager", tychoBaseline: "baseline", tychoLimited: "auto", tycho51: "auto", tycho55: "auto"}
	otherEngines   = []string{luajitOff, tychoEager, tychoBaseline, tychoLimited, tycho51, tycho55}
)

type engine struct {
	name  string
	path  string
	flags []string
	lua51 bool // has no 64-bit integers
}

// findEngines builds, in dir, or locates the chosen engines. A peer that is not installed is
// named and left out, but a path that the user gave has to work.
func findEngines(ctx context.Context, o options, dir string) ([]engine, error) {
	var engines []engine
	for name := range strings.SplitSeq(o.engines, ",") {
		e := engine{name: name, lua51: name == luajit || name == luajitOff || name == gopherLua || name == tycho51}
		var err error
		missing := false
		switch name {
		case tycho, tychoOff, tychoEager, tychoBaseline, tychoLimited, tycho51, tycho55:
			if o.tycho == "" {
				o.tycho, err = build(ctx, root, "./cmd/tycho", dir)
			}
			e.path, e.flags = o.tycho, []string{"--jit=" + jitModes[name]}
			if name == tychoLimited {
				e.flags = append(e.flags, "--memory=1GiB", "--steps=1000000000000", "--timeout=1h")
			} else if name == tycho51 || name == tycho55 {
				e.flags = append(e.flags, "--lua="+strings.TrimPrefix(name, "tycho-"))
			}
		case gopherLua:
			e.path, err = build(ctx, ".", "./gopherlua", dir)
		case lua54:
			if o.lua54 != "" {
				e.path, err = o.lua54, reflua.Check(o.lua54)
			} else {
				e.path, err = reflua.Find()
				missing = errors.Is(err, reflua.ErrNotInstalled)
			}
		case luajit, luajitOff:
			if name == luajitOff {
				e.flags = []string{"-joff"}
			}
			e.path, err = exec.LookPath(cmp.Or(o.luajit, "luajit"))
			missing = err != nil && o.luajit == ""
		default:
			err = fmt.Errorf("unknown engine, want one of %s", strings.Join(slices.Concat(defaultEngines, otherEngines), ", "))
		}
		switch {
		case missing:
			fmt.Fprintf(os.Stderr, "leaving out %s: %v\n", name, err)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", name, err)
		default:
			engines = append(engines, e)
		}
	}
	if len(engines) == 0 {
		return nil, errors.New("none of the chosen engines is installed")
	}
	return engines, nil
}

func build(ctx context.Context, module, pkg, dir string) (string, error) {
	path := filepath.Join(dir, filepath.Base(pkg))
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	fmt.Fprintln(os.Stderr, "building", filepath.Base(pkg))
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", module, "-o", path, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build %s: %w\n%s", pkg, err, out)
	}
	return path, nil
}
