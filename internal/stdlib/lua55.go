package stdlib

import (
	"math"
	"math/bits"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// The library of Lua 5.5 is that of 5.4 with a few members added and replaced. A function that
// differs only in a rare case, and has no intrinsic for that, asks for the version itself.

// A libraries has those that differ between 5.4 and 5.5.
type libraries struct {
	base, debug *library
	plain       [4]*library
}

var libraries54 = libraries{baseLibrary, debugLibrary, [...]*library{tableLibrary, mathLibrary, coroutineLibrary, utf8Library}}

var libraries55 = libraries{
	base: baseLibrary.revised("",
		constant("_VERSION", versionNames[bytecode.Lua55].Value()),
		function("collectgarbage", collectGarbage55),
		builtin(vm.Define(&vm.Builtin{Name: "pairs", Intrinsic: vm.IntrinsicPairs55, Run: pairs55, Continue: afterPairs55})),
	),
	debug: debugLibrary.revised("setcstacklimit"),
	plain: [...]*library{
		tableLibrary.revised("", function("table.create", tableCreate)),
		mathLibrary.revised("atan2 cosh log10 pow sinh tanh"),
		coroutineLibrary.revised("", function("coroutine.close", coroutineClose55)),
		utf8Library.revised("", function("utf8.offset", utf8Offset55)),
	},
}

var extraArgsKey = object.Static("extraargs")

func librariesOf(s *vm.State) *libraries {
	if s.Is55() {
		return &libraries55
	}
	return &libraries54
}

func pairs55(s *vm.State) vm.Results {
	if v := s.CheckAny(1); s.Metamethod(v, object.EventPairs).IsNil() {
		return s.Return(vm.NextPair.Value(), v, object.Nil, object.Nil)
	}
	return pairs(s)
}

func afterPairs55(s *vm.State, n int) vm.Results {
	clear(s.Results(4)[min(n, 4):])
	return 4
}

// modeArg returns argument i, the mode of a load. In Lua 5.5 only C code may ask for 'B'.
func modeArg(s *vm.State, i int) string {
	mode := s.OptString(i, "bt")
	if s.Is55() && strings.Contains(mode, "B") {
		s.ArgError(i, "invalid mode")
	}
	return mode
}

func tableCreate(s *vm.State) vm.Results {
	sizes := [...]int64{s.CheckInt(1), s.OptInt(2, 0)}
	for i, n := range sizes {
		if n < 0 || n > math.MaxInt32 {
			s.ArgError(i+1, "out of range")
		}
	}
	if sizes[1] > 1<<30 {
		s.RaiseAt("", "table overflow")
	}
	// They are only hints, and these are far more than a table is likely to get.
	items, fields := int(min(sizes[0], 1<<26)), int(min(sizes[1], 1<<24))
	s.Spend(int64(items+2*fields) * object.ValueSize / bytesPerStep)
	t := s.NewTable(items, fields)
	s.ExpectKeys(t, fields)
	return s.Return1(t.Value())
}

func coroutineClose55(s *vm.State) vm.Results {
	switch {
	case s.NumArgs() > 0 && s.CheckThread(1) != s.Thread():
	case s.Thread() == s.Main:
		s.Errorf("cannot close main thread")
	default:
		s.CloseRunning()
	}
	return coroutineClose(s)
}

func utf8Offset55(s *vm.State) vm.Results {
	n := utf8Offset(s)
	first := s.Results(int(n))[0]
	if first.IsNil() {
		return n
	}
	text, last := s.CheckString(1), int(first.Int())
	if continues(text, last-1) {
		s.Errorf("initial position is a continuation byte")
	}
	for isLong := last <= len(text) && text[last-1] >= 0x80; isLong && continues(text, last); last++ {
		tick(s, last-int(first.Int()), scannedPerStep)
	}
	return s.Return(first, object.Int(int64(last)))
}

// GCParameters has the values of collectgarbage("param"), in the order of gcParameterNames. Reference
// Lua keeps each as a tiny float of 128ths, so it does not report back just what it was given.
type GCParameters [6]uint8

var gcParameterNames = []string{"minormul", "majorminor", "minormajor", "pause", "stepmul", "stepsize"}

const stepSizeParameter = 5

var defaultGCParameters = GCParameters{
	packPercent(20), packPercent(50), packPercent(70), packPercent(250), packPercent(200), packPercent(9600),
}

// packPercent keeps five bits of a ratio, and how far they were shifted.
func packPercent(percent int64) uint8 {
	ratio := uint64(percent*128+99) / 100
	shift := max(bits.Len64(ratio)-5, 0)
	return uint8(min(uint64(shift)*16+ratio>>shift, math.MaxUint8))
}

func unpackPercent(packed uint8) int64 {
	shift := max(int64(packed)/16-1, 0)
	return (int64(packed) - shift*16) << shift * 100 / 128
}

func collectGarbage55(s *vm.State) vm.Results {
	c := &Of(s).collector
	switch option := s.OptString(1, "collect"); {
	case option == "setpause" || option == "setstepmul":
		s.ArgError(1, "invalid option '%s'", option)
	case option == "param":
		p := &c.parameters[checkOption(s, 2, s.CheckString(2), gcParameterNames...)]
		old := unpackPercent(*p)
		if percent := int32(s.OptInt(3, -1)); percent >= 0 {
			*p = packPercent(int64(percent))
		}
		return s.Return1(object.Int(old))
	case s.GC.Finalizing():
	case option == "incremental" || option == "generational":
		return s.Return1(c.swapMode(option == "generational"))
	case option == "step":
		size := min(max(s.OptInt(2, 0), 0), 1<<42)
		if c.parameters[stepSizeParameter] == 0 && !c.generational {
			size = 1 << 42 // a whole cycle
		}
		return s.Return1(object.Bool(c.step(s, size) && !c.generational))
	}
	return collectGarbage(s)
}
