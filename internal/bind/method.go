package bind

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A receiverMode says what a method is called on, if the view is not writable.
type receiverMode uint8

const (
	refused receiverMode = iota
	// onValue is for a method that is known to change nothing.
	onValue
	// onCopy is for one that only looks so.
	onCopy
)

// methods returns the members for the methods of b's type, but for those that the host has declared.
func (b *binding) methods(declared map[string]any) (members []object.Member) {
	c := b.codec
	for m := range reflect.PointerTo(c.typ).Methods() {
		if c.fieldAt[m.Name] == nil && declared[m.Name] == nil && !fromLock(c.typ, m.Name, nil) {
			members = append(members, constant(m.Name, b.permanent(m.Name, b.method(m))))
		}
	}
	return members
}

// method returns the function that calls m on a view.
func (b *binding) method(m reflect.Method) *Function {
	c, how := b.codec, b.codec.readOnlyCall(m)
	signature := sync.OnceValue(func() *signature { return signatureOf(m.Type, true) })
	embedded := embeddedSources(c.typ, m.Name, nil, nil)
	leaf := func(t *Types) *vm.Leaf {
		if len(embedded) > 0 { // blameNilEmbedded may be needed
			return nil
		}
		return b.methodLeaf(t, m, how)
	}
	code, plain := goabi.FuncOf(m.Func.Interface()), len(embedded) == 0 && b.callsInPlace(m, how)
	return &Function{leaf: leaf, run: func(s *host.Isolate) vm.Results {
		if v := s.Arg(1); plain && s.SparseSlices == 0 && bindingOf(v) == b && isPlainTarget(v) && !isOrphan(v.Userdata().OwnerOf()) {
			if sig := signature(); sig.registers != nil {
				return sig.callDirect(s, code, v.Userdata().Pointer(), b.mode())
			}
		}
		arg := object.Forwarded(s.Arg(1))
		if self := bindingOf(arg); self == nil || self.codec != c {
			s.Raisef("method %s wants a %s as self, got %s (call it with ':')", m.Name, c.name(), walk.Describe(arg))
		}
		self := viewOf(s, arg)
		writes := self.access == readWrite
		if writes && how == refused {
			self.beforeWrite()
		} else if how == refused {
			s.Raisef("method %s could change a read-only %s (the host can allow it with ffi.Type, or pass the value by ffi.Ref)", m.Name, c.name())
		} else {
			self.beforeRead()
		}
		receiver := self.pointer()
		if checkWhole(s, receiver); !writes && how == onCopy {
			receiver = c.shallowCopy(s, receiver.Elem(), m)
		} else if writes && isAttachedCell(self.u.OwnerOf()) {
			refresh(s, self.u.OwnerOf())
			defer func() { writeBack(s, self.u.OwnerOf()) }()
		}
		if writes && how == refused && c.kind == kindSlice && self.u.Small&object.Copied == 0 {
			defer self.shareHeader(c.valueAt(c.copyOf(receiver.Elem())))
		}
		for _, path := range embedded {
			if name := nilOnPath(receiver.Elem(), path); name != "" {
				defer blameNilEmbedded(s, m.Name, c, name)
				break
			}
		}
		return signature().call(s, m.Func, receiver, self.mode())
	}}
}

// callsInPlace reports whether m may be given the very address of a view of b's class.
func (b *binding) callsInPlace(m reflect.Method, how receiverMode) bool {
	return b.codec.isStruct() && (b.access == readWrite || how == onValue || how == onCopy && hasMethod(b.codec.typ, m.Name))
}

// methodLeaf returns the Leaf that calls m on a view of b's own class, or nil.
func (b *binding) methodLeaf(t *Types, m reflect.Method, how receiverMode) *vm.Leaf {
	c := b.codec
	byValue, hasValueReceiver := c.typ.MethodByName(m.Name)
	if !b.callsInPlace(m, how) {
		return nil
	}
	receiver := vm.Operand{Kind: vm.PointerOperand, Identity: heap.AddressOf(c), Class: t.class(c, b.variant), LeadsToSlices: c.leadsToSlices()}
	// A small value goes in registers, where optimized code may have it already.
	if hasValueReceiver && how != refused && c.embedded != nil && goabi.Classify(byValue.Type) != nil {
		m, receiver.Kind = byValue, vm.StructOperand
	}
	sig := signatureOf(m.Type, true)
	if sig.registers == nil {
		return nil
	}
	receiver.Parts = sig.registers.receiver
	return sig.leaf(t, goabi.FuncOf(m.Func.Interface()), b.mode(), receiver)
}

