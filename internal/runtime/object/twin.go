package object

// While a profile is taken, hot code gives its place to a Marked twin, and afterwards
// takes it back. Neither is invalidated, so no frame is deoptimized, and a later
// profile compiles nothing anew.

// SwapTwin puts the twin of c in its place, and returns that. It returns nil if c is
// not current or has no valid twin.
func (c *Code) SwapTwin() *Code {
	h := &c.Proto.History
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.twin == nil || c.twin.Invalid.Load() || !c.place().CompareAndSwap(c, c.twin) {
		return nil
	}
	if c.Loop == nil {
		c.Proto.Entry.Store(c.twin.Entry)
	}
	return c.twin
}

// Unmark takes Marked code out of use. Without a twin, its function or loop is as hot
// as it was, and is compiled again when it next runs.
func (c *Code) Unmark() {
	if c.SwapTwin() != nil {
		return
	}
	h := &c.Proto.History
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.place().CompareAndSwap(c, nil) && c.Loop == nil {
		c.Proto.Entry.Store(c.Proto.Unit.callStub)
	}
}
