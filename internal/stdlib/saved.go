package stdlib

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// What Save, Restore and Fork need to know of the library.

// A Recipe says how a save may make a function of a builtin.
type Recipe struct {
	Builtin *vm.Builtin
	// Upvalues has the tags that its upvalues may have. If Variadic, any others may follow.
	Upvalues []object.TagSet
	Variadic bool
}

// Recipes returns the builtins that are in no table of the new State s, but that a script
// there could come by.
func Recipes(s *vm.State) []Recipe {
	text := object.TagString.Set()
	list := []Recipe{
		{Builtin: vm.NextItem}, {Builtin: vm.KeepOpen}, {Builtin: nextCode}, {Builtin: nextLaxCode},
		{Builtin: vm.BuiltinOf(strictGlobals.values[0].Closure().Proto())},
		{Builtin: vm.Wrapped, Upvalues: []object.TagSet{object.TagThread.Set()}},
		{Builtin: nextMatch, Upvalues: []object.TagSet{text, text, object.TagInt.Set()}},
	}
	if Of(s).cfg.hasIO() {
		list = append(list, Recipe{nextLine, []object.TagSet{object.TagUserdata.Set(), object.AnyTag}, true})
	}
	return list
}

// The userdata that a save can have, by their names there.
const (
	closedFileName = "closed file"
	proxyName      = "proxy"
)

var standardFiles = []string{"io.stdin", "io.stdout", "io.stderr"}

func standardFile(s *vm.State, name string) *stream {
	return [...]func(*vm.State) *stream{stdin, stdout, stderr}[slices.Index(standardFiles, name)](s)
}

// IsOpenFile reports whether v is a file that can be neither saved nor forked.
func IsOpenFile(s *vm.State, v Value) bool {
	return streamOf(s, v) != nil && UserdataName(s, v.Userdata()) == ""
}

// UserdataName returns the name from which NewUserdata makes one like u, or "" if there is none.
func UserdataName(s *vm.State, u *object.Userdata) string {
	if u.Go == 0 {
		return ""
	}
	switch x := s.GoValue(u.Go).(type) {
	case proxy:
		return proxyName
	case *stream:
		if x.closed {
			return closedFileName
		}
		for _, name := range standardFiles {
			if x.standard && x == standardFile(s, name) {
				return name
			}
		}
	}
	return ""
}

// NewUserdata returns the userdata called name, without a metatable, or nil if s may have none such.
func NewUserdata(s *vm.State, name string) *object.Userdata {
	switch cfg := Of(s).cfg; {
	case name == proxyName && (cfg.Compat51 || s.Lua51):
		return s.NewUserdata(proxy{}, 0)
	case name == closedFileName && cfg.hasIO():
		return s.NewUserdata(&stream{closed: true}, streamSize)
	case slices.Contains(standardFiles, name) && cfg.hasIO():
		return s.NewUserdata(standardFile(s, name), streamSize)
	}
	return nil
}

// Settings is what the library remembers of a script's calls.
type Settings struct {
	Generational, Warnings, WarningContinues bool
	Pause, StepMul                           uint8 // in fours of percents
	// Credit is the bytes that steps of collectgarbage have paid for, and Addresses the number
	// of objects that %p has numbered.
	Credit, Addresses int64
	Parameters        GCParameters // of Lua 5.5
}

// Settings returns those of st.
func (st *Instance) Settings() Settings {
	c := &st.collector
	return Settings{c.generational, st.warnings.on, st.warnings.continues, uint8(c.pause), uint8(c.stepMul), c.credit, st.addresses, c.parameters}
}

// SetSettings undoes Settings.
func (st *Instance) SetSettings(to Settings) {
	st.collector = collectorSettings{to.Generational, gcParameter(to.Pause), gcParameter(to.StepMul), to.Parameters, to.Credit}
	st.warnings, st.addresses = warnings{to.Warnings, to.WarningContinues}, to.Addresses
}

// Fork gives s, whose heap is a copy of that of from, a library of its own. An open file becomes
// a closed one.
func Fork(s, from *vm.State, copies []object.UserdataCopy) {
	st := &Instance{cfg: Of(from).cfg}
	st.SetSettings(Of(from).Settings())
	s.Library, s.Warn = st, func(text string, more bool) { st.warn(s, text, more) }
	for _, u := range copies {
		if streamOf(from, u.From.Value()) == nil {
			continue
		}
		f := &stream{closed: true}
		if name := UserdataName(from, u.From); slices.Contains(standardFiles, name) {
			f = standardFile(s, name)
		}
		s.SetGoValue(u.To, f)
	}
}
