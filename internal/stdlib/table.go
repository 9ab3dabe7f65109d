package stdlib

import (
	"math"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// maxResults is the most values that a function returns, a little under the size
// of reference Lua's stack.
const maxResults = vm.MaxValues - 16

var unpack = vm.NewBuiltin("table.unpack", tableUnpack).WithIntrinsic(vm.IntrinsicTableUnpack)

var tableLibrary = newLibrary("table",
	function("table.concat", tableConcat),
	function("table.insert", tableInsert).withIntrinsic(vm.IntrinsicTableInsert),
	function("table.move", tableMove),
	function("table.pack", tablePack),
	function("table.remove", tableRemove).withIntrinsic(vm.IntrinsicTableRemove),
	function("table.sort", tableSort),
	builtin(unpack),
)

// A list is an argument that is read and written by integer keys.
type list struct {
	v Value
	// raw is v if that is a table whose metamethods do not matter. It cannot stop
	// being one, unless Lua code runs on behalf of another list.
	raw *object.Table
}

// checkList returns argument i, which must be a table or have the given metamethods.
func checkList(s *vm.State, i int, events ...object.Event) list {
	v := s.Arg(i)
	if v.Tag == object.TagTable && v.Table().Meta == 0 {
		return list{v, v.Table()}
	}
	if s.Lua51 && s.CheckAnyTable(i).Tag == object.TagTable && v.Table().Flags&object.Forwards == 0 {
		return list{v, v.Table()}
	}
	handled := 0
	for _, e := range events {
		if !s.Metamethod(v, e).IsNil() {
			handled++
		}
	}
	if v.Tag != object.TagTable && handled < len(events) {
		s.TypeError(i, "table")
	} else if handled == 0 {
		return list{v, v.Table()}
	}
	return list{v: s.Root(v)}
}

// checkMutableList is checkList for a list that is measured, read and written.
func checkMutableList(s *vm.State) list {
	return checkList(s, 1, object.EventIndex, object.EventNewIndex, object.EventLen)
}

func (l list) length(s *vm.State) int64 {
	if l.raw != nil {
		return int64(l.raw.Len)
	}
	n, ok := s.ToInteger(s.Length(l.v))
	if !ok {
		s.Errorf("object length is not an integer")
	}
	return n
}

func (l list) get(s *vm.State, i int64) Value {
	if l.raw != nil {
		return l.raw.GetInt(i)
	}
	return s.Index(l.v, object.Int(i))
}

func (l list) set(s *vm.State, i int64, v Value) {
	if l.raw != nil {
		s.SetInt(l.raw, i, v)
	} else {
		s.SetIndex(l.v, object.Int(i), v)
	}
}

// rearranger returns what moves the items of l in place, if it is a view that has that.
func (l list) rearranger() (vm.Rearranger, *object.Userdata) {
	if l.raw != nil {
		return nil, nil
	}
	view, u := vm.TabularOf(l.v)
	r, _ := view.(vm.Rearranger)
	return r, u
}

// hasItems reports whether the n keys from first on are in a raw array part.
func (l list) hasItems(first, n int64) bool {
	return l.raw != nil && first >= 1 && n <= int64(l.raw.Len)-(first-1)
}

// moveItems copies the n values of from at first to those of to at target, in an
// order that is right if the ranges overlap in one list, as backward says.
func moveItems(s *vm.State, from list, first, n int64, to list, target int64, backward bool) {
	isArray := from.hasItems(first, n)
	// The last value of an array part must go through SetInt, in case it is nil.
	if isArray && to.hasItems(target, n) && n > 0 {
		s.Spend(n / itemsPerStep)
		last := from.raw.Item(int(first + n - 2))
		s.TableBarrier(to.raw)
		s.LogItems(to.raw, int(target-1), int(n-1))
		to.raw.CopyItems(int(target-1), from.raw, int(first-1), int(n-1))
		s.SetInt(to.raw, target+n-1, last)
		return
	}
	perStep := lookupsPerStep
	if isArray && to.raw != nil {
		perStep = itemsPerStep
	}
	for done := range n {
		tick(s, int(done), perStep)
		i := done
		if backward {
			i = n - 1 - done
		}
		to.set(s, target+i, from.get(s, first+i))
	}
}

// shortListAt returns the first argument and the index for the second, if those are a plain table
// that is too short to be charged for, and a position that is in it but not its last.
func shortListAt(args []Value) (t *object.Table, i int) {
	if args[0].Tag != object.TagTable || args[1].Tag != object.TagInt {
		return nil, 0
	}
	if t = args[0].Table(); t.Meta != 0 || t.Len-1 >= itemsPerStep || args[1].Bits-1 >= uint64(t.Len-1) {
		return nil, 0
	}
	return t, int(args[1].Bits - 1)
}

func tableInsert(s *vm.State) vm.Results {
	if args := s.Args(); len(args) == 3 {
		if t, i := shortListAt(args); t != nil && t.Len < t.AppendLimit {
			last := int(t.Len) - 1
			s.TableBarrier(t)
			s.LogItems(t, i, last+2-i)
			t.Push(t.Item(last))
			t.CopyItems(i+1, t, i, last-i)
			t.SetItem(i, args[2])
			return 0
		}
	}
	l := checkMutableList(s)
	end := l.length(s) + 1
	switch s.NumArgs() {
	case 2:
		if r, u := l.rearranger(); r == nil || !r.Insert(s, u, end, s.Arg(2)) {
			l.set(s, end, s.Arg(2))
		}
	case 3:
		pos := s.CheckInt(2)
		if uint64(pos)-1 >= uint64(end) {
			s.ArgError(2, "position out of bounds")
		}
		if r, u := l.rearranger(); r != nil && r.Insert(s, u, pos, s.Arg(3)) {
			return 0
		}
		if pos < end {
			l.set(s, end, l.get(s, end-1))
			moveItems(s, l, pos, end-1-pos, l, pos+1, true)
		}
		l.set(s, pos, s.Arg(3))
	default:
		s.Errorf("wrong number of arguments to 'insert'")
	}
	return 0
}

func tableRemove(s *vm.State) vm.Results {
	if args := s.Args(); len(args) == 2 {
		if t, i := shortListAt(args); t != nil {
			removed, last := t.Item(i), int(t.Len)-1
			s.TableBarrier(t)
			s.LogItems(t, i, last-i)
			t.CopyItems(i, t, i+1, last-i)
			s.SetInt(t, int64(t.Len), object.Nil)
			return s.Return1(removed)
		}
	}
	l := checkMutableList(s)
	size := l.length(s)
	pos := s.OptInt(2, size)
	if pos != size && uint64(pos)-1 > uint64(size) {
		s.ArgError(2, "position out of bounds")
	}
	if r, u := l.rearranger(); r != nil {
		if removed, ok := r.Remove(s, u, pos); ok {
			return s.Return1(removed)
		}
	}
	removed := l.get(s, pos)
	if l.raw == nil {
		s.Root(removed)
	}
	if pos < size {
		moveItems(s, l, pos+1, size-pos, l, pos, false)
		pos = size
	}
	l.set(s, pos, object.Nil)
	return s.Return1(removed)
}

func tableMove(s *vm.State) vm.Results {
	first, last, target := s.CheckInt(2), s.CheckInt(3), s.CheckInt(4)
	toArg := 5
	if s.Arg(5).IsNil() {
		toArg = 1
	}
	from, to := checkList(s, 1, object.EventIndex), checkList(s, toArg, object.EventNewIndex)
	if last < first {
		return s.Return1(to.v)
	}
	n := last - first + 1
	if n <= 0 {
		s.ArgError(3, "too many elements to move")
	} else if target > math.MaxInt64-n+1 {
		s.ArgError(4, "destination wrap around")
	}
	if from.raw == nil || to.raw == nil {
		from, to = list{v: s.Root(from.v)}, list{v: s.Root(to.v)}
	}
	backward := first < target && target <= last && (toArg == 1 || s.Compare(object.EventEq, from.v, to.v))
	moveItems(s, from, first, n, to, target, backward)
	return s.Return1(to.v)
}

var countKey = object.Static("n")

func tablePack(s *vm.State) vm.Results {
	n := s.NumArgs()
	s.Spend(int64(n / itemsPerStep))
	t := s.NewTable(n, 1)
	s.SetList(t, 1, s.Args())
	s.SetString(t, countKey, object.Int(int64(n)), object.Literal)
	return s.Return1(t.Value())
}

func tableUnpack(s *vm.State) vm.Results {
	l := list{v: s.Arg(1)}
	if l.v.Tag == object.TagTable {
		l = checkList(s, 1, object.EventIndex, object.EventLen)
	}
	first, last := s.OptInt(2, 1), s.OptInt(3, 0)
	if s.Arg(3).IsNil() {
		last = l.length(s)
	}
	if first > last {
		return 0
	}
	if uint64(last-first) >= maxResults {
		s.Errorf("too many results to unpack")
	}
	n := int(last-first) + 1
	s.Spend(int64(n / itemsPerStep))
	if l.raw != nil {
		results := s.Results(n)
		for i := range results {
			results[i] = l.raw.GetInt(first + int64(i))
		}
		return vm.Results(n)
	}
	// Metamethods use the transfer area, so the results wait in a table.
	held := s.Root(s.NewTable(n, 0).Value()).Table()
	for i := range int64(n) {
		tick(s, int(i), lookupsPerStep)
		s.SetInt(held, i+1, l.get(s, first+i))
	}
	results := s.Results(n)
	for i := range results {
		results[i] = held.GetInt(int64(i) + 1)
	}
	return vm.Results(n)
}

func tableConcat(s *vm.State) vm.Results {
	l := checkList(s, 1, object.EventIndex, object.EventLen)
	length := l.length(s)
	separator, first, last := s.OptString(2, ""), s.OptInt(3, 1), s.OptInt(4, length)
	if first > last {
		return s.Return1(object.Empty.Value())
	}
	if first >= 1 && l.hasItems(first, last-first+1) {
		between := object.Empty
		if separator != "" {
			between = s.Arg(2).Str()
		}
		if joined, ok := joinStrings(s, l.raw, int(first-1), int(last), between); ok {
			return s.Return1(joined)
		}
	}
	s.Root(s.Arg(2))
	b := newBuffer(s)
	for i := first; ; i++ {
		tick(s, int(i-first), lookupsPerStep)
		if v := l.get(s, i); !b.addText(v) {
			s.Errorf("invalid value (%s) at index %d in table for 'concat'", v.Tag.TypeName(), i)
		}
		if i == last {
			return s.Return1(b.finish())
		}
		b.add(separator)
	}
}

// joinStrings joins the items of t from the index first up to end straight into the result, if they are all strings.
func joinStrings(s *vm.State, t *object.Table, first, end int, separator *object.String) (joined Value, ok bool) {
	total := (end - first - 1) * int(separator.Len)
	for i := range end - first {
		v := t.Item(first + i)
		if v.Tag != object.TagString {
			return object.Nil, false
		}
		tick(s, i, itemsPerStep)
		total += int(v.Str().Len)
	}
	result := s.AllocString(total)
	spendBytes(s, total)
	to := result.Filler()
	for i := first; i < end; i++ {
		if separator.Len > 0 && i > first {
			to = to.Add(separator)
		}
		to = to.Add(t.Item(i).Str())
	}
	to.End()
	return result.Value(), true
}
