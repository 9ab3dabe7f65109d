package vm

import (
	"math"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The bytes that a State has in use depend on its tier, on what the Engine has learnt, and on
// whether it was restored from a save. A census gives a size that does not: it walks what a
// script can reach, and prices only what a script can know. So it counts pairs and not
// capacities, and strings by their text and not by their address.
//
// It starts from the globals, the running coroutines and the objects with finalizers, and follows
// weak references too. It leaves out Go values, and what only the host's handles lead to.

// Prices in a census, which are about what things take. Saves depend on them, as they set the
// steps at which a restored State collects.
const (
	tablePrice, itemPrice, pairPrice = 56, 16, 32
	closurePrice, upvaluePrice       = 24, 32
	threadPrice, framePrice          = 512, 128
	stringPrice, finalizerPrice      = 16, 16
	// A string up to this length is paid for by each reference, and a longer one once.
	maxRepeatedString = 64
)

type census struct {
	s     *State
	size  int64
	seen  object.AddressSet
	texts map[textKey]bool
	work  []Value
	polls int
}

// A textKey stands for a long string. Reading all of each could take quadratic time, since
// append strings share their bytes.
type textKey struct {
	length     int
	head, tail string
}

// takeCensus returns the size of the State. It deoptimizes the frames that it meets, so that
// their virtual objects count, and may move the stack.
func (s *State) takeCensus() int64 {
	c := census{s: s, texts: map[textKey]bool{}}
	c.add(s.Globals.Value())
	c.add(s.thread.Value())
	s.EachFinalizable(func(v Value) {
		c.size += finalizerPrice
		c.add(v)
	})
	for len(c.work) > 0 {
		v := c.work[len(c.work)-1]
		switch c.work = c.work[:len(c.work)-1]; v.Tag {
		case object.TagTable:
			c.table(v.Table())
		case object.TagFunction:
			c.closure(v.Closure())
		case object.TagBox:
			c.size += upvaluePrice
			c.add(v.Box().Value)
		case object.TagThread:
			c.thread(v.Thread())
		}
	}
	return c.size
}

func (c *census) add(v Value) {
	if c.polls++; c.polls%(1<<14) == 0 {
		c.s.checkContext()
	}
	switch v.Tag {
	case object.TagString:
		c.text(v.Str().Text())
	case object.TagTable, object.TagFunction, object.TagBox, object.TagThread:
		if c.seen.Add(uintptr(v.Bits)) {
			c.work = append(c.work, v)
		}
	}
}

func (c *census) text(text string) {
	if len(text) > maxRepeatedString {
		key := textKey{len(text), text[:maxRepeatedString/2], text[len(text)-maxRepeatedString/2:]}
		if c.texts[key] {
			return
		}
		c.texts[key] = true
	}
	c.size += stringPrice + int64(len(text))
}

func (c *census) table(t *object.Table) {
	if c.size += tablePrice; t.Flags&object.Forwards != 0 {
		return
	}
	if t.Meta != 0 {
		c.add(t.Metatable().Value())
	}
	for key, v, at := c.s.Next(t, 0); !v.IsNil(); key, v, at = c.s.Next(t, at) {
		switch c.add(v); {
		// A short key is most often the name of a field, which its shape holds.
		case key.Tag == object.TagInt, key.Tag == object.TagString && key.Str().Len <= maxRepeatedString:
			c.size += itemPrice
		default:
			c.size += pairPrice
			c.add(key)
		}
	}
}

func (c *census) closure(f *object.Closure) {
	if p := f.Proto(); p.IsBuiltin && p != &Wrapped.Proto || p.Hidden {
		return
	}
	c.size += closurePrice
	for i := range f.NumBoxes() {
		c.add(f.Box(i).Ref())
	}
}

func (c *census) thread(t *object.Thread) {
	c.size += threadPrice
	if t.Parent != 0 {
		c.add(heap.At[object.Thread](t.Parent).Value())
	}
	c.s.Deoptimize(t, math.MaxInt, feedback.Collector)
	for sp := c.s.spOf(t); sp < t.Top; sp += uintptr(headerAt(sp).size) {
		h := headerAt(sp)
		c.add(h.function().Value())
		if h.pc != 0 {
			c.size += framePrice
			for r := range h.live().All() {
				c.add(*h.reg(r))
			}
		}
		h.dropSpentArgs()
		for _, v := range h.varArgs() {
			c.add(v)
		}
	}
}

// dropSpentArgs clears the arguments that a waiting builtin has passed on, if it is one that
// the optimizer inlines. Optimized code does not keep those alive, so the interpreter must not.
func (h *header) dropSpentArgs() {
	if h.pc != 0 || h.paused || h.count == 0 {
		return
	}
	switch args := h.varArgs(); builtinOf(h.proto()).Intrinsic {
	case IntrinsicPcall, IntrinsicCoroutineYield, IntrinsicCoroutineWrapped:
		clear(args)
	case IntrinsicXpcall:
		args[0] = object.Nil
		clear(args[min(2, len(args)):])
	case IntrinsicCoroutineResume:
		clear(args[1:])
	}
}
