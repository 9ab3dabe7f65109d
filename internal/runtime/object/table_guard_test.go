package object

import "testing"

// A State may break a guard between the compiler's look at it and the end of the compilation.
func TestCodeIsRefusedOrInvalidatedWhenItsGuardWidens(t *testing.T) {
	for _, inFlight := range []bool{true, false} {
		w, key := newWorld(), Static("size")
		w.SetString(w.root, key, Int(1), Literal)
		guards, field := &w.Shapes.Guards, w.Shapes.At(w.root.Shape).Find(key)
		relied, code := []Assumption{{field, AspectTags, guards.Read(field)}}, &Code{Proto: &Proto{Unit: new(Unit)}}
		if inFlight {
			w.SetString(w.root, key, Float(0.5), Literal)
		}
		if installed := guards.Install(code, relied, nil); installed == inFlight || installed != (code.Proto.Code.Load() == code) {
			t.Fatalf("widened in flight: %v, installed: %v", inFlight, installed)
		}
		if w.SetString(w.root, key, Float(0.5), Literal); !inFlight && !code.Invalid.Load() {
			t.Error("the code outlived its guard")
		}
	}
}
