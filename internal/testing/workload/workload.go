// Package workload loads the programs in bench/workloads, at full size for the benchmark
// and at a small size for tests.
package workload

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A Workload is a Lua program and what reference Lua prints for it.
type Workload struct {
	Name   string
	Source string
	Args   []string
	Want   string

	Core          bool // one of the 16 whose mean is reported separately
	NeedsIntegers bool // does not run on Lua 5.1
}

const needsIntegers = "\n-- Needs Lua 5.4 integers.\n"

// Load returns every workload at full size, the core ones first. The root is the repository's.
func Load(root string) ([]Workload, error) { return load(root, false) }

// LoadSmall is like Load, but each workload takes about 20 ms on reference Lua, and still gets hot.
func LoadSmall(root string) ([]Workload, error) { return load(root, true) }

func load(root string, small bool) ([]Workload, error) {
	var all []Workload
	for _, entry := range catalog {
		path := filepath.Join(root, "bench", "workloads", entry.name)
		text, err := os.ReadFile(path + ".lua")
		if err != nil {
			return nil, err
		}
		source := string(text)
		if small {
			path = filepath.Join(root, "testdata", "small", entry.name)
			for _, e := range entry.small {
				if n := strings.Count(source, e.old); n != 1 {
					return nil, fmt.Errorf("%s.lua has %q %d times, want once", entry.name, e.old, n)
				}
				source = strings.Replace(source, e.old, e.new, 1)
			}
		}
		want, err := os.ReadFile(path + ".out")
		if err != nil {
			return nil, err
		}
		all = append(all, Workload{
			Name: entry.name, Source: source, Want: string(want), Core: entry.core, NeedsIntegers: strings.Contains(source, needsIntegers),
		})
	}
	return all, nil
}
