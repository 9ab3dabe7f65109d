package tycho_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	goSnippet = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	// A snippet with a function at its top level is declarations. Any other is statements.
	declares = regexp.MustCompile(`(?m)^func `)

	snippetImports = []string{
		"bytes", "context", "errors", "fmt", "io", "log", "log/slog", "math", "net/http", "os", "strings", "time",
		modulePath, modulePath + "/api", modulePath + "/dap", modulePath + "/ffi", modulePath + "/jit", modulePath + "/lang", modulePath + "/profiler",
	}
)

// snippetFile returns a Go file around a snippet, in which statements can use ctx,
// eng, prog and st, and can return an error.
func snippetFile(doc string, line int, code string) string {
	body := fmt.Sprintf("//line %s:%d\n%s", doc, line, code)
	if !declares.MatchString(code) {
		body = "func _(ctx context.Context, eng *tycho.Engine, prog *tycho.Program, st *tycho.State) error {\n{\n" + body + "}\nreturn nil\n}\n"
	}
	file := "package snippets\n"
	for _, name := range snippetImports {
		if regexp.MustCompile(`\b` + path.Base(name) + `\.[A-Z]`).MatchString(body) {
			file += fmt.Sprintf("import %q\n", name)
		}
	}
	return file + body
}

func TestSnippetsInTheDocsCompile(t *testing.T) {
	dir, files := t.TempDir(), map[string]string{}
	for _, doc := range must(filepath.Glob("docs/*.md")) {
		text := string(must(os.ReadFile(doc)))
		for _, at := range goSnippet.FindAllStringSubmatchIndex(text, -1) {
			name := filepath.Join(dir, fmt.Sprintf("snippet%d.go", len(files)))
			files[name] = snippetFile(doc, 1+strings.Count(text[:at[2]], "\n"), text[at[2]:at[3]])
		}
	}
	for name, text := range files {
		wantIs(t, os.WriteFile(name, []byte(text), 0o666), nil)
	}
	if len(files) == 0 {
		t.Fatal("no snippets")
	}
	if out, err := exec.Command("go", append([]string{"build"}, slices.Sorted(maps.Keys(files))...)...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// The table in architecture.md lists the layers, lowest first.
func TestImportsPointOneWay(t *testing.T) {
	_, table, _ := strings.Cut(string(must(os.ReadFile("docs/architecture.md"))), "| Packages | Job |")
	table, _, _ = strings.Cut(table, "\n\n")
	layers := map[string]int{}
	for layer, row := range regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(table, -1) {
		for _, name := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(row[1], -1) {
			dir, list, _ := strings.Cut(strings.TrimSuffix(name[1], "}"), "{")
			for last := range strings.SplitSeq(list, ",") {
				layers[path.Join(modulePath, dir, last)] = layer
			}
		}
	}
	layers[modulePath] = layers[modulePath+"/tycho"]
	layerOf := func(path string) (int, bool) {
		if strings.Contains(path, "/jit/internal/") {
			path = modulePath + "/jit"
		}
		layer, ok := layers[path]
		return layer, ok
	}
	for _, p := range packages() {
		own, listed := layerOf(p.ImportPath)
		if p.public() && !listed {
			t.Errorf("%s is not in the table", p.ImportPath)
		}
		for _, imported := range p.Imports {
			if !listed || !strings.HasPrefix(imported, modulePath) {
				continue
			}
			if layer, ok := layerOf(imported); !ok || layer > own {
				t.Errorf("%s imports %s, which the table does not have at or before its row", p.ImportPath, imported)
			}
		}
	}
}
