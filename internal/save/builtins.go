package save

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
)

// recipes has, by name, the builtins that the scripts of a State can come by. A save can have no
// others, which is what holds it to the State's grants. A builtin that is renamed or removed
// must leave its old name here.
type recipes map[string]stdlib.Recipe

// recipesOf returns those of s, which has only its library so far.
func recipesOf(s *vm.State) recipes {
	all := make(recipes, 256)
	for _, r := range stdlib.Recipes(s) {
		all[r.Builtin.Name] = r
	}
	for _, b := range luajson.Builtins() {
		all[b.Name] = stdlib.Recipe{Builtin: b}
	}
	all[bind.RestoredIterator.Name] = stdlib.Recipe{
		Builtin: bind.RestoredIterator, Upvalues: []object.TagSet{object.AnyTag, object.TagTable.Set(), object.TagInt.Set()},
	}
	tables := []*object.Table{s.Registry}
	meet := func(t *object.Table) {
		if t != nil && !slices.Contains(tables, t) {
			tables = append(tables, t)
		}
	}
	meet(s.Metatable(object.Empty.Value()))
	for i := 0; i < len(tables); i++ {
		meet(tables[i].Metatable())
		for _, v, c := s.Next(tables[i], 0); !v.IsNil(); _, v, c = s.Next(tables[i], c) {
			if meet(vm.TableOrNil(v)); v.Tag == object.TagFunction && v.Closure().Go == 0 {
				all.add(v.Closure())
			}
		}
	}
	return all
}

func (all recipes) add(c *object.Closure) {
	r := stdlib.Recipe{Builtin: vm.BuiltinOf(c.Proto())}
	for i := range c.NumBoxes() {
		r.Upvalues = append(r.Upvalues, c.Box(i).Value.Tag.Set())
	}
	all[r.Builtin.Name] = r
}

// has reports whether a save can name c, a closure of a builtin.
func (all recipes) has(c *object.Closure) bool {
	b := vm.BuiltinOf(c.Proto())
	return all[b.Name].Builtin == b
}
