//go:build !go1.27 && (amd64 || arm64)

package trampoline

//lint:file-ignore U1000 The assembly uses this name.

// directCall has the assembly call the Handler by Go's internal register convention,
// which saves two calls, or about 3 ns of each runtime call. Go may change that
// convention, so releases that it was not tested with go through runtimeCall.
const directCall = true
