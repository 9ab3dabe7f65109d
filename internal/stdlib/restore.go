package stdlib

// Save implements vm.Library.
func (st *Instance) Save() (restore func()) {
	saved := *st
	return func() { st.restore(&saved) }
}

// restore makes st what saved, a copy of it, is. It keeps the workspace, which
// holds nothing between calls.
func (st *Instance) restore(saved *Instance) {
	work := st.work
	*st = *saved
	st.work = work
}
