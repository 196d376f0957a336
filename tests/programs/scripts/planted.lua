-- Computes in each kind of function for the given CPU seconds. Each line of input makes it do so again.
local seconds = tonumber(arg[1])

local function spin()
  local stop, total = os.clock() + seconds, 0
  repeat for step = 1, 50000 do total = (total + step) * 0.5 end until os.clock() > stop
end

function global_function() spin() end
local function local_function() spin() end
local function varying(...) spin() end

local function passes_on() return local_function() end

Game = {}
function Game.update() spin() end

local Enemy = {}
Enemy.__index = Enemy
function Enemy:think() spin() end

function Enemy.__add(a, b) spin() end

local function protected() spin() end
local function compare(a, b) spin() return a < b end

local function in_coroutine() spin() end
local function body()
  coroutine.yield()
  in_coroutine()
end

local function inlined(x)
  if x < 0 then return 0 end
  local y = math.sin(x)
  if y > 2 then return 0 end
  return y
end

local function hot_loop()
  local stop, total = os.clock() + seconds, 0
  repeat for step = 1, 50000 do total = total + inlined(step) end until os.clock() > stop
  return total
end

local function after_yield() coroutine.yield() spin() end
local function yielding() pcall(after_yield) end

local function descend(depth)
  if depth == 0 then spin() else descend(depth - 1) end
end

local function sweep()
  local world = {}
  for i = 1, 50000 do world[i] = {i} end
  local stop = os.clock() + seconds
  repeat collectgarbage() until os.clock() > stop
end

local function litter()
  local stop, kept = os.clock() + 2 * seconds, {}
  repeat for i = 1, 20000 do kept[i] = {i, {}} end until os.clock() > stop
end

local function await_input()
  io.write("waiting\n")
  io.flush()
  local line = io.read()
  return line
end

repeat
  _G["global" .. "_function"]()
  local_function()
  passes_on()
  varying(1, 2, 3)
  Game.update() -- (calls Game.update)
  setmetatable({}, Enemy):think()
  local _ = setmetatable({}, Enemy) + 1
  pcall(protected)
  table.sort({2, 1}, compare)
  ;({function() spin() end})[1]() -- (has no name)
  local thread = coroutine.create(body)
  coroutine.resume(thread)
  coroutine.resume(thread)
  if jit or _VERSION ~= "Lua 5.1" then
    local resume = coroutine.wrap(yielding)
    resume()
    resume()
  end
  hot_loop()
  descend(100)
  sweep()
  litter()
until not await_input()
