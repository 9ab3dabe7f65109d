package bind

import (
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// An iterator is the Go value of the userdata that a generic for closes.
type iterator struct {
	*producer // nil once it may have another iterator
	yield     *codec
	// item is where the producer leaves the values of an item.
	item     [2]unsafe.Pointer
	compiled consumer
}

var iteratorClass = new(object.Class)

const iteratorFunctionName = "host.iterator"

var iteratorName = object.Static("iterator")

func init() {
	stop := func(s *vm.State) vm.Results {
		if object.ClassOf(s.Arg(1)) == iteratorClass {
			s.NeverFinalize(s.Arg(1))
			(*iterator)(s.Arg(1).Userdata().Pointer()).turn(host.Of(s), false)
		}
		return 0
	}
	iteratorClass.Identity = heap.AddressOf(iteratorClass)
	iteratorClass.SetMembers(nil)
	iteratorClass.Events[object.EventName] = iteratorName.Value()
	iteratorClass.Events[object.EventClose] = vm.NewBuiltin("host.iterator.close", stop).Value()
	iteratorClass.Events[object.EventGC] = vm.NewBuiltin("host.iterator.gc", func(s *vm.State) vm.Results {
		if s.GC.Finalizing() {
			s.Spend(-1) // when a loop that was abandoned is collected depends on the tier
		}
		return stop(s)
	}).Value()
}

// An iteration is all that the function of a Go iterator depends on.
type iteration struct {
	yield *codec
	mode  mode
}

// builtin returns the function that a generic for calls, yet to be defined. Its upvalue is the userdata.
func (k iteration) builtin(types *Types) *vm.Builtin {
	codecs, registers := k.codecs(), goabi.Classify(k.yield.typ)
	b := &vm.Builtin{Name: iteratorFunctionName, Run: func(s *vm.State) vm.Results {
		it := k.iteratorOf(host.Of(s), s.Callee())
		if it.next(host.Of(s), nil) == vm.IteratorEnded {
			return s.Return1(object.Nil)
		}
		var values [2]Value
		for i, c := range codecs {
			values[i] = c.toLua(host.Of(s), it.item[i], k.mode|made)
		}
		return s.Return(values[:len(codecs)]...)
	}}
	if registers != nil {
		l := vm.NewLeaf(nil, nil, nil, leafResults(types, codecs, registers.In, k.mode))
		// Any other conversion may call the host, which expects that on the script's goroutine.
		isPlain := true
		for i, c := range codecs {
			op := &l.Results[i]
			isPlain = isPlain && (op.Kind != vm.BoxedOperand || op.Borrowed != nil || c.kind == kindString || c.kind == kindScalar)
		}
		l.Next = func(s *vm.State, f *object.Closure, r *goabi.Registers, pointers *goabi.Pointers) vm.Advance {
			it := k.iteratorOf(host.Of(s), f)
			c := &it.compiled
			if c.function != f {
				*c = consumer{state: s, leaf: l, function: f, parts: registers.In, item: it.item, r: r, pointers: pointers}
			}
			if !isPlain || c.exits >= maxExits {
				c = nil
			}
			advance := it.next(host.Of(s), c)
			if advance == vm.IteratorYielded {
				it.compiled.load()
			}
			return advance
		}
		b.Leaf.Store(l)
	}
	return b
}

// A consumer passes the items of an iterator to machine code.
type consumer struct {
	state    *vm.State
	leaf     *vm.Leaf
	function *object.Closure
	parts    [][]goabi.Part // of each value of item
	item     [2]unsafe.Pointer
	r        *goabi.Registers
	pointers *goabi.Pointers
	exits    int // how many bodies in a row have needed the script's goroutine
	raised   any // the panic with which the State has refused an item
}

// maxExits is how many bodies in a row show that it only adds to the cost to begin them on the iterator's goroutine.
const maxExits = 16

func (c *consumer) load() {
	for i, parts := range c.parts {
		c.r.Load(parts, c.item[i])
		c.pointers.Keep(parts, c.item[i])
	}
}

// consume runs the loop's body on the iterator's goroutine, and reports whether it now wants the next item.
func (c *consumer) consume() (wantsNext bool) {
	defer func() {
		if c.exits++; wantsNext {
			c.exits = 0
		} else {
			c.raised = recover() // the iterator must not see it
		}
	}()
	c.load()
	return c.state.RunBody(c.leaf, c.function)
}

func (k iteration) codecs() (list []*codec) {
	for t := range k.yield.typ.Ins() {
		list = append(list, codecOf(t))
	}
	return list
}

// iteratorOf returns the iterator of the function f.
func (k iteration) iteratorOf(s *host.Isolate, f *object.Closure) *iterator {
	u := f.Box(0).Value
	if object.ClassOf(u) == iteratorClass {
		if it := (*iterator)(u.Userdata().Pointer()); it.yield == k.yield || it.hasEnded() {
			return it
		}
	}
	s.Raisef("the upvalue of a Go iterator has been changed")
	return nil
}

// next gives the iterator a turn, in which c, unless it is nil, may take items.
func (it *iterator) next(s *host.Isolate, c *consumer) vm.Advance {
	if s.Spend(vm.IteratorSteps); it.producer == nil || !it.isAsBefore(s) {
		return it.turn(s, true)
	}
	it.consumer = c
	t, _ := it.toIterator()
	switch it.consumer = nil; {
	case t == yielded:
		return vm.IteratorYielded
	case t == rested:
		it.release(s)
		return vm.IteratorEnded
	case t != consumed:
		it.windUp(t)
		it.report(s, t)
		return vm.IteratorEnded
	case c.raised != nil:
		panic(c.raised)
	}
	return vm.BodyExited
}

// turn gives the iterator one in any circumstances.
func (it *iterator) turn(s *host.Isolate, wanted bool) vm.Advance {
	if it.producer != nil {
		switch it.advance(s, wanted) {
		case yielded:
			return vm.IteratorYielded
		case rested:
			it.release(s)
		}
	}
	return vm.IteratorEnded
}

func (it *iterator) release(s *host.Isolate) {
	p := it.producer
	it.producer = nil
	p.rest(s)
}

func (it *iterator) hasEnded() bool { return it.producer == nil || it.finished }

// iterate returns the four values with which a generic for runs seq, and stops it
// however the loop ends.
func iterate(s *host.Isolate, seq reflect.Value, m mode) vm.Results {
	const size = 8 << 10 // of a goroutine
	t := seq.Type().In(0)
	k := iteration{codecOf(t), m}
	it := &iterator{yield: k.yield}
	for i := range t.NumIn() {
		it.item[i] = reflect.New(t.In(i)).UnsafePointer()
	}
	u := s.NewView(iteratorClass, unsafe.Pointer(it), 0, size)
	s.FinalizeLater(u.Value())
	// The producer may have a goroutine already, so it is taken only once a finalizer will stop it.
	if item := it.item; !seq.IsNil() {
		// Both function values are one pointer, whatever the types of the items.
		run := goabi.FuncOf(seq.Interface())
		it.producer = takeProducer(s)
		it.writes = m&writable != 0
		it.body = func(yield func() bool) { (*(*func(goabi.Func))(unsafe.Pointer(&run)))(yieldFunction(t, item, yield)) }
	}
	return s.Return(s.Bind(typesOf(s).builtin(k), u.Value()).Value(), object.Nil, object.Nil, u.Value())
}

// yieldFunction returns a function of the type t that stores its arguments in item, and calls then.
func yieldFunction(t reflect.Type, item [2]unsafe.Pointer, then func() bool) goabi.Func {
	if f := goabi.Yielder(t, item, then); f != nil {
		return f
	}
	more, noMore := []reflect.Value{reflect.ValueOf(true)}, []reflect.Value{reflect.ValueOf(false)}
	return goabi.FuncOf(reflect.MakeFunc(t, func(values []reflect.Value) []reflect.Value {
		for i, x := range values {
			reflect.NewAt(x.Type(), item[i]).Elem().Set(x)
		}
		if then() {
			return more
		}
		return noMore
	}).Interface())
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
