package bind

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A vector that a script has computed is in no place of the host's, so a save has its fields. A method
// that is in a register is in none either. Both need their type, and Go finds none by name. So the
// types are gathered from the Config: all that its values, their fields and their functions lead to.
//
// A forger picks the fields of such a copy. That must gain nothing, and would if the type were
// File{Path string} with a method Read. So the type must be one that scripts can fill in anyway, as an
// argument or in writable data, or one with no methods to call.

// An exposure says what scripts can do with a type.
type exposure uint8

const (
	readable exposure = 1 << iota
	changeable
	fillable
)

type knownType struct {
	codec *codec
	exposure
}

// A typeIndex has the types that the scripts of a State can meet. Most saves need none, so it is made
// when it is first asked.
type typeIndex struct {
	s       *host.Isolate
	sources *Sources
	seeds   map[knownType]bool
	exposed map[*codec]exposure
	byName  map[string]*codec
	methods map[Value]Origin
}

// addValue makes the type of v known, if it is a Go value.
func (x *typeIndex) addValue(v Value) {
	var t knownType
	if b := bindingOf(v); b != nil && b.access == readWrite {
		t = knownType{b.codec, readable | changeable}
	} else if b != nil {
		t = knownType{b.codec, readable}
	} else if f := functionIn(x.s, v); f != nil && f.goType() != nil {
		t = knownType{codecOf(f.goType()), readable}
	} else {
		return
	}
	if x.seeds == nil {
		x.seeds = map[knownType]bool{}
	}
	x.seeds[t] = true
}

// goType returns the type of f, if that is known.
func (f *Function) goType() reflect.Type {
	if t := reflect.TypeOf(f.source); t != nil && t.Kind() == reflect.Func {
		return t
	}
	return nil
}

func (x *typeIndex) update() {
	if x.exposed == nil {
		x.exposed, x.byName, x.methods = map[*codec]exposure{}, map[string]*codec{}, map[Value]Origin{}
		x.expose(codecOf(timeType), readable|fillable)
		for _, sample := range commonResults {
			x.byName[typeName(reflect.TypeOf(sample))] = codecOf(reflect.TypeOf(sample))
		}
		for _, n := range slices.Concat(x.sources.Globals, x.sources.Preload) {
			x.exposeValue(n.Value, readable, 0)
		}
	}
	for t := range x.seeds {
		x.expose(t.codec, t.exposure)
	}
	clear(x.seeds)
}

// exposeValue looks into the wrappers and modules of Config, whose types say nothing.
func (x *typeIndex) exposeValue(v any, e exposure, depth int) {
	const maxDepth = 4
	r := reflect.ValueOf(v)
	switch v := v.(type) {
	case nil:
	case Ref:
		x.exposeValue(v.Target, e|changeable, depth)
	case Copy:
		x.exposeValue(v.Target, e, depth)
	case *Function:
		x.expose(codecOf(cmp.Or(v.goType(), reflect.TypeFor[any]())), e)
	default:
		if c := codecOf(r.Type()); c.kind != kindModule || depth >= maxDepth { // else its members say it all
			x.expose(c, e)
		}
		if members := reflect.TypeFor[map[string]any](); r.CanConvert(members) && depth < maxDepth {
			for _, member := range r.Convert(members).Interface().(map[string]any) {
				x.exposeValue(member, e, depth+1)
			}
		}
	}
}

func (x *typeIndex) expose(c *codec, e exposure) {
	if e&changeable != 0 {
		e |= fillable
	}
	if c == nil || x.exposed[c]&e == e {
		return
	}
	x.exposed[c] |= e
	if c.kind == kindFunc || c.kind == kindSeq {
		x.exposeSignature(c.typ, 0, e)
		return
	} else if c.kind == kindInterface && e&readable != 0 {
		x.exposeDeclared(c.typ)
	} else if c.kind == kindModule && e&readable != 0 {
		x.exposeDeclared(reflect.TypeFor[any]())
	} else if c.kind >= kindStruct && e&readable != 0 {
		x.byName[typeName(c.typ)] = c
		x.exposeMembers(c, e)
	}
	x.expose(c.key, e)
	x.expose(c.elem, e)
	for _, f := range c.fields {
		x.expose(f.codec, e)
	}
}

// exposeDeclared takes the types of Options.Types that a value of the interface type t can have. The
// others may be for other States of the Engine.
func (x *typeIndex) exposeDeclared(t reflect.Type) {
	if declared := typesOf(x.s); declared != nil {
		for c := range declared.members {
			if reflect.PointerTo(c.typ).Implements(t) {
				x.expose(c, readable)
			}
		}
	}
}

// exposeSignature takes the parameters of the function type t from first on.
func (x *typeIndex) exposeSignature(t reflect.Type, first int, e exposure) {
	if e&readable == 0 {
		return
	}
	if t.PkgPath() == "iter" {
		for item := range t.In(0).Ins() {
			x.expose(codecOf(item), e&^fillable)
		}
		return
	}
	for i := first; i < t.NumIn(); i++ {
		x.expose(codecOf(t.In(i)), fillable)
	}
	for result := range t.Outs() {
		x.expose(codecOf(result), e&^fillable)
	}
}

func (x *typeIndex) exposeMembers(c *codec, e exposure) {
	declared := map[string]any{}
	if c.kind == kindOpaque {
		maps.Copy(declared, reflect.New(c.typ).Interface().(Opaque).LuaMembers())
	} else {
		for m := range reflect.PointerTo(c.typ).Methods() {
			if e&changeable != 0 || c.readOnlyCall(m) != refused {
				x.exposeSignature(m.Type, 1, e)
			}
		}
	}
	maps.Copy(declared, typesOf(x.s).membersOf(c))
	for _, member := range declared {
		x.exposeValue(member, e&^fillable, 0)
	}
}

// typeName returns the name that saves know t by.
func typeName(t reflect.Type) string {
	if t.Name() == "" {
		return t.String()
	}
	return t.PkgPath() + "." + t.Name()
}

func (x *typeIndex) find(name string) (*codec, error) {
	if x.update(); x.byName[name] == nil {
		return nil, errors.New("nothing in Config has that type")
	}
	return x.byName[name], nil
}

// methodOrigin returns the origin of v, if it is a member of a known type.
func (x *typeIndex) methodOrigin(v Value) (Origin, bool) {
	if v.Tag != object.TagFunction {
		return Origin{}, false
	}
	if _, known := x.methods[v]; !known {
		x.update()
		for name, c := range x.byName {
			x.listMethods(name, c)
		}
	}
	o, known := x.methods[v]
	return o, known
}

func (x *typeIndex) listMethods(name string, c *codec) {
	slots := typesOf(x.s).slots(c)
	for i := range slots {
		class := slots[i].Load()
		if class == nil {
			continue
		}
		for _, m := range class.Members {
			if m.Form == object.Constant {
				writable := class.Binding.(*binding).access == readWrite
				x.methods[m.Value] = Origin{Kind: OriginMethod, Name: name, Key: host.String(m.Key.Text()), Writable: writable}
			}
		}
	}
}

func (x *typeIndex) reviveMethod(o *Origin) (Value, error) {
	c, err := x.find(o.Name)
	if err != nil {
		return object.Nil, err
	}
	class := c.class(x.s, readOnly)
	if o.Writable && x.exposed[c]&changeable != 0 {
		class = c.class(x.s, readWrite)
	}
	if i := class.Find(x.s.NewString(o.Key.Text()).Str()); i >= 0 && class.Members[i].Form == object.Constant {
		return class.Members[i].Value, nil
	}
	return object.Nil, errors.New("the type has no such method")
}
