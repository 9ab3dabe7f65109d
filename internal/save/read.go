package save

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
)

// A reader builds the objects of a save in a new State. Until the end they are unfinished or unchecked,
// and no root leads to them. So the State has no memory limit meanwhile, which could make it collect,
// and the reader does that counting itself.
type reader struct {
	input
	s       *host.Isolate
	cfg     *Config
	recipes recipes
	limit   int64
	// budget is the most that the State may have in use, with the library that it is about to drop.
	// goBytes is what the reader's own lists take.
	budget, goBytes int64

	chunks   chunkReader
	shapes   *object.LayoutBuilder
	layouts  []object.Layout
	buffers  []object.SavedBuffer
	goValues []Value // in the order that the heap has them
	objects  []Value
	bodies   []unfinished

	// The rest is what must be looked at again once all objects are whole.

	closures []*object.Closure
	threads  []*object.Thread
	// withMetatables has a table for each metatable, and may have more.
	withMetatables []*object.Table
	lastMetatable  *object.Table
	// inheriting has tables that stand for views, each with the metatable that the script gave it.
	inheriting [][2]*object.Table
}

// An unfinished is an object whose head has been read.
type unfinished struct {
	addr   uintptr
	head   tag
	layout uint32
}

func newReader(s *host.Isolate, cfg *Config) *reader {
	r := &reader{s: s, cfg: cfg, recipes: recipesOf(s.State), limit: effective(cfg.Memory), shapes: s.NewLayoutBuilder()}
	// A State may be a little over its limit between two collections.
	r.budget = s.InUse() + r.limit + r.limit/8
	return r
}

// reserve refuses the save unless size more bytes fit.
func (r *reader) reserve(size int64) {
	if r.s.InUse()+size > r.budget {
		r.tooLarge()
	}
}

// charge counts size bytes of the reader's own.
func (r *reader) charge(size int64) {
	if r.goBytes += size; r.goBytes > 2*r.budget {
		r.tooLarge()
	}
}

func (r *reader) tooLarge() {
	panic(refusal{fmt.Errorf("%w: the save needs more than %d bytes", vm.ErrMemory, r.limit)})
}

func (r *reader) needDebug(what string) {
	if !r.cfg.Debug {
		refuse("the save has %s, which needs GrantDebug", what)
	}
}

// roots are what a State holds by itself.
type roots struct {
	registry, globals *object.Table
	metatables        [len(typesWithMetatables)]*object.Table
	main              object.Thread // only its hook
	kept, live, due   []Value
}

func (r *reader) read(code, data []byte) (kept []Value) {
	r.readChunks(&input{bytes: code})
	r.input = input{bytes: data}
	schedule := readSettings(&r.input, r.s.State)
	newGlobals, newModules := r.without(r.cfg.Sources.Globals), r.without(r.cfg.Sources.Preload)
	reviver := r.readGoValues()
	roots := r.readHeap()
	r.end()
	r.verify()
	r.install(roots)
	reviver.ResumeTraversals()
	r.add(newGlobals, newModules)
	r.reserve(0)
	r.s.SetSchedule(schedule)
	r.chunks.publish(r.s.Engine)
	return roots.kept
}

// without reads the names that the Config of the saved State had, and returns the others of list.
func (r *reader) without(list []bind.Named) []bind.Named {
	known := make([]bool, len(list))
	for range r.length() {
		if i, found := slices.BinarySearchFunc(list, r.text(), func(n bind.Named, name string) int { return strings.Compare(n.Name, name) }); found {
			known[i] = true
		}
	}
	var rest []bind.Named
	for i, n := range list {
		if !known[i] {
			rest = append(rest, n)
		}
	}
	return rest
}

func (r *reader) readGoValues() *bind.Reviver {
	const originSize = 128
	reviver := bind.NewReviver(r.s, &r.cfg.Sources)
	for range r.length() {
		origin := readOrigin(&r.input)
		r.charge(originSize)
		r.reserve(int64(len(origin.Name)))
		if err := reviver.Revive(origin); err == bind.ErrOrigin {
			check(err)
		} else if err != nil {
			panic(refusal{err})
		}
	}
	for range r.length() {
		r.charge(object.ValueSize)
		r.goValues = append(r.goValues, reviver.Values[r.upTo(len(reviver.Values)-1)])
	}
	return reviver
}

