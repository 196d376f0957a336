-- For embed_lua.c.
local function find_path()
  local stop, total = os.clock() + 0.02, 0
  repeat for step = 1, 50000 do total = (total + step) * 0.5 end until os.clock() > stop
end

local function litter()
  local stop, kept = os.clock() + 0.02, {}
  repeat for i = 1, 5000 do kept[i] = {i, {}} end until os.clock() > stop
end

local function rest()
  host_sleep(20000)
end

function update()
  find_path()
  litter()
  rest()
end
