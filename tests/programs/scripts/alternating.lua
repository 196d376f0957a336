-- Very short functions take turns at the same depth, each with a callee and a library call of its own.
local seconds, total, math = tonumber(arg[1]), 0, math
if arg[2] == "ffi" then
  require("ffi").cdef("double sin(double), exp(double), tan(double), acos(double), log(double);")
  math = require("ffi").C
end

local function red_leaf(x) local y = math.sin(x) return y end
local function green_leaf(x) local y = math.exp(1 / x) return y end
local function blue_leaf(x) total = total + math.tan(x) end
local function white_leaf(x) total = total + math.acos(1 / x) end
local function black_leaf(x) total = total + math.log(x) end

local function red(x) total = total + red_leaf(x) end
local function green(x) total = total + green_leaf(x) end
local function blue(x) blue_leaf(x) end
local function white(x) pcall(white_leaf, x) end
local function black(x) pcall(black_leaf, x) end

while os.clock() < seconds do
  for step = 1, 20000 do
    local x = step + 0.5
    red(x)
    green(x)
    blue(x)
    white(x)
    black(x)
  end
end