// shareHeader gives the aliases of the slice v, which was old, the header that a method has left it.
func (v view) shareHeader(old reflect.Value) {
	if now := v.codec.valueAt(v.codec.copyOf(v.value())); !sameBytes(v.codec, old.UnsafeAddr(), now.UnsafeAddr()) {
		v.value().Set(old)
		v.setHeader(now)
	}
}

// embeddedSources appends the index of each embedded pointer or interface of the struct t that has the method.
func embeddedSources(t reflect.Type, name string, index []int, outer []reflect.Type) (paths [][]int) {
	if t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return nil
	}
	for f := range t.Fields() {
		if !f.Anonymous || !hasMethod(f.Type, name) && !hasMethod(reflect.PointerTo(f.Type), name) {
			continue
		}
		path := append(slices.Clip(index), f.Index...)
		if k := f.Type.Kind(); k == reflect.Pointer || k == reflect.Interface {
			paths = append(paths, path)
		}
		paths = append(paths, embeddedSources(pointee(f.Type), name, path, append(outer, t))...)
	}
	return paths
}

// nilOnPath returns the name of the field of x at path if that is nil, and else "".
func nilOnPath(x reflect.Value, path []int) string {
	if f, err := x.FieldByIndexErr(path); err == nil && f.IsNil() {
		return x.Type().FieldByIndex(path).Name
	}
	return ""
}

// blameNilEmbedded makes a Lua error of the panic of a method that was reached through a
// nil pointer. The call has to be tried: the outer type may have a method of its own by
// that name, and a method may accept a nil receiver.
func blameNilEmbedded(s *host.Isolate, method string, c *codec, field string) {
	r := recover()
	if err, ok := r.(runtime.Error); ok && strings.Contains(err.Error(), " nil ") {
		s.Raisef("cannot call method %s of a %s whose embedded %s is nil", method, c.name(), field)
	} else if r != nil {
		panic(r)
	}
}

// shallowCopy returns a pointer to a copy of x, which m may then write to without harm.
func (c *codec) shallowCopy(s *host.Isolate, x reflect.Value, m reflect.Method) reflect.Value {
	switch {
	case c.kind == kindMap || c.kind == kindSlice:
		return c.clone(s, x)
	case hasMethod(c.typ, m.Name): // Go copies it
		return x.Addr()
	}
	s.Spend(int64(c.typ.Size() / walk.CopiedPerStep))
	return reflect.NewAt(c.typ, c.copyOf(x))
}

// clone returns a pointer to a copy of the map or slice x, which a method may then
// write to without harm.
func (c *codec) clone(s *host.Isolate, x reflect.Value) reflect.Value {
	p, n := reflect.New(c.typ), int64(x.Len())
	if c.kind == kindSlice {
		size := n * int64(c.elem.typ.Size())
		s.Reserve(size)
		s.Spend(size / walk.CopiedPerStep)
		p.Elem().Set(reflect.AppendSlice(p.Elem(), x))
		return p
	}
	s.Reserve(n * c.entrySize())
	s.Spend(n)
	p.Elem().Set(reflect.MakeMapWithSize(c.typ, x.Len()))
	for key, elem := range x.Seq2() {
		p.Elem().SetMapIndex(key, elem)
	}
	return p
}

// fromLock reports whether t is a lock with the method, or embeds one.
func fromLock(t reflect.Type, name string, outer []reflect.Type) bool {
	if isLock(t) {
		return hasMethod(t, name) || hasMethod(reflect.PointerTo(t), name)
	} else if t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && fromLock(pointee(f.Type), name, append(outer, t)) {
			return true
		}
	}
	return false
}

// onlyReads reports whether a method looks unable to change a value of type t: it
// gets a copy, and returns something besides an error.
func onlyReads(t reflect.Type, name string) bool {
	m, ok := t.MethodByName(name)
	return ok && m.Type.NumOut() > 0 && m.Type.Out(0) != errorType && !embedsShared(t, name, nil)
}

// embedsShared reports whether the struct t may have the method from an embedded
// field that a copy of t shares with the original.
func embedsShared(t reflect.Type, name string, outer []reflect.Type) bool {
	if t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return false
	}
	for f := range t.Fields() {
		if _, has := f.Type.MethodByName(name); !has || !f.Anonymous {
			continue
		}
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			if inner = inner.Elem(); !hasMethod(inner, name) {
				return true
			}
		}
		if k := inner.Kind(); k == reflect.Interface || k == reflect.Map || k == reflect.Slice || embedsShared(inner, name, append(outer, t)) {
			return true
		}
	}
	return false
}

func hasMethod(t reflect.Type, name string) bool {
	_, ok := t.MethodByName(name)
	return ok
}
