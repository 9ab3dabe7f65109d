package plan

import (
	"slices"
	"sync"
	"unsafe"
)

// A table is a Lua table that no longer changes: one that set-up left, or the value of a
// constructor. Only plans see it, and they do not ask for its identity.
type table struct {
	items []value // from 1, none of them nil
	// keys has the string keys, values their values, which may be nil, and byKey their
	// positions if they are many.
	keys   []string
	values []value
	byKey  map[string]int
	sparse map[int64]value // the other integer keys
	// A table with other keys has some that a plan cannot look up. One with a metatable has
	// only the keys that it is known to have.
	hasOtherKeys, hasMetatable bool
	// isLiteral is set for the value of a constructor that has only scalars, strings and times.
	isLiteral bool
	home      home

	// positions has the first index of each item, if they are many and all strings.
	positions     map[string]int
	findPositions sync.Once
}

// fewKeys is the most strings that are compared one by one.
const fewKeys = 8

func (t *table) value() value { return value{t: &basicTypes[kindTable], p: unsafe.Pointer(t)} }

func (t *table) isList() bool {
	return len(t.keys) == 0 && t.sparse == nil && !t.hasOtherKeys && !t.hasMetatable
}

// find returns the position of key in keys, or -1.
func (t *table) find(key string) int {
	if t.byKey != nil {
		return t.byKey[key] - 1
	}
	return slices.Index(t.keys, key)
}

func (t *table) setMember(key string, v value) {
	if i := t.find(key); i >= 0 {
		t.values[i] = v
		return
	}
	t.keys, t.values = append(t.keys, key), append(t.values, v)
	if t.byKey == nil && len(t.keys) > fewKeys {
		t.byKey = map[string]int{}
	}
	for i := len(t.byKey); t.byKey != nil && i < len(t.keys); i++ {
		t.byKey[t.keys[i]] = i + 1
	}
}

// setItem adds an integer key that is not among the items.
func (t *table) setItem(i int64, v value) {
	if i == int64(len(t.items))+1 && t.sparse == nil {
		t.items = append(t.items, v)
		return
	} else if t.sparse == nil {
		t.sparse = map[int64]value{}
	}
	t.sparse[i] = v
}

func (t *table) absent() value {
	if t.hasMetatable {
		return value{}
	}
	return basic(kindNil)
}

func (t *table) member(key string) value {
	if i := t.find(key); i >= 0 {
		return t.values[i]
	}
	return t.absent()
}

func (t *table) item(i int64) value {
	if uint64(i-1) < uint64(len(t.items)) {
		return t.items[i-1]
	} else if v, ok := t.sparse[i]; ok {
		return v
	}
	return t.absent()
}

// indexItems readies a constant list for many searches. It may be shared by now, so only the
// plans whose planner has called this may read positions.
func (t *table) indexItems() bool {
	t.findPositions.Do(func() {
		if len(t.items) > fewKeys && t.isList() && !slices.ContainsFunc(t.items, func(v value) bool { return !v.is(kindString) }) {
			t.positions = make(map[string]int, len(t.items))
			for i, v := range slices.Backward(t.items) {
				t.positions[v.text()] = i + 1
			}
		}
	})
	return t.positions != nil
}

// A template has a key for each value of a constructor, or nil for an item.
type template []*string

// construct returns the table of a constructor. An item that is nil would leave a hole.
func (keys template) construct(values []value) value {
	t := &table{isLiteral: allPlain(values)}
	if len(keys) > 0 && keys[0] != nil {
		t.keys, t.values = make([]string, 0, len(keys)), make([]value, 0, len(keys))
	}
	for i, v := range values {
		switch {
		case keys[i] != nil:
			t.setMember(*keys[i], v)
		case v.is(kindNil):
			return value{}
		default:
			t.items = append(t.items, v)
		}
	}
	return t.value()
}
