-- Stresses the collector on a large graph, with sets and lists of nodes: finds the nested loops of a control-flow graph.
local REGIONS, PASSES = 1000, 4

local blocks = {}
local function newBlock(from)
  local block = { id = #blocks + 1, preds = {}, succs = {} }
  blocks[block.id] = block
  if from then
    from.succs[#from.succs + 1], block.preds[1] = block, from
  end
  return block
end

local function link(from, to)
  from.succs[#from.succs + 1] = to
  to.preds[#to.preds + 1] = from
end

local function diamond(from)
  local join = newBlock(newBlock(from))
  link(newBlock(from), join)
  return join
end

local function nest(from, depth)
  local header = newBlock(from)
  local last = diamond(header)
  for _ = 1, depth do
    last = diamond(nest(last, depth - 1))
  end
  link(last, header)
  return newBlock(last)
end

local entry = newBlock()
for i = 1, REGIONS do
  nest(entry, i % 3 + 1)
end

local Node = {}
Node.__index = Node

-- Returns the header of the outermost loop that has been found around the node.
function Node:find()
  local path, node = {}, self
  while node.parent ~= node do
    path[#path + 1] = node
    node = node.parent
  end
  for i = 1, #path do
    path[i].parent = node
  end
  return node
end

function Node:isAbove(other)
  return self.number <= other.number and other.number <= self.last
end

local function findLoops()
  local nodes, nodeOf, loops = {}, {}, {}
  local function visit(block)
    local node = setmetatable({ block = block, number = #nodes + 1, last = 0, back = {}, forward = {} }, Node)
    node.parent, nodes[node.number], nodeOf[block] = node, node, node
    for _, succ in ipairs(block.succs) do
      if not nodeOf[succ] then visit(succ) end
    end
    node.last = #nodes
  end
  visit(entry)
  for _, node in ipairs(nodes) do
    for _, pred in ipairs(node.block.preds) do
      local from = nodeOf[pred]
      if node:isAbove(from) then
        table.insert(node.back, from)
      else
        node.forward[from] = true
      end
    end
  end
  for i = #nodes, 1, -1 do
    local header = nodes[i]
    local body, work = {}, {}
    for _, from in ipairs(header.back) do
      local node = from:find()
      body[node], work[#work + 1] = true, node
    end
    while #work > 0 do
      for from in pairs(table.remove(work).forward) do
        local node = from:find()
        if node ~= header and not body[node] then
          body[node], work[#work + 1] = true, node
        end
      end
    end
    if #header.back > 0 then
      local loop = { header = header.block, blocks = {}, children = {}, height = 1 }
      for node in pairs(body) do
        node.parent = header
        if node.loop then
          table.insert(loop.children, node.loop)
          loop.height = math.max(loop.height, node.loop.height + 1)
        else
          table.insert(loop.blocks, node.block)
        end
      end
      header.loop, loops[#loops + 1] = loop, loop
    end
  end
  return loops
end

local checksum = 0
for _ = 1, PASSES do
  for _, loop in ipairs(findLoops()) do
    checksum = (checksum * 31 + loop.header.id + #loop.blocks * loop.height) % 1000000007
  end
end
print(#blocks, checksum)
