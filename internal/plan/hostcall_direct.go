package plan

import "time"

// A directCall calls a host function of a common type without reflection. Its arguments have
// been converted: they are of just the kinds that the function takes.
type directCall func(a, b value) value

// directCallOf returns the call of f and the kinds of its parameters, or nil.
func directCallOf(types *Types, f any) (directCall, []kind) {
	for _, try := range []func() (directCall, []kind){
		func() (directCall, []kind) { return returning(f, boolean) },
		func() (directCall, []kind) { return returning(f, text) },
		func() (directCall, []kind) { return returning(f, float) },
		func() (directCall, []kind) { return returning(f, integer) },
		func() (directCall, []kind) { return returning(f, func(i int) value { return integer(int64(i)) }) },
		func() (directCall, []kind) {
			return returning(f, func(t time.Time) value { return instant(types.time, t) })
		},
	} {
		if call, kinds := try(); call != nil {
			return call, kinds
		}
	}
	return nil, nil
}

func returning[R any](f any, result func(R) value) (directCall, []kind) {
	switch f := f.(type) {
	case func() R:
		return func(_, _ value) value { return result(f()) }, nil
	case func(string) R:
		return func(a, _ value) value { return result(f(a.text())) }, []kind{kindString}
	case func(int) R:
		return func(a, _ value) value { return result(f(int(a.n))) }, []kind{kindInt}
	case func(int64) R:
		return func(a, _ value) value { return result(f(a.n)) }, []kind{kindInt}
	case func(float64) R:
		return func(a, _ value) value { return result(f(a.float())) }, []kind{kindFloat}
	case func(string, string) R:
		return func(a, b value) value { return result(f(a.text(), b.text())) }, []kind{kindString, kindString}
	case func(float64, float64) R:
		return func(a, b value) value { return result(f(a.float(), b.float())) }, []kind{kindFloat, kindFloat}
	}
	return nil, nil
}

// converted returns v as a value of the kind k, if it is exactly that.
func converted(v value, k kind) (value, bool) {
	switch {
	case k == kindInt:
		i, ok := v.asInt()
		return integer(i), ok
	case k == kindFloat && v.isNumber():
		f, ok := v.lua().ExactFloat()
		return float(f), ok
	}
	return v, v.is(k)
}
