package tycho_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/doc"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var extendAPI = flag.Bool("extend-api", false, "add what is newly exported to "+apiListing)

const (
	apiListing = "docs/api.txt"
	modulePath = "github.com/tycho-lua/tycho"
)

// The listing makes each change to the exported names show in a review. The promise to
// hosts is narrower: it covers what the README, the manual, the examples and go doc show.
func TestAPIIsAsListed(t *testing.T) {
	listed := strings.Split(strings.TrimSpace(string(must(os.ReadFile(apiListing)))), "\n")
	exported := exportedAPI()
	for _, line := range listed {
		if !slices.Contains(exported, line) {
			t.Errorf("gone or changed; keep it if the user docs show it, and otherwise delete its line from %s: %s", apiListing, line)
		}
	}
	for _, line := range exported {
		if slices.Contains(listed, line) {
			continue
		} else if listed = append(listed, line); !*extendAPI {
			t.Errorf("not in %s; if a host needs it, run this test with -extend-api: %s", apiListing, line)
		}
	}
	if *extendAPI {
		slices.Sort(listed)
		wantIs(t, os.WriteFile(apiListing, []byte(strings.Join(listed, "\n")+"\n"), 0o666), nil)
	}
}

func TestAPIReachesNoInternalType(t *testing.T) {
	for _, line := range exportedAPI() {
		if strings.Contains(line, "/internal/") {
			t.Error(line)
		}
	}
}

func TestAPIIsDocumented(t *testing.T) {
	for _, p := range packages() {
		if !p.public() {
			continue
		}
		files, fset := []*ast.File{}, token.NewFileSet()
		for _, name := range p.GoFiles {
			files = append(files, must(parser.ParseFile(fset, filepath.Join(p.Dir, name), nil, parser.ParseComments)))
		}
		pkg := must(doc.NewFromFiles(fset, files, p.ImportPath))
		want := func(name, text string) {
			if text == "" {
				t.Errorf("%s: %s has no doc comment", p.ImportPath, name)
			}
		}
		want("the package", pkg.Doc)
		funcs, values := pkg.Funcs, slices.Concat(pkg.Consts, pkg.Vars)
		for _, typ := range pkg.Types {
			want(typ.Name, typ.Doc)
			funcs, values = slices.Concat(funcs, typ.Funcs, typ.Methods), slices.Concat(values, typ.Consts, typ.Vars)
		}
		for _, f := range funcs {
			want(f.Name, f.Doc)
		}
		for _, group := range values {
			for _, spec := range group.Decl.Specs {
				spec := spec.(*ast.ValueSpec)
				want(spec.Names[0].Name, group.Doc+spec.Doc.Text())
			}
		}
	}
}

// A goPackage is a package as "go list" describes it.
type goPackage struct {
	Name, ImportPath, Dir, Export string
	GoFiles, Imports              []string
}

func (p goPackage) public() bool {
	return strings.HasPrefix(p.ImportPath, modulePath) && p.Name != "main" && !strings.Contains(p.ImportPath, "/internal/")
}

// packages lists those of the module, and all that they import.
var packages = sync.OnceValue(func() (list []goPackage) {
	out := must(exec.Command("go", "list", "-export", "-deps", "-json=Name,ImportPath,Dir,Export,GoFiles,Imports", "./...").Output())
	for d := json.NewDecoder(bytes.NewReader(out)); d.More(); {
		var p goPackage
		if err := d.Decode(&p); err != nil {
			panic(err)
		}
		list = append(list, p)
	}
	return list
})

// exportedAPI returns a line for each thing that a host can use.
func exportedAPI() (lines []string) {
	archives := map[string]string{}
	var public []string
	for _, p := range packages() {
		if archives[p.ImportPath] = p.Export; p.public() {
			public = append(public, p.ImportPath)
		}
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
	for _, path := range public {
		pkg := must(imports.Import(path))
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, feature := range features(object) {
					lines = append(lines, pkg.Name()+"."+name+feature)
				}
			}
		}
	}
	return lines
}

// features returns what a host can do with an exported name.
func features(object types.Object) (list []string) {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", typeText(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{" var " + typeText(object.Type())}
	case *types.Func:
		// A function that needs an internal type is an entry point of the engine.
		if strings.Contains(typeText(object.Signature().Params()), "/internal/") {
			return nil
		}
		return []string{" " + typeText(object.Type())}
	}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		list = append(list, " struct")
		for f := range fields.Fields() {
			if f.Exported() {
				list = append(list, "."+f.Name()+" field "+typeText(f.Type()))
			}
		}
	} else {
		list = append(list, " type "+typeText(object.Type().Underlying()))
	}
	// An alias of an internal type is listed by its shape, like any other type. go doc
	// would not show its methods, so one that has any counts as reaching that type.
	if _, aliased := object.Type().(*types.Alias); aliased && types.NewMethodSet(types.NewPointer(object.Type())).Len() > 0 {
		list = append(list, " = "+typeText(types.Unalias(object.Type())))
	}
	if types.Comparable(object.Type()) {
		list = append(list, " comparable")
	}
	for m := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method := m.Obj().(*types.Func); method.Exported() {
			list = append(list, fmt.Sprintf(".%s (%s) %s", method.Name(), typeText(method.Signature().Recv().Type()), typeText(m.Type())))
		}
	}
	return list
}

// typeText shows public packages by name, and internal ones by path.
func typeText(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if strings.Contains(p.Path(), "/internal/") {
			return p.Path()
		}
		return p.Name()
	})
}
