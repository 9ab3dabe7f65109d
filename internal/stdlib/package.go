package stdlib

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

const (
	directorySeparator = string(os.PathSeparator)
	// modulePath is where a module may be in Config.Modules.
	modulePath = "?.lua;?/init.lua"
	// preloadData is what a loader from package.preload gets in place of a file name.
	preloadData = ":preload:"
)

var errCModule = errors.New("cannot load C modules")

var (
	packageConfig  = object.Static(directorySeparator + "\n;\n?\n!\n-\n")
	packageLibrary = newLibrary("package", constant("config", packageConfig.Value()))
	packageFiles   = newLibrary("package", function("package.loadlib", packageLoadlib), function("package.searchpath", packageSearchpath))

	preloadKey, searchersKey = object.Static("_PRELOAD"), object.Static("searchers")
	packageKeys              = [...]*object.String{object.Static("loaded"), object.Static("preload"), searchersKey}
	requireKey               = object.Static("require")

	preloadSearcher = vm.NewBuiltin("package.searchers.preload", searchPreload)
	modulesSearcher = vm.NewBuiltin("package.searchers.modules", searchModules)
	// These have the package table as their upvalue.
	require       = vm.NewBuiltin("require", packageRequire)
	fileSearchers = [...]*vm.Builtin{
		vm.NewBuiltin("package.searchers.lua", searchLuaFiles),
		vm.NewBuiltin("package.searchers.c", func(s *vm.State) vm.Results { return searchCFiles(s, s.CheckString(1)) }),
		vm.NewBuiltin("package.searchers.croot", searchCRoot),
	}
)

func openPackage(s *vm.State, cfg *Config) {
	t, preload, searchers := packageLibrary.open(s, len(packageKeys)), s.NewTable(0, 0), s.NewTable(2, 0)
	s.SetString(s.Registry, preloadKey, preload.Value(), object.Literal)
	for i, v := range [...]*object.Table{loaded(s), preload, searchers} {
		s.SetString(t, packageKeys[i], v.Value(), object.Literal)
	}
	s.SetString(s.Globals, requireKey, s.Bind(require, t.Value()).Value(), object.Literal)
	add := func(searcher Value) { s.SetInt(searchers, int64(searchers.Len)+1, searcher) }
	add(preloadSearcher.Value())
	if cfg.Modules != nil {
		add(modulesSearcher.Value())
	}
	if !cfg.Files {
		return
	}
	for _, searcher := range fileSearchers {
		add(s.Bind(searcher, t.Value()).Value())
	}
	packageFiles.addTo(s, t)
	s.SetName(t, "path", s.NewString(initialPath(s, cfg, "LUA_PATH", defaultLuaPath)))
	s.SetName(t, "cpath", s.NewString(initialPath(s, cfg, "LUA_CPATH", defaultCPath)))
}

// initialPath returns the path that an environment variable sets, in which ";;"
// stands for the default.
func initialPath(s *vm.State, cfg *Config, variable, otherwise string) string {
	version := s.Engine.Version.Number()
	otherwise = strings.ReplaceAll(otherwise, "5.4", version)
	path, ok := os.LookupEnv(variable + "_" + strings.ReplaceAll(version, ".", "_"))
	if !ok {
		path, ok = os.LookupEnv(variable)
	}
	if !ok || !cfg.Environment {
		return otherwise
	}
	before, after, found := strings.Cut(path, ";;")
	if !found {
		return path
	}
	if before != "" {
		otherwise = before + ";" + otherwise
	}
	if after != "" {
		otherwise += ";" + after
	}
	return otherwise
}

// packageField returns a field of the package table, for a builtin that is bound to it.
func packageField(s *vm.State, key Value) Value { return s.Index(s.Callee().Box(0).Value, key) }

func packageRequire(s *vm.State) vm.Results {
	s.CheckString(1)
	name, modules := s.Arg(1), s.Root(loaded(s).Value())
	if module := s.Index(modules, name); module.Truthy() {
		return s.Return1(module)
	}
	loader, data := findLoader(s, name)
	s.Root(data)
	if module := runLoader(s, loader, name, data); !module.IsNil() {
		s.SetIndex(modules, name, module)
	}
	module := s.Index(modules, name)
	if module.IsNil() {
		module = object.True
		s.SetIndex(modules, name, module)
	}
	return s.Return(module, data)
}

// A loadingModule is one whose loader is running. A loader cannot yield, so they form
// a stack. The frame of require keeps the strings alive.
type loadingModule struct {
	name, file string
	outer      *loadingModule
}

// nearOverflow is a nesting of calls from Go that only runaway recursion reaches. It
// leaves room for one more round of a cycle before "C stack overflow".
const nearOverflow = 150

func runLoader(s *vm.State, loader, name, data Value) Value {
	lib := Of(s)
	m := &loadingModule{name: name.Str().Text(), file: name.Str().Text(), outer: lib.loading}
	if data.Tag == object.TagString && data.Str().Text() != preloadData {
		m.file = data.Str().Text()
	}
	// Entering a module once more proves nothing: it may have set a flag that ends the
	// recursion, which reference Lua allows.
	if first := m.earlier(); first != nil && (s.Thread().Depth >= nearOverflow || lib.cfg.RefuseCycles && first.earlier() != nil) {
		s.Errorf("require cycle: %s", m.cycle())
	}
	lib.loading = m
	defer func() { lib.loading = m.outer }()
	return vm.First(s.Call(loader, name, data))
}

// earlier returns the innermost load of the same module that m is inside, or nil.
func (m *loadingModule) earlier() *loadingModule {
	outer := m.outer
	for outer != nil && outer.name != m.name {
		outer = outer.outer
	}
	return outer
}

