package tycho_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type (
	Owner  struct{ Team, Mail string }
	server struct {
		Host string `lua:"host" json:"address"`
		Port int    `lua:"port" json:"port"`
	}
	// A policy decodes itself, in place, as most do.
	policy struct {
		Tries  int
		Codes  []int
		Waits  map[string]int
		Backup *server
		Limit  *big.Int
	}
	site struct {
		*Owner
		Name    string            `lua:"name"`
		TLS     bool              `lua:"tls"`
		Main    server            `lua:"main"`
		Spare   *server           `lua:"spare"`
		List    []server          `lua:"list"`
		ByName  map[string]server `lua:"by_name"`
		Shared  map[int]*server   `lua:"shared"`
		Extra   any               `lua:"extra"`
		Policy  policy            `lua:"policy"`
		Big     *big.Int          `lua:"big"`
		private []int
	}
)

func (p *policy) UnmarshalJSON(data []byte) error {
	type plain policy
	if json.Unmarshal(data, &p.Tries) == nil {
		return nil
	}
	return json.Unmarshal(data, (*plain)(p))
}

func defaultSite() site {
	return site{
		Owner: &Owner{"ops", "ops@example.com"}, Name: "shop", TLS: true, Main: server{"a", 1}, Spare: &server{"b", 2},
		List: []server{{"c", 3}, {"d", 4}}, ByName: map[string]server{"e": {"e", 5}}, Shared: map[int]*server{6: {"f", 6}},
		Extra:  map[string]any{"db": map[string]any{"user": "root", "pool": 2}},
		Policy: policy{3, []int{500, 503}, map[string]int{"first": 1}, &server{"g", 7}, big.NewInt(8)},
		Big:    big.NewInt(9), private: []int{10},
	}
}

func TestEvalIntoKeepsDefaults(t *testing.T) {
	e := engines.Default(t)
	cfg := tycho.Config{Globals: map[string]any{
		"doc": ffi.JSON(`{"main": {"address": "z"}, "ByName": {"e": {"port": 0}}, "team": "dev"}`),
		"own": &server{"own", 0}, "more": map[string]server{"x": {"x", 0}}, "loose": map[string]any{"port": 0},
	}}
	for src, change := range map[string]func(*site){
		`{}`:                                     func(*site) {},
		`{tls = false, name = "", Team = "dev"}`: func(s *site) { s.TLS, s.Name, s.Team = false, "", "dev" },
		`{main = {port = 0}, spare = {port = 9}}`: func(s *site) { s.Main.Port, s.Spare.Port = 0, 9 },
		`{list = {{port = 9}}, big = "11"}`:       func(s *site) { s.List, s.Big = []server{{"", 9}}, big.NewInt(11) },
		`{list = {}, by_name = {}, extra = {}}`:   func(s *site) { s.List = []server{} },
		`{by_name = {e = {port = 9}, n = {}}, shared = {[6] = {port = 9}}}`: func(s *site) {
			s.ByName["e"], s.ByName["n"], s.Shared[6].Port = server{"e", 9}, server{}, 9
		},
		`{extra = {db = {pool = "x"}}}`: func(s *site) { s.Extra.(map[string]any)["db"].(map[string]any)["pool"] = "x" },
		`{extra = {1}}`:                 func(s *site) { s.Extra = []any{int64(1)} },
		`{policy = 5}`:                  func(s *site) { s.Policy.Tries = 5 },
		`{policy = {Codes = {1}, Waits = {last = 2}, Backup = {port = 9}, Limit = 1}}`: func(s *site) {
			s.Policy.Codes, s.Policy.Waits["last"], s.Policy.Backup.Port, s.Policy.Limit = []int{1}, 2, 9, big.NewInt(1)
		},
		`{spare = json.null, name = json.null, by_name = {e = json.null}}`: func(s *site) { s.Spare = nil; delete(s.ByName, "e") },
		`setmetatable({}, {__index = {main = {port = 9}}})`:                func(s *site) { s.Main.Port = 9 },
		`{main = own, spare = loose, by_name = more}`: func(s *site) {
			s.Main, s.Spare.Port, s.ByName["x"] = server{"own", 0}, 0, server{"x", 0}
		},
		`doc`: func(s *site) { s.Main.Host, s.ByName["e"], s.Team = "z", server{"e", 0}, "dev" },
		`json.decode '{"spare": {"port": 9}, "list": [{"port": 9}], "big": 11}'`: func(s *site) {
			s.Spare.Port, s.List, s.Big = 9, []server{{"", 9}}, big.NewInt(11)
		},
	} {
		defaults, want := defaultSite(), defaultSite()
		got := defaults
		change(&want)
		if err := tycho.EvalInto(t.Context(), e.Program("local json = require 'json' return "+src), cfg, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %s, %v", src, must(json.Marshal(got)), err)
		}
		// The same, with a fault that is found last.
		got = defaults
		failing := "local json = require 'json' return {" + src + ", 'bad'}"
		if pair := [2]site{got, got}; tycho.EvalInto(t.Context(), e.Program(failing), cfg, &pair) == nil || !reflect.DeepEqual(pair[0], defaultSite()) {
			t.Errorf("%s did not fail, or changed its target", failing)
		}
		if !reflect.DeepEqual(defaults, defaultSite()) {
			t.Errorf("%s wrote through the defaults: %s", src, must(json.Marshal(defaults)))
		}
	}
}

