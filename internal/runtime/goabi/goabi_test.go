package goabi

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
)

// call calls f as reflect.Value.Call would.
func call(sig *Signature, f reflect.Value, in []reflect.Value) (out []reflect.Value) {
	var r Registers
	var pointers Pointers
	for i := range r {
		r[i] = 0xdeadbeefdeadbeef
	}
	for i, x := range in {
		p := reflect.New(x.Type())
		p.Elem().Set(x)
		r.Load(sig.In[i], p.UnsafePointer())
	}
	sig.Call(FuncOf(f.Interface()), &r, &pointers)
	runtime.KeepAlive(in)
	for i, parts := range sig.Out {
		p := reflect.New(f.Type().Out(i))
		r.Store(parts, &pointers, p.UnsafePointer())
		out = append(out, p.Elem())
	}
	return out
}

// madeOf returns a function from MakeFunc that passes its calls on to f.
func madeOf(sig *Signature, f reflect.Value) reflect.Value {
	made := sig.MakeFunc(func(r *Registers, pointers *Pointers) {
		deep(100)
		runtime.Gosched()
		var in []reflect.Value
		for i, parts := range sig.In {
			p := reflect.New(f.Type().In(i))
			r.Store(parts, pointers, p.UnsafePointer())
			in = append(in, p.Elem())
		}
		for i, x := range f.Call(in) {
			p := reflect.New(x.Type())
			p.Elem().Set(x)
			r.Load(sig.Out[i], p.UnsafePointer())
			pointers.Keep(sig.Out[i], p.UnsafePointer())
		}
	})
	return reflect.NewAt(f.Type(), unsafe.Pointer(&made)).Elem()
}

var basicTypes = func() (types []reflect.Type) {
	for _, x := range []any{false, int8(0), int16(0), int32(0), 0, uint8(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0, 0.0,
		complex64(0), 0i, "", new(int), []int{}, map[int]int{}, struct{}{}} {
		types = append(types, reflect.TypeOf(x))
	}
	return append(types, reflect.TypeFor[any]())
}()

func randomType(r *rand.Rand, depth int) reflect.Type {
	switch n := r.IntN(10); {
	case depth > 0 && n < 2:
		fields := make([]reflect.StructField, r.IntN(4))
		for i := range fields {
			fields[i] = reflect.StructField{Name: "F" + strconv.Itoa(i), Type: randomType(r, depth-1)}
		}
		return reflect.StructOf(fields)
	case depth > 0 && n == 2:
		return reflect.ArrayOf(r.IntN(5)/2, randomType(r, depth-1))
	}
	return basicTypes[r.IntN(len(basicTypes))]
}

// fill gives x a value that depends on r alone, and that only x keeps alive.
func fill(r *rand.Rand, x reflect.Value) reflect.Value {
	switch k := x.Kind(); {
	case x.CanInt():
		x.SetInt(int64(r.Uint64()))
	case x.CanUint():
		x.SetUint(r.Uint64())
	case x.CanFloat():
		x.SetFloat(r.NormFloat64())
	case x.CanComplex():
		x.SetComplex(complex(r.NormFloat64(), r.NormFloat64()))
	case k == reflect.Bool:
		x.SetBool(r.IntN(2) == 0)
	case k == reflect.String:
		x.SetString(strconv.Itoa(r.Int()))
	case k == reflect.Pointer || k == reflect.Interface:
		x.Set(reflect.ValueOf(new(r.Int())))
	case k == reflect.Slice:
		x.Set(reflect.ValueOf([]int{r.Int(), r.Int()}))
	case k == reflect.Map:
		x.Set(reflect.ValueOf(map[int]int{r.Int(): r.Int()}))
	case k == reflect.Array:
		for i := range x.Len() {
			fill(r, x.Index(i))
		}
	default:
		for i := range x.NumField() {
			fill(r, x.Field(i))
		}
	}
	return x
}

func values(seed uint64, types []reflect.Type) (list []reflect.Value) {
	r := rand.New(rand.NewPCG(seed, 0))
	for _, t := range types {
		list = append(list, fill(r, reflect.New(t).Elem()))
	}
	return list
}

func equal(x, y []reflect.Value) bool {
	for i := range x {
		if !reflect.DeepEqual(x[i].Interface(), y[i].Interface()) {
			return false
		}
	}
	return len(x) == len(y)
}

func collectConstantly(t *testing.T) {
	var stop atomic.Bool
	t.Cleanup(func() { stop.Store(true) })
	go func() {
		for !stop.Load() {
			runtime.GC()
		}
	}()
}

func skipIfUnknown(t *testing.T) {
	if !known {
		t.Skip("the convention is not known here")
	}
}

// Package reflect has its own account of the convention, with which MakeFunc takes the arguments.
func TestGeneratedSignatures(t *testing.T) {
	skipIfUnknown(t)
	collectConstantly(t)
	small, full := 0, 0
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 1))
		in, out := make([]reflect.Type, r.IntN(8)), make([]reflect.Type, r.IntN(5))
		for _, list := range [][]reflect.Type{in, out} {
			for i := range list {
				list[i] = randomType(r, 2)
			}
		}
		typ := reflect.FuncOf(in, out, false)
		sig := Classify(typ)
		if sig == nil {
			continue
		} else if sig.small {
			small++
		} else {
			full++
		}
		f := reflect.MakeFunc(typ, func(args []reflect.Value) []reflect.Value {
			if !equal(args, values(seed, in)) {
				t.Errorf("%v got wrong arguments", typ)
			}
			return values(^seed, out)
		})
		if !equal(call(sig, f, values(seed, in)), values(^seed, out)) {
			t.Errorf("%v gave wrong results", typ)
		}
		if !equal(madeOf(sig, f).Call(values(seed, in)), values(^seed, out)) {
			t.Errorf("a made %v gave wrong results", typ)
		}
	}
	if small < 100 || full < 100 {
		t.Errorf("only %d small and %d full signatures were called", small, full)
	}
}

