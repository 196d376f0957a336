-- Takes a number of rounds. Each spends about 1 ms in heavy, medium and light, as 60, 30 and 10 %.
-- Prints the seconds that they took, and the three shares.
local clock = os.clock

local function mix(total, step)
  return (total * 31 + step) % 1009.5
end

local function heavy(steps)
  local total = 0
  for step = 1, steps do
    total = (total * 7 + step) % 977.5
    if step % 8 == 0 then total = mix(total, step) end
  end
  return total
end

local function medium(steps)
  local total = 0
  for step = 1, steps do
    total = (total * 7 + step) % 977.5
    if step % 8 == 0 then total = mix(total, step) end
  end
  return total
end

local function light(steps)
  local total = 0
  for step = 1, steps do
    total = (total * 7 + step) % 977.5
    if step % 8 == 0 then total = mix(total, step) end
  end
  return total
end

-- A fixed number of steps keeps runs comparable. LuaJIT takes them several times as fast.
local tenth = jit and 8000 or 3000
local spent = {0, 0, 0}
local start = clock()
for round = 1, tonumber(arg[1]) do
  local steps = tenth + round * 7919 % 1001 - 500 -- rounds of one length would keep step with the sampler
  local first = clock()
  heavy(6 * steps)
  local second = clock()
  medium(3 * steps)
  local third = clock()
  light(steps)
  spent[1], spent[2], spent[3] = spent[1] + second - first, spent[2] + third - second, spent[3] + clock() - third
end
local percent = 100 / (spent[1] + spent[2] + spent[3])
print(("%.4f %.2f %.2f %.2f"):format(clock() - start, spent[1] * percent, spent[2] * percent, spent[3] * percent))
