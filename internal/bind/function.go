package bind

import (
	"context"
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Function is a Go function that is ready for Lua to call. It belongs to no State.
type Function struct {
	run      func(s *host.Isolate) vm.Results
	fastCall vm.FastCall // or nil
	// leaf, if set, returns the Leaf for an Engine's Types, or nil. It may make classes.
	leaf func(*Types) *vm.Leaf
	// A plain function, which run just calls, has these too.
	plain plainFunction
	code  goabi.Func

	// source is the Go function that was converted, if any, and writes says that its results
	// are writable. A save goes by them.
	source any
	writes bool
}

// A plainFunction is all that the Leaf of a plain function depends on.
type plainFunction struct {
	sig  *signature
	mode mode
}

func (f plainFunction) builtin(t *Types) *vm.Builtin {
	if l := f.sig.leaf(t, nil, f.mode); l != nil {
		return vm.LeafBuiltin(l)
	}
	return nil
}

func afterYield(_ *vm.State, n int) vm.Results { return vm.Results(n) }

func (f *Function) closure(s *host.Isolate) Value {
	var b *vm.Builtin
	if f.plain.sig != nil {
		b = typesOf(s).builtin(f.plain)
	}
	run := func(s *vm.State) vm.Results { return f.run(host.Of(s)) }
	return s.NewHostFunction(b, &vm.HostFunction{Source: f, FastCall: f.fastCall, Func: f.code, Run: run})
}

// functionOf readies the Go function f. Its results are writable if m is.
func functionOf(f any, m mode) *Function {
	switch f := f.(type) {
	case func([]api.Value) (api.Value, error):
		return valuesFunction(f)
	case func([]api.Value) ([]api.Value, error):
		return listFunction(f)
	}
	x := reflect.ValueOf(f)
	c := codecOf(x.Type())
	if c.kind == kindSeq {
		return &Function{run: func(s *host.Isolate) vm.Results {
			if s.NumArgs() == 2 && s.Arg(1).IsNil() { // each round of the loop would start it anew
				s.Raisef("a Go iterator must be called, as in 'for x in items() do'")
			}
			return iterate(s, x, m&writable)
		}}
	}
	if x.Pointer() == madeFunc || goabi.IsMade(goabi.FuncOf(f)) {
		m = 0 // it may be a script's own, which could return a read-only view
	}
	sig, code := c.signature(), goabi.FuncOf(f)
	return &Function{
		run:   func(s *host.Isolate) vm.Results { return sig.call(s, x, reflect.Value{}, m&writable) },
		leaf:  func(t *Types) *vm.Leaf { return sig.leaf(t, code, m&writable) },
		plain: plainFunction{sig, m & writable}, code: code,
	}
}

// madeFunc is the code of all functions that reflect.MakeFunc makes.
var madeFunc = reflect.MakeFunc(reflect.TypeFor[func()](), nil).Pointer()

// A signature is the type of a Go function, without a receiver, a first context or a last error.
type signature struct {
	params, results       []*codec
	variadic              *codec // of the items of a last "..." parameter, which is not in params
	takesContext, canFail bool
	// builds is set if a result or the error could be something that the function makes in the State.
	builds bool
	// variadicList is the type of the "..." parameter.
	variadicList reflect.Type
	registers    *registerPlan // or nil
}

func signatureOf(t reflect.Type, isMethod bool) *signature {
	sig, first := &signature{}, 0
	if isMethod {
		first = 1
	}
	for i := first; i < t.NumIn(); i++ {
		switch in := t.In(i); {
		case i == first && in == reflect.TypeFor[context.Context]():
			sig.takesContext = true
		case i == t.NumIn()-1 && t.IsVariadic():
			sig.variadic, sig.variadicList = codecOf(in.Elem()), in
		default:
			sig.params = append(sig.params, codecOf(in))
		}
	}
	for i := range t.NumOut() {
		if sig.canFail = i == t.NumOut()-1 && t.Out(i) == errorType; !sig.canFail {
			sig.results = append(sig.results, codecOf(t.Out(i)))
		}
		sig.builds = sig.builds || codecOf(t.Out(i)).mayBeBuilt()
	}
	sig.registers = planRegisters(sig, t, isMethod)
	return sig
}

// mayBeBuilt reports whether a Go function could make a result of the type c in the State.
func (c *codec) mayBeBuilt() bool {
	return c.kind >= kindValue && c.holds(kindValue, kindHandle, kindInterface, kindYield, kindModule) ||
		(c.kind == kindSlice || c.kind == kindMap) && c.elem.holds(kindValue, kindHandle, kindInterface)
}

// call calls f with the arguments of the running builtin. receiver, if it is valid,
// is a pointer that stands for the first.
func (sig *signature) call(s *host.Isolate, f, receiver reflect.Value, m mode) vm.Results {
	if sig.registers == nil {
		return sig.callReflected(s, f, receiver, m)
	}
	var self unsafe.Pointer
	if receiver.IsValid() {
		self = receiver.UnsafePointer()
	}
	return sig.callDirect(s, goabi.FuncOf(f.Interface()), self, m)
}

func (sig *signature) callReflected(s *host.Isolate, f, receiver reflect.Value, m mode) vm.Results {
	var room [6]reflect.Value
	in, next := room[:0], 1
	if receiver.IsValid() {
		in, next = append(in, receiver), 2
	}
	d, handles := newDecoder(s), s.Serial
	d.token = s.NextToken()
	if sig.takesContext {
		in = append(in, reflect.ValueOf(s.ReentryContext(d.token)))
	}
	for _, c := range sig.params {
		in, next = append(in, c.valueAt(d.argumentAt(c, next, c.alloc()))), next+1
	}
	call := reflect.Value.Call
	if sig.variadic != nil {
		in, call = append(in, d.variadicArguments(sig, next)), reflect.Value.CallSlice
	}
	var out []reflect.Value
	var err error
	if sig.takesContext || sig.builds || s.Serial != handles {
		err = func() (err error) {
			defer endReentry(s, s.BeginReentry(), &err)
			out = call(f, in)
			return nil
		}()
	} else {
		out = call(f, in)
	}
	if err == nil && sig.canFail {
		err, _ = out[len(out)-1].Interface().(error)
	}
	if d.takeBack(s); err != nil {
		return throw(s, err)
	}
	if len(sig.results) == 1 {
		return sig.results[0].answer(s, out[0], m)
	}
	var valuesRoom [4]Value
	values := valuesRoom[:0]
	for i, c := range sig.results {
		values = append(values, c.copyToLua(s, out[i], m|made))
	}
	return s.Return(values...)
}

// argumentAt converts argument i into the zero value at p, and returns p.
func (d *decoder) argumentAt(c *codec, i int, p unsafe.Pointer) unsafe.Pointer {
	if m := d.decode(c, d.s.Arg(i), p); m != nil {
		d.s.ArgErrorAt(d.s.Position(), i, m.Error())
	} else if d.s.SparseSlices > 0 {
		checkWhole(d.s, c.valueAt(p))
	}
	return p
}

// variadicArguments returns the slice of the arguments from first on.
func (d *decoder) variadicArguments(sig *signature, first int) reflect.Value {
	c, n := sig.variadic, max(d.s.NumArgs()-first+1, 0)
	d.Charge(int64(n) * int64(c.typ.Size()))
	list := reflect.MakeSlice(sig.variadicList, n, n)
	for i := range n {
		d.Charge(int64(unsafe.Sizeof(list))) // so that a long list of small items takes steps too
		d.argumentAt(c, first+i, list.Index(i).Addr().UnsafePointer())
	}
	return list
}

// endReentry must be deferred around a Go function that may use the State. If that calls a Lua function
// whose Go type cannot return an error, the error comes as a panic, and endReentry puts it in err.
func endReentry(s *host.Isolate, token host.Token, err *error) {
	s.EndReentry(token)
	if raised := s.Panicked; raised != nil {
		s.Panicked = nil
		if r := recover(); r == any(raised) {
			*err = raised
		} else if r != nil {
			panic(r)
		}
	}
	if fatal := s.Fatal(); fatal != nil {
		*err = fatal // even if the function ignored it
	}
}

// throw raises the error of a Go function.
func throw(s *host.Isolate, err error) vm.Results {
	if fatal := s.Fatal(); fatal != nil {
		s.Abort(fatal)
	}
	if ended := s.Context().Err(); ended != nil {
		s.Abort(ended) // the function has most likely failed for that reason
	}
	if nested, ok := err.(*api.Error); ok {
		if v, ok := s.ValueOf(nested); ok {
			return s.ThrowCause(v, nested.Cause)
		}
		// The Message of a script's own string error is that string, and gets a position below.
		if _, isText := nested.Value.(string); nested.Value != nil && (!isText || nested.Message == "") {
			return s.ThrowCause(anyToLua(s, Copy{nested.Value}, 0), nested.Cause)
		}
	}
	return s.ThrowCause(s.NewString(s.Position()+err.Error()), err)
}

// answer returns the only result of a Go function.
func (c *codec) answer(s *host.Isolate, x reflect.Value, m mode) vm.Results {
	if c.kind == kindInterface && !x.IsNil() {
		if k := x.Elem().Kind(); k == reflect.Struct || k == reflect.Func {
			if held := codecOf(x.Elem().Type()); held.kind == kindYield || held.kind == kindSeq {
				c, x = held, x.Elem()
			}
		}
	}
	switch {
	case c.kind == kindYield:
		return s.Yield(int(s.Return1(anyToLua(s, x.Field(0).Interface(), made))))
	case c.kind == kindSeq:
		return iterate(s, x, m)
	case c.scalar == object.GoBool:
		return s.Return1(object.Bool(x.Bool()))
	case c.scalar == object.GoInt64:
		return s.Return1(s.Admitted(object.Int(x.Int())))
	case c.scalar == object.GoFloat64:
		return s.Return1(object.Float(x.Float()))
	}
	return s.Return1(c.copyToLua(s, x, m|made))
}
