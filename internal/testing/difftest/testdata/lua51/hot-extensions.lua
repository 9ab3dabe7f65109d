-- What LuaJIT adds to Lua 5.1.
for i = 1, 3 do
  if i == 2 then goto continue end
  print(i)
  ::continue::
end
print(coroutine.wrap(function() pcall(coroutine.yield, "across pcall") end)())

print(require("bit") == bit, bit.tohex(-1), bit.tohex(255, -4), bit.bswap(0x12345678), bit.band(7, 6, 12), bit.tobit(2 ^ 40 + 5.5), bit.bor("16", 1))
local edges = { 0, 1, -1, 31, 32, 33, 2 ^ 31, 2 ^ 32 - 1, -2 ^ 31, 2 ^ 40 + 3, 1.5, 2.5, -0.5 }
for _, name in ipairs{ "tobit", "bnot", "bswap", "band", "bor", "bxor", "lshift", "rshift", "arshift", "rol", "ror" } do
  local unary = name == "tobit" or name == "bnot" or name == "bswap"
  local f, h = loadstring(("local a, b = ...; return bit.%s(a%s)"):format(name, unary and "" or ", b")), 0
  for i = 1, 40 do f(i * 77, i) end
  for _, a in ipairs(edges) do
    for _, b in ipairs(edges) do h = (h * 257 + f(a, b)) % 1000003 end
  end
  print(name, h)
end
