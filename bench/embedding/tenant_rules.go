package embedding

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// An Order is what the rules of the tenants look at.
type Order struct {
	Method  string            `json:"method" expr:"method"`
	Path    string            `json:"path" expr:"path"`
	Headers map[string]string `json:"headers" expr:"headers"`
	User    *Customer         `json:"user" expr:"user"`
	Time    time.Time         `json:"time" expr:"time"`
	Items   []LineItem        `json:"items" expr:"items"`
}

// A Customer has placed an Order.
type Customer struct {
	Email   string    `json:"email" expr:"email"`
	Country string    `json:"country" expr:"country"`
	Roles   []string  `json:"roles" expr:"roles"`
	Created time.Time `json:"created" expr:"created"`
}

// A LineItem is part of an Order.
type LineItem struct {
	SKU      string  `json:"sku" expr:"sku"`
	Price    float64 `json:"price" expr:"price"`
	Quantity int     `json:"quantity" expr:"quantity"`
}

var order = &Order{
	Method: "POST", Path: "/api/v2/orders/1742", Time: time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC),
	Headers: map[string]string{
		"accept": "application/json", "content-type": "application/json", "user-agent": "shop/4.2 (Android 16)",
		"x-request-id": "5f0c9a6e-3b1d-4c7a-9e52-8d41b7a0c3f6", "x-tenant": "acme", "x-tier": "gold",
	},
	User:  &Customer{"ann@example.com", "NL", []string{"buyer", "reviewer", "beta", "admin"}, time.Date(2024, 2, 9, 8, 30, 0, 0, time.UTC)},
	Items: []LineItem{{"A-100", 19.95, 2}, {"B-210", 5.5, 10}, {"C-033", 74, 1}, {"D-404", 12.25, 3}, {"E-512", 349, 1}},
}

// A tenantRule is one rule in three languages, and its result for the order.
type tenantRule struct {
	lua, expr, cel string
	want           bool
}

// conditions has the choices for each of a rule's five. NUM stands for a number of the rule's own,
// DAY for a date in the past, and AT and CREATED for the two times. All but the last hold for the
// order, so all five run.
var conditions = [5][]tenantRule{{
	{lua: `req.method == "POST"`, expr: `req.method == "POST"`, cel: `req.method == "POST"`},
	{lua: `startswith(req.path, "/api/v2/")`, expr: `req.path startsWith "/api/v2/"`, cel: `req.path.startsWith("/api/v2/")`},
	{lua: `not endswith(req.user.email, "@spamNUM.test")`, expr: `!(req.user.email endsWith "@spamNUM.test")`, cel: `!req.user.email.endsWith("@spamNUM.test")`},
	{lua: `contains({"DE", "BE", "XNUM", "NL"}, req.user.country)`, expr: `req.user.country in ["DE", "BE", "XNUM", "NL"]`, cel: `req.user.country in ["DE", "BE", "XNUM", "NL"]`},
}, {
	{lua: `req.headers["x-tier"] == "gold"`, expr: `req.headers["x-tier"] == "gold"`, cel: `req.headers["x-tier"] == "gold"`},
	{lua: `req.headers["x-tenant"] ~= "closed-NUM"`, expr: `req.headers["x-tenant"] != "closed-NUM"`, cel: `req.headers["x-tenant"] != "closed-NUM"`},
}, {
	{lua: `contains(req.user.roles, "admin")`, expr: `"admin" in req.user.roles`, cel: `"admin" in req.user.roles`},
	{lua: `not contains(req.user.roles, "banned-NUM")`, expr: `"banned-NUM" not in req.user.roles`, cel: `!("banned-NUM" in req.user.roles)`},
}, {
	{lua: `AT >= timestamp("DAY")`, expr: `AT >= Constant("DAY")`, cel: `AT >= timestamp("DAY")`},
	{lua: `AT - CREATED > duration("NUMm")`, expr: `AT - CREATED > Span("NUMm")`, cel: `AT - CREATED > duration("NUMm")`},
}, {
	{lua: `any(req.items, function(i) return i.price > 100.NUM end)`, expr: `any(req.items, .price > 100.NUM)`, cel: `req.items.exists(i, i.price > 100.NUM)`, want: true},
	{lua: `all(req.items, function(i) return i.quantity <= 1NUM end)`, expr: `all(req.items, .quantity <= 1NUM)`, cel: `req.items.all(i, i.quantity <= 1NUM)`, want: true},
	{lua: `any(req.items, function(i) return i.sku == "Z-NUM" end)`, expr: `any(req.items, .sku == "Z-NUM")`, cel: `req.items.exists(i, i.sku == "Z-NUM")`},
}}

// tenantRules returns n rules, no two of them the same. In JSON the times are text, which a rule has to parse.
func tenantRules(n int, inJSON bool) []tenantRule {
	random, rules := rand.New(rand.NewPCG(1, 2)), make([]tenantRule, n)
	for i := range rules {
		var lua, expr, cel []string
		for _, choices := range conditions {
			c := choices[random.IntN(len(choices))]
			lua, expr, cel, rules[i].want = append(lua, c.lua), append(expr, c.expr), append(cel, c.cel), c.want
		}
		fill := func(parts []string, and, parse string) string {
			at, created := "req.time", "req.user.created"
			if inJSON {
				at, created = parse+"("+at+")", parse+"("+created+")"
			}
			day := order.Time.Add(-time.Duration(i) * time.Hour).Format(time.RFC3339)
			return strings.NewReplacer("NUM", fmt.Sprint(i+1), "DAY", day, "AT", at, "CREATED", created).Replace(strings.Join(parts, and))
		}
		rules[i].lua, rules[i].expr, rules[i].cel = fill(lua, " and ", "timestamp"), fill(expr, " && ", "parseTime"), fill(cel, " && ", "timestamp")
	}
	return rules
}
