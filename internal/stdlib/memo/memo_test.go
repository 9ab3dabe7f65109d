package memo

import (
	"strconv"
	"strings"
	"sync"
	"testing"
)

func clone(s string) *string { s = strings.Clone(s); return &s }

func TestKeepsShortKeysOnly(t *testing.T) {
	var c Cache[string]
	if first := c.Get("a", 7, clone); first != c.Get("a", 7, clone) {
		t.Error("a short key was built twice")
	}
	long := strings.Repeat("a", MaxKey+1)
	if first := c.Get(long, 7, clone); first == c.Get(long, 7, clone) {
		t.Error("a long key was kept")
	}
}

func TestEvictionUnderContention(t *testing.T) {
	var c Cache[string]
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 5000 {
				key := strconv.Itoa(i % 700)
				if got := *c.Get(key, uint32(i%700), clone); got != key {
					t.Errorf("Get(%q) = %q", key, got)
				}
			}
		})
	}
	wg.Wait()
}
