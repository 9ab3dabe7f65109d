package dap

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// files relates the names of chunks to the paths of a client.
type files struct {
	root       filePath // the client's directory that relative names start at
	identities sync.Map // by chunk
}

// path returns the path of a chunk, and reports whether it is from a file.
func (f *files) path(chunk string) (filePath, bool) {
	name, isFile := strings.CutPrefix(chunk, "@")
	if !isFile {
		return filePath{}, false
	}
	// The host has named the chunk, so the separators are those of its system.
	name = filepath.ToSlash(name)
	p, isAbsolute := absolutePath(name)
	if !isAbsolute {
		return f.root.join(name), true
	}
	// A client on another kind of system has no such path. Its root stands for the host's
	// working directory, so a file under that can still be found.
	if p.isNative() && !f.root.isNative() {
		dir, _ := os.Getwd() // if it is unknown, Rel fails
		if relative, err := filepath.Rel(dir, p.String()); err == nil && filepath.IsLocal(relative) {
			return f.root.join(filepath.ToSlash(relative)), true
		}
	}
	return p, true
}

// identify returns the identity of a chunk's file, or "".
func (f *files) identify(chunk string) string {
	if id, known := f.identities.Load(chunk); known {
		return id.(string)
	}
	p, isFile := f.path(chunk)
	if !isFile {
		return ""
	}
	id := p.identity()
	f.identities.Store(chunk, id)
	return id
}
