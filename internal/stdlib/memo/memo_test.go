package memo

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

func TestKeepsThousandsOfKeys(t *testing.T) {
	var c Cache[int]
	keys := make([]*object.String, 2000)
	for i := range keys {
		keys[i] = object.Static("a common head " + strconv.Itoa(i))
		c.Add(keys[i], &i, 300)
	}
	hits := 0
	for i, key := range keys {
		if v := c.Find(key); v != nil && *v != i {
			t.Fatalf("key %d has the value %d", i, *v)
		} else if v != nil {
			hits++
		}
	}
	if hits < len(keys)*9/10 {
		t.Errorf("%d hits of %d", hits, len(keys))
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var c Cache[int]
	for i := range 5000 {
		c.Add(object.Static(strconv.Itoa(i)+strings.Repeat("x", 500)), &i, 50_000)
	}
	kept := 0
	for i := range c.slots {
		for way := range ways {
			if e := c.slots[i][way].Load(); e != nil {
				kept += int(e.bytes)
			}
		}
	}
	if kept > maxBytes || kept < maxBytes/2 || int64(kept) != c.bytes.Load() {
		t.Errorf("it keeps %d bytes, and counts %d", kept, c.bytes.Load())
	}
}