func (r *reader) readHeap() *roots {
	n := max(r.length(), registryTable)
	r.charge(2 * object.ValueSize * int64(n))
	r.objects, r.bodies = append(make([]Value, 0, n), object.Nil, r.s.Main.Value()), make([]unfinished, 0, n)

	var all roots
	if r.at == len(r.bytes) || r.bytes[r.at] != tagTable {
		malformed("the registry is not a table")
	}
	if all.registry = r.table(); !r.cfg.Debug {
		r.objects[registryTable] = Value{Tag: object.TagDead}
	}
	all.globals = r.table()
	for i, tag := range typesWithMetatables {
		if all.metatables[i] = r.metatable(); all.metatables[i] != nil && tag != object.TagString {
			r.needDebug("a metatable for the type " + tag.TypeName())
		}
	}
	r.hook(&all.main)
	all.kept, all.live, all.due = r.values(), r.values(), r.values()
	for i := 0; i < len(r.bodies); i++ {
		r.body(r.bodies[i])
	}
	return &all
}

func (r *reader) values() []Value {
	n := r.length()
	r.charge(int64(n) * object.ValueSize)
	list := make([]Value, n)
	for i := range list {
		list[i] = r.value()
	}
	return list
}

func (r *reader) value() Value {
	v := r.valueOrBox()
	if v.Tag == object.TagBox {
		malformed("a variable stands for a value")
	}
	return v
}

func (r *reader) table() *object.Table {
	v := r.value()
	if v.Tag != object.TagTable {
		malformed("a table is missing")
	}
	return v.Table()
}

func (r *reader) metatable() *object.Table {
	if r.take(tagNil) {
		return nil
	}
	return r.table()
}

func (r *reader) valueOrBox() Value {
	switch t := r.byte(); {
	case t <= tagFloat:
		return r.scalar(t)
	case t == tagReference:
		v := r.objects[r.upTo(len(r.objects)-1)]
		if v.Tag == object.TagDead {
			r.needDebug("the registry")
		}
		return v
	case t == tagNull:
		return object.Null
	case t == tagNoMetatable:
		return object.NoMetatable
	case t == tagPrivateMode:
		return object.PrivateWeakKeys.Value()
	default:
		if len(r.objects) == cap(r.objects) {
			malformed("there are more objects than it says")
		}
		v := r.head(t)
		r.objects = append(r.objects, v)
		return v
	}
}

func (r *reader) newString(text string) Value {
	if r.reserve(int64(len(text))); len(text) > object.MaxStringLen {
		malformed("a string is too long")
	}
	return r.s.NewString(text)
}

// head reads the rest of the head of an object, and allocates that.
func (r *reader) head(t tag) (v Value) {
	s, layout := r.s, 0
	switch t {
	case tagString:
		return r.newString(r.text())
	case tagConstant:
		return r.freeConstant()
	case tagAppendString:
		return r.appendString()
	case tagGoValue:
		return r.goValue()
	case tagTable:
		var table *object.Table
		table, layout = r.tableHead()
		v = table.Value()
	case tagBox:
		v = s.NewBox(object.Nil).Ref()
	case tagFunction:
		v = r.functionHead().Value()
	case tagBuiltin:
		v = r.builtinHead()
	case tagCoroutine:
		v = s.NewEmptyCoroutine(statuses[r.upTo(len(statuses)-1)]).Value()
	case tagUserdata:
		name := r.text()
		u := stdlib.NewUserdata(s.State, name)
		if u == nil {
			refuse("the save has a userdata (%.40s) that Config does not grant", name)
		}
		v = u.Value()
	case tagStoredTable:
		if v = r.goValue(); object.Forwarded(v) == v {
			malformed("a table stands for no Go value")
		}
	case tagOwnedResult:
		if v = r.goValue(); !bind.IsOwned(v) {
			malformed("a table belongs to no result")
		}
	case tagNullList:
		v = r.nullListHead().Value()
	default:
		malformed("a value is of no kind that can stand there")
	}
	if t != tagTable {
		r.reserve(0)
	}
	r.bodies = append(r.bodies, unfinished{uintptr(v.Bits), t, uint32(layout)})
	return v
}

func (r *reader) goValue() Value {
	if len(r.goValues) == 0 {
		malformed("a Go value has no origin")
	}
	v := r.goValues[0]
	r.goValues = r.goValues[1:]
	return v
}

