package tycho_test

import (
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/ffi"
)

type audit struct {
	Stamp time.Time `json:"stamp"`
}

type level int8

// A subject has a field of each kind that plans read, and of some that they leave to a State.
type subject struct {
	*audit
	Name    string               `json:"name"`
	Nick    *string              `json:"nick"`
	Age     int                  `json:"age"`
	Big     uint64               `json:"big"`
	Level   level                `json:"level"`
	Score   float64              `json:"score"`
	Ratio   float32              `json:"ratio"`
	Active  bool                 `json:"active"`
	Body    []byte               `json:"-" lua:"body"`
	Client  string               `json:"client"`
	Addr    netip.Addr           `json:"addr"`
	IP      net.IP               `json:"ip"`
	At      time.Time            `json:"at"`
	Until   *time.Time           `json:"expires"`
	Wait    time.Duration        `json:"wait"`
	User    *shopper             `json:"user"`
	Owner   shopper              `json:"owner"`
	Friends []*shopper           `json:"friends"`
	Items   []lineItem           `json:"items"`
	Tags    []string             `json:"tags"`
	Codes   [3]int16             `json:"codes"`
	Labels  map[string]string    `json:"labels"`
	Counts  map[string]int       `json:"counts"`
	Stock   map[string]lineItem  `json:"stock"`
	ByID    map[int]*shopper     `json:"byid"`
	Header  http.Header          `json:"header"`
	Query   url.Values           `json:"query"`
	Extra   map[string]any       `json:"extra"`
	Any     any                  `json:"any"`
	Doc     ffi.Document         `json:"doc"`
	Times   map[string]time.Time `json:"times"`
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// some returns up to three results of next.
func some[T any](g generator, next func() T) (list []T) {
	for range g.IntN(4) {
		list = append(list, next())
	}
	return list
}

func (g generator) subject() *subject {
	word := func() string {
		return pick(g, "", "a", "b", "admin", "Admin", "/api/7", "12", "é", strings.Repeat("ab", 1500))
	}
	moment := func() time.Time {
		return time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).Add(pick(g, 0, time.Hour, -time.Nanosecond)).In(pick(g, time.UTC, time.FixedZone("", 7200)))
	}
	user := func() *shopper {
		return pick(g, nil, &shopper{word(), g.IntN(4), some(g, word)}, &shopper{"a", 2, nil})
	}
	item := func() lineItem { return lineItem{word(), pick(g, 0, 1, 2.5), g.Int32N(3)} }
	held := func() any {
		return pick[any](g, nil, true, 1, 2.0, 2.5, float32(2), uint8(1), word(), user(), item(), moment(), []any{"a", nil, 1.0}, []string{"a"},
			map[string]any{"a": 1.0}, struct{ P *int }{}, [1]*int{}, ffi.Copy([]int{1}), time.Second)
	}
	doc, _ := ffi.ParseJSON([]byte(pick(g, `{"a": 1, "b": null, "admin": [1, "a", null, {"a": 2.5}]}`, `["a", 1e400]`, `"a"`, `{}`, `2`)))
	return &subject{
		audit: pick(g, nil, &audit{moment()}), Name: word(), Nick: pick(g, nil, new(word())), Age: pick(g, 0, 1, 2, -3, math.MaxInt64),
		Big: pick[uint64](g, 1, 2, 1<<63), Level: level(g.IntN(3)), Score: pick(g, 0, 1, 2.5, -1, 1<<63, math.NaN()), Ratio: 0.1, Active: g.IntN(2) == 0,
		Body: []byte(word()), Client: pick(g, "10.1.2.3", "[::1]:80", "x"), Addr: pick(g, netip.Addr{}, netip.MustParseAddr("10.0.0.1")),
		IP: pick(g, nil, net.ParseIP("10.0.0.2")), At: moment(), Until: pick(g, nil, new(moment())), Wait: pick(g, time.Hour, 1500*time.Millisecond),
		User: user(), Owner: shopper{word(), 1, some(g, word)}, Friends: some(g, user), Items: some(g, item), Tags: some(g, word), Codes: [3]int16{1, 2, -3},
		Labels: pick(g, nil, map[string]string{"a": word()}), Counts: map[string]int{"a": 1, "b": 0}, Stock: map[string]lineItem{"a": item()},
		ByID: map[int]*shopper{1: user()}, Header: pick(g, nil, http.Header{"A": some(g, word), "a": {"b"}}), Query: url.Values{"a": some(g, word)},
		Extra: map[string]any{"a": held(), "b": held()}, Any: held(), Doc: pick(g, doc, doc, ffi.Document{}), Times: map[string]time.Time{"a": moment()},
	}
}

