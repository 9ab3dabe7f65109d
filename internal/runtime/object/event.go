package object

import "github.com/tycho-lua/tycho/internal/runtime/heap"

// An Event is a key of a metatable.
type Event uint8

const (
	EventAdd Event = iota
	EventSub
	EventMul
	EventMod
	EventPow
	EventDiv
	EventIDiv
	EventBAnd
	EventBOr
	EventBXor
	EventShl
	EventShr
	EventUnm
	EventBNot
	EventIndex
	EventNewIndex
	EventLen
	EventEq
	EventLt
	EventLe
	EventConcat
	EventCall
	EventClose
	EventGC
	EventMode
	EventName
	EventMetatable
	EventPairs
	EventToString
	NumEvents
)

var eventKeys = func() (keys [NumEvents]*String) {
	for e, name := range [NumEvents]string{"add", "sub", "mul", "mod", "pow", "div", "idiv", "band", "bor", "bxor",
		"shl", "shr", "unm", "bnot", "index", "newindex", "len", "eq", "lt", "le", "concat", "call", "close",
		"gc", "mode", "name", "metatable", "pairs", "tostring"} {
		keys[e] = Static("__" + name)
	}
	return keys
}()

// Key returns e as a key, such as "__index".
func (e Event) Key() *String { return eventKeys[e] }

// String returns e without its underscores.
func (e Event) String() string { return e.Key().Text()[2:] }

// Handler returns the field e of the metatable at meta, which may be 0.
func (sp *Space) Handler(meta uintptr, e Event) Value {
	if meta == 0 {
		return Value{}
	}
	t := heap.At[Table](meta)
	if slot := sp.Shapes.At(t.Shape).Events[e]; slot != 0 {
		return *t.Slot(int(slot) - 1)
	}
	return t.hashedString(eventKeys[e])
}
