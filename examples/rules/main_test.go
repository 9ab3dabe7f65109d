package main

import (
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
)

func TestService(t *testing.T) {
	s := &service{engine: tycho.New(tycho.Options{}), file: "rule.lua"}
	if err := s.reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(s)
	defer server.Close()
	check := func(event, want string) {
		t.Helper()
		response, err := server.Client().Post(server.URL, "application/json", strings.NewReader(event))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		if got := fmt.Sprintf("%d %s", response.StatusCode, body); !strings.HasPrefix(got, want[:4]) || !strings.Contains(got, want[4:]) {
			t.Errorf("%s: got %s, want %s", event, got, want)
		}
	}
	const order = `"country": "NL", "items": [{"price": 300, "count": 2}]`
	check(`{`+order+`, "user": {"verified": true}}`, `200 {"allow":true}`)
	check(`{`+order+`, "user": null}`, `200 {"allow":false,"reason":"large order by an unverified user"}`)
	check(`{"country": "XX"}`, `200 {"allow":false,"reason":"country"}`)
	checkHostileEvents(check)
	check(`{"country": `, "400 invalid JSON")
	check(`{"note": "`+strings.Repeat("x", 1<<17), "400 invalid JSON")

	s.file = filepath.Join(t.TempDir(), "rule.lua")
	save := func(source string) error {
		if err := os.WriteFile(s.file, []byte(source), 0o666); err != nil {
			t.Fatal(err)
		}
		return s.reload(t.Context())
	}
	if err := save("return function(e) while e.spin do end return {reason = 'closed'} end"); err != nil {
		t.Fatal(err)
	}
	check(`{"spin": true}`, "500 step limit exceeded")
	if save("return function(") == nil {
		t.Error("a broken rule was loaded")
	}
	check(`{}`, `200 {"allow":false,"reason":"closed"}`)
}

func checkHostileEvents(check func(event, want string)) {
	denied := func(reason string) string { return `200 {"allow":false,"reason":"` + reason }
	order := func(items string) string { return `{"country": "NL", "items": ` + items + `}` }
	check(order(`[{"price": 0, "count": 1}, {"price": 249.5, "count": 2.0}]`), `200 {"allow":true}`)
	for _, items := range []string{
		`[{"price": 4294967296, "count": 4294967296}]`,
		`[{"price": 9223372036854775807, "count": 1}, {"price": 9223372036854775807, "count": 1}]`,
		`[{"price": 1e308, "count": 1e308}]`,
	} {
		check(order(items), denied("large order"))
	}
	for _, items := range []string{
		`null`, `[]`, `7`, `"many"`, `{"1": {"price": 900, "count": 1}}`, `[7]`, `[null, {"price": 900, "count": 1}]`,
		`[{"price": -1, "count": 1}]`, `[{"price": 900, "count": -1}]`, `[{"price": 900, "count": 0}]`, `[{"price": 900, "count": 1.5}]`,
		`[{"price": "1", "count": 1}]`, `[{"price": 1, "count": "1"}]`, `[{"price": null, "count": 1}]`, `[{"price": 1}]`,
	} {
		check(order(items), denied("malformed items"))
	}
	for _, user := range []string{`true`, `"x"`, `{}`, `{"verified": "false"}`, `{"verified": 0}`, `{"verified": null}`} {
		check(order(`[{"price": 900, "count": 1}], "user": `+user), denied("large order"))
	}
	for _, event := range []string{`{}`, `{"country": null}`, `{"country": "kp"}`, `{"country": "KP "}`, `{"country": ["KP"]}`} {
		check(event, denied("country"))
	}
	check(`{"country": "NL"}`, denied("malformed items"))
	check(`7`, denied("malformed event"))
}
