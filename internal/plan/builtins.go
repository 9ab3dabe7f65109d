package plan

import (
	"math"
	"net/netip"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/rule"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A builtin is a function that plans know. Each has only its plain cases here: no conversion
// of an argument, and no error.
type builtin int64

const (
	noBuiltin builtin = iota
	// The planner turns these into loops.
	fnIpairs
	fnIpairsNext
	fnPairs
	fnPairsNext
	fnAny
	fnAll

	fnContains
	fnInList // contains for a constant *table that has positions; its argument is the item
	fnStartsWith
	fnEndsWith
	fnMatches   // the constant is a *rule.Pattern
	fnTimestamp // the constant is the *Type of times
	fnDuration
	fnInCIDR // the constant, if any, is a *netip.Prefix

	fnType
	fnToNumber
	fnToString
	fnAbs
	fnFloor
	fnCeil
	fnMin
	fnMax
	fnLen
	fnLower
	fnUpper
	fnSub
	fnFind  // the constant is a *pattern.Pattern, or nil for plain text
	fnMatch // the constant is a *pattern.Pattern

	fnHeaderGet // the constant, if any, is the *string of the key in its canonical form
	fnValuesGet
	// The methods of a time start here.
	fnBefore
	fnAfter
	fnEqual
	fnTimeAdd
	fnTimeSub
	fnUTC
	fnIsZero
	fnUnix
	fnUnixMilli
	fnYear
	fnMonth
	fnDay
	fnYearDay
	fnWeekday
	fnHour
	fnMinute
	fnSecond
)

// builtinsByName goes by vm.Builtin.Name.
var builtinsByName = map[string]builtin{
	"ipairs": fnIpairs, "pairs": fnPairs, "any": fnAny, "all": fnAll, "contains": fnContains, "startswith": fnStartsWith,
	"endswith": fnEndsWith, "matches": fnMatches, "timestamp": fnTimestamp, "duration": fnDuration, "incidr": fnInCIDR,
	"type": fnType, "tonumber": fnToNumber, "tostring": fnToString,
	"math.abs": fnAbs, "math.floor": fnFloor, "math.ceil": fnCeil, "math.min": fnMin, "math.max": fnMax,
	"string.len": fnLen, "string.lower": fnLower, "string.upper": fnUpper, "string.sub": fnSub,
	"string.find": fnFind, "string.match": fnMatch,
}

var timeMethods = map[string]builtin{
	"Before": fnBefore, "After": fnAfter, "Equal": fnEqual, "Add": fnTimeAdd, "Sub": fnTimeSub, "UTC": fnUTC,
	"IsZero": fnIsZero, "Unix": fnUnix, "UnixMilli": fnUnixMilli, "Year": fnYear, "Month": fnMonth, "Day": fnDay,
	"YearDay": fnYearDay, "Weekday": fnWeekday, "Hour": fnHour, "Minute": fnMinute, "Second": fnSecond,
}

// methodOf returns the method of t that is known to change nothing. The types go by name so
// that a host links only the packages that it uses.
func methodOf(t *Type, name string) builtin {
	switch {
	case t.typ == nil || t.extended:
	case t.kind == kindTime:
		return timeMethods[name]
	case name == "Get" && t.typ.PkgPath() == "net/http" && t.typ.Name() == "Header":
		return fnHeaderGet
	case name == "Get" && t.typ.PkgPath() == "net/url" && t.typ.Name() == "Values":
		return fnValuesGet
	}
	return noBuiltin
}

var (
	addrType     = reflect.TypeFor[netip.Addr]()
	addrPortType = reflect.TypeFor[netip.AddrPort]()
)

// callBuiltin calls f, which the planner may have given a constant. results may overlap args.
func (m *machine) callBuiltin(f builtin, constant unsafe.Pointer, args, results []value) bool {
	if len(args) == 0 {
		return false
	} else if f == fnFind || f == fnMatch {
		return m.search(f, constant, args, results)
	}
	x, y := args[0], basic(kindOpaque) // an absent argument is no nil
	if len(args) > 1 {
		y = args[1]
	}
	var v value
	switch {
	case f <= fnInCIDR:
		v = m.helper(f, constant, x, y)
	case f <= fnMax:
		v = m.basicFunction(f, args)
	case f <= fnSub:
		v = m.stringFunction(f, args)
	case f <= fnValuesGet:
		v = m.firstValue(f, (*string)(constant), x, y)
	default:
		v = timeMethod(f, x, y)
	}
	return v.t != nil && m.fuel >= 0 && deliver(results, v)
}

// deliver fills results with values, and then with nil.
func deliver(results []value, values ...value) bool {
	for i := range results {
		if results[i] = basic(kindNil); i < len(values) {
			results[i] = values[i]
		}
	}
	return true
}

func (m *machine) helper(f builtin, constant unsafe.Pointer, x, y value) value {
	switch isText := x.is(kindString); {
	case f == fnContains && !y.is(kindOpaque):
		return m.contains(x, y)
	case f == fnInList && isText:
		list := (*table)(constant)
		scanned, found := list.positions[x.text()]
		if !found {
			scanned = len(list.items)
		}
		m.spend(int64(scanned) * (1 + x.n/walk.CopiedPerStep))
		return boolean(found)
	case f == fnInList:
		return m.contains((*table)(constant).value(), x)
	case f == fnStartsWith && isText && y.is(kindString) && m.scan(y.n):
		return boolean(strings.HasPrefix(x.text(), y.text()))
	case f == fnEndsWith && isText && y.is(kindString) && m.scan(y.n):
		return boolean(strings.HasSuffix(x.text(), y.text()))
	case f == fnMatches && isText:
		// A step of a match can take far longer than others do.
		p := (*rule.Pattern)(constant)
		if steps := p.Steps(int(x.n)); steps <= rule.StepsAtOnce && m.spend(steps) && m.ctx.Err() == nil {
			return boolean(p.MatchString(x.text()))
		}
	case f == fnTimestamp && x.is(kindTime):
		return x
	case f == fnTimestamp && isText:
		if t, err := rule.ParseTimestamp(x.text()); err == nil {
			return instant((*Type)(constant), t)
		}
	case f == fnDuration && isText:
		if d, err := rule.ParseDuration(x.text()); err == nil {
			return float(d.Seconds())
		}
	case f == fnInCIDR:
		return inCIDR(x, y, (*netip.Prefix)(constant))
	}
	return value{}
}

// stepsPerItem is the most that contains costs a State for an item: its own step, that of
// reading the item, and those of comparing it.
const stepsPerItem = 2 + stepsPerInstr

func (m *machine) contains(list, x value) value {
	each := int64(stepsPerItem)
	if x.is(kindString) {
		each += x.n / walk.CopiedPerStep
	}
	switch {
	case list.is(kindString):
		if x.is(kindString) && m.spend(rule.SearchSteps(int(list.n))) {
			return boolean(strings.Contains(list.text(), x.text()))
		}
		return value{}
	case list.is(kindList) && list.t.elem.typ == stringType && x.is(kindString):
		for _, item := range unsafe.Slice((*string)(list.p), list.n) {
			if !m.spend(each) {
				return value{}
			} else if item == x.text() {
				return boolean(true)
			}
		}
		return boolean(false)
	}
	n := itemCount(list)
	for i := range n {
		item := m.item(list, i)
		if item.t == nil || m.lua51 && item.isUnsafe() || !m.spend(each) {
			return value{}
		} else if got := m.equal(item, x); got == unknown {
			return value{}
		} else if got == same {
			return boolean(true)
		}
	}
	if n < 0 {
		return value{}
	}
	return boolean(false)
}

func inCIDR(x, y value, known *netip.Prefix) value {
	var address netip.Addr
	switch {
	case x.is(kindString):
		address, _ = rule.ParseAddress(x.text())
	case x.t.typ == addrType:
		address = *(*netip.Addr)(x.p)
	case x.t.typ == addrPortType:
		address = (*netip.AddrPort)(x.p).Addr()
	case bind.IsIP(x.t.typ):
		address, _ = netip.AddrFromSlice(unsafe.Slice((*byte)(x.p), x.n))
	}
	var prefix netip.Prefix
	if known != nil {
		prefix = *known
	} else if y.is(kindString) {
		prefix, _ = rule.ParsePrefix(y.text())
	}
	if !address.IsValid() || !prefix.IsValid() {
		return value{}
	}
	return boolean(rule.InPrefix(address, prefix))
}

var typeNames = [numKinds]string{
	kindNil: "nil", kindFalse: "boolean", kindTrue: "boolean", kindInt: "number", kindFloat: "number", kindString: "string",
	kindTable: "table", kindObject: "table", kindArray: "table", kindFunc: "function",
	kindStruct: "table", kindList: "table", kindMap: "table", kindTime: "userdata",
}

func (m *machine) basicFunction(f builtin, args []value) value {
	switch x := args[0]; {
	case f == fnType && !x.is(kindOpaque):
		return text(typeNames[x.t.kind])
	case f == fnToString && (x.isNumber() || x.is(kindString)):
		return m.concat(args[:1])
	case f == fnToNumber && len(args) == 1 && x.is(kindString) && m.spend(x.n/walk.ScannedPerStep):
		parse := number.Parse
		if m.lua51 {
			parse = number.Parse51
		}
		if n, ok := parse(x.text()); ok {
			return scalar(object.Number(n))
		}
		return basic(kindNil)
	case f == fnToNumber && len(args) == 1 && x.t.kind <= kindTrue:
		return basic(kindNil)
	case !x.isNumber():
	case f == fnToNumber && len(args) == 1, (f == fnFloor || f == fnCeil) && x.is(kindInt):
		return x
	case f == fnFloor:
		return m.whole(math.Floor(x.float()))
	case f == fnCeil:
		return m.whole(math.Ceil(x.float()))
	case f == fnAbs && x.is(kindInt):
		return integer(max(x.n, -x.n))
	case f == fnAbs:
		return float(math.Abs(x.float()))
	case f == fnMin || f == fnMax:
		for _, y := range args[1:] {
			if !y.isNumber() {
				return value{}
			} else if got := m.order(y, x); got == less && f == fnMin || got == greater && f == fnMax {
				x = y
			}
		}
		return x
	}
	return value{}
}

// firstValue is the Get of an http.Header or a url.Values.
func (m *machine) firstValue(f builtin, canonical *string, x, y value) value {
	if !y.is(kindString) || y.n > walk.CopiedPerStep {
		return value{}
	}
	key := y.text()
	if canonical != nil {
		key = *canonical
	} else if f == fnHeaderGet {
		var ok bool
		if key, ok = headerKey(key); !ok || !m.allocate(len(key)) {
			return value{}
		}
	}
	if values := mapOf[[]string](x.p)[key]; len(values) > 0 {
		return text(values[0])
	}
	return text("")
}

// headerKey returns the name under which an http.Header has key, if that is made of letters, digits,
// hyphens and underscores. Package textproto has the whole rule, but imports package net.
func headerKey(key string) (string, bool) {
	name := []byte(key)
	for i, c := range name {
		switch lower := c | 0x20; {
		case 'a' <= lower && lower <= 'z' && (i == 0 || name[i-1] == '-'):
			name[i] = lower &^ 0x20
		case 'a' <= lower && lower <= 'z':
			name[i] = lower
		case c != '-' && c != '_' && (c < '0' || c > '9'):
			return "", false
		}
	}
	return string(name), true
}

// timeMethod calls a method of x, which an opCheck has found to be a time.
func timeMethod(f builtin, x, y value) value {
	t := x.time()
	switch f {
	case fnBefore, fnAfter, fnEqual:
		if u, ok := asTime(y); ok {
			return boolean(t.Compare(u) == [...]int{-1, 1, 0}[f-fnBefore])
		}
	case fnTimeAdd:
		return arith(object.EventAdd, x, y)
	case fnTimeSub:
		if y.is(kindTime) {
			return arith(object.EventSub, x, y)
		}
	case fnUTC:
		return instant(x.t, t.UTC())
	case fnIsZero:
		return boolean(t.IsZero())
	default:
		return integer(timePart(f, t))
	}
	return value{}
}

func timePart(f builtin, t time.Time) int64 {
	switch f {
	case fnUnix:
		return t.Unix()
	case fnUnixMilli:
		return t.UnixMilli()
	case fnYear:
		return int64(t.Year())
	case fnMonth:
		return int64(t.Month())
	case fnDay:
		return int64(t.Day())
	case fnYearDay:
		return int64(t.YearDay())
	case fnWeekday:
		return int64(t.Weekday())
	case fnHour:
		return int64(t.Hour())
	case fnMinute:
		return int64(t.Minute())
	}
	return int64(t.Second())
}
