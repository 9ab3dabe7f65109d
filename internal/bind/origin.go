package bind

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A save has no Go value, only its origin: how to come by it again. That is a root and then
// steps, each of which refers to an earlier origin. For a read-only view of world.units[3]:
//
//	0   Global "world"
//	1   Child of 0, "units"
//	2   Child of 1, 3
//	3   ReadOnly of 2
//
// A Reviver converts the root as NewState would, and takes each step as a script would. So whatever
// a forged origin leads to, a script could have got there, and with no less access.

// An OriginKind is a way to come by a Go value. Saves have these numbers.
type OriginKind uint8

const (
	// OriginGlobal and OriginPreload are the values that Config has under Name, and OriginLoader
	// the function in package.preload that converts the latter.
	OriginGlobal OriginKind = iota
	OriginPreload
	OriginLoader
	// OriginNamed is what Config.Names gives for Name.
	OriginNamed
	// OriginChild is Parent[Key].
	OriginChild
	// OriginReadOnly is the read-only view of Parent.
	OriginReadOnly
	// OriginStored is a table that the script has stored in Go data, and that stands for Parent.
	OriginStored
	// OriginCopy is a value of the type Name that the host does not have, with the given Fields.
	OriginCopy
	// OriginMethod is the member Key of the type Name.
	OriginMethod
	// OriginDocument is the JSON in Name.
	OriginDocument
	// OriginIndexed is the same for a part of an ffi.Document, which takes other steps to read.
	OriginIndexed
	// OriginResult is the slice or map Parent, as a Go function would return it.
	OriginResult
	// OriginOwned is a result of the type Name that the script has written to.
	OriginOwned
	// OriginTraversal is no value, but what the map Parent keeps for next, in Fields.
	OriginTraversal
)

// An Origin says how to come by one Go value.
type Origin struct {
	Kind   OriginKind
	Name   string
	Parent int
	Key    host.Value // a copy
	// Writable is for a copy, a result, and a method of a writable view.
	Writable bool
	Fields   []SavedField
	// Charge is what the slices and maps of a copy will count as in Restore. It is not saved.
	Charge int64
}

// A Named is one of the host's Go values, with the name that scripts know it by.
type Named struct {
	Name  string
	Value any
}

// Sources is the part of a Config that Go values come from. Its lists are sorted by name.
type Sources struct {
	Globals, Preload []Named
	Names            api.Names // or nil
}

// A Reviver makes the Go values of a save in a new State.
type Reviver struct {
	s          *host.Isolate
	sources    *Sources
	types      typeIndex
	origins    []Origin
	traversals int // among origins
	// Values has one for each origin so far.
	Values []Value
}

// NewReviver returns a Reviver for s, which must not collect while that is in use.
func NewReviver(s *host.Isolate, sources *Sources) *Reviver {
	return &Reviver{s: s, sources: sources, types: typeIndex{s: s, sources: sources}}
}

// Revive appends the value of o to Values. It may also raise an error.
func (r *Reviver) Revive(o Origin) error {
	if (o.Kind == OriginChild || o.Kind == OriginReadOnly || o.Kind == OriginStored || o.Kind == OriginResult) && o.Parent >= len(r.Values) ||
		o.Kind == OriginTraversal && o.Parent > len(r.Values) {
		return ErrOrigin
	}
	if o.Kind == OriginTraversal {
		if r.traversals++; r.traversals > maxTraversals {
			return ErrOrigin
		}
	}
	r.origins = append(r.origins, o)
	v, err := r.revive(&o)
	if err == nil && v.Tag <= object.TagString {
		err = fmt.Errorf("it is now %s", walk.Describe(v))
	}
	if err != nil && err != ErrOrigin {
		return fmt.Errorf("the save has the Go value %s, but %w", r.path(len(r.Values)), err)
	}
	r.Values = append(r.Values, v)
	r.types.addValue(v)
	return err
}

// ErrOrigin is the fault of an origin that Locate could not have made.
var ErrOrigin = errors.New("a Go value is malformed")

