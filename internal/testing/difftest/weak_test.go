package difftest

import "testing"

func TestWeakTableOfShortLivedKeysStaysSmall(t *testing.T) {
	r := Auto.Run("weak.lua", `local seen = setmetatable({}, {__mode = "k"}) for i = 1, 1500000 do seen[{}] = i end`, nil)
	if r.Err != nil || r.State.PeakMemory > 30<<20 {
		t.Errorf("error %v, and a peak of %d MiB", r.Err, r.State.PeakMemory>>20)
	}
}
