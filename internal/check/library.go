package check

import (
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A builtin is what is known of a function of the library, or a helper of rules. One that
// is not listed is unknown, as a script's own function is.
type builtin struct {
	name string
	form form
	// params has the tags that each argument may have, as far as one is required.
	params    []object.TagSet
	result    object.TagSet
	wantsList bool // as its first argument
	isHelper  bool
}

// A form says what a builtin does with its arguments, besides reading them.
type form uint8

const (
	reads form = iota
	keeps      // them, or gives them to code that may
	asserts
	probes    // tells whether the first is there
	probesKey // tells whether the first has the second as a key
	protects  // calls the first, and catches its error
	loopsOverItems
	loopsOverPairs
	quantifies // calls the second with each item of the first, as a condition
	sorts
	searches // the first for the second
	inserts
	setMetatable
	getMetatable
	require
	makesTime
)

var builtins = func() map[string]*builtin {
	const (
		anything = object.AnyTag
		text     = stringTag | numberTags // each stands for the other
		userdata = objectTags &^ tableTag
	)
	all := map[string]*builtin{}
	add := func(names string, b builtin, params ...object.TagSet) {
		for name := range strings.FieldsSeq(names) {
			b.name, b.params = name[strings.LastIndexByte(name, '.')+1:], params
			all[name] = new(b)
		}
	}
	add("print", builtin{result: anything})
	add("assert", builtin{form: asserts, result: anything})
	add("pcall xpcall", builtin{form: protects, result: boolTags})
	add("type", builtin{form: probes, result: stringTag}, anything)
	add("rawget", builtin{form: probesKey, result: anything})
	add("tostring", builtin{result: stringTag}, anything)
	add("tonumber", builtin{result: numberTags | nilTag}, anything)
	add("ipairs", builtin{form: loopsOverItems, result: anything, wantsList: true}, objectTags)
	add("pairs", builtin{form: loopsOverPairs, result: anything}, objectTags)
	add("setmetatable", builtin{form: setMetatable, result: anything})
	add("getmetatable", builtin{form: getMetatable, result: anything})
	add("require", builtin{form: require, result: anything})
	add("string.lower string.upper string.reverse string.format", builtin{result: stringTag}, text)
	add("string.sub string.rep", builtin{result: stringTag}, text, text)
	add("string.gsub", builtin{form: keeps, result: stringTag}, text, text)
	add("string.len", builtin{result: intTag}, text)
	add("string.byte", builtin{result: intTag | nilTag}, text)
	add("string.find", builtin{result: intTag | nilTag}, text, text)
	add("string.match", builtin{result: stringTag | intTag | nilTag}, text, text)
	add("math.abs math.floor math.ceil math.sqrt", builtin{result: numberTags}, text)
	add("table.concat", builtin{result: stringTag, wantsList: true}, objectTags)
	add("table.sort", builtin{form: sorts, result: anything, wantsList: true}, objectTags)
	add("table.insert", builtin{form: inserts, result: anything}, objectTags)
	add("os.time", builtin{result: intTag | nilTag})

	add("contains", builtin{form: searches, result: boolTags, wantsList: true, isHelper: true}, tableTag|stringTag, anything)
	add("startswith endswith matches", builtin{result: boolTags, isHelper: true}, stringTag, stringTag)
	add("any all", builtin{form: quantifies, result: boolTags, wantsList: true, isHelper: true}, tableTag, functionTag)
	add("timestamp", builtin{form: makesTime, result: anything, isHelper: true}, stringTag|userdata)
	add("duration", builtin{result: floatTag, isHelper: true}, stringTag)
	add("incidr", builtin{result: boolTags, isHelper: true}, stringTag|objectTags, stringTag|userdata)
	return all
}()

// runsUnseenCode reports whether a script that uses the global may define names in ways
// that its own text does not show.
func runsUnseenCode(global string) bool {
	switch global {
	case "load", "loadstring", "loadfile", "dofile", "setfenv", "getfenv", "module", "package", "debug":
		return true
	}
	return false
}

// elsewhere has the names that a grant adds, or that some Lua from 5.1 on or LuaJIT has.
var elsewhere = strings.Fields(`
	arg bit bit32 debug dofile gcinfo getfenv io jit loadfile loadstring module newproxy setfenv unpack
	math.atan2 math.cosh math.frexp math.ldexp math.log10 math.mod math.pow math.sinh math.tanh
	string.gfind table.clear table.create table.foreach table.foreachi table.getn table.maxn table.new table.setn
	_ENV rawlen utf8 warn coroutine.close coroutine.isyieldable math.maxinteger math.mininteger math.tointeger math.type math.ult
	string.pack string.packsize string.unpack table.move table.pack table.unpack`)

// existsElsewhere reports whether a portable script may use the name where it is there.
func existsElsewhere(name string) bool {
	library, member, _ := strings.Cut(name, ".")
	if member != "" && (library == "io" || library == "debug" || library == "package") {
		return true
	}
	return slices.Contains(elsewhere, name) ||
		library == "os" && slices.Contains([]string{"execute", "exit", "getenv", "remove", "rename", "setlocale", "tmpname"}, member)
}
