package rule

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/syntax"
	"github.com/tycho-lua/tycho/lang"
)

// buildConstants builds the literal arguments of the helpers that r calls, and returns those
// that are bad. Only patterns are dear enough for r to keep: a plan has its own copy of the rest.
func (set *Set) buildConstants(r *Rule) (faults []Fault) {
	mentions := func(h Helper) bool { return strings.Contains(r.Source.Text, h.String()) }
	if !slices.ContainsFunc([]Helper{Matches, Timestamp, Duration, InCIDR}, mentions) {
		return nil
	}
	type call struct {
		helper Helper
		fault  Fault
	}
	var bad []call
	var weight int64
	var assigned [NumHelpers]bool
	// texts has the locals that are literals for good, by where they are declared.
	texts := map[syntax.Pos]string{}
	_ = lang.Parse(r.Source, func(_ *syntax.Arena, f *syntax.Function) { // it has compiled
		eachStmt(f.Body, func(s *syntax.Stmt) {
			for e := s.Targets; e != nil; e = e.Next {
				if h, ok := HelperNamed(globalName(e)); ok {
					assigned[h] = true
				}
			}
			for v, e := s.Vars, s.Values; s.Kind == syntax.Declare && v != nil && e != nil; v, e = v.Next, e.Next {
				if e.Kind == syntax.String && !v.Assigned {
					texts[v.Pos] = e.Text
				}
			}
		})
		eachExpr(f, func(e *syntax.Expr) {
			h, ok := set.helperCalled(e)
			for i, arg := 1, e.Right; ok && arg != nil; i, arg = i+1, arg.Next {
				text, known := arg.Text, arg.Kind == syntax.String
				if arg.Kind == syntax.Local {
					text, known = texts[arg.Var.Pos]
				}
				if !known {
					continue
				}
				if err := r.build(h, i, text, &weight); err != nil {
					bad = append(bad, call{h, Fault{arg.Pos, fmt.Sprintf("bad argument #%d to '%s' (%v)", i, h, err)}})
				}
			}
		})
	})
	for _, c := range bad {
		if !assigned[c.helper] {
			faults = append(faults, c.fault)
		}
	}
	slices.SortFunc(faults, func(a, b Fault) int { return int(a.Pos - b.Pos) })
	return faults
}

// build makes what h does of text as its argument i. weight is that of r's patterns so far.
func (r *Rule) build(h Helper, i int, text string, weight *int64) (err error) {
	switch {
	case h == Matches && i == 2:
		err = r.Patterns.add(text, weight)
	case h == Timestamp && i == 1:
		_, err = ParseTimestamp(text)
	case h == Duration && i == 1:
		_, err = ParseDuration(text)
	case h == InCIDR && i == 1:
		_, err = ParseAddress(text)
	case h == InCIDR && i == 2:
		_, err = ParsePrefix(text)
	}
	return err
}

// maxLiteral is more than any time, duration or address takes. Refusing longer text unread
// bounds the work of a helper.
const maxLiteral = 128

func notA(what, example, text string) error {
	return fmt.Errorf("%.60q is not %s such as %s", text, what, example)
}

// ParseTimestamp reads a time in the form of RFC 3339, or a date, which starts at midnight UTC.
func ParseTimestamp(text string) (time.Time, error) {
	if t, ok := bind.ParseTime(text); ok {
		return t, nil
	}
	return time.Time{}, notA("a time", `"2026-01-31T09:00:00Z" or "2026-01-31"`, text)
}

// ParseDuration reads a duration as Go writes it.
func ParseDuration(text string) (time.Duration, error) {
	if len(text) <= maxLiteral {
		if d, err := time.ParseDuration(text); err == nil {
			return d, nil
		}
	}
	return 0, notA("a duration", `"1h30m", in h, m, s, ms, us or ns`, text)
}

// ParseAddress reads an IP address. It may have a port, as http.Request.RemoteAddr does.
func ParseAddress(text string) (netip.Addr, error) {
	if len(text) <= maxLiteral {
		if a, err := netip.ParseAddr(text); err == nil {
			return a, nil
		} else if a, err := netip.ParseAddrPort(text); err == nil {
			return a.Addr(), nil
		}
	}
	return netip.Addr{}, notA("an IP address", `"10.1.2.3"`, text)
}

// ParsePrefix reads a range of addresses in CIDR notation.
func ParsePrefix(text string) (netip.Prefix, error) {
	if len(text) <= maxLiteral {
		if p, err := netip.ParsePrefix(text); err == nil && p.Addr().Is4In6() && p.Bits() >= 96 {
			return netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96), nil
		} else if err == nil {
			return p, nil
		}
	}
	return netip.Prefix{}, notA("a prefix", `"10.0.0.0/8"`, text)
}

// InPrefix is incidr. An IPv4 address that is written as IPv6 is the same address, and a
// zone makes no difference. Otherwise a client could get past a list of ranges to deny.
func InPrefix(a netip.Addr, p netip.Prefix) bool { return p.Contains(a.WithZone("").Unmap()) }
