package bind

import (
	"reflect"
	"runtime"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// An iterator is the Go value of the userdata that a generic for closes. Its producer
// must not keep it alive.
type iterator struct {
	*producer
	mode mode
	// item is where the producer leaves the values of an item, which have the types in codecs.
	item   [2]unsafe.Pointer
	codecs []*codec
}

var iteratorClass = new(object.Class)

var iteratorName = object.Static("iterator")

// nextOfIterator is the function that a generic for calls. Its upvalue is the userdata.
var nextOfIterator *vm.Builtin

func init() {
	stop := vm.NewBuiltin("host.iterator.close", func(s *vm.State) vm.Results {
		if object.ClassOf(s.Arg(1)) == iteratorClass {
			(*iterator)(s.Arg(1).Userdata().Pointer()).advance(host.Of(s), false)
		}
		return 0
	}).Value()
	iteratorClass.Identity = heap.AddressOf(iteratorClass)
	iteratorClass.SetMembers(nil)
	iteratorClass.Events[object.EventName] = iteratorName.Value()
	iteratorClass.Events[object.EventClose], iteratorClass.Events[object.EventGC] = stop, stop
	nextOfIterator = vm.NewBuiltin("host.iterator", func(s *vm.State) vm.Results {
		u := s.Callee().Box(0).Value
		if object.ClassOf(u) != iteratorClass {
			s.Errorf("the upvalue of a Go iterator has been changed")
		}
		return (*iterator)(u.Userdata().Pointer()).next(host.Of(s))
	})
}

func (it *iterator) next(s *host.Isolate) vm.Results {
	const switchSteps = 8
	s.Spend(switchSteps)
	wasStarted := it.started()
	if !it.advance(s, true) {
		return s.Return1(object.Nil)
	} else if !wasStarted && !it.bubbled {
		runtime.AddCleanup(it, (*producer).Cancel, it.producer) // for a State that is dropped
	}
	first := it.codecs[0].toLua(s, it.item[0], it.mode|made)
	if len(it.codecs) == 1 {
		return s.Return1(first)
	}
	return s.Return(first, it.codecs[1].toLua(s, it.item[1], it.mode|made))
}

// iterate returns the four values with which a generic for runs seq, and stops it
// however the loop ends.
func iterate(s *host.Isolate, seq reflect.Value, m mode) vm.Results {
	const size = 8 << 10 // of a goroutine
	it := &iterator{producer: &producer{finished: seq.IsNil(), writes: m&writable != 0}, mode: m}
	t := seq.Type().In(0)
	for i := range t.NumIn() {
		it.codecs = append(it.codecs, codecOf(t.In(i)))
		it.item[i] = it.codecs[i].alloc()
	}
	item := it.item
	it.body = func(yield func() bool) { seq.Call([]reflect.Value{yieldFunction(t, item, yield)}) }
	s.Track(it.producer)
	u := s.NewView(iteratorClass, unsafe.Pointer(it), 0, size)
	s.FinalizeLater(u.Value())
	return s.Return(s.Bind(nextOfIterator, u.Value()).Value(), object.Nil, object.Nil, u.Value())
}

// yieldFunction returns a function of the type t that stores its arguments in item, and calls then.
func yieldFunction(t reflect.Type, item [2]unsafe.Pointer, then func() bool) reflect.Value {
	if f := goabi.Yielder(t, item, then); f != nil {
		return reflect.NewAt(t, unsafe.Pointer(&f)).Elem()
	}
	more, noMore := []reflect.Value{reflect.ValueOf(true)}, []reflect.Value{reflect.ValueOf(false)}
	return reflect.MakeFunc(t, func(values []reflect.Value) []reflect.Value {
		for i, x := range values {
			reflect.NewAt(x.Type(), item[i]).Elem().Set(x)
		}
		if then() {
			return more
		}
		return noMore
	})
}

// toSeq converts a list to an iter.Seq, or a table to an iter.Seq2, of a copy.
func (d *decoder) toSeq(c *codec, v Value, p unsafe.Pointer) *walk.Mismatch {
	if v.Tag != object.TagTable {
		return c.refuse(v)
	}
	t, yield := v.Table(), c.typ.In(0)
	if m := d.Enter(t); m != nil {
		return m
	}
	defer d.Leave()
	var items [][]reflect.Value
	for key, v := range d.s.Pairs(t) {
		if yield.NumIn() == 1 && !walk.IsIndex(t, key) {
			return walk.Mismatchf("want %s, got a table with the key %s", c.name(), walk.Literal(key)).At(t, key)
		}
		d.Spend(1)
		var item []reflect.Value
		var size int64
		for i, part := range []Value{key, v}[2-yield.NumIn():] {
			size += int64(yield.In(i).Size()) + 64
			d.Charge(int64(yield.In(i).Size()) + 64)
			x := reflect.New(yield.In(i))
			if m := d.decode(codecOf(yield.In(i)), part, x.UnsafePointer()); m != nil {
				return m.Under(t, key)
			}
			item = append(item, x.Elem())
		}
		d.recordAllocation(unsafe.Pointer(&item[0]), size)
		items = append(items, item)
	}
	c.valueAt(p).Set(reflect.MakeFunc(c.typ, func(in []reflect.Value) []reflect.Value {
		for _, item := range items {
			if !in[0].Call(item)[0].Bool() {
				break
			}
		}
		return nil
	}))
	return nil
}
