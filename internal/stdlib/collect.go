package stdlib

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// collectorSettings is what collectgarbage remembers. The collector paces itself,
// so the mode matters only to "step", and the parameters are only reported back.
type collectorSettings struct {
	generational   bool
	pause, stepMul gcParameter
	parameters     GCParameters
	// credit is the bytes that steps have paid for since a major collection.
	credit int64
}

// A gcParameter is a percentage, which reference Lua keeps as a byte of quarters.
type gcParameter uint8

var defaultCollector = collectorSettings{generational: true, pause: 200 / 4, stepMul: 100 / 4, parameters: defaultGCParameters}

func (p *gcParameter) swap(percent int64) (old int) {
	old, *p = 4*int(*p), gcParameter(percent/4)
	return old
}

// update is swap for an argument in which 0 means no change.
func (p *gcParameter) update(percent int64) {
	if percent != 0 {
		p.swap(percent)
	}
}

var incremental, generational = object.Static("incremental"), object.Static("generational")

var collectorOptions = map[string]func(s *vm.State, c *collectorSettings) Value{
	"collect": func(s *vm.State, c *collectorSettings) Value {
		c.collect(s)
		return object.Int(0)
	},
	"count": func(s *vm.State, _ *collectorSettings) Value {
		return object.Float(float64(s.Size()) / 1024)
	},
	"step": func(s *vm.State, c *collectorSettings) Value {
		finished := c.step(s, min(max(s.OptInt(2, 0), 0), 1<<32)<<10)
		return object.Bool(finished && !c.generational) // that mode has no cycles
	},
	"isrunning": func(s *vm.State, _ *collectorSettings) Value { return object.Bool(!s.GC.Stopped) },
	"stop": func(s *vm.State, _ *collectorSettings) Value {
		s.GC.Stopped = true
		return object.Int(0)
	},
	"restart": func(s *vm.State, _ *collectorSettings) Value {
		s.GC.Stopped = false
		return object.Int(0)
	},
	"setpause": func(s *vm.State, c *collectorSettings) Value {
		return object.Int(int64(c.pause.swap(s.OptInt(2, 0))))
	},
	"setstepmul": func(s *vm.State, c *collectorSettings) Value {
		return object.Int(int64(c.stepMul.swap(s.OptInt(2, 0))))
	},
	"incremental": func(s *vm.State, c *collectorSettings) Value {
		pause, stepMul, _ := s.OptInt(2, 0), s.OptInt(3, 0), s.OptInt(4, 0)
		c.pause.update(pause)
		c.stepMul.update(stepMul)
		return c.swapMode(false)
	},
	"generational": func(s *vm.State, c *collectorSettings) Value {
		s.OptInt(2, 0)
		s.OptInt(3, 0)
		return c.swapMode(true)
	},
}

func collectGarbage(s *vm.State) vm.Results {
	name := s.OptString(1, "collect")
	option := collectorOptions[name]
	if option == nil {
		s.ArgError(1, "invalid option '%s'", name)
	}
	if s.GC.Finalizing() {
		return s.Return1(object.Nil)
	}
	return s.Return1(option(s, &Of(s).collector))
}

func (c *collectorSettings) swapMode(toGenerational bool) (old Value) {
	old = incremental.Value()
	if c.generational {
		old = generational.Value()
	}
	c.generational = toGenerational
	return old
}

func (c *collectorSettings) collect(s *vm.State) {
	s.Spend(s.Size() / bytesPerStep)
	c.credit = 0
	s.FullCollection()
}

// step collects as if size bytes had been allocated, and reports whether that
// ended a cycle. Steps are minor collections until they have paid for the whole
// heap, and then slices of a major one.
func (c *collectorSettings) step(s *vm.State, size int64) (finished bool) {
	const sliceSize, smallHeap = 256 << 10, 2 << 20
	basicStep := int64(8 << 10)
	if s.Lua51 {
		basicStep = 1 << 10
	}
	// A generational step of reference Lua also frees what has survived one
	// collection, which here is old. A small heap can afford to match that.
	heap := s.Size()
	c.credit += 2 * (size + basicStep)
	// The slices of a deterministic State show nothing, so there the step that pays does it all.
	if size >= heap || c.generational && heap < smallHeap || s.Deterministic() && c.credit >= heap {
		c.collect(s)
		return true
	}
	if s.Deterministic() {
		return false
	}
	if c.credit >= heap {
		s.RequestMajor()
	}
	for ; size >= 0 && !finished; size -= sliceSize {
		s.Spend(sliceSize / bytesPerStep)
		finished = s.CollectionStep()
	}
	if finished {
		c.credit = 0
	}
	return finished
}