// grammar has the choices for each $letter, with a | between them. The last line of each has
// no $, and ends a deep expression.
var grammar = map[byte]string{
	'B': `$B and $B|$B or $B|not ($B)|($B)|$N $C $N|$N $C $N|$S $C $S|$S == $S|$T $C $T|$T $C "2026-03-01T12:00:00Z"|$X == $X|$X ~= nil|$X == true|$X
		contains($L, $X)|contains($L, $S)|contains($S, $S)|startswith($S, $S)|endswith($S, $S)|matches($S, "^a.*b$")|matches($S, [[\d]])|incidr($A, "10.0.0.0/8")
		any($L, function(x) return x == $X end)|all($L, function(x) return x and $B end)|any(req.items, function(i) return i.price * i.count > $N end)
		any(req.friends, function(u) if u and any(u.roles, function(r) return r == $S or r == u.email end) then return true end end)|all($L, tonumber)|all($L, positive)
		($S):find("^%a+")|string.find($S, $S, 1, true)|($T):Before($T)|($T):Equal($T)|($T):IsZero()|type($X) == "table"|set[$X]|vip($U)|positive($N)|$N == $N
		req.active|true|false|req.user|req.nick|req.age > 1|req.score <= 1|req.name == "a"|2 > req.age|req.score ~= 1|req.age == 1.0|req.age < 1.5`,
	'N': `($N + $N)|($N - $N)|($N * $N)|($N / $N)|($N // $N)|($N % $N)|($N ^ 2)|- $N|($N & 3)|(1 << $N)|#$L|#$S|($T - $T)|math.abs($N)|math.floor($N)|math.ceil($N)
		math.max($N, $N)|math.min($N, $N, 1)|(tonumber($X) or 0)|($B and $N or $N)|($T):Hour()|($T):Weekday()|($T):Unix()|($T):Sub($T)|($U).age|req.codes[$N]|risk($S)|($S):len()
		(req.counts[$S] or 1)|(select(2, 1, $N))|(($S):find("b") or 0)|twice($N)|twice(twice($N))|sum($L)|lookup($S).count|half($N)|bump()|bump()|(req.age + bump())|nth($N)|origin.Y
		0|1|2|2.5|-1|math.maxinteger|math.huge|req.age|req.big|req.level|req.score|req.ratio|req.wait|duration("1h")|req.owner.age|req.stock.a.price|limits.a|config.max`,
	'S': `($S .. $S)|($S .. $N)|($S):lower()|string.upper($S)|($S):sub($N, $N)|($S):sub(-2)|tostring($N)|type($X)|($U).email|req.tags[$N]|(req.labels[$S] or "")|req.header:Get($S)
		req.query:Get($S)|(($S):match("(%a)(%a)") or "a")|tostring(($S):match("%d+"))|($S):rep(2)|echo($S)|pair($S, $S)
		"a"|"b"|""|"admin"|"/api"|req.name|req.body|req.owner.email|(req.nick or "b")|req.header:Get("a")`,
	'T': `($T + $N)|($T - duration("1h"))|timestamp($T)|($T):UTC()|($T):Add($N)
		req.at|req.at|req.expires|req.stamp|req.times.a|timestamp("2026-03-01T13:00:00Z")|now()|epoch`,
	'U': `req.friends[$N]|req.byid[$N]|($U or req.owner)
		req.user|req.user|req.owner`,
	'L': `($U).roles|{$X, $S}|{$N, 2}|$X
		req.tags|req.codes|req.items|req.friends|req.header.A|{"a", "admin"}|{1, 2.5}|{}|many|names|req.doc.admin|req.owner.roles|{"1", "2", "3", "4", "5", "6", "7", "8", "a"}`,
	'X': `$B|$N|$S|$T|$U|$L|req.extra[$S]|req.doc[$S]|($X).a|($X)[1]|({a = $X, [1] = 2}).a|({["a"] = 1, [2] = "b", b = true})[$X]|($X or $X)
		nil|req.any|req.extra.a|req.doc|req.labels|req.ip|req.addr|set|print`,
	'A': `$S
		req.client|req.addr|req.ip`,
	'C': `<|<=|>|>=|==|~=`,
	// The statements have the variables n, v and t.
	'D': `$D $D|if $B then $D else $D end|if $B then return $R end|for i = $N, 3 do n = n + i $D end|for i = 3, 1, -1 do $D if $B then break end end|v = $X|n = n + $N
		for i, x in ipairs($L) do if x == v then goto skip end v = x n = n + i ::skip:: end|for k, x in pairs($X) do v = x n = n + #tostring(k) end
		while n < 3 do n = n + 1 $D end|repeat local z = $N n = n + 1 until z > 0 or n > 2|any($L, function(x) n = n + 1 v = x end)|log($S)|bump()
		do local a, b, c = ($S):find("(a)") v = c or b end|do local function f(x, y) if x then return x, y end end v, t = f($X, t) end|if $B then t = {a = 2} end|v = t.a
		do local w = $N local f = function() return w end w = w + 1 n = f() end|do local f if $B then f = twice else f = positive end v = f(1) end
		n = n + 1|t.a = 1|v = t|config.max = 1|log("a")|do goto b ::a:: v = 1 ::b:: n = n + 1 if n < 2 then goto a end end`,
	'R': `$X|$B|$N|$S|{sku = $S, price = $N}|{count = $N, price = n}
		n|v|n|{sku = "a"}`,
}

func (g generator) expand(text string, depth int) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] != '$' || i+1 == len(text) || grammar[text[i+1]] == "" {
			out.WriteByte(text[i])
			continue
		}
		i++
		choices := grammar[text[i]]
		if strings.Contains("BNSTU", text[i:i+1]) && g.IntN(40) == 0 {
			choices = grammar['X'] // a wrong type
		}
		if depth <= 0 || g.IntN(5) == 0 {
			choices = choices[strings.LastIndexByte(choices, '\n')+1:]
		}
		out.WriteString(g.expand(strings.TrimSpace(pick(g, strings.FieldsFunc(choices, func(c rune) bool { return c == '|' || c == '\n' })...)), depth-1))
	}
	return out.String()
}

// locals are what a rule starts with, and what a prepared function has as upvalues.
const locals = `local set, config = {a = true, admin = 1, [2] = true}, {max = 2}
local function twice(x) return x * 2 end
local function positive(x) return x and x > 0 end
local function sum(list) local s = 0 for i = 1, #list do s = s + (tonumber(list[i]) or 1) end return s end
`

// body returns the statements of a rule whose result is the given letter.
func (g generator) body(result string) string {
	if g.IntN(2) == 0 {
		return g.expand("return "+result, 1+g.IntN(3))
	}
	return g.expand("local n, v, t = 0, nil, {a = 1}\n$D\n$D\nreturn "+result, 1+g.IntN(3))
}
