-- Shortest paths with a binary heap, vectors with metatables, and a concordance of made-up words. In Lua 5.1.
local seed = 7
local function random(limit)
  seed = (seed * 1103 + 12345) % 65521
  return seed % limit + 1
end

local function push(heap, item)
  local at = #heap + 1
  while at > 1 and heap[math.floor(at / 2)].cost > item.cost do
    heap[at], at = heap[math.floor(at / 2)], math.floor(at / 2)
  end
  heap[at] = item
end

local function pop(heap)
  local top, last, at = heap[1], table.remove(heap), 1
  while at * 2 <= #heap do
    local child = at * 2
    if child < #heap and heap[child + 1].cost < heap[child].cost then child = child + 1 end
    if heap[child].cost >= last.cost then break end
    heap[at], at = heap[child], child
  end
  if #heap > 0 then heap[at] = last end
  return top
end

local function paths(nodes, sources)
  local edges, total = {}, 0
  for node = 1, nodes do
    edges[node] = {}
    for _ = 1, 4 do edges[node][random(nodes)] = random(50) end
  end
  for source = 1, sources do
    local done, heap = {}, { { node = source, cost = 0 } }
    while #heap > 0 do
      local item = pop(heap)
      if not done[item.node] then
        done[item.node], total = true, total + item.cost
        for to, cost in pairs(edges[item.node]) do push(heap, { node = to, cost = item.cost + cost }) end
      end
    end
  end
  return total
end

local Vector = {}
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
function Vector.__mul(a, factor) return vector(a.x * factor, a.y * factor) end

local function orbit(steps)
  local place, speed = vector(1, 0), vector(0, 1)
  for _ = 1, steps do
    speed = speed + place * (-0.001 / (place.x ^ 2 + place.y ^ 2) ^ 1.5)
    place = place + speed * 0.001
  end
  return string.format('%.3f', place.x)
end

local function concordance(lines)
  local found, words = {}, {}
  for line = 1, lines do
    local parts = {}
    for at = 1, 8 do parts[at] = string.char(96 + random(26), 96 + random(5)):rep(random(3)) end
    for word in table.concat(parts, ' '):upper():gmatch('%u+') do
      if not found[word] then found[word], words[#words + 1] = {}, word end
      table.insert(found[word], line)
    end
  end
  table.sort(words)
  return #words, words[1], #found[words[1]]
end

print(paths(1500, 6), orbit(25000), concordance(4000))
