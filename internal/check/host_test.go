package check_test

import (
	"context"
	"iter"
	"net/http"
	"net/netip"
	"testing/fstest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

type Audit struct {
	By string `json:"by"`
}

type User struct {
	*Audit
	Email  string   `json:"email"`
	Age    int      `lua:"age" json:"years"`
	Admin  bool     `json:"admin"`
	Roles  []string `json:"roles"`
	Boss   *User    `json:"boss"`
	Nick   *string  `json:"nick"`
	Secret string   `json:"-"`
}

func (u User) IsStaff() bool          { return u.Admin }
func (u User) HasRole(r string) bool  { return len(u.Roles) > 0 && u.Roles[0] == r }
func (u *User) Promote(levels uint8)  { u.Age += int(levels) }
func (u *User) GetEmail() (to string) { return u.Email }

type Item struct {
	SKU   string  `json:"sku"`
	Price float64 `json:"price"`
}

type Request struct {
	User    *User             `json:"user"`
	Path    string            `json:"path"`
	Count   int               `json:"count"`
	Items   []Item            `json:"items"`
	Labels  map[string]string `json:"labels"`
	ByID    map[int]*User     `json:"by_id"`
	Header  http.Header       `json:"header"`
	At      time.Time         `json:"at"`
	Timeout time.Duration     `json:"timeout"`
	From    netip.Addr        `json:"from"`
	Extra   any               `json:"extra"`
	Body    ffi.JSON          `json:"body"`
	Cost    Money             `json:"cost"`
	Bag     Bag               `json:"bag"`
	Pos     Vec               `json:"pos"`
}

type Money int64

func (Money) LuaMembers() map[string]any {
	return map[string]any{
		"__name": "money",
		"__add":  func(a, b Money) Money { return a + b },
		"cents":  func(m Money) int64 { return int64(m) },
	}
}

// A Bag answers for any name.
type Bag struct{ Size int }

type Vec struct{ X, Y float64 }

type Entity struct {
	Name   string         `lua:"name"`
	Health int            `lua:"health"`
	Pos    Vec            `lua:"pos"`
	Target *Entity        `lua:"target"`
	Tags   []string       `lua:"tags"`
	OnHit  func(*Entity)  `lua:"on_hit"`
	Counts map[string]int `lua:"counts"`
}

type World struct {
	Entities []*Entity `lua:"entities"`
}

func (w *World) Nearest(to Vec) (*Entity, float64) { return w.Entities[0], to.X }
func (w *World) All() iter.Seq2[int, *Entity]      { return func(func(int, *Entity) bool) {} }

func newEngine() *tycho.Engine {
	return tycho.New(tycho.Options{Types: []ffi.TypeSpec{
		ffi.Type[Bag](map[string]any{"__index": func(Bag, string) string { return "" }}),
		ffi.Type[Vec](map[string]any{
			"__add":  func(a, b Vec) Vec { return Vec{a.X + b.X, a.Y + b.Y} },
			"length": func(v Vec) float64 { return v.X },
		}),
	}})
}

func newConfig() tycho.Config {
	return tycho.Config{
		Globals: map[string]any{
			"request": &Request{}, "world": ffi.Ref(&World{}), "later": nil, "stage": "test",
			"mine":   ffi.Copy(User{}),
			"find":   func(context.Context, string) (*User, error) { return nil, nil },
			"users":  func() []User { return nil },
			"spawn":  func(Entity) {},
			"on":     func(string, func(context.Context, *Entity, float64) error) {},
			"score":  func(func(User) int) {},
			"hypot":  ffi.Func2(func(x, y float64) float64 { return x + y }),
			"log":    func(string, ...int) {},
			"sleep":  func(time.Duration, *int) {},
			"values": func([]api.Value) (api.Value, error) { return api.Value{}, nil },
		},
		Preload: map[string]any{"bank": ffi.Module{"dollars": func(n int64) Money { return Money(n) }, "rates": ffi.Module{"euro": 1.1}}},
		Modules: fstest.MapFS{
			"lib/outer.lua":      {Data: []byte("require 'lib.inner' require 'lib.outer' return undefined_there")},
			"lib/inner/init.lua": {Data: []byte("function from_module() end function string.trim() end")},
		},
	}
}