func (r *Reviver) revive(o *Origin) (Value, error) {
	s := r.s
	switch o.Kind {
	case OriginGlobal:
		if x, ok := lookUp(r.sources.Globals, o.Name); ok {
			return anyToLua(s, x, 0), nil
		}
		return object.Nil, errors.New("Config.Globals lacks it")
	case OriginPreload, OriginLoader:
		x, ok := lookUp(r.sources.Preload, o.Name)
		if !ok {
			return object.Nil, errors.New("Config.Preload lacks it")
		} else if o.Kind == OriginLoader {
			return loaderOf(s, o.Name, x), nil
		}
		return anyToLua(s, x, 0), nil
	case OriginNamed:
		if r.sources.Names == nil {
			return object.Nil, errors.New("Config.Names is nil")
		}
		x, err := r.sources.Names.Value(o.Name)
		if err != nil {
			return object.Nil, fmt.Errorf("Config.Names refuses it: %w", err)
		}
		return anyToLua(s, x, 0), nil
	case OriginChild:
		if parent := r.Values[o.Parent]; vm.TypeOf(parent) == object.TagTable {
			return s.RawGet(parent, s.Import(o.Key)), nil
		}
		return object.Nil, fmt.Errorf("%s is now %s", r.path(o.Parent), walk.Describe(r.Values[o.Parent]))
	case OriginReadOnly:
		return asReadOnly(s, object.Forwarded(r.Values[o.Parent])), nil
	case OriginStored:
		return storedTable(s, r.Values[o.Parent])
	case OriginCopy:
		return r.types.reviveCopy(o, r.Values)
	case OriginResult:
		return r.types.reviveResult(r.Values[o.Parent], o.Writable)
	case OriginOwned:
		return r.types.reviveOwned(o.Name)
	case OriginTraversal:
		return s.NewTable(0, 0).Value(), nil
	case OriginMethod:
		return r.types.reviveMethod(o)
	case OriginIndexed:
		root, _, err := luajson.Parse([]byte(o.Name))
		return luajson.OpenNode(s.State, root), err
	case OriginDocument:
		return luajson.Open(s.State, []byte(o.Name), false), nil
	}
	return object.Nil, ErrOrigin
}

func storedTable(s *host.Isolate, to Value) (Value, error) {
	if !vm.IsTableView(to) || bindingOf(to) == nil || IsOwned(to) { // which could then be its own table
		return object.Nil, fmt.Errorf("it is now %s", walk.Describe(to))
	} else if t := object.Normalize(to); t.Tag == object.TagTable {
		return t, nil
	}
	t := s.NewTable(0, 0)
	viewOf(s, to).forwardFrom(t)
	return t.Value(), nil
}

// path returns origin i as messages show it.
func (r *Reviver) path(i int) string {
	const most = 16
	steps := ""
	for n := 0; ; n++ {
		switch o := &r.origins[i]; o.Kind {
		case OriginChild:
			if n < most {
				steps = walk.Step(r.s.Import(o.Key)) + steps
			}
			fallthrough
		case OriginReadOnly, OriginStored, OriginResult:
			i = o.Parent
		case OriginPreload, OriginLoader:
			return fmt.Sprintf("require(%.100q)%s", o.Name, steps)
		case OriginNamed:
			return fmt.Sprintf("named %.100q%s", o.Name, steps)
		case OriginMethod:
			return fmt.Sprintf("%.200s.%.100s", o.Name, o.Key.Text())
		default:
			return fmt.Sprintf("%.200s%s", o.Name, steps)
		}
	}
}

// A loaderName is the source of the Function that package.preload has for a module of the host.
type loaderName string

func loaderOf(s *host.Isolate, name string, x any) Value {
	loader := &Function{source: loaderName(name), run: func(s *host.Isolate) vm.Results { return s.Return1(anyToLua(s, x, 0)) }}
	return loader.closure(s)
}

// functionIn returns the Function that v is a closure of, or nil.
func functionIn(s *host.Isolate, v Value) *Function {
	if v.Tag != object.TagFunction || v.Closure().Go == 0 {
		return nil
	}
	f, _ := s.GoValue(v.Closure().Go).(*vm.HostFunction).Source.(*Function)
	return f
}

// goValue returns f as the host gave it.
func (f *Function) goValue() any {
	if f.source == nil {
		return f
	}
	return f.source
}

// DescribeGoValue returns what messages call v, if it is a value of the host, and else "".
func DescribeGoValue(s *host.Isolate, v Value) string {
	if b := bindingOf(object.Forwarded(v)); b != nil {
		return "the Go value " + b.codec.name()
	} else if f := functionIn(s, v); f != nil && f.source != nil {
		return "the Go function " + codecOf(reflect.TypeOf(f.source)).name()
	} else if f != nil {
		return "a Go function"
	}
	return ""
}
