-- A mix of what scripts do: arithmetic, tables, strings, methods, closures and garbage. In Lua 5.1.
local seed = 12345
local function roll(sides)
  seed = seed * 16807 % 2147483647
  return seed % sides + 1
end

local function collatz(limit)
  local longest = 0
  for start = 1, limit do
    local n, steps = start, 0
    while n ~= 1 do
      n = n % 2 == 0 and n / 2 or 3 * n + 1
      steps = steps + 1
    end
    longest = math.max(longest, steps)
  end
  return longest
end

local Account = {}
Account.__index = Account
function Account:deposit(amount) self.balance = self.balance * 1.0001 + amount end
local function bank(days)
  local accounts = {}
  for _ = 1, days do
    local name = "client" .. roll(3000)
    accounts[name] = accounts[name] or setmetatable({ balance = 0.0 }, Account)
    accounts[name]:deposit(roll(100) / 4)
  end
  local balances = {}
  for _, account in pairs(accounts) do table.insert(balances, account.balance) end
  table.sort(balances, function(a, b) return a > b end)
  return math.floor(balances[1])
end

local function logs(count)
  local lines, bytes = {}, 0
  for i = 1, count do lines[i] = string.format("%d GET /page/%x status=%d", i, roll(9999), 100 * roll(5)) end
  for path, status in table.concat(lines, "\n"):gmatch("GET (%S+) status=(%d+)") do
    bytes = bytes + #path:upper():sub(2) + tonumber(status)
  end
  return bytes
end

local function permutations(items, size, visit)
  if size <= 1 then return visit(items) end
  for i = 1, size do
    items[i], items[size] = items[size], items[i]
    permutations(items, size - 1, visit)
    items[i], items[size] = items[size], items[i]
  end
end
local descents = 0
permutations({ 1, 2, 3, 4, 5, 6, 7, 8, 9 }, 9, function(items)
  local pair = { items[1], items[2] }
  if pair[1] > pair[2] then descents = descents + 1 end
end)

local bytes = 0
for _ = 1, 80 do bytes = bytes + logs(1000) end
print(collatz(60000), bank(700000), bytes, descents)
