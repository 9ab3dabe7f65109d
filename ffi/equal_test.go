package ffi_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

// A release converts from text or a table, and has only a __lt.
type release struct{ Major, Minor int }

func (r *release) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d.%d", &r.Major, &r.Minor)
	return err
}

func (r release) before(s release) bool {
	return r.Major < s.Major || r.Major == s.Major && r.Minor < s.Minor
}

// A weight is ordered against numbers, on its right only.
type weight int

func (weight) LuaMembers() map[string]any {
	return map[string]any{
		"__lt": func(w weight, n int) bool { return int(w) < n },
		"__le": ffi.Func2(func(w weight, n int) bool { return int(w) <= n }),
	}
}

// A rank is ordered against anything, and is less than nothing but another rank.
type rank int

func (rank) LuaMembers() map[string]any {
	return map[string]any{"__lt": func(a, b any) bool {
		x, isRank := a.(rank)
		y, alsoRank := b.(rank)
		return isRank && alsoRank && x < y
	}}
}

const equalityScript = `
local noon = "2026-03-01T12:00:00Z"
local function equal(a, b) return a == b end
local function differ(a, b) if a ~= b then return true end return false end
local function isNoon(a) return a == "2026-03-01T12:00:00Z", "2026-03-01T12:00:00Z" ~= a end
local function isSeven(a) return a == 7, 7.0 ~= a end
for round = 1, 3 do
	-- The code is first compiled for values that have no views among them.
	for _, plain in ipairs{noon, "x", 7, 7.5, false} do
		assert(equal(plain, plain) and not differ(plain, plain))
		assert(isNoon(plain) == (plain == noon) and isSeven(plain) == (plain == 7))
	end
	for i, case in ipairs(cases) do
		local view, other, want = case.View, case.Other, case.Want
		assert(equal(view, other) == want and equal(other, view) == want, i)
		assert(differ(view, other) ~= want and differ(other, view) ~= want, i)
		assert(not rawequal(view, other), i)
	end
	local is, isNot = isNoon(cases[1].View)
	assert(is and not isNot)
	is, isNot = isSeven(seven)
	assert(is and not isNot)
	assert(cases[1].View ~= nil and cases[1].View ~= false and cases[1].View ~= print)
end`

func TestEqualityAgreesWithOrder(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	cases := []struct {
		View, Other any
		Want        bool
	}{
		{noon, "2026-03-01T12:00:00Z", true}, {noon, "2026-03-01T13:00:00+01:00", true}, {&noon, "2026-03-01T12:00:00Z", true},
		{noon, "2026-03-01T12:00:01Z", false}, {noon, "", false}, {noon, 5, false}, {noon, ffi.Copy([]int{1}), false},
		{weight(7), 7, true}, {weight(7), 8, false}, {weight(7), 6, false}, {weight(7), 7.5, false}, {weight(7), "7", false},
		{rank(1), "x", false}, {rank(1), 1, false}, {Money(5), 5, false}, {Vec{}, "", false},
	}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{Globals: map[string]any{"cases": cases, "seven": weight(7)}})
		e.Run(st, equalityScript)
		if strings.HasSuffix(t.Name(), "/eager") && e.Stats().Unavailable == nil && st.Stats().NativeSteps == 0 {
			t.Error("no machine code ran")
		}
	})
}

func TestEqualityOfAnAddedOrder(t *testing.T) {
	e := engines.Engine{T: t, Engine: tycho.New(tycho.Options{Types: []ffi.TypeSpec{ffi.Type[release](map[string]any{"__lt": release.before})}})}
	e.Run(e.State(tycho.Config{Globals: map[string]any{"v": &release{1, 2}, "zero": release{}}}), `
		assert(v >= "1.2" and v <= "1.2" and v == "1.2" and "1.2" == v and v ~= "1.3" and v ~= "new")
		assert(v == {Major = 1, Minor = 2} and v ~= {Major = 1} and v ~= {x = 1} and zero ~= {})`)
}