type (
	database struct {
		Host string `lua:"host,required" json:"host"`
		Port uint16 `lua:"port" json:"port"`
	}
	service struct {
		Name    string              `lua:",required" json:"name"`
		TLS     bool                `lua:"tls"`
		DB      database            `lua:"db"`
		Replica *database           `lua:"replica"`
		Shards  []database          `lua:"shards"`
		Zones   map[string]database `lua:"zones"`
	}
)

func TestEvalIntoListsEveryFault(t *testing.T) {
	e := engines.Default(t)
	cfg := tycho.Config{Modules: fstest.MapFS{"lib.lua": {Data: []byte("return {\r\nport = Nope or -1}")}}}
	for src, want := range map[string]string{
		"return {name = '', db = {host = ''}}": "<nil>",
		"return {name = pcall(function() return Nope end) or 'a',\ndb = {host = rawget(_G, 'Nope') or ''}}": "<nil>",
		"return {\ntls = True,\nnmae = 'a',\ndb = {\nport = '80'},\nshards = {\n{host = 1},\n{}},\nzones = {\nx = {host = '', prot = 1},\n{}}}": `
			test.lua:1: missing required key "name"
			test.lua:2: undefined global 'True'
			test.lua:3: unknown key "nmae" (did you mean "name"?)
			test.lua:4: db: missing required key "host"
			test.lua:5: db.port: want uint16, got string "80"
			test.lua:7: shards[1].host: want string, got number 1
			test.lua:8: shards[2]: missing required key "host"
			test.lua:10: zones.x: unknown key "prot" (did you mean "port"?)
			test.lua:11: zones: bad key: want string, got number 1`,
		"\nreturn {name = 'a', replica = require 'lib'}": `
			lib.lua:1: replica: missing required key "host"
			lib.lua:2: undefined global 'Nope'
			lib.lua:2: replica.port: want uint16, got number -1
			test.lua:2: db: missing required key "host"`,
		`return require("json").decode '{"name": "a", "db": {"port": 1}, "shards": [{"host": "a"}, {}]}'`: `
			test.lua: db: missing required key "host"
			test.lua: shards[2]: missing required key "host"`,
		"for i = 1, 9 do local _ = A end\nreturn B.x": "test.lua:1: undefined global 'A'\ntest.lua:2: undefined global 'B'",
		"local _ = A\nerror 'no'":                     "test.lua:1: undefined global 'A'\ntest.lua:2: no",
		"while not Ready do end":                      "test.lua:1: undefined global 'Ready'",
		"return 5":                                    "test.lua: want tycho_test.service, got number 5",
		"name = 'a'":                                  "test.lua: script returns nothing, want tycho_test.service",
	} {
		got := service{Name: "default"}
		err := tycho.EvalInto(t.Context(), e.Program(src), cfg, &got)
		wantText(t, err, strings.TrimSpace(strings.ReplaceAll(want, "\t", "")))
		if _, typed := errors.AsType[*api.Error](err); err != nil && (!typed || !reflect.DeepEqual(got, service{Name: "default"})) {
			t.Errorf("%s gave a %T, and left %v", src, err, got)
		}
	}
	_, err := tycho.Eval[service](t.Context(), e.Program("return {}"), cfg)
	wantText(t, err, `test.lua:1: missing required key "name"`)
	wantText(t, tycho.EvalInto(t.Context(), e.Program("return {}"), cfg, (*service)(nil)), "target of EvalInto is a nil *tycho_test.service")
}

func TestEvalIntoEnds(t *testing.T) {
	type node struct {
		Next  *node
		Items []int
		Hook  func(context.Context) error
	}
	e, ring := engines.Default(t), new(node)
	ring.Next = ring
	into := func(src string) error {
		return tycho.EvalInto(t.Context(), e.Program(src), tycho.Config{Limits: api.Limits{Steps: 1e6}}, ring)
	}
	wantText(t, into("local t = {} t.Next = t return t"), "test.lua:1: Next: table contains itself")
	wantIs(t, into("while true do end"), api.ErrSteps)
	many := into("local t = {} for i = 1, 5000 do t[i] = 'x' end return {Items = t}").Error()
	if strings.Count(many, "\n") != 1000 || !strings.HasSuffix(many, "the rest are not listed") {
		t.Errorf("%d lines", strings.Count(many, "\n"))
	}
	wantIs(t, into("return {Hook = function() return Nope end}"), nil)
	wantText(t, ring.Hook(t.Context()), "test.lua:1: undefined global 'Nope'")
}
