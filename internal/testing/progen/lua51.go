package progen

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The grammar of Lua 5.1 is that of 5.4, so that it gains every new rule. Each rule is reworded, and
// loses the alternatives that 5.1 has no way to say. grammar/lua51.txt then adds its own rules.
//
// Lua 5.1.5 keeps one constant for 0 and -0 in a function, whichever comes first. Tycho does not
// copy that bug, so no program may have -0 as a constant, not even by folding. That is what T and NZ are for.
var grammar51 = sync.OnceValue(func() map[string][]*rule {
	sections := map[string][]*rule{}
	for _, name := range grammarNames {
		readRules(sections, name, reword51)
	}
	delete(sections, "program")
	readRules(sections, "lua51", asWritten)
	return sections
})

var rewordings51 = strings.NewReplacer(
	"math.maxinteger - 1, math.huge|", "",
	"math.maxinteger", "9007199254740991", "math.mininteger", "(-9007199254740991)", "(1 << 53)", "9007199254740992",
	"1 << 40", "1099511627776", "table.unpack", "unpack", " <const>", "", "-0.0", "NZ",
	"(- $", "(- (T and 1) * $", "($[-|~] $int)", "(- (T and $int))",
	"hash(k, true)", "hash(k == 0 and 0 or k, true)", // a key keeps the sign of its zero
	"$obj $[<|<=|>|>=] $operand", "$obj $[<|<=|>|>=] $obj",
	// An int is whole and finite, but may be so large that % is inexact.
	"= $int % 3, $int % 5", "= math.fmod($int, 3), math.fmod($int, 5)",
	"$int % #@arr1", "fit($int, 1e15) % #@arr1",
	"@int1 = $int", "@int1 = fit($int, 1e18)", "@int1 = @int1 $[+|~|* 31 +] $int", "@int1 = fit(@int1 $[+|* 31 +] $int, 1e18)",
)

var (
	foldable     = regexp.MustCompile(`^(\S+ \()(\$(?:int|num|float)) (\$\[[+|*-]+\]|/)`)
	alternatives = regexp.MustCompile(`\$\[[^\]]*\|[^\]]*\]`)
	// Tycho allows a yield from a metamethod or through pcall, which 5.1.5 does not.
	beyond51 = regexp.MustCompile(`//|<<|>>|~([^=]|$)|&([^a-z]|$)|\||goto|close|__pairs|pcall\(coroutine.yield|return coroutine.yield`)
)

// reword51 returns a rule for Lua 5.1, or "" if there is none like it.
func reword51(line string) string {
	line = foldable.ReplaceAllString(rewordings51.Replace(line), "$1(T and $2) $3")
	possible := !beyond51.MatchString(alternatives.ReplaceAllString(line, ""))
	line = alternatives.ReplaceAllStringFunc(line, func(choice string) string {
		kept := slices.DeleteFunc(strings.Split(choice[2:len(choice)-1], "|"), beyond51.MatchString)
		if possible = possible && len(kept) > 0; len(kept) == 1 {
			return kept[0]
		}
		return "$[" + strings.Join(kept, "|") + "]"
	})
	if !possible {
		return ""
	}
	return line
}

// driverStart51 gives reference Lua 5.1 what batchDriver needs, and a bit library for whole numbers.
const driverStart51 = `
function table.pack(...) return { n = select("#", ...), ... } end
local function load(source, name, _, env)
  local f, err = loadstring(source, name)
  return f and setfenv(f, env), err
end
local function tobit(x) return (x + 2^31) % 2^32 - 2^31 end
local function bitwise(ones)
  return function(x, y)
    local sum = 0
    for i = 0, 31 do sum = sum + (ones[math.floor(x / 2^i) % 2 + math.floor(y / 2^i) % 2] or 0) * 2^i end
    return tobit(sum)
  end
end
bit = { tobit = tobit, band = bitwise{ [2] = 1 }, bor = bitwise{ 1, 1 }, bxor = bitwise{ 1 } }
function bit.bnot(x) return tobit(-1 - x) end
function bit.lshift(x, n) return tobit(tobit(x) * 2^(n % 32) % 2^32) end
function bit.rshift(x, n) return tobit(math.floor(x % 2^32 / 2^(n % 32))) end
function bit.arshift(x, n) return tobit(math.floor(tobit(x) / 2^(n % 32))) end
function bit.rol(x, n) return bit.bor(bit.lshift(x, n), bit.rshift(x, -n)) end
function bit.ror(x, n) return bit.rol(x, -n) end
`
