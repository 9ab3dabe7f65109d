package save

import (
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
)

// The parts of a save that refer to no object.

func writeSettings(o *output, s *vm.State) {
	for _, word := range s.Random {
		o.word(word)
	}
	lib := stdlib.Of(s).Settings()
	for _, b := range [...]bool{s.GC.Stopped, lib.Generational, lib.Warnings, lib.WarningContinues} {
		o.flag(b)
	}
	o.byte(lib.Pause)
	o.byte(lib.StepMul)
	o.word(uint64(lib.Credit))
	o.word(uint64(lib.Addresses))
	for i := 0; s.Is55() && i < len(lib.Parameters); i++ {
		o.byte(lib.Parameters[i])
	}
	if o.flag(s.Deterministic()); s.Deterministic() {
		plan := s.Schedule()
		for _, n := range [...]int64{plan.Period, plan.Left, plan.Size, plan.Age} {
			o.word(uint64(n))
		}
	}
}

// readSettings leaves it to the caller to set the Schedule, once it has taken its last step.
func readSettings(in *input, s *vm.State) vm.Schedule {
	for i := range s.Random {
		s.Random[i] = in.word()
	}
	s.GC.Stopped = in.flag()
	lib := stdlib.Settings{
		Generational: in.flag(), Warnings: in.flag(), WarningContinues: in.flag(),
		Pause: in.byte(), StepMul: in.byte(), Credit: int64(in.word()), Addresses: int64(in.word()),
	}
	for i := 0; s.Is55() && i < len(lib.Parameters); i++ {
		lib.Parameters[i] = in.byte()
	}
	stdlib.Of(s).SetSettings(lib)
	if !in.flag() {
		return vm.FirstSchedule // it may have weak tables already
	}
	return vm.Schedule{Period: int64(in.word()), Left: int64(in.word()), Size: int64(in.word()), Age: int64(in.word())}
}

func writeOrigin(o *output, origin *bind.Origin) {
	o.byte(byte(origin.Kind))
	switch origin.Kind {
	case bind.OriginChild:
		o.count(origin.Parent)
		o.constant(origin.Key)
	case bind.OriginReadOnly, bind.OriginStored:
		o.count(origin.Parent)
	case bind.OriginMethod:
		o.text(origin.Name)
		o.flag(origin.Writable)
		o.constant(origin.Key)
	case bind.OriginCopy:
		o.text(origin.Name)
		o.flag(origin.Writable)
		o.count(len(origin.Fields))
		for _, f := range origin.Fields {
			o.text(f.Name)
			o.constant(f.Value)
		}
	case bind.OriginResult:
		o.count(origin.Parent)
		o.flag(origin.Writable)
	case bind.OriginTraversal:
		o.count(origin.Parent)
		o.count(len(origin.Fields))
		for _, f := range origin.Fields {
			o.constant(f.Value)
		}
	default:
		o.text(origin.Name)
	}
}

func readOrigin(in *input) bind.Origin {
	o := bind.Origin{Kind: bind.OriginKind(in.byte())}
	switch o.Kind {
	case bind.OriginChild:
		o.Parent, o.Key = in.small(), in.constant()
	case bind.OriginReadOnly, bind.OriginStored:
		o.Parent = in.small()
	case bind.OriginMethod:
		o.Name, o.Writable, o.Key = in.text(), in.flag(), in.constant()
	case bind.OriginCopy:
		o.Name, o.Writable = in.text(), in.flag()
		for range in.upTo(bind.MaxSavedFields) {
			o.Fields = append(o.Fields, bind.SavedField{Name: in.text(), Value: in.constant()})
		}
	case bind.OriginResult:
		o.Parent, o.Writable = in.small(), in.flag()
	case bind.OriginTraversal:
		o.Parent = in.small()
		for range in.upTo(bind.MaxSavedFields) {
			o.Fields = append(o.Fields, bind.SavedField{Value: in.constant()})
		}
	default:
		o.Name = in.name()
	}
	return o
}
