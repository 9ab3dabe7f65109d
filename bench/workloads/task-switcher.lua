-- Stresses small polymorphic methods and fields that are now a table and now nil: a kernel that passes packets between tasks.
local ROUNDS, COUNT = 60, 10000

local function class(base)
  local c = setmetatable({}, base)
  c.__index = c
  return c
end

local function append(queue, packet)
  packet.link = nil
  if not queue then return packet end
  local last = queue
  while last.link do last = last.link end
  last.link = packet
  return queue
end

local Task = class()
function Task:isBlocked() return self.held or self.waiting and not self.queue end
function Task:wait() self.waiting = true return self end

function Task:step(kernel)
  local packet
  if self.waiting then
    packet = self.queue
    self.queue, self.waiting = packet.link, false
  end
  return self:run(kernel, packet)
end

local Kernel = class()
function Kernel:add(kind, priority, task)
  task.next, task.priority, task.id, task.held = self.first, priority, #self.tasks + 1, false
  task.waiting = task.id > 1
  self.first, self.tasks[task.id] = setmetatable(task, kind), task
end

function Kernel:hold(task)
  self.holds, task.held = self.holds + 1, true
  return task.next
end

function Kernel:release(from, id)
  local task = self.tasks[id]
  task.held = false
  return task.priority > from.priority and task or from
end

function Kernel:send(from, packet)
  local task = self.tasks[packet.to]
  local wasEmpty = not task.queue
  self.sent, packet.to = self.sent + 1, from.id
  task.queue = append(task.queue, packet)
  return wasEmpty and task.priority > from.priority and task or from
end

function Kernel:run()
  local task = self.first
  while task do
    task = task:isBlocked() and task.next or not task:isBlocked() and task:step(self)
  end
end

local Idle, Worker, Handler, Device = class(Task), class(Task), class(Task), class(Task)

function Idle:run(kernel)
  self.left = self.left - 1
  if self.left == 0 then return kernel:hold(self) end
  self.seed = self.seed * 75 % 65537
  return kernel:release(self, 5 + self.seed % 2)
end

function Worker:run(kernel, packet)
  if not packet then return self:wait() end
  self.handler = 7 - self.handler
  packet.to, packet.at = self.handler, 1
  for i = 1, 4 do
    self.letter = self.letter % 26 + 1
    packet.data[i] = self.letter
  end
  return kernel:send(self, packet)
end

function Handler:run(kernel, packet)
  if packet and packet.isWork then
    self.work = append(self.work, packet)
  elseif packet then
    self.spare = append(self.spare, packet)
  end
  local work, spare = self.work, self.spare
  if work and work.at > 4 then
    self.work = work.link
    return kernel:send(self, work)
  elseif work and spare then
    self.spare, spare.at, work.at = spare.link, work.data[work.at], work.at + 1
    return kernel:send(self, spare)
  end
  return self:wait()
end

function Device:run(kernel, packet)
  if packet then
    self.pending = packet
    return kernel:hold(self)
  elseif not self.pending then
    return self:wait()
  end
  packet, self.pending = self.pending, nil
  return kernel:send(self, packet)
end

local function packets(n, to, isWork)
  return n > 0 and { link = packets(n - 1, to, isWork), to = to, isWork = isWork, at = 1, data = { 0, 0, 0, 0 } } or nil
end

local sent, holds = 0, 0
for round = 1, ROUNDS do
  local kernel = setmetatable({ tasks = {}, sent = 0, holds = 0 }, Kernel)
  kernel:add(Idle, 0, { left = COUNT, seed = round })
  kernel:add(Worker, 1, { queue = packets(2, 2, true), handler = 3, letter = 0 })
  kernel:add(Handler, 2, { queue = packets(3, 5, false) })
  kernel:add(Handler, 3, { queue = packets(3, 6, false) })
  kernel:add(Device, 4, {})
  kernel:add(Device, 5, {})
  kernel:run()
  sent, holds = sent + kernel.sent, holds + kernel.holds
end
print(sent, holds)
