package stdlib

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var coroutineLibrary = newLibrary("coroutine",
	function("coroutine.close", coroutineClose),
	function("coroutine.create", func(s *vm.State) vm.Results { return s.Return1(newCoroutine(s)) }),
	function("coroutine.isyieldable", coroutineIsYieldable),
	builtin(vm.Resume),
	function("coroutine.running", func(s *vm.State) vm.Results {
		return s.Return(s.Thread().Value(), object.Bool(s.Thread() == s.Main))
	}),
	function("coroutine.status", func(s *vm.State) vm.Results { return s.Return1(s.StatusName(s.CheckThread(1)).Value()) }).withIntrinsic(vm.IntrinsicCoroutineStatus),
	function("coroutine.wrap", func(s *vm.State) vm.Results {
		return s.Return1(s.Bind(vm.Wrapped, newCoroutine(s)).Value())
	}),
	builtin(vm.Yield),
)

func newCoroutine(s *vm.State) Value {
	return s.NewCoroutine(s.Check(1, object.TagFunction)).Value()
}

func coroutineClose(s *vm.State) vm.Results {
	t := s.CheckThread(1)
	s.CheckCloseable(t)
	if err, failed := s.CloseThread(t); failed {
		return s.Return(object.False, err)
	}
	return s.Return1(object.True)
}

func coroutineIsYieldable(s *vm.State) vm.Results {
	t := s.Thread()
	if s.NumArgs() > 0 {
		t = s.CheckThread(1)
	}
	return s.Return1(object.Bool(s.CanYield(t)))
}
