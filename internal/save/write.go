package save

import (
	"fmt"
	"slices"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
)

// A writer makes the heap of a save. The code and the origins of Go values come before that in the
// file, but are known only once it is done.
type writer struct {
	output
	s        *host.Isolate
	cfg      *Config
	recipes  recipes
	standIns standIns
	// mostBytes bounds the output. What stands in for Go values could make it far larger than the heap.
	mostBytes uint64

	// numbers has for each object its number plus 1.
	numbers object.AddressIndex
	objects uint32
	bodies  []body
	// pruned is set if some objects are to be left out, which weak tables must then look for.
	pruned bool
	// goValues has the values that need an origin, and those that nothing else here can write.
	goValues []Value

	layouts  []uint32 // by half a ShapeID, the number of its layout plus 1
	nLayouts uint32
	buffers  map[object.SavedBuffer]writtenBuffer
	chunks   chunkWriter
	frames   []vm.SavedFrame
}

// A body is an object whose head has been written.
type body struct {
	addr uintptr
	head tag
}

func newWriter(s *host.Isolate, cfg *Config, all recipes, standIns standIns, absent []Value) *writer {
	w := &writer{s: s, cfg: cfg, recipes: all, standIns: standIns, objects: registryTable, pruned: absent != nil}
	w.buffers = map[object.SavedBuffer]writtenBuffer{}
	limit := effective(cfg.Memory)
	w.mostBytes = maxData(limit, maxCode(limit))
	*w.numbers.Of(s.Main.Value()) = mainThread + 1
	for _, v := range absent {
		if v.IsObject() {
			*w.numbers.Of(v) = absentObject + 1
		}
	}
	return w
}

func (w *writer) isAbsent(v Value) bool { return v.IsObject() && *w.numbers.Of(v) == absentObject+1 }

// walk writes the roots, and then all that they lead to.
func (w *writer) walk(keep []Value) {
	s := w.s
	w.value(s.Registry.Value())
	w.value(s.Globals.Value())
	for _, tag := range typesWithMetatables {
		w.metatable(s.Metatable(Value{Tag: tag}))
	}
	w.hook(s.Main)
	w.values(keep)
	live, due := s.Finalizable()
	w.values(slices.DeleteFunc(live, w.isAbsent))
	w.values(slices.DeleteFunc(due, w.isAbsent))
	// Each round has the bodies whose heads the one before has written.
	var round []body
	for len(w.bodies) > 0 {
		round, w.bodies = w.bodies, round[:0]
		for _, b := range round {
			w.body(b)
		}
	}
}

func (w *writer) values(list []Value) {
	w.count(len(list))
	for _, v := range list {
		w.value(v)
	}
}

func (w *writer) metatable(t *object.Table) {
	if t == nil {
		w.byte(tagNil)
	} else {
		w.value(t.Value())
	}
}

func (w *writer) value(v Value) {
	switch {
	case v.Tag <= object.TagFloat:
		w.scalar(v)
	case v == object.Null:
		w.byte(tagNull)
	case v == object.NoMetatable:
		w.byte(tagNoMetatable)
	case v == object.PrivateWeakKeys.Value():
		w.byte(tagPrivateMode)
	case v.Tag == object.TagLight:
		w.goValue(tagGoValue, v)
	default:
		if number := w.numbers.Of(v); *number == 0 {
			w.head(v, number)
		} else {
			w.byte(tagReference)
			w.count(int(*number - 1))
		}
	}
}

// head writes that of the object v, and gives it its number.
func (w *writer) head(v Value, number *uint32) {
	if v.Tag == object.TagUserdata || v.Tag == object.TagFunction && v.Closure().Proto().IsBuiltin {
		if in, ok := w.standIns.of(v); ok {
			w.value(in)
			*number = *w.numbers.Of(in)
			return
		}
	}
	w.objects++
	*number = w.objects
	var head tag
	switch v.Tag {
	case object.TagString:
		if v.Str().IsAppendString() {
			w.appendString(v.Str())
			return
		} else if uint64(len(w.bytes))+uint64(v.Str().Len) > w.mostBytes {
			w.tooLarge()
		}
		if head = tagString; w.s.IsFreeConstant(v.Str()) {
			head = tagConstant
		}
		w.byte(head)
		w.text(v.Str().Text())
		return
	case object.TagTable:
		head = w.tableHead(v.Table())
	case object.TagBox:
		head = tagBox
		w.byte(head)
	case object.TagFunction:
		head = w.functionHead(v.Closure())
	case object.TagThread:
		head = tagCoroutine
		w.byte(head)
		w.count(slices.Index(statuses[:], v.Thread().Status))
	default:
		head = w.userdataHead(v.Userdata())
	}
	if head != tagGoValue {
		w.bodies = append(object.Roomy(w.bodies, 1), body{uintptr(v.Bits), head})
	}
}

