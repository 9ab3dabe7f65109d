package rule

import (
	"net/netip"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A helper refuses an argument of the wrong type, nil too. If it answered false, a rule
// such as 'not contains(user.flags, "banned")' would let in a request that lacks the field.

// A Helper is one of the functions that rules have besides the standard library.
type Helper uint8

// The helpers.
const (
	Contains Helper = iota
	StartsWith
	EndsWith
	Matches
	Any
	All
	Timestamp
	Duration
	InCIDR
	NumHelpers
)

var helperNames = [NumHelpers]string{"contains", "startswith", "endswith", "matches", "any", "all", "timestamp", "duration", "incidr"}

// String returns the name of h's global.
func (h Helper) String() string { return helperNames[h] }

// HelperNamed returns the helper whose global has the name.
func HelperNamed(name string) (Helper, bool) {
	for h := range NumHelpers {
		if helperNames[h] == name {
			return h, true
		}
	}
	return 0, false
}

type global struct {
	key   *object.String
	value vm.Value
}

var helpers = func() (all [NumHelpers]global) {
	for h, run := range [NumHelpers]vm.Func{
		Contains:   contains,
		StartsWith: func(s *vm.State) vm.Results { return hasAffix(s, strings.HasPrefix) },
		EndsWith:   func(s *vm.State) vm.Results { return hasAffix(s, strings.HasSuffix) },
		Matches:    matches,
		Any:        func(s *vm.State) vm.Results { return answer(s, someItem(s, true)) },
		All:        func(s *vm.State) vm.Results { return answer(s, !someItem(s, false)) },
		Timestamp:  timestamp,
		Duration:   duration,
		InCIDR:     inCIDR,
	} {
		all[h] = global{object.Static(helperNames[h]), vm.NewBuiltin(helperNames[h], run).Value()}
	}
	return all
}()

// OpenHelpers adds the helpers to the globals of s.
func OpenHelpers(s *vm.State) {
	for _, h := range helpers {
		s.SetString(s.Globals, h.key, h.value, object.Literal)
	}
}

// patternsKey is where State.Private has the Patterns of the rule that is running.
var patternsKey = object.Static("_PATTERNS")

// Enter readies s to run r, until it is reset.
func (r *Rule) Enter(s *vm.State) {
	if r.Patterns != nil {
		s.SetString(s.Private, patternsKey, s.NewUserdata(r.Patterns, 0).Value(), object.Literal)
	}
}

func answer(s *vm.State, b bool) vm.Results { return s.Return1(object.Bool(b)) }

// textArg returns argument i, which must be a string. A number will not do.
func textArg(s *vm.State, i int) string { return s.Check(i, object.TagString).Str().Text() }

// listArg returns the first argument and its length. A table that has only other keys is
// refused, as no item would ever be found in it.
func listArg(s *vm.State, want string) (list vm.Value, n int64) {
	if list = s.Arg(1); vm.TypeOf(list) != object.TagTable {
		s.TypeError(1, want)
	}
	n, ok := s.ToInteger(s.Length(list))
	if !ok {
		s.Errorf("object length is not an integer")
	}
	if n == 0 {
		if key, _ := s.RawNext(list, object.Nil); !key.IsNil() {
			s.ArgError(1, "%s expected, got a table with keys; to look one up, write t[key] ~= nil", want)
		}
	}
	return list, n
}

func contains(s *vm.State) vm.Results {
	if s.Arg(1).Tag == object.TagString {
		text, part := textArg(s, 1), textArg(s, 2)
		s.Spend(SearchSteps(len(text)))
		return answer(s, strings.Contains(text, part))
	}
	list, n := listArg(s, "list or string")
	x := s.CheckAny(2)
	each := int64(1)
	if x.Tag == object.TagString {
		each += int64(x.Str().Len / walk.CopiedPerStep)
	}
	for i := range n {
		s.Spend(each)
		s.Poll() // the items that were read from Go are garbage
		if s.Compare(object.EventEq, s.Index(list, object.Int(i+1)), x) {
			return answer(s, true)
		}
	}
	return answer(s, false)
}

// SearchSteps returns what a search of n bytes costs.
func SearchSteps(n int) int64 { return int64(n / walk.ScannedPerStep) }

func hasAffix(s *vm.State, has func(text, affix string) bool) vm.Results {
	text, affix := textArg(s, 1), textArg(s, 2)
	s.Spend(int64(len(affix) / walk.CopiedPerStep))
	return answer(s, has(text, affix))
}

func matches(s *vm.State) vm.Results {
	text := textArg(s, 1)
	return answer(s, patternArg(s, 2).match(s, text))
}

// someItem reports whether the truth of f(item) is as given for some item.
func someItem(s *vm.State, truth bool) bool {
	list, n := listArg(s, "list")
	f := s.Check(2, object.TagFunction)
	for i := range n {
		s.Spend(0) // the call takes the step, but that of a builtin looks at no limit
		if vm.First(s.Call(f, s.Index(list, object.Int(i+1)))).Truthy() == truth {
			return true
		}
	}
	return false
}

// parsedArg returns what parse makes of argument i.
func parsedArg[T any](s *vm.State, i int, parse func(string) (T, error)) T {
	text := textArg(s, i)
	x, err := parse(strings.Clone(text[:min(len(text), maxLiteral+1)])) // an address keeps the text of its zone
	if err != nil {
		s.ArgError(i, "%v", err)
	}
	return x
}

func timestamp(s *vm.State) vm.Results {
	if _, isTime := bind.GoValue[time.Time](s.Arg(1)); isTime {
		return s.Return1(s.Arg(1))
	}
	h := host.Of(s)
	return s.Return1(h.Converter.ToLua(h, parsedArg(s, 1, ParseTimestamp)))
}

// duration gives seconds, which is what a time.Duration is to a script.
func duration(s *vm.State) vm.Results {
	return s.Return1(object.Float(parsedArg(s, 1, ParseDuration).Seconds()))
}

// goAddress returns v if it is one of Go's types of IP address.
func goAddress(v vm.Value) (netip.Addr, bool) {
	if ip, ok := bind.GoIP(v); ok {
		address, _ := netip.AddrFromSlice(ip)
		return address.Unmap(), true
	} else if withPort, ok := bind.GoValue[netip.AddrPort](v); ok {
		return withPort.Addr(), true
	}
	return bind.GoValue[netip.Addr](v)
}

func inCIDR(s *vm.State) vm.Results {
	address, ok := goAddress(s.Arg(1))
	if !ok {
		address = parsedArg(s, 1, ParseAddress)
	}
	if !address.IsValid() {
		s.ArgError(1, "IP address is not set")
	}
	prefix, ok := bind.GoValue[netip.Prefix](s.Arg(2))
	if !ok {
		prefix = parsedArg(s, 2, ParsePrefix)
	}
	return answer(s, InPrefix(address, prefix))
}
