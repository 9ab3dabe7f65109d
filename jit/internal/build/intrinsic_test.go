package build

import (
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

func TestEveryIntrinsicHasAFastPath(t *testing.T) {
	for id := range vm.NumIntrinsics {
		in := intrinsicOf(id)
		if has := in.fixed != nil || in.variadic != nil; has != (id != vm.NoIntrinsic && id != vm.IntrinsicCoroutineBottom) {
			t.Errorf("intrinsic %d: has an intrinsic: %v", id, has)
		}
	}
}