func (w *writer) tooLarge() {
	panic(refusal{fmt.Errorf("%w: the save would be too large to restore within a limit of %d", vm.ErrMemory, w.cfg.Memory)})
}

func (w *writer) goValue(head tag, v Value) tag {
	w.byte(head)
	w.goValues = append(w.goValues, v)
	return head
}

func (w *writer) functionHead(c *object.Closure) tag {
	switch p := c.Proto(); {
	case !p.IsBuiltin && !p.Hidden:
		at := w.chunks.find(p)
		w.byte(tagFunction)
		w.count(at.chunk)
		w.count(at.function)
		return tagFunction
	case p.IsBuiltin && w.recipes.has(c):
		w.byte(tagBuiltin)
		w.text(vm.BuiltinOf(p).Name)
		w.count(c.NumBoxes())
		return tagBuiltin
	}
	return w.goValue(tagGoValue, c.Value())
}

func (w *writer) userdataHead(u *object.Userdata) tag {
	name := stdlib.UserdataName(w.s.State, u)
	if bind.IsOwned(u.Value()) {
		return w.goValue(tagOwnedResult, u.Value())
	} else if name == "" {
		return w.goValue(tagGoValue, u.Value())
	}
	w.byte(tagUserdata)
	w.text(name)
	return tagUserdata
}

func (w *writer) body(b body) {
	w.bytes = object.Roomy(w.bytes, 4<<10)
	v := Value{Bits: uint64(b.addr), Tag: object.TagTable}
	switch b.head {
	case tagTable:
		w.tableBody(v.Table())
	case tagBox:
		w.value(v.Box().Value)
	case tagFunction:
		for i := range v.Closure().NumBoxes() {
			w.value(v.Closure().Box(i).Ref())
		}
	case tagBuiltin:
		for i := range v.Closure().NumBoxes() {
			w.value(v.Closure().Box(i).Value)
		}
	case tagCoroutine:
		w.coroutineBody(v.Thread())
	case tagUserdata:
		w.metatable(w.s.Metatable(v.Userdata().Value()))
		w.value(v.Userdata().User)
	case tagOwnedResult:
		w.value(v.Userdata().User)
	case tagNullList:
		list, _ := luajson.NullListOf(object.Forwarded(v))
		w.value(list.Items)
		w.metatable(w.s.OwnMetatable(v.Table()))
	case tagStoredTable:
		if order := w.s.FormerOrder(v.Table()); order != nil {
			w.byte(tagFormerOrder)
			w.value(order.Value())
		}
		w.metatable(w.s.OwnMetatable(v.Table()))
	}
	if uint64(len(w.bytes)) > w.mostBytes {
		w.tooLarge()
	}
}

// finish returns the file. start has the settings, and indexes the origin of each of goValues.
func (w *writer) finish(start output, origins []bind.Origin, indexes []int) []byte {
	for _, list := range [...][]bind.Named{w.cfg.Sources.Globals, w.cfg.Sources.Preload} {
		start.count(len(list))
		for _, n := range list {
			start.text(n.Name)
		}
	}
	start.count(len(origins))
	for i := range origins {
		writeOrigin(&start, &origins[i])
	}
	start.count(len(indexes))
	for _, i := range indexes {
		start.count(i)
	}
	start.count(int(w.objects))
	code := w.chunks.section(w.s.State)
	if err := (sizes{uint64(len(code)), uint64(len(start.bytes) + len(w.bytes))}).check(effective(w.cfg.Memory)); err != nil {
		w.tooLarge()
	}
	return seal(w.s.Engine.Version, code, start.bytes, w.bytes)
}
