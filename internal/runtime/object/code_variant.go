package object

// While a profile is taken, hot code gives its place to an instrumented variant, and
// afterwards takes it back. Neither is invalidated, so no frame is deoptimized, and a later
// profile compiles nothing anew.

// SwapVariant puts the variant of c in its place, and returns that. It returns nil if c is
// not current or has no valid variant.
func (c *Code) SwapVariant() *Code {
	c.Proto.codeMu.Lock()
	defer c.Proto.codeMu.Unlock()
	if c.variant == nil || c.variant.Invalid.Load() || !c.place().CompareAndSwap(c, c.variant) {
		return nil
	}
	if c.Loop == nil {
		c.Proto.SetEntry(c.variant.Entry)
	}
	return c.variant
}

// Deinstrument takes instrumented code out of use. Without a variant, its function or
// loop is as hot as it was, and is compiled again when it next runs.
func (c *Code) Deinstrument() {
	if c.SwapVariant() != nil {
		return
	}
	c.Proto.codeMu.Lock()
	defer c.Proto.codeMu.Unlock()
	if c.place().CompareAndSwap(c, nil) && c.Loop == nil {
		c.Proto.SetEntry(c.Proto.Unit.stubs.Interpreted)
	}
}
