-- Stacks grow and unwind, inside coroutines, handlers and closing variables.
local function closing(name)
  return setmetatable({}, {__close = function(_, err) log[#log + 1] = name:rep(1500) .. tostring(err) end})
end
local function dive(n, ...)
  if n == 0 then return coroutine.yield(...) end
  return (dive(n - 1, n, ...))
end
log, threads = {}, {}
for i = 1, 3 do
  threads[i] = coroutine.create(function(...)
    local _ <close> = closing("co")
    error({dive(30, ...)})
  end)
  assert(coroutine.resume(threads[i], i))
end
assert(not coroutine.resume(threads[1], "again"))
assert(not coroutine.close(threads[1]) and coroutine.close(threads[2]))
caught = {xpcall(function()
  local _ <close>, add = closing("outer"), function(x) return x + {} end
  for _ in next, {1}, nil, closing("loop") do add(1) end
end, function(err) return err .. ("!"):rep(3000) end)}
assert(#log == 4 and #caught[2] > 3000)
