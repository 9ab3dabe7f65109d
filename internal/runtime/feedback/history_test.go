package feedback

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestHistoryForgetsOnlyWhatIsOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h History
		for range 16 {
			h.NoteCompilation()
			h.NoteDeopt()
			time.Sleep(time.Second)
		}
		if n := h.Deopts.Load(); n != 16 {
			t.Errorf("a burst of 16 counts as %d", n)
		}
		time.Sleep(2 * halfLife)
		if n := h.NoteCompilation(); n != 5 || h.Deopts.Load() != 4 {
			t.Errorf("two half-lives later there are %d compilations and %d deopts, want 5 and 4", n, h.Deopts.Load())
		}
		for range 1000 {
			time.Sleep(time.Hour)
			h.NoteDeopt()
		}
		if n := h.Deopts.Load(); n != 1 {
			t.Errorf("one an hour counts as %d", n)
		}
	})
}
