//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/execmem"
)

// A codeSpace is the machine code of an Engine. It keeps none alive, so the cleanups of code
// may refer to it.
type codeSpace struct {
	pages    execmem.Allocator
	codes    codeMap
	metadata atomic.Int64
}

// These keep one script from using up what an Engine shares. The Engine's limit is on pages,
// and a Program's on the size of its code.
var maxEngineCode, maxProgramCode int64 = 256 << 20, 32 << 20

var (
	errQuota  = errors.New("the quota for machine code is used up")
	errNoPage = errors.New("no code space is left")
)

func (s *codeSpace) isFull(q *object.Quota) bool {
	return q.CodeBytes.Load() > maxProgramCode || s.pages.Mapped() > maxEngineCode
}

// place maps machine code and sets code.Entry. It is freed when nothing refers to code any more.
func (s *codeSpace) place(code *stackmap.Code, machineCode []byte) error {
	piece, err := s.pages.Place(machineCode)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoPage, err)
	}
	code.Entry = piece.Addr
	quota, metadata := code.Proto.Unit.Quota, int64(code.MetadataSize())
	quota.CodeBytes.Add(int64(piece.Size))
	s.metadata.Add(metadata)
	forget := s.codes.add(code, len(machineCode))
	runtime.AddCleanup(code, func(piece execmem.Piece) {
		forget()
		quota.CodeBytes.Add(-int64(piece.Size))
		s.metadata.Add(-metadata)
		s.pages.Free(piece)
	}, piece)
	return nil
}
