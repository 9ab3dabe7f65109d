//go:build !go1.27 && (amd64 || arm64)

package goroutine

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// MayBeLocked reports false only if the caller is not locked to its thread.
func MayBeLocked() bool {
	i := lockedWord.Load()
	if i == 0 {
		i = findLockedWord()
		lockedWord.Store(i)
	}
	return i < 0 || recordWord(int(i)) != 0
}

// mayHaveStackOf reports false only if the caller's stack is smaller than size. Its bounds start the goroutine's record.
func mayHaveStackOf(size uintptr) bool { return recordWord(1)-recordWord(0) >= size }

// lockedWord is what findLockedWord has returned, or 0.
var lockedWord atomic.Int32

// recordWords is how much of the runtime's record of a goroutine is searched. That is longer.
const recordWords = 40

// recordWord reads a word of the caller's record.
//
//go:norace
//go:nocheckptr
func recordWord(i int) uintptr {
	id := Current()
	return (*(**[recordWords]uintptr)(unsafe.Pointer(&id)))[i]
}

// findLockedWord returns which word of the record is g.lockedm, or -1. Go has no call for that, and
// any release may move it. So a new goroutine looks for the one word that is 0 until it locks
// itself, is then equal to another, which is g.m, and is 0 again once it has unlocked.
func findLockedWord() int32 {
	found := make(chan int)
	go func() {
		var before, during, after [recordWords]uintptr
		read := func(words *[recordWords]uintptr) {
			for i := range words {
				words[i] = recordWord(i)
			}
		}
		read(&before)
		runtime.LockOSThread()
		read(&during)
		runtime.UnlockOSThread()
		read(&after)
		const threadWord = 6 // the runtime's assembly knows g.m by this offset
		word, matches := -1, 0
		for i := range during {
			if before[i] == 0 && after[i] == 0 && during[i] != 0 && during[i] == during[threadWord] {
				word, matches = i, matches+1
			}
		}
		if matches != 1 {
			word = -1
		}
		found <- word
	}()
	return int32(<-found)
}
