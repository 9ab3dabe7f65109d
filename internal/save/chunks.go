package save

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A save has each chunk as string.dump would give it, since frames are at its instructions and
// use its registers. A later compiler might make others of the same source.

// A role says how a chunk came into its State, and so whether it counts as its memory.
type role uint8

const (
	loadedChunk role = iota // by a script
	moduleChunk
	// The first and the last Program that a State has started are free of charge. They must
	// be started in this order.
	firstProgram
	otherProgram
	lastProgram
)

func roleOf(s *vm.State, u *object.Unit) role {
	switch {
	case u.IsModule:
		return moduleChunk
	case u.Adopted:
		return loadedChunk
	case s.IsLastProgram(u):
		return lastProgram
	case s.IsFirstProgram(u):
		return firstProgram
	}
	return otherProgram
}

// functionsOf appends p and all functions in it, each before its own. That numbers them in a save.
func functionsOf(list []*object.Proto, p *object.Proto) []*object.Proto {
	list = append(list, p)
	for _, child := range p.Link().Protos {
		list = functionsOf(list, child)
	}
	return list
}

type functionNumber struct{ chunk, function int }

type chunkWriter struct {
	units   []*object.Unit
	numbers map[*object.Proto]functionNumber
	// families numbers the Quotas of keys, from 1.
	families map[*object.Quota]int
}

func (c *chunkWriter) find(p *object.Proto) functionNumber {
	if at, known := c.numbers[p]; known {
		return at
	} else if c.numbers == nil {
		c.numbers = map[*object.Proto]functionNumber{}
	}
	for i, f := range functionsOf(nil, p.Unit.Main) {
		c.numbers[f] = functionNumber{len(c.units), i}
	}
	c.units = append(c.units, p.Unit)
	return c.numbers[p]
}

// family returns the number of q, or 0 for nil.
func (c *chunkWriter) family(q *object.Quota) int {
	if q != nil && c.families[q] == 0 {
		if c.families == nil {
			c.families = map[*object.Quota]int{}
		}
		c.families[q] = len(c.families) + 1
	}
	return c.families[q]
}

func (c *chunkWriter) section(s *vm.State) []byte {
	var o output
	// A closure of a chunk whose variables have been tampered with may share one with any other.
	o.flag(slices.ContainsFunc(c.units, func(u *object.Unit) bool { return u.UpvaluesMutable.Load() }))
	o.count(len(c.units))
	for _, u := range c.units {
		role, name := roleOf(s, u), u.Main.Source.Source
		if role == loadedChunk {
			name = "" // it is never looked for, and may be all of its text
		}
		o.byte(byte(role))
		o.count(c.families[u.Quota])
		o.text(name)
		dump := bytecode.Dump(u.Main.Source, false)
		o.count(len(dump))
		o.bytes = append(o.bytes, dump...)
	}
	return o.bytes
}

type chunk struct {
	unit      *object.Unit
	role      role
	isNew     bool
	functions []*object.Proto
}

type chunkReader struct {
	list []chunk
	// mutable says that no variable is taken to be constant, in any of them.
	mutable  bool
	families map[int]*object.Unit
	// newBytes is the size of those that the Engine did not have.
	newBytes int64
	// quota is for all of those together, or a save could take any share of the Engine.
	quota *object.Quota
	// constants has the strings that were constants of Programs. It is nil until there is one.
	constants *object.Constants
}

// memoryPerDumpByte is the peak of Go memory for each byte of a chunk that is read.
const memoryPerDumpByte = 24

func (r *reader) readChunks(in *input) {
	c, s := &r.chunks, r.s
	c.mutable, c.families = in.flag(), map[int]*object.Unit{}
	for range in.length() {
		k := chunk{role: role(in.upTo(int(lastProgram)))}
		family, name, size := in.small(), in.text(), in.length()
		dump := in.bytes[in.at : in.at+size]
		in.at += size
		if k.role != loadedChunk {
			k.unit = s.Engine.Chunks.Find(name, dump, func(u *object.Unit) bool {
				return u.IsModule == (k.role == moduleChunk) && (!c.mutable || u.UpvaluesMutable.Load())
			})
		}
		if k.isNew = k.unit == nil; k.isNew {
			k.unit = r.link(dump, k.role)
		}
		k.functions = functionsOf(nil, k.unit.Main)
		r.charge(int64(len(k.functions)) * 8)
		if c.list = append(c.list, k); family != 0 && (c.families[family] == nil || k.role != loadedChunk) {
			c.families[family] = k.unit
		}
	}
	in.end()
	// A loaded chunk joins the family of the Program that is current.
	for _, role := range [...]role{moduleChunk, firstProgram, otherProgram, lastProgram, loadedChunk} {
		for _, k := range c.list {
			if k.role != role {
				continue
			} else if role == loadedChunk {
				s.Adopt(k.unit)
			} else if role == moduleChunk {
				s.Pin(k.unit, k.unit.Size)
			}
			s.Start(k.unit)
			r.reserve(0)
		}
	}
}

func (r *reader) link(dump []byte, role role) *object.Unit {
	c := &r.chunks
	allow := func(size int64) {
		if c.newBytes+size > r.limit+freeCode {
			panic(refusal{fmt.Errorf("%w: the code of the save is too large for a limit of %d, unless the Engine has it compiled", vm.ErrMemory, r.limit)})
		}
	}
	allow(int64(len(dump)) * memoryPerDumpByte)
	main, err := bytecode.Undump(dump, "=code", r.s.Engine.Version)
	check(err)
	u := r.s.Engine.Link(main)
	allow(u.Size)
	c.quota = cmp.Or(c.quota, u.Quota)
	u.Quota, u.IsModule = c.quota, role == moduleChunk
	u.UpvaluesMutable.Store(c.mutable)
	c.newBytes += u.Size
	return u
}

// freeConstant reads a string that the saved State did not pay for. Nor does this one, as far as
// the room for Programs goes.
func (r *reader) freeConstant() Value {
	c, text := &r.chunks, r.text()
	size := int64(object.StringSize(len(text)))
	if len(text) <= 1 || c.newBytes+size > freeCode {
		return r.newString(text)
	} else if c.constants == nil {
		c.constants = r.s.NewConstants()
	}
	c.newBytes += size
	return c.constants.Add(text).Value()
}

// publish lets later saves share the chunks that this one has brought.
func (c *chunkReader) publish(e *vm.Engine) {
	for _, k := range c.list {
		if k.isNew && k.role != loadedChunk {
			e.Chunks.Add(k.unit)
		}
	}
}

func (r *reader) functionHead() *object.Closure {
	functions := r.chunks.list[r.upTo(len(r.chunks.list)-1)].functions
	p := functions[r.upTo(len(functions)-1)]
	return r.s.NewClosure(p, len(p.Source.Upvalues))
}
