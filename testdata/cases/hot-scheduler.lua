-- A loop that resumes the coroutines of a long array looks at the items ahead, whatever they are.
local function body(id)
  for i = 1, id % 40 do coroutine.yield(i) end
  return 0
end

local tasks = {}
for id = 1, 300 do
  local co, kind = coroutine.create(body), id % 6
  if kind == 0 then
    tasks[id] = co
  elseif kind == 1 then
    tasks[id] = {co = co}
  elseif kind == 2 then
    tasks[id] = {a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, co = co}
  elseif kind == 3 then
    tasks[id] = {name = "task", co = co}
  else
    tasks[id] = {}
  end
end

local sum = 0
local function step(task, id)
  local co = type(task) == "table" and task.co or task
  if type(co) == "thread" and coroutine.status(co) == "suspended" then
    sum = sum + select(2, assert(coroutine.resume(co, id)))
  end
end

local function upwards() for i = 1, #tasks do step(tasks[i], i) end end
local function downwards() for i = #tasks, 1, -1 do step(tasks[i], i) end end
local function iterating() for i, task in ipairs(tasks) do step(task, i) end end
for round = 1, 20 do
  upwards()
  downwards()
  iterating()
  if round == 10 then
    for i = 7, #tasks, 7 do tasks[i] = i end
  end
end
print(sum)
