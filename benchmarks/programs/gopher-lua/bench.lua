-- Other routines than the training's: a cellular automaton, edit distances, and a tokenizer that builds a tree. In Lua 5.1.
local function life(size, generations)
  local grid = {}
  for y = 1, size do
    grid[y] = {}
    for x = 1, size do grid[y][x] = (x * y + math.floor(x / 3)) % 3 == 0 and 1 or 0 end
  end
  local alive = 0
  for _ = 1, generations do
    local following = {}
    for y = 1, size do
      local above, row, below, new = grid[(y - 2) % size + 1], grid[y], grid[y % size + 1], {}
      for x = 1, size do
        local left, right = (x - 2) % size + 1, x % size + 1
        local near = above[left] + above[x] + above[right] + row[left] + row[right] + below[left] + below[x] + below[right]
        new[x] = (near == 3 or near == 2 and row[x] == 1) and 1 or 0
        alive = alive + new[x]
      end
      following[y] = new
    end
    grid = following
  end
  return alive
end

local function distance(a, b)
  local previous = {}
  for j = 0, #b do previous[j] = j end
  for i = 1, #a do
    local current = { [0] = i }
    for j = 1, #b do
      current[j] = math.min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
    end
    previous = current
  end
  return previous[#b]
end

local function expression(depth)
  if depth == 0 then return "x" .. depth end
  return "(f" .. depth .. " " .. expression(depth - 1) .. " " .. depth * 37 .. " " .. expression(depth - 1) .. ")"
end
local function parse(text)
  local open = { {} }
  for token in text:gsub("[()]", " %0 "):gmatch("%S+") do
    if token == "(" then open[#open + 1] = {}
    else
      local item = token == ")" and table.remove(open) or { atom = tonumber(token) or token }
      table.insert(open[#open], item)
    end
  end
  return #open[1][1]
end

local edits, parts = 0, 0
for i = 1, 1000 do edits = edits + distance(tostring(i ^ 3.3) .. "kitten", "sitting" .. i * 7919 * i) end
parts = parts + parse(expression(10))
print(life(100, 70), edits, parts)
