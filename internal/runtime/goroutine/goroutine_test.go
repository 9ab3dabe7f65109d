package goroutine

import (
	"testing"
	"testing/synctest"
)

func TestCurrent(t *testing.T) {
	var deep func(n int) ID
	deep = func(n int) ID {
		if n == 0 {
			return Current()
		}
		return deep(n - 1)
	}
	own := Current()
	if moved := deep(10_000); own <= 1 || moved != own {
		t.Errorf("ID is %d, and %d after the stack has grown", own, moved)
	}
	if other, _ := Go(Current).Wait(t.Context()); other == own {
		t.Errorf("two goroutines have the ID %d", own)
	}
}

func TestBubble(t *testing.T) {
	var inside *Future[bool]
	synctest.Test(t, func(*testing.T) { inside = Go(InBubble) })
	if in, err := inside.Wait(t.Context()); !in || err != nil || InBubble() {
		t.Errorf("InBubble is %v, %v inside and %v outside", in, err, InBubble())
	}
}

func TestIsDeeperThan(t *testing.T) {
	var at func(depth int) bool
	at = func(depth int) bool {
		if depth == 0 {
			return IsDeeperThan(5000)
		}
		return at(depth - 1)
	}
	// The stack is still large for the third.
	if shallow, deep, again := at(10), at(5001), at(10); shallow || !deep || again {
		t.Errorf("got %v, %v and %v, want true only for the second", shallow, deep, again)
	}
}
