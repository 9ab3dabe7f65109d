package arm64

import (
	"testing"

	"github.com/tycho-lua/tycho/jit/internal/irtest"
)

func TestConformance(t *testing.T) { irtest.Conform(t, Target()) }

func TestTrampoline(t *testing.T) { irtest.CheckTrampoline(t, Target()) }
