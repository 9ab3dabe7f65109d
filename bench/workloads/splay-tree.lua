-- Stresses the collector on a heap that keeps changing: a splay tree whose nodes are replaced one by one.
local SIZE, CHANGES = 8000, 60000

local seed = 49734321
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local Tree = {}
Tree.__index = Tree

-- Brings the node that is nearest to key to the root, top down.
function Tree:splay(key)
  local header = {}
  local left, right, node = header, header, self.root
  while key ~= node.key do
    if key < node.key then
      local child = node.left
      if child and key < child.key then
        node.left, child.right = child.right, node
        node, child = child, child.left
      end
      if not child then break end
      right.left, right, node = node, node, child
    else
      local child = node.right
      if child and key > child.key then
        node.right, child.left = child.left, node
        node, child = child, child.right
      end
      if not child then break end
      left.right, left, node = node, node, child
    end
  end
  left.right, right.left = node.left, node.right
  node.left, node.right, self.root = header.right, header.left, node
  return node
end

function Tree:insert(key, value)
  local node = { key = key, value = value, left = nil, right = nil }
  local root = self.root and self:splay(key)
  if root and root.key == key then
    return false
  elseif root and key < root.key then
    node.left, node.right, root.left = root.left, root, nil
  elseif root then
    node.left, node.right, root.right = root, root.right, nil
  end
  self.root = node
  return true
end

function Tree:removeNear(key)
  local root = self:splay(key)
  if root.left then
    self.root = root.left
    self:splay(root.key).right = root.right
  else
    self.root = root.right
  end
  return root
end

local function payload(depth, label)
  if depth == 0 then
    return { numbers = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 }, text = "leaf of " .. label }
  end
  return { left = payload(depth - 1, label), right = payload(depth - 1, label) }
end

local tree = setmetatable({}, Tree)
local function add()
  repeat
    local key = random()
  until tree:insert(key, payload(3, tostring(key)))
end

for _ = 1, SIZE do
  add()
end
local checksum = 0
for _ = 1, CHANGES do
  add()
  local gone = tree:removeNear(random())
  checksum = (checksum * 31 + gone.key + #gone.value.left.right.left.text) % 1000000007
end
print(checksum)
