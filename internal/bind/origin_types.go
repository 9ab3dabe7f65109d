package bind

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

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

// A SavedField is a boolean, a number or a string in a copy. Name has the Go names on the way to
// it, as in "Pos.X".
type SavedField struct {
	Name  string
	Value host.Value
}

// mayFill reports whether a save may choose the contents of a c.
func (x *typeIndex) mayFill(c *codec) bool {
	if !c.isPlain() {
		return false
	}
	x.update()
	return x.byName[typeName(c.typ)] == c && (x.exposed[c]&fillable != 0 || x.isInert(c))
}

func (x *typeIndex) isInert(c *codec) bool {
	if c.kind < kindStruct {
		return true
	}
	return x.exposed[c]&fillable != 0 || reflect.PointerTo(c.typ).NumMethod() == 0 && typesOf(x.s).membersOf(c) == nil &&
		(c.elem == nil || x.isInert(c.elem)) && !slices.ContainsFunc(c.fields, func(f field) bool { return !x.isInert(f.codec) })
}

// isPlain reports whether a value of c's type is no more than scripts see of it, and leads to no other.
func (c *codec) isPlain() bool {
	switch {
	case c.typ == timeType:
		return true
	case c.kind == kindArray:
		return c.elem.isPlain()
	case c.kind != kindStruct:
		return (c.kind == kindScalar || c.kind == kindString || c.kind == kindDuration) && !c.parses && !c.unmarshals
	}
	for f := range c.typ.Fields() {
		name, _ := fieldName(f)
		if shown := c.fieldAt[name]; !f.IsExported() || shown == nil || shown.offset != f.Offset || !codecOf(f.Type).isPlain() {
			return false
		}
	}
	return true
}

// isSnapshot reports whether v is of memory that the host does not have, or has given away.
func (v view) isSnapshot() bool {
	owner := v.u.OwnerOf()
	if owner.Small&object.IsArray != 0 {
		return bindingOf(owner.User).access >= result
	} else if isAttachedCell(owner) {
		home := bindingOf(owner.OwnerOf().Value())
		return home != nil && home.access >= result
	}
	return isOrphan(owner) || owner.Small&object.Copied != 0
}

// copyOrigin returns the origin of v, a value of s, if a save may have its contents. lastResort is as
// for LastResort.
func (x *typeIndex) copyOrigin(s *host.Isolate, v Value, lastResort bool) (Origin, bool) {
	b := bindingOf(v)
	if b == nil || !viewOf(s, v).isSnapshot() && !(lastResort && isReturned(v.Userdata())) || !x.mayFill(b.codec) {
		return Origin{}, false
	}
	o := Origin{Kind: OriginCopy, Name: typeName(b.codec.typ), Writable: b.access == readWrite}
	eachPlain("", viewOf(s, v).value(), func(name string, part reflect.Value) {
		o.Fields = append(o.Fields, SavedField{name, loadPlain(part)})
	})
	return o, true
}

func (x *typeIndex) reviveCopy(o *Origin) (Value, error) {
	c, err := x.find(o.Name)
	if err != nil {
		return object.Nil, err
	} else if !x.mayFill(c) {
		return object.Nil, errors.New("scripts cannot make one of that type")
	}
	x.s.Reserve(int64(c.typ.Size()))
	fields, p := map[string]host.Value{}, c.alloc()
	for _, f := range o.Fields {
		fields[f.Name] = f.Value
	}
	// A field that the type has gained stays zero, and one that it has lost is dropped.
	eachPlain("", c.valueAt(p), func(name string, part reflect.Value) {
		if v, ok := fields[name]; ok && !storePlain(part, v) {
			err = cmp.Or(err, fmt.Errorf("its field %s is now a %s, which cannot hold the value", name, part.Type()))
		}
	})
	if !o.Writable || x.exposed[c]&changeable == 0 || c.atomic {
		return c.toLua(x.s, p, detached), err
	}
	return x.s.View(c.class(x.s, readWrite), p, newCell(x.s, &cell{codec: c, memory: p}).Address()).Value(), err
}

// eachPlain visits the scalars, strings and times in x, which isPlain.
func eachPlain(name string, x reflect.Value, visit func(name string, part reflect.Value)) {
	switch {
	case x.Kind() == reflect.Array:
		for i := range x.Len() {
			eachPlain(fmt.Sprintf("%s[%d]", name, i), x.Index(i), visit)
		}
	case x.Kind() == reflect.Struct && x.Type() != timeType:
		if name != "" {
			name += "."
		}
		for f, part := range x.Fields() {
			eachPlain(name+f.Name, part, visit)
		}
	default:
		visit(name, x)
	}
}

// A time is text: its seconds since 1970, its nanoseconds, its offset in seconds, the name of its
// zone at that moment, and the name of its Location.
const timeFormat = "%d %d %d %q %q"

func loadPlain(x reflect.Value) host.Value {
	switch {
	case x.CanInt():
		return host.Scalar(object.Int(x.Int()))
	case x.CanUint():
		return host.Scalar(object.Int(int64(x.Uint())))
	case x.CanFloat():
		return host.Scalar(object.Float(x.Float()))
	case x.Kind() == reflect.Bool:
		return host.Scalar(object.Bool(x.Bool()))
	case x.Kind() == reflect.String:
		return host.String(x.String())
	}
	t := x.Interface().(time.Time)
	zone, offset := t.Zone()
	return host.String(fmt.Sprintf(timeFormat, t.Unix(), t.Nanosecond(), offset, zone, t.Location().String()))
}

func storePlain(x reflect.Value, v host.Value) bool {
	switch n, tag := v.Scalar(), v.Tag(); {
	case x.CanInt() && tag == object.TagInt && !x.OverflowInt(n.Int()):
		x.SetInt(n.Int())
	case x.CanUint() && tag == object.TagInt && !x.OverflowUint(n.Bits):
		x.SetUint(n.Bits)
	case x.CanFloat() && n.IsNumber():
		x.SetFloat(n.AsFloat())
	case x.Kind() == reflect.Bool && (n == object.True || n == object.False):
		x.SetBool(n.Truthy())
	case x.Kind() == reflect.String && tag == object.TagString:
		x.SetString(v.Text())
	case x.Type() == timeType:
		t, ok := parseSavedTime(v.Text())
		x.Set(reflect.ValueOf(t))
		return ok
	default:
		return false
	}
	return true
}

func parseSavedTime(text string) (time.Time, bool) {
	var seconds, nanoseconds int64
	var offset int
	var zone, name string
	if _, err := fmt.Sscanf(text, timeFormat, &seconds, &nanoseconds, &offset, &zone, &name); err != nil {
		return time.Time{}, false
	}
	t := time.Unix(seconds, nanoseconds)
	// The Location knows of daylight saving time, if this machine has it and agrees about this moment.
	if location, err := time.LoadLocation(name); err == nil {
		if hereZone, hereOffset := t.In(location).Zone(); hereZone == zone && hereOffset == offset {
			return t.In(location), true
		}
	}
	return t.In(time.FixedZone(zone, offset)), true
}
