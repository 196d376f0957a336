-- Each function is collected before the next is made, which then mostly gets its memory.
local bodies = {reads = "io.read()", runs = "os.execute('sleep 0.005')"}
local function run(name)
  local text = ("local function %s() local result = %s return result end local result = %s() return result")
  local result = (loadstring or load)(text:format(name, bodies[name], name), "=" .. name)()
  return result
end

repeat
  run("runs")
  collectgarbage()
  io.write("waiting\n")
  io.flush()
  local line = run("reads")
  collectgarbage()
until not line
