package heap

import (
	"slices"
	"unsafe"
)

// These are for the lists that a State keeps on Go's heap, beside its objects.

// minBigList is the bytes of storage from which a list is worth some care.
const minBigList = 64 << 10

// ListBytes returns the size of the storage of list.
func ListBytes[T any](list []T) int64 {
	var item T
	return int64(cap(list)) * int64(unsafe.Sizeof(item))
}

// Shrink returns list, with less storage if it has much to spare.
func Shrink[T any](list []T) []T {
	if len(list) >= cap(list)/4 || ListBytes(list) < minBigList {
		return list
	}
	return append([]T(nil), list...)
}

// Push appends addr to a list that nothing else refers to. With append, a long list
// would leave four times its size to Go's collector as it grew.
func Push(list []uintptr, addr uintptr) []uintptr {
	if len(list) == cap(list) {
		list = growList(list)
	}
	return append(list, addr)
}

func growList(list []uintptr) []uintptr {
	if ListBytes(list) < minBigList {
		return slices.Grow(list, 1)
	}
	longer := append(make([]uintptr, 0, len(list)+len(list)/2), list...)
	releasePages(list)
	return longer
}
