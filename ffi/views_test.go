package ffi_test

import (
	"context"
	"math/big"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

// eachHot runs src as the body of a hot loop on each kind of Engine.
func eachHot(t *testing.T, globals func() map[string]any, src string) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{Globals: globals()})
		e.Run(st, prelude)
		e.Run(st, "for _ = 1, 20 do "+src+" end")
	})
}

func TestReadOnlyDataStaysSo(t *testing.T) {
	type finder struct{ Find func() *Vec }
	type data struct {
		Pos    Vec
		Hook   func(context.Context) (*Vec, error)
		Finder finder
		Sum    big.Int
		Sums   [1]struct{ N big.Int }
		Addr   netip.Addr
	}
	eachHot(t, func() map[string]any {
		ro, rw := &data{Addr: netip.IPv6Loopback()}, &data{}
		ro.Finder.Find, rw.Finder.Find = func() *Vec { return &ro.Pos }, func() *Vec { return &rw.Pos }
		return map[string]any{"ro": ro, "rw": ffi.Ref(rw)}
	}, `
		rw.Hook = function() return ro.Pos end
		fails("read-only ffi_test.Vec", function() rw.Hook().X = 1 end)
		fails("cannot store a read-only", function() rw.Finder = ro.Finder end)
		fails("cannot store a read-only big.Int", function() rw.Sum = ro.Sum end)
		fails("cannot store a read-only", function() rw.Sums = ro.Sums end)
		rw.Pos, rw.Addr = ro.Pos, ro.Addr
		rw.Finder.Find().X = 2
		assert(rw.Pos.X == 2 and ro.Pos.X == 0 and tostring(rw.Addr) == "::1")`)
}

type account struct {
	sync.Mutex
	Balance int
}

func (a *account) Add(n int) {
	a.Lock()
	defer a.Unlock()
	a.Balance += n
}

func TestLocksAreHidden(t *testing.T) {
	type bank struct {
		*account
		Mu    sync.RWMutex
		Locks []sync.Mutex
	}
	eachHot(t, func() map[string]any {
		return map[string]any{"bank": ffi.Ref(&bank{account: &account{}, Locks: make([]sync.Mutex, 1)})}
	}, `
		for _, name in ipairs{"Lock", "Unlock", "Mutex", "Mu"} do
			fails("has no field", function() return bank[name] end)
		end
		fails("has no field", function() return bank.Locks[1].Unlock end)
		bank:Add(1)
		assert(bank.Balance > 0 and keys(bank) == "Balance Locks")`)
}

func TestTimesAndOpaqueValuesActAsNumbers(t *testing.T) {
	type world struct {
		Now    time.Time
		Prices []Money
	}
	eachHot(t, func() map[string]any {
		w := &world{Now: time.Unix(0, 0), Prices: []Money{1}}
		return map[string]any{"ro": w, "rw": ffi.Ref(w), "tick": func() { w.Now = w.Now.Add(time.Second); w.Prices[0]++ }}
	}, `
		local start, price = ro.Now, ro.Prices[1]
		local seen = {[start] = "time", [price] = "price"}
		assert(seen[ro.Now] == "time" and seen[rw.Now] == "time" and seen[rw.Prices[1]] == "price")
		tick()
		assert(ro.Now - start == 1 and price < ro.Prices[1] and not seen[ro.Now] and not seen[ro.Prices[1]])
		assert(seen[ro.Now - 1] == "time")`)
}

func TestPairsMeetsEveryEntry(t *testing.T) {
	type color string
	eachHot(t, func() map[string]any {
		return map[string]any{
			"odd":    map[any]int{int8(1): 1, uint8(1): 2, float32(0.5): 3, 2.0: 4, 7 * time.Second: 5, color("red"): 6},
			"colors": map[any]int{color("red"): 1},
			"long":   map[time.Duration]int{1<<62 + 1: 1},
		}
	}, `
		local values = ""
		for _, n in pairs(odd) do values = values .. n end
		assert(values == "124536", values)
		assert(keys(colors) == "red" and keys(long) ~= "")`)
}