func (r *reader) builtinHead() Value {
	name, n := r.text(), r.upTo(255)
	recipe, granted := r.recipes[name]
	switch {
	case !granted:
		refuse("the save has the function %.80q, which Config does not grant", name)
	case n < len(recipe.Upvalues) || n > len(recipe.Upvalues) && !recipe.Variadic:
		malformed("a builtin has the wrong number of upvalues")
	case n == 0:
		return recipe.Builtin.Value()
	}
	return r.s.NewClosure(&recipe.Builtin.Proto, n).Value()
}

func (r *reader) body(b unfinished) {
	v := Value{Bits: uint64(b.addr)}
	switch b.head {
	case tagTable:
		l := r.layouts[b.layout]
		r.tableBody(v.Table(), &l)
	case tagBox:
		v.Box().Value = r.value()
	case tagFunction:
		r.closures = append(r.closures, v.Closure())
		for i := range v.Closure().NumBoxes() {
			box := r.valueOrBox()
			if box.Tag != object.TagBox {
				malformed("an upvalue is no variable")
			}
			v.Closure().SetBox(i, box.Box())
		}
	case tagBuiltin:
		r.builtinBody(v.Closure())
	case tagCoroutine:
		r.coroutineBody(v.Thread())
	case tagUserdata:
		v.Userdata().Meta = heap.AddressOf(r.metatable())
		v.Userdata().User = r.value()
	case tagOwnedResult:
		v.Userdata().User = r.table().Value()
	default:
		r.forwardingBody(v.Table(), b.head)
	}
}

// builtinBody gives c boxes of its own, so that nothing else can change what the builtin relies on.
func (r *reader) builtinBody(c *object.Closure) {
	for i := range c.NumBoxes() {
		v, tags := r.value(), r.recipes[vm.BuiltinOf(c.Proto()).Name].Upvalues
		if i < len(tags) && !tags[i].Has(v.Tag) {
			malformed("a builtin has an upvalue of the wrong type")
		}
		c.SetBox(i, r.s.NewBox(v))
	}
}

func (r *reader) verify() {
	useBox := func(vm.BoxUse) error { return nil }
	if !r.chunks.mutable {
		c := &variableChecker{declared: map[*object.Proto]*declarations{}, equal: map[[2]Value]bool{}}
		for _, f := range r.closures {
			check(c.checkClosure(f))
		}
		useBox = c.checkRegister
	}
	check(r.s.CheckCoroutines(r.threads, useBox))
}

// install makes the objects those of the State.
func (r *reader) install(all *roots) {
	s := r.s
	for _, pair := range r.inheriting {
		s.ForwardTo(pair[0], object.Forwarded(pair[0].Value()), pair[1])
	}
	for _, t := range r.withMetatables {
		s.Weakness(t) // which tells the collector that there is a weak table
	}
	for _, v := range slices.Concat(all.live, all.due) {
		if v.Tag != object.TagTable && (v.Tag != object.TagUserdata || object.ClassOf(v) != nil) {
			malformed("a value that can have no finalizer has one")
		}
	}
	for _, v := range all.live {
		s.FinalizeLater(v)
	}
	for _, v := range all.due {
		s.FinalizeSoon(v)
	}
	s.Registry, s.Globals = all.registry, all.globals
	for i, tag := range typesWithMetatables {
		s.SetMetatable(Value{Tag: tag}, all.metatables[i])
	}
	s.SetHook(s.Main, all.main.Hook, all.main.HookMask, all.main.HookPeriod)
	s.Main.HookCount = all.main.HookCount
	bind.DropLinks(s)
}

// add gives the State what its Config has gained since the save, unless a script has taken the name.
func (r *reader) add(globals, modules []bind.Named) {
	s := r.s
	for _, g := range globals {
		if name := s.NewString(g.Name); s.RawGet(s.Globals.Value(), name).IsNil() {
			s.SetName(s.Globals, g.Name, s.Converter.ToLua(s, g.Value))
		}
	}
	preload := s.GetName(s.Registry, "_PRELOAD")
	for _, m := range modules {
		if preload.Tag == object.TagTable && s.GetName(preload.Table(), m.Name).IsNil() {
			bind.Preload(s, m.Name, m.Value)
		}
	}
}
