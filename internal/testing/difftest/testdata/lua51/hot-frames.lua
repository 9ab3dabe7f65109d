-- Each tail call leaves a level behind, in every tier.
local function levels()
  local n = 2
  while debug.getinfo(n + 1, "S").what == "tail" do n = n + 1 end
  return n - 2
end
local function down(n) if n == 0 then return (levels()) end return down(n - 1) end
local function twice(n) return down(n) end
local total = 0
for i = 1, 60 do total = total + twice(i % 7) end
print(total, down(300))

-- Compiled code sees a new environment.
x = 1
local function read() return x end
total = 0
for i = 1, 100 do
  if i == 80 then setfenv(read, { x = 1000 }) end
  total = total + read()
end
print(total)
