package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/tycho-lua/tycho/profiler"
)

// startProfile does what --profile and --explain ask for. finish writes the results.
func (in *interpreter) startProfile() (finish func() error, err error) {
	if in.profile == "" && !in.explain {
		return func() error { return nil }, nil
	}
	var file *os.File
	if in.profile != "" {
		// A long run should not end in the news that there is no such directory.
		if file, err = os.Create(in.profile); err != nil {
			return nil, fmt.Errorf("cannot write the profile: %w", err)
		}
	}
	p, err := profiler.Start(in.engine)
	if err != nil {
		return nil, err
	}
	in.sources = map[string][]byte{}
	return func() (err error) {
		if in.explain {
			err = p.Explain(os.Stderr, in.source)
		}
		if file == nil {
			return err
		}
		if failure := errors.Join(p.WritePprof(file), file.Close()); failure != nil {
			return fmt.Errorf("cannot write the profile: %w", failure)
		}
		return err
	}, nil
}

// keepSource keeps the source of a chunk for --explain. Several -e share a name, and
// then none is quoted.
func (in *interpreter) keepSource(name string, src []byte) {
	if _, taken := in.sources[name]; taken {
		in.sources[name] = nil
	} else if in.explain {
		in.sources[name] = src
	}
}

// source returns the text of a chunk. A script can give a chunk any name, so no
// file is read for one in a sandbox, and none that is not a plain file.
func (in *interpreter) source(name string) ([]byte, error) {
	if src, ok := in.sources[name]; ok || in.sandbox {
		return src, nil
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	return os.ReadFile(name)
}