type padded struct {
	A int8
	B float32
	C string
	_ struct{}
}

// deep makes the stack grow, for which its caller has to spill its arguments.
func deep(n int) int {
	var room [64]int
	if room[n%64] = n; n == 0 {
		return 0
	}
	return deep(n-1) + room[n%64]
}

func TestCompiledFunctions(t *testing.T) {
	skipIfUnknown(t)
	collectConstantly(t)
	suffix := "!"
	for _, c := range [][]any{
		{time.Time.Add, time.Unix(5, 6), time.Hour},
		{time.Unix(5, 6).Sub, time.Unix(1, 2)},
		{strings.Cut, "a=b", "="},
		{func(p padded, n uint8) (padded, error) {
			return padded{A: -p.A, B: p.B / 2, C: p.C + suffix}, errors.New(strconv.Itoa(deep(int(n))))
		}, padded{A: 3, B: 1.5, C: "c"}, uint8(200)},
	} {
		f := reflect.ValueOf(c[0])
		var in []reflect.Value
		for _, x := range c[1:] {
			in = append(in, reflect.ValueOf(x))
		}
		for range 100 {
			got := make(chan []reflect.Value)
			go func() { got <- call(Classify(f.Type()), f, in) }() // on a small stack
			if !equal(<-got, f.Call(in)) {
				t.Fatalf("%v gave wrong results", f.Type())
			}
		}
	}
}

func TestRefusesWhatIsOnTheStack(t *testing.T) {
	for _, f := range []any{
		func([2]int) {},
		func() [2]float64 { return [2]float64{} },
		func(_, _, _, _, _ string) {},
		func(_, _, _, _, _, _, _, _ complex128) {},
	} {
		if Classify(reflect.TypeOf(f)) != nil {
			t.Errorf("%T was classified", f)
		}
	}
}

// Only the call has its argument, and only the made function its result.
func TestMadeFunctionKeepsPointersAlive(t *testing.T) {
	skipIfUnknown(t)
	collectConstantly(t)
	type next = func(n *int) *int
	sig := Classify(reflect.TypeFor[next]())
	made := sig.MakeFunc(func(r *Registers, pointers *Pointers) {
		runtime.Gosched()
		result := new(*(*int)(pointers[0]) + 1)
		pointers[0], r[0] = unsafe.Pointer(result), uint64(uintptr(unsafe.Pointer(result)))
		runtime.Gosched()
	})
	f, n := *(*next)(unsafe.Pointer(&made)), new(0)
	for range 2000 {
		n = f(n)
	}
	if *n != 2000 || !IsMade(made) || IsMade(FuncOf(deep)) {
		t.Errorf("counted to %d, want 2000; IsMade gives %t and %t, want true and false", *n, IsMade(made), IsMade(FuncOf(deep)))
	}
}

// A struct of two pointers and an interface share a function, which must take both words for pointers.
func TestYielderOfTwoPointers(t *testing.T) {
	skipIfUnknown(t)
	collectConstantly(t)
	type edge struct{ From, To *int }
	checkYielder(t, func(i int) edge { return edge{new(i), new(-i)} })
	checkYielder(t, func(i int) any { return strconv.Itoa(i) })
	checkYielder(t, func(i int) error { return errors.New(strconv.Itoa(i)) })
}

func checkYielder[V any](t *testing.T, item func(i int) V) {
	got := new(V)
	f := Yielder(reflect.TypeFor[func(V) bool](), [2]unsafe.Pointer{unsafe.Pointer(got)}, func() bool { return true })
	yield := *(*func(V) bool)(unsafe.Pointer(&f))
	for i := range 10_000 {
		if !yield(item(i)) || !reflect.DeepEqual(*got, item(i)) {
			t.Fatalf("item %d is %v, want %v", i, *got, item(i))
		}
	}
}
