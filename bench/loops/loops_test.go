package loops

import (
	"strings"
	"testing"
)

// Run fails unless Lua and Go agree.
func TestRun(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), &out, 200*length, 1); err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(out.String(), "\n"); got != len(all)+1 {
		t.Errorf("%d lines:\n%s", got, &out)
	}
}
