package number

import "unsafe"

// Machine code repeats the usual cases of Sin, Cos, Exp, Log and Pow (jit/internal/build/math.go), so a change to
// those is needed there too. It reads their tables, which the process keeps for good and Go does not move.

// SineTable returns the address of Turn sines, each a high and a low part.
func SineTable() uintptr { return uintptr(unsafe.Pointer(sines.get())) }

// LogTable returns the address of the entries for logarithms, each an inverse and a high and a low part.
func LogTable() uintptr { return uintptr(unsafe.Pointer(&powTables.get().logs)) }

// ExpTable returns the address of ExpSteps powers of 2, each a high and a low part.
func ExpTable() uintptr { return uintptr(unsafe.Pointer(&powTables.get().exps)) }
