package stdlib

import (
	"math"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/pack"
)

// checkPacked raises an error of package pack, as one about argument arg if it may be.
func checkPacked(s *vm.State, err error, arg int) {
	if err != nil {
		raisePacked(s, err, arg)
	}
}

func raisePacked(s *vm.State, err error, arg int) {
	if reason, ok := err.(pack.ArgError); ok {
		s.ArgError(arg, "%s", reason)
	}
	s.Errorf("%s", err)
}

// packFormat returns a reader of the first argument, and charges for going through it.
func packFormat(s *vm.State) pack.Reader {
	text := s.CheckString(1)
	s.Spend(int64(len(text) / lookupsPerStep))
	r := pack.NewReader(text)
	if s.Is55() {
		r.AllowAnySize()
	}
	return r
}

func stringPack(s *vm.State) vm.Results {
	b, arg := newBuffer(s), 1
	r := packFormat(s)
	for r.More() {
		field, err := r.Next(len(b.bytes))
		checkPacked(s, err, 1)
		size, text := field.Pad+field.Size, ""
		if size > math.MaxInt-len(b.bytes) {
			s.ArgError(arg, "result too long")
		}
		if field.Kind != pack.Padding {
			if arg++; arg > s.NumArgs() { // reference Lua finds a nil of its own there
				expected := "number"
				if field.Kind == pack.String {
					expected = "string"
				}
				s.ArgError(arg, "%s expected, got nil", expected)
			}
		}
		if field.Kind == pack.String {
			text = s.CheckString(arg)
		}
		if size > object.MaxStringLen {
			s.Reserve(heap.MaxObject + 1)
		}
		spendBytes(s, size+len(text))
		b.need(size + len(text) + 1)
		switch field.Kind {
		case pack.Integer:
			b.bytes, err = field.AppendInt(b.bytes, s.CheckInt(arg))
		case pack.Float:
			b.bytes = field.AppendFloat(b.bytes, s.Shown(s.CheckFloat(arg)))
		case pack.String:
			b.bytes, err = field.AppendString(b.bytes, text)
		default:
			b.bytes = field.AppendPadding(b.bytes)
		}
		checkPacked(s, err, arg)
	}
	return s.Return1(b.finish())
}

func stringPackSize(s *vm.State) vm.Results {
	r := packFormat(s)
	size, err := r.Size()
	checkPacked(s, err, 1)
	return returnInt(s, size)
}

func stringUnpack(s *vm.State) vm.Results {
	r, data := packFormat(s), s.CheckString(2)
	pos, n := startOffset(s.OptInt(3, 1), len(data)), 0
	if pos > len(data) {
		s.ArgError(3, "initial position out of string")
	}
	for r.More() {
		field, err := r.Next(pos)
		checkPacked(s, err, 1)
		var v Value
		switch field.Kind {
		case pack.Integer:
			var i int64
			i, pos, err = field.ReadInt(data, pos)
			v = object.Int(i)
		case pack.Float:
			var f float64
			f, pos, err = field.ReadFloat(data, pos)
			v = object.Float(f)
		case pack.String:
			var text string
			text, pos, err = field.ReadString(data, pos)
			spendBytes(s, len(text))
			v = s.NewString(text)
		default:
			pos, err = field.ReadPadding(data, pos)
		}
		checkPacked(s, err, 2)
		if field.Kind != pack.Padding {
			if n++; n >= maxResults {
				s.Errorf("stack overflow (too many results)")
			}
			s.Results(n)[n-1] = v
		}
	}
	s.Results(n + 1)[n] = object.Int(int64(pos) + 1)
	return vm.Results(n + 1)
}
