-- Shortest paths with a heap, a pipeline of coroutines, a planet simulation, and a serializer.
local function push(heap, item)
  local at = #heap + 1
  while at > 1 and heap[at // 2].cost > item.cost do heap[at] = heap[at // 2]; at = at // 2 end
  heap[at] = item
end
local function pop(heap)
  local top, last = heap[1], table.remove(heap)
  local at, size = 1, #heap
  while at * 2 <= size do
    local child = at * 2
    if child < size and heap[child + 1].cost < heap[child].cost then child = child + 1 end
    if heap[child].cost >= last.cost then break end
    heap[at], at = heap[child], child
  end
  if size > 0 then heap[at] = last end
  return top
end
local function farthest(nodes)
  local settled, heap, cost = {}, { { node = 1, cost = 0 } }, 0
  while #heap > 0 do
    local item = pop(heap)
    if not settled[item.node] then
      settled[item.node], cost = true, item.cost
      for edge = 1, 4 do
        push(heap, { node = (item.node * (edge * 2 + 1) + edge) % nodes + 1, cost = cost + (item.node ~ edge * 77) % 19 })
      end
    end
  end
  return cost
end

local function stage(source, change)
  return coroutine.wrap(function()
    for value in source do coroutine.yield(change(value)) end
  end)
end
local function pipeline(count)
  local at, total = 0, 0
  local numbers = function() at = at + 1; return at <= count and at or nil end
  for value in stage(stage(numbers, function(n) return n * n & 0xffff end), function(n) return n >> 3 end) do
    total = total + value
  end
  return total
end

local function orbit(steps)
  local planets = {}
  for i = 1, 6 do planets[i] = { x = i, y = i * i / 7, dx = 0.0, dy = 1 / i, mass = 7 - i } end
  for _ = 1, steps do
    for i, a in ipairs(planets) do
      for j = i + 1, #planets do
        local b = planets[j]
        local x, y = a.x - b.x, a.y - b.y
        local pull = 0.001 / math.sqrt(x * x + y * y + 0.1) ^ 3
        a.dx, a.dy = a.dx - x * b.mass * pull, a.dy - y * b.mass * pull
        b.dx, b.dy = b.dx + x * a.mass * pull, b.dy + y * a.mass * pull
      end
      a.x, a.y = a.x + a.dx * 0.001, a.y + a.dy * 0.001
    end
  end
  return string.format("%.3f", planets[1].x)
end

local function serialize(value, out)
  if type(value) ~= "table" then out[#out + 1] = type(value) == "string" and ("%q"):format(value) or tostring(value); return out end
  out[#out + 1] = "{"
  for _, item in ipairs(value) do serialize(item, out)[#out + 1] = "," end
  out[#out + 1] = "}"
  return out
end
local rows = {}
for i = 1, 20000 do rows[i] = { i, ("row"):rep(i % 4), { i % 2 == 0, i * 3 } } end
local text = table.concat(serialize(rows, {}))

print(farthest(30000), pipeline(300000), orbit(25000), #load("return " .. text)())
