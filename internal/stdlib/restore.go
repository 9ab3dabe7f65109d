package stdlib

// Restore makes st what saved, a copy of it, is. It keeps the workspace, which
// holds nothing between calls.
func (st *Instance) Restore(saved *Instance) {
	work := st.work
	*st = *saved
	st.work = work
}
