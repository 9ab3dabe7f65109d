package main

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestService(t *testing.T) {
	handler, err := newService()
	if err != nil {
		t.Fatal(err)
	}
	const admin, guest = `{"user": {"roles": ["admin"]}, "items": [{"price": 900, "count": 2}]}`, `{"items": [{"price": 20, "count": 1}]}`
	for _, step := range []struct{ request, body, want string }{
		{"PUT acme/rules/staff", `order.user.emial == "x"`, `422 staff:1:12: main.User has no field "emial" (did you mean "email"?)`},
		{"PUT acme/rules/net", `incidr(order.client, "10.0.0.0")`, `422 is not a prefix`},
		{"PUT acme/rules/long", strings.Repeat(" ", maxRule+1), `400 too large`},
		{"POST acme/orders", admin, `404 no rules`},

		{"PUT acme/rules/small", `all(order.items, function(i) return i.price * i.count < 500 end)`, `204 `},
		{"PUT zeta/rules/staff", `contains(order.user.roles, "admin")`, `204 `},
		{"POST acme/orders", guest, `200 {"allow":true}`},
		{"POST acme/orders", admin, `200 is false (i.price * i.count = 1800.0)`},
		{"POST zeta/orders", admin, `200 {"allow":true}`},
		{"POST zeta/orders", guest, `200 "error":"staff:1: attempt to index a nil value (field 'user')"`},
		{"POST acme/orders", `{"items": [{"count": -1}]}`, `400 invalid order`},

		{"PUT acme/rules/small", `order.items[`, `422 small:1:13: `},
		{"POST acme/orders", admin, `200 {"allow":false,"rule":"small"`},
		{"PUT acme/rules/busy", `while #order.items > 0 do end return order.country == "NL"`, `204 `},
		{"POST acme/orders", guest, `200 step limit exceeded`},
		{"DELETE acme/rules/busy", ``, `204 `},
		{"POST acme/orders", guest, `200 {"allow":true}`},
	} {
		method, path, _ := strings.Cut(step.request, " ")
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(method, "/tenants/"+path, strings.NewReader(step.body)))
		if got := fmt.Sprintf("%d %s", w.Code, w.Body); !strings.HasPrefix(got, step.want[:4]) || !strings.Contains(got, step.want[4:]) {
			t.Errorf("%s %.60s: got %.400s, want %s", step.request, step.body, got, step.want)
		}
	}
}
