// Rules is an HTTP service that judges orders by the rules of its tenants. A rule that names a
// field which an order lacks, or has any other certain fault, is refused as it is uploaded.
// From the repository's root:
//
//	go run ./examples/rules
//	curl -X PUT -d 'order.user.emial == "x"' localhost:8080/tenants/acme/rules/staff
//	curl -X PUT -d 'all(order.items, function(i) return i.price < 500 end)' localhost:8080/tenants/acme/rules/small
//	curl -d '{"country": "NL", "items": [{"price": 900, "count": 2}]}' localhost:8080/tenants/acme/orders
//
// It leaves out authentication, and keeps the rules only in memory.
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
)

// An Order is what rules see. Its Go types are what they are checked against.
type Order struct {
	Country string `json:"country"`
	User    *User  `json:"user"`
	Items   []Item `json:"items"`

	// The service sets these, whatever the client says.
	Client string    `json:"-" lua:"client"`
	Time   time.Time `json:"-" lua:"time"`
}

// A User has placed an Order.
type User struct {
	Email string   `json:"email"`
	Roles []string `json:"roles"`
}

// An Item is a line of an Order.
type Item struct {
	Price float64 `json:"price"`
	Count uint16  `json:"count"`
}

// A verdict allows an order if all of the tenant's rules hold. Otherwise it has the first that does not.
type verdict struct {
	Allow bool     `json:"allow"`
	Rule  string   `json:"rule,omitempty"`
	Why   []string `json:"why,omitempty"`
	Error string   `json:"error,omitempty"`
}

type namedRule struct {
	name string
	*tycho.Rule[*Order, bool]
}

type service struct {
	rules *tycho.Rules[*Order, bool]

	mu sync.RWMutex
	// tenants has the rules of each in the order of their names. A list is replaced, never changed,
	// so orders that are being judged finish with the rules that they started with.
	tenants map[string][]namedRule
}

const maxRule, maxOrder = 16 << 10, 1 << 20

func newService() (http.Handler, error) {
	limits := api.Limits{Memory: 16 << 20, Steps: 100_000}
	rules, err := tycho.NewRules[*Order, bool](tycho.New(tycho.Options{}), "order", tycho.Config{Limits: limits})
	if err != nil {
		return nil, err
	}
	s, mux := &service{rules: rules, tenants: map[string][]namedRule{}}, http.NewServeMux()
	mux.HandleFunc("PUT /tenants/{tenant}/rules/{rule}", s.putRule)
	mux.HandleFunc("DELETE /tenants/{tenant}/rules/{rule}", func(w http.ResponseWriter, r *http.Request) { s.setRule(w, r, nil) })
	mux.HandleFunc("POST /tenants/{tenant}/orders", s.judge)
	return mux, nil
}

// putRule leaves any old rule in place if the new one has a fault.
func (s *service) putRule(w http.ResponseWriter, r *http.Request) {
	source, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRule))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	rule, err := s.rules.Compile(r.PathValue("rule"), string(source))
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	s.setRule(w, r, rule)
}

// setRule removes the rule for nil. Go's collector frees one that is replaced or removed.
func (s *service) setRule(w http.ResponseWriter, r *http.Request, rule *tycho.Rule[*Order, bool]) {
	tenant, name := r.PathValue("tenant"), r.PathValue("rule")
	s.mu.Lock()
	defer s.mu.Unlock()
	list := slices.DeleteFunc(slices.Clone(s.tenants[tenant]), func(old namedRule) bool { return old.name == name })
	if rule != nil {
		list = append(list, namedRule{name, rule})
		slices.SortFunc(list, func(a, b namedRule) int { return cmp.Compare(a.name, b.name) })
	}
	if s.tenants[tenant] = list; len(list) == 0 {
		delete(s.tenants, tenant)
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *service) judge(w http.ResponseWriter, r *http.Request) {
	s.mu.RLock()
	rules := s.tenants[r.PathValue("tenant")]
	s.mu.RUnlock()
	if rules == nil {
		http.Error(w, "the tenant has no rules", http.StatusNotFound)
		return
	}
	order := &Order{Client: r.RemoteAddr, Time: time.Now()}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrder)).Decode(order); err != nil {
		http.Error(w, "invalid order: "+err.Error(), http.StatusBadRequest)
		return
	}
	v := verdict{Allow: true}
	for _, rule := range rules {
		ok, err := rule.Eval(r.Context(), order)
		if ok {
			continue
		}
		// A rule that fails denies the order.
		if v = (verdict{Rule: rule.name}); err != nil {
			v.Error = err.Error()
		}
		why, _ := rule.Explain(r.Context(), order) // its error is that of Eval
		for _, c := range why.Conditions {
			v.Why = append(v.Why, c.String())
		}
		break
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // it fails only if the client has gone
}

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "`address` to listen on")
	flag.Parse()
	handler, err := newService()
	if err != nil {
		log.Fatal(err)
	}
	log.Print("listening on ", *addr)
	log.Fatal((&http.Server{Addr: *addr, Handler: handler, ReadTimeout: 10 * time.Second}).ListenAndServe())
}
