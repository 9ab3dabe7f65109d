package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tycho-lua/tycho/internal/testing/workload"
)

// The scripts in real/ drive libraries that are not part of this repository. Each takes the
// folder that has them, and the share of its full work to do.

const shortScale = "0.05"

// emptyProgram waits for long enough that its peak memory is seen.
var emptyProgram = workload.Workload{Name: "empty", Source: "repeat os.time() until os.clock() > 0.02"}

// loadReal returns the real programs, for the libraries in dir.
func loadReal(dir string, short bool) ([]workload.Workload, error) {
	if err := checkLibraries(dir); err != nil {
		return nil, err
	}
	args, output := []string{dir}, ".out"
	if short {
		args, output = append(args, shortScale), ".short.out"
	}
	all, err := loadFolder("real", output)
	for i := range all {
		all[i].Args = args
	}
	return all, err
}

// loadLoaders returns the programs that time load. The workloads are source for them.
func loadLoaders() ([]workload.Workload, error) {
	pattern, err := filepath.Abs(filepath.Join("workloads", "*.lua"))
	if err != nil {
		return nil, err
	}
	sources, _ := filepath.Glob(pattern)
	all, err := loadFolder("load", ".out")
	for i := range all {
		all[i].Args = sources
	}
	return all, err
}

// checkLibraries says what dir lacks of the files that real/SOURCES.tsv lists.
func checkLibraries(dir string) error {
	list, err := os.ReadFile(filepath.Join("real", "SOURCES.tsv"))
	if err != nil {
		return fmt.Errorf("%w (%s)", err, ownDirectory)
	}
	var missing []string
	for _, line := range strings.Split(strings.TrimSpace(string(list)), "\n")[1:] {
		fields := strings.Fields(line)
		folder, repo, commit := fields[0], fields[1], fields[2]
		for _, path := range fields[3:] {
			if _, err := os.Stat(filepath.Join(dir, folder, path)); err != nil {
				missing = append(missing, fmt.Sprintf("\t%s/%s, from github.com/%s at %s", folder, path, repo, commit))
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs // go run -C has changed the directory that it is relative to
	}
	return fmt.Errorf("-real: %s lacks\n%s", dir, strings.Join(missing, "\n"))
}

// loadFolder returns the scripts in a folder. What each must print is beside it, with the suffix output.
func loadFolder(folder, output string) ([]workload.Workload, error) {
	scripts, _ := filepath.Glob(filepath.Join(folder, "*.lua")) // the pattern is well formed
	if len(scripts) == 0 {
		return nil, fmt.Errorf("no scripts in %s (%s)", folder, ownDirectory)
	}
	var all []workload.Workload
	for _, script := range scripts {
		source, err := os.ReadFile(script)
		if err != nil {
			return nil, err
		}
		stem := strings.TrimSuffix(script, ".lua")
		want, err := os.ReadFile(stem + output)
		if err != nil {
			return nil, err
		}
		all = append(all, workload.Workload{Name: filepath.Base(stem), Source: string(source), Want: string(want)})
	}
	return all, nil
}
