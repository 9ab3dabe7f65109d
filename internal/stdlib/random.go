package stdlib

import (
	"math/rand/v2"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

func openRandom(s *vm.State, cfg *Config) {
	if cfg.Deterministic {
		s.Random.Seed(int64(cfg.Seed), 0)
	} else {
		s.Random.Randomize()
	}
}

// freshSeed returns a seed that the script did not choose. In a deterministic State
// it follows from what the script has done.
func freshSeed(s *vm.State) (a, b int64) {
	if !Of(s).cfg.Deterministic {
		return rand.Int64(), rand.Int64()
	}
	return int64(s.Random.Next()), int64(s.Random.Next())
}

func mathRandom(s *vm.State) vm.Results {
	g := &s.Random
	r, low, high := g.Next(), int64(1), int64(0)
	switch s.NumArgs() {
	case 0:
		return returnFloat(s, float64(r>>11)*0x1p-53)
	case 1:
		if high = s.CheckInt(1); high == 0 {
			return s.Return1(object.Int(int64(r)))
		}
	case 2:
		low, high = s.CheckInt(1), s.CheckInt(2)
	default:
		s.Errorf("wrong number of arguments")
	}
	if low > high {
		s.ArgError(1, "interval is empty")
	}
	return s.Return1(object.Int(low + int64(g.Project(r, uint64(high-low)))))
}

func mathRandomSeed(s *vm.State) vm.Results {
	var a, b int64
	if s.NumArgs() == 0 {
		a, b = freshSeed(s)
	} else {
		a, b = s.CheckInt(1), s.OptInt(2, 0)
	}
	s.Random.Seed(a, b)
	return s.Return(object.Int(a), object.Int(b))
}
