package dap

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
)

// A filePath is a clean, absolute path. The client may run on another kind of system
// than the host, so its form is read from its text, and package filepath sees only the
// paths that are native.
type filePath struct {
	// volume is "C:" or "//server/share" in a Windows path, and empty in a POSIX path.
	volume string
	// rest starts with a slash, and has slashes for separators.
	rest string
}

var (
	// volumePrefix matches a Windows path that has had its backslashes replaced.
	volumePrefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([A-Za-z]:|//[^/]+/[^/]+)(/|$)`) })
	// uriPrefix wants a scheme of two letters or more, to tell it from a drive.
	uriPrefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?i:file:/|[a-z][a-z0-9+.-]+://)`) })
)

func slashed(text string) string { return strings.ReplaceAll(text, `\`, "/") }

// absolutePath parses a path of either system, and reports whether it is absolute.
func absolutePath(text string) (filePath, bool) {
	// Outside Windows, two slashes at the start are only a redundant one.
	if runtime.GOOS == "windows" || !strings.HasPrefix(text, "/") {
		if m := volumePrefix().FindStringSubmatch(slashed(text)); m != nil {
			return filePath{volume: m[1], rest: "/"}.join(text[len(m[1]):]), true
		}
	}
	return filePath{rest: path.Clean(text)}, strings.HasPrefix(text, "/")
}

// parsePath takes a path or a file: URI. A relative path starts at the host's working directory.
func parsePath(text string) (filePath, error) {
	text, err := decodeURI(text)
	if err != nil {
		return filePath{}, err
	}
	if p, ok := absolutePath(text); ok {
		return p, nil
	}
	text, err = filepath.Abs(text)
	p, _ := absolutePath(text)
	return p, err
}

// decodeURI returns the path that a file: URI names. It returns a path as it is.
func decodeURI(text string) (string, error) {
	if !uriPrefix().MatchString(text) {
		return text, nil
	}
	uri, err := url.Parse(text)
	switch {
	case err != nil || uri.Scheme != "file" || uri.Path == "":
		return "", fmt.Errorf("path is %q, want a file: URI", text)
	case uri.Host != "" && !strings.EqualFold(uri.Host, "localhost"):
		return `\\` + uri.Host + uri.Path, nil
	case volumePrefix().MatchString(uri.Path[1:]):
		return uri.Path[1:], nil // from file:///C:/mod.lua
	}
	return uri.Path, nil
}

func (p filePath) isWindows() bool { return p.volume != "" }

// isNative reports whether p could name a file of the host's machine.
func (p filePath) isNative() bool { return p.isWindows() == (runtime.GOOS == "windows") }

func (p filePath) join(relative string) filePath {
	if p.isWindows() {
		relative = slashed(relative)
	}
	return filePath{p.volume, path.Join(p.rest, relative)}
}

func (p filePath) base() string { return path.Base(p.rest) }

// String returns p as its own system writes it.
func (p filePath) String() string {
	if p.isWindows() {
		return strings.ReplaceAll(p.volume+p.rest, "/", `\`)
	}
	return p.rest
}

func (p filePath) uri() string {
	uri := url.URL{Scheme: "file", Path: p.rest}
	if unc, ok := strings.CutPrefix(p.volume, "//"); ok {
		server, share, _ := strings.Cut(unc, "/")
		uri.Host, uri.Path = server, "/"+share+p.rest
	} else if p.isWindows() {
		uri.Path = "/" + p.volume + p.rest
	}
	return uri.String()
}

// identity is the same for all paths of a file, which need not be on this machine.
func (p filePath) identity() string {
	text := p.String()
	if p.isNative() {
		if target, err := filepath.EvalSymlinks(text); err == nil {
			text = target
		}
	}
	if p.isWindows() {
		return strings.ToLower(text) // editors do not even keep the case of the drive letter
	}
	return text
}
