package bind

import (
	"reflect"
	"testing"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
)

// If run let its arguments escape, these variables would be on the heap. As a goabi.Body
// it gets pointers to the stack, whatever Go's compiler has found.
func TestDirectCalleeLetsNoRegistersEscape(t *testing.T) {
	invalid := &host.Handle{State: new(host.Isolate), Err: host.ErrHandle}
	sig := codecOf(reflect.TypeFor[func() error]()).signature()
	if sig.registers == nil {
		t.Skip("the convention is not known here")
	}
	f := newDirectCallee(callee{Handle: invalid}, sig)
	if allocs := testing.AllocsPerRun(10, func() {
		var r goabi.Registers
		var pointers goabi.Pointers
		f.run(&r, &pointers)
	}); allocs > 0 {
		t.Errorf("%v allocations, want none", allocs)
	}
}