// cycle returns the files of the first round of the cycle that m is in, as in
// "a.lua -> b.lua -> a.lua".
func (m *loadingModule) cycle() string {
	for inner := m; inner != nil; inner = inner.outer {
		if inner.earlier() != nil {
			m = inner
		}
	}
	var files []string
	for end := m.earlier().outer; m != end; m = m.outer {
		const longest = 256
		files = append(files, m.file[:min(len(m.file), longest)])
	}
	slices.Reverse(files)
	return strings.Join(files, " -> ")
}

func findLoader(s *vm.State, name Value) (loader, data Value) {
	searchers := s.Root(packageField(s, searchersKey.Value()))
	if searchers.Tag != object.TagTable {
		s.Errorf("'package.searchers' must be a table")
	}
	tried := newBuffer(s)
	defer tried.release()
	for i := int64(1); ; i++ {
		searcher := searchers.Table().GetInt(i)
		if searcher.IsNil() {
			s.Errorf("module '%s' not found:%s", name.Str().Text(), tried.bytes)
		}
		results := s.Call(searcher, name)
		if first := vm.First(results); first.Tag == object.TagFunction {
			return first, vm.First(results[1:])
		} else if first.Tag == object.TagString || first.IsNumber() {
			tried.add("\n\t")
			tried.addText(first)
		}
	}
}

func searchPreload(s *vm.State) vm.Results {
	name := s.CheckString(1)
	if loader := s.Index(s.GetString(s.Registry, preloadKey), s.Arg(1)); !loader.IsNil() {
		return s.Return(loader, s.NewString(preloadData))
	}
	return s.Return1(s.NewString("no field package.preload['" + name + "']"))
}

// replaceAll is strings.ReplaceAll within the State's limits.
func replaceAll(s *vm.State, text, old, replacement string) string {
	size := int64(len(text)) + int64(strings.Count(text, old))*int64(len(replacement))
	s.Reserve(size)
	s.Spend(size / scannedPerStep)
	return strings.ReplaceAll(text, old, replacement)
}

// searchPath returns the first file that exists among those that path gives for
// name. If there is none, it returns a message that lists them.
func searchPath(s *vm.State, name, path string, exists func(file string) bool) (file string, missing Value) {
	tried := newBuffer(s)
	for file := range strings.SplitSeq(replaceAll(s, path, "?", name), ";") {
		if s.Spend(systemCallSteps); exists(strings.Clone(file)) {
			tried.release()
			return strings.Clone(file), object.Nil
		}
		if len(tried.bytes) > 0 {
			tried.add("\n\t")
		}
		tried.add("no file '")
		tried.add(file)
		tried.add("'")
	}
	return "", tried.finish()
}

func isReadable(name string) bool {
	file, err := os.Open(name)
	return err == nil && file.Close() == nil
}

func packageSearchpath(s *vm.State) vm.Results {
	name, path := s.CheckString(1), s.CheckString(2)
	if separator, replacement := s.OptString(3, "."), s.OptString(4, directorySeparator); separator != "" {
		name = replaceAll(s, name, separator, replacement)
	}
	file, missing := searchPath(s, name, path, isReadable)
	if !missing.IsNil() {
		return s.Return(object.Nil, missing)
	}
	return s.Return1(s.NewString(file))
}

// searchField is searchPath for a module and a path in the package table.
func searchField(s *vm.State, name, field string) (file string, missing Value) {
	path := packageField(s, s.NewString(field))
	if path.Tag != object.TagString {
		s.Errorf("'package.%s' must be a string", field)
	}
	return searchPath(s, replaceAll(s, name, ".", directorySeparator), path.Str().Text(), isReadable)
}

// foundLoader is how a searcher ends once it has tried to load file.
func foundLoader(s *vm.State, file string, loader Value, err error) vm.Results {
	if err != nil {
		s.Errorf("error loading module '%s' from file '%s':\n\t%v", s.CheckString(1), file, err)
	}
	return s.Return(loader, s.NewString(file))
}

func searchModules(s *vm.State) vm.Results {
	modules := Of(s).cfg.Modules
	file, missing := searchPath(s, replaceAll(s, s.CheckString(1), ".", "/"), modulePath, func(file string) bool {
		if !fs.ValidPath(file) || !strings.HasSuffix(file, ".lua") { // a name with a ';' splits the path
			return false
		}
		info, err := fs.Stat(modules, file)
		return err == nil && !info.IsDir()
	})
	if !missing.IsNil() {
		return s.Return1(missing)
	}
	r, err := modules.Open(file)
	if err != nil {
		return foundLoader(s, file, object.Nil, fileFault("open", file, err))
	}
	defer r.Close()
	loader, err := loadReader(s, r, "@"+file, "bt", threadGlobals(s), loadModule)
	return foundLoader(s, file, loader, err)
}

func searchLuaFiles(s *vm.State) vm.Results {
	file, missing := searchField(s, s.CheckString(1), "path")
	if !missing.IsNil() {
		return s.Return1(missing)
	}
	loader, err := loadFile(s, file, "bt", threadGlobals(s), loadModule)
	return foundLoader(s, file, loader, err)
}

// searchCFiles looks for a C module only to say why it cannot be used.
func searchCFiles(s *vm.State, name string) vm.Results {
	file, missing := searchField(s, name, "cpath")
	if !missing.IsNil() {
		return s.Return1(missing)
	}
	return foundLoader(s, file, object.Nil, errCModule)
}

func searchCRoot(s *vm.State) vm.Results {
	if root, _, nested := strings.Cut(s.CheckString(1), "."); nested {
		return searchCFiles(s, root)
	}
	return 0
}

func packageLoadlib(s *vm.State) vm.Results {
	s.CheckString(1)
	s.CheckString(2)
	return s.Return(object.Nil, s.NewString(errCModule.Error()), s.NewString("absent"))
}
