// Package object lays out Lua's values, and collects them.
//
// Objects live in a State's heap and refer to each other by address. Go code may
// hold them in variables for as long as no Lua code runs, because allocation
// never collects. Machine code reads and writes the same layouts.
//
// # Files
//
// A [Space] is the objects of one State. The files are grouped by job:
//
//	value, string*, closure, userdata, thread   values and the simple objects
//	table*, event                               tables, shapes and field guards
//	code*                                       linked functions, inline caches, optimized code
//	gc*                                         the collector
//	snapshot                                    the log by which a Pool resets a State
//	clone, address_index, table_saved           copying a State, and what a save needs
//	view*, class, weak_views                    Go values as scripts see them
//
// These are one package because each group and the tables need each other:
//
//   - The collector reads every layout, and every store calls its barrier, which Go
//     has to inline.
//   - A store to a table widens a field guard, which invalidates a [Code], which belongs
//     to a [Proto], whose constants and inline caches hold values and shapes.
//   - A table hashes and compares a view by its [Class], whose members are values.
//
// An interface could break these cycles only with an indirect call on a hot path. What
// refers to no value is in packages below this one: heap has allocation and sweeping,
// and feedback has type feedback and a function's history of compilations.
package object
