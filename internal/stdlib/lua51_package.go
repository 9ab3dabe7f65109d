package stdlib

import (
	"os"
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var (
	packageConfig51 = object.Static(directorySeparator + "\n;\n?\n!\n-")
	package51       = newLibrary("package", constant("config", packageConfig51.Value()), seeAll)
	packageFiles51  = packageFiles.revised("searchpath")

	loadersKey, preloadField = object.Static("loaders"), object.Static("preload")
	// loadingKey is where the registry has what package.loaded holds for a module that has not finished.
	loadingKey = object.Static("_LOADING")

	// These have the package table as their upvalue.
	require51         = vm.NewBuiltin("require", packageRequire51)
	preloadLoader51   = vm.NewBuiltin("package.loaders.preload", searchPreload51)
	modulesSearcher51 = loader51(modulesSearcher)
	fileSearchers51   = [...]*vm.Builtin{loader51(fileSearchers[0]), loader51(fileSearchers[1]), loader51(fileSearchers[2])}
)

// loader51 makes a member of package.loaders of a searcher. It has one result, and starts its own line.
func loader51(searcher *vm.Builtin) *vm.Builtin {
	return vm.NewBuiltin(strings.Replace(searcher.Name, "searchers", "loaders", 1), func(s *vm.State) vm.Results {
		if searcher.Run(s) == 0 {
			return 0
		} else if found := s.Results(1)[0]; found.Tag == object.TagString && found.Str().Len > 0 {
			return s.Return1(s.NewString("\n\t" + found.Str().Text()))
		}
		return 1
	})
}

func openPackage51(s *vm.State, cfg *Config) {
	t, preload, loaders := package51.open(s, 3), s.NewTable(0, 0), s.NewTable(2, 0)
	s.SetString(s.Registry, preloadKey, preload.Value(), object.Literal)
	s.SetString(t, packageKeys[0], loaded(s).Value(), object.Literal)
	s.SetString(t, preloadField, preload.Value(), object.Literal)
	s.SetString(t, loadersKey, loaders.Value(), object.Literal)
	s.SetString(s.Globals, requireKey, s.Bind(require51, t.Value()).Value(), object.Literal)
	add := func(loader *vm.Builtin) { s.SetInt(loaders, int64(loaders.Len)+1, s.Bind(loader, t.Value()).Value()) }
	add(preloadLoader51)
	if cfg.Modules != nil {
		add(modulesSearcher51)
	}
	if !cfg.Files {
		return
	}
	for _, loader := range fileSearchers51 {
		add(loader)
	}
	packageFiles51.addTo(s, t)
	s.SetName(t, "path", s.NewString(initialPath51(cfg, "LUA_PATH", defaultLuaPath)))
	s.SetName(t, "cpath", s.NewString(initialPath51(cfg, "LUA_CPATH", defaultCPath)))
}

// initialPath51 is initialPath for Lua 5.1, which looks in the current directory first.
func initialPath51(cfg *Config, variable, standard string) string {
	standard = strings.TrimSuffix(strings.ReplaceAll(standard, "5.4", "5.1"), ";./?/init.lua")
	if i := strings.Index(standard, ";./"); i >= 0 {
		standard = standard[i+1:] + ";" + standard[:i]
	}
	if path, ok := os.LookupEnv(variable); ok && cfg.Environment {
		return strings.ReplaceAll(path, ";;", ";"+standard+";")
	}
	return standard
}

func searchPreload51(s *vm.State) vm.Results {
	name, preload := s.CheckString(1), packageField(s, preloadField.Value())
	if vm.TypeOf(preload) != object.TagTable {
		s.Errorf("'package.preload' must be a table")
	}
	if loader := s.Index(preload, s.Arg(1)); !loader.IsNil() {
		return s.Return1(loader)
	}
	return s.Return1(s.NewString("\n\tno field package.preload['" + name + "']"))
}

func packageRequire51(s *vm.State) vm.Results {
	s.CheckString(1)
	name, modules, loading := s.Arg(1), s.Root(loaded(s).Value()), s.GetString(s.Registry, loadingKey)
	if module := s.Index(modules, name); module.Truthy() && module == loading {
		s.Errorf("loop or previous error loading module '%s'", name.Str().Text())
	} else if module.Truthy() {
		return s.Return1(module)
	}
	loader := s.Root(findLoader51(s, name))
	if loading = s.GetString(s.Registry, loadingKey); loading.IsNil() {
		loading = s.NewUserdata(proxy{}, 0).Value()
		s.SetString(s.Registry, loadingKey, loading, object.Literal)
	}
	s.SetIndex(modules, name, s.Root(loading))
	if module := vm.First(s.Call(loader, name)); !module.IsNil() {
		s.SetIndex(modules, name, module)
	}
	module := s.Index(modules, name)
	if module == loading {
		module = object.True
		s.SetIndex(modules, name, module)
	}
	return s.Return1(module)
}

func findLoader51(s *vm.State, name Value) Value {
	loaders := s.Root(packageField(s, loadersKey.Value()))
	if loaders.Tag != object.TagTable {
		s.Errorf("'package.loaders' must be a table")
	}
	tried := newBuffer(s)
	defer tried.release()
	for i := int64(1); ; i++ {
		searcher := loaders.Table().GetInt(i)
		if searcher.IsNil() {
			s.Errorf("module '%s' not found:%s", name.Str().Text(), tried.bytes)
		}
		found := vm.First(s.Call(searcher, name))
		if found.Tag == object.TagFunction {
			return found
		}
		tried.addText(found)
	}
}
