package progen

import (
	"strings"
	"sync"
)

// The grammar of Lua 5.5 is that of 5.4, and grammar/lua55.txt adds its own rules.
var grammar55 = sync.OnceValue(func() map[string][]*rule {
	sections := map[string][]*rule{}
	for _, name := range grammarNames {
		readRules(sections, name, rewordings55.Replace)
	}
	readRules(sections, "lua55", asWritten)
	return sections
})

// A num may be assigned to, which the first variable of a loop may not.
var rewordings55 = strings.NewReplacer("for &num1 in co do", "for v in co do local &num1 = v")
