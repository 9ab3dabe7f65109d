package progen

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tycho-lua/tycho/internal/testing/reflua"
	"github.com/tycho-lua/tycho/lang"
)

// A Result is what a program did.
type Result struct {
	Output string // what it printed
	Error  string // the error that ended it, or that kept it from loading; empty if none
}

const batchDriver = `
local function hex(s) return (s:gsub(".", function(c) return ("%02x"):format(c:byte()) end)) end
local function copy(t) local c = {} for k, v in pairs(t) do c[k] = v end return c end
local function run(source, name)
  local env, lines = copy(_G), {}
  env._G, env.math, env.string, env.table, env.coroutine = env, copy(math), copy(string), copy(table), copy(coroutine)
  function env.print(...)
    local t = table.pack(...)
    for i = 1, t.n do t[i] = tostring(t[i]) end
    lines[#lines + 1] = table.concat(t, "\t") .. "\n"
  end
  local ok, err = load(source, name, "t", env)
  if ok then ok, err = pcall(ok) end
  print(hex(table.concat(lines)) .. " " .. hex(ok and "" or tostring(err)))
end
`

// RunReference runs the sources in one process of the reference Lua at path (see [reflua.Find]),
// each as [ChunkName] and with globals of its own.
func RunReference(ctx context.Context, path string, sources []string) ([]Result, error) {
	return RunReferenceIn(ctx, lang.Lua54, path, sources)
}

// RunReferenceIn is RunReference for any version.
func RunReferenceIn(ctx context.Context, version lang.Version, path string, sources []string) ([]Result, error) {
	var script strings.Builder
	if version == lang.Lua51 {
		script.WriteString(driverStart51)
	}
	script.WriteString(batchDriver)
	for _, source := range sources {
		fmt.Fprintf(&script, "run(%s, %q)\n", reflua.Quote(source), ChunkName)
	}
	out, err := reflua.Run(ctx, path, script.String())
	if err != nil {
		return nil, err
	}
	var results []Result
	for line := range strings.Lines(out) {
		var fields [2][]byte
		output, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		for i, text := range []string{output, message} {
			if fields[i], err = hex.DecodeString(text); err != nil {
				return nil, fmt.Errorf("%s printed %q: %w", path, line, err)
			}
		}
		results = append(results, Result{string(fields[0]), string(fields[1])})
	}
	if len(results) != len(sources) {
		return nil, fmt.Errorf("%s ran %d of %d programs", path, len(results), len(sources))
	}
	return results, nil
}
