// Package tycho runs Lua in Go programs, without cgo, with an optimizing JIT. The
// version is 5.4, unless [Options] asks for 5.1 or 5.5.
//
// An [Engine] compiles source to a [Program], and makes States to run it in. How
// to run it depends on the job:
//
//   - A [State] is a long-lived Lua world, as for a mod. One goroutine uses it at a time.
//   - [NewRules] compiles any number of rules over one input type, which any goroutine may call.
//   - [Prepare] turns a script into a Go function that any goroutine may call, and
//     no call sees the changes of another. A [Pool] does the same for any use of a State.
//   - [EvalInto] runs a configuration file and lays its result over a struct of defaults.
//
// All take a [Config], whose zero value is a sandbox with 256 MiB. Go functions,
// structs, slices and maps go to scripts as they are; package ffi has the rules,
// and turns Lua values into Go ones. Package api has the values, errors and limits.
//
// A script ends when its context is done, and cannot catch that.
package tycho
