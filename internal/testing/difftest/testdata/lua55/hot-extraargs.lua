-- The objects whose __call led to a function are counted, however it is called.
local function callable(f) return setmetatable({}, {__call = f}) end
local function extra(level) return debug.getinfo(level + 1, "t").extraargs end
local function fixed(a, b) return (extra(1)) end
local function open(...) return (extra(1)) end
local function looping()
  local sum = 0
  for i = 1, 300 do sum = sum + i end
  return (extra(1))
end
local function yielding()
  coroutine.yield()
  return (extra(1))
end
local function none() end
local once, twice, thrice = callable(fixed), callable(callable(fixed)), callable(callable(callable(open)))
local long, waits, rep = callable(looping), callable(yielding), callable(string.rep)
local yield, choose, sum = callable(coroutine.yield), callable(rawequal), setmetatable({}, {__add = once})
local echo = callable(coroutine.wrap(function(...) while true do coroutine.yield(select("#", yield(1, 2))) end end))

local cases = {
  function() return fixed(), once(), once(1, 2, 3, 4), twice(), thrice(1), (open(1)) end,
  function() return once(none()), (thrice(table.unpack{1, 2})) end,
  function() return select(2, pcall(once)), select(2, xpcall(twice, print)), sum + 1 end,
  function() return once() end,
  function() return (long()) end,
  function()
    local co = coroutine.create(function() return (waits()) end)
    coroutine.resume(co)
    return debug.getinfo(co, 1, "t").extraargs, coroutine.resume(co)
  end,
  function() return pcall(function() rep(none()) end) end,
  function() return pcall(function() return rep() end) end,
  function() return pcall(rep) end,
  function() return choose(choose), (choose(1)) end,
  function() return select("#", echo(1)), (echo(1, 2)) end,
}
for _, case in ipairs(cases) do
  local first
  for _ = 1, 100 do
    local results = table.pack(case())
    for i = 1, results.n do results[i] = tostring(results[i]):gsub("^.*:%d+: ", "") end
    local text = table.concat(results, " ")
    first = first or text
    assert(text == first, text)
  end
  print(first)
end
