-- Plants the hitches named on the command line in turn. "uneven", "bursts" and "steady" are patterns instead.
local now, graphics = love.timer.getTime, love.graphics
local truth = assert(io.open("truth.txt", "a"))
local pixels, fog

function find_path()
  local stop = now() + 0.045
  repeat for i = 1, 20000 do Cost = ((Cost or 0) + i) % 1009.5 end until now() > stop
end

function update_ai()
  local stop = now() + 0.045
  repeat for i = 1, 20000 do Mood = ((Mood or 0) * 3 + i) % 977.5 end until now() > stop
end

function load_level()
  love.image.newImageData("level3.png"):release()
end

function await_chunk()
  love.thread.getChannel("wanted"):push(true)
  love.thread.getChannel("built"):demand()
end

local function shade(shader, width, height)
  graphics.setShader(shader)
  graphics.rectangle("fill", 0, 0, width, height)
  graphics.setShader()
end

local function new_shader(body)
  return graphics.newShader("vec4 effect(vec4 tint, Image image, vec2 uv, vec2 at) {" .. body .. "}")
end

function draw_water()
  for wave = 1, 2 do
    shade(new_shader(("return vec4(sin(at.x * %f), cos(at.y), 0, 1);"):format(now() % 1000 + wave)), 8, 8)
  end
end

function show_map()
  for _ = 1, 2 do graphics.newImage(pixels):release() end
end

function draw_fog()
  shade(fog, 160, 120)
end

local function prepare(name)
  if name == "show_map" then
    pixels = love.image.newImageData(4096, 2048)
  elseif name == "draw_fog" then
    fog = new_shader("float a = at.x; for (int i = 0; i < 900; i++) a = sin(a) + cos(a * at.y); return vec4(a);")
    shade(fog, 2, 2)
  elseif name == "await_chunk" then
    love.thread.newThread("chunks.lua"):start()
  end
end

local function choose(names, frame)
  if names[1] == "uneven" then return frame % 2 == 0 and "update_ai", 80 end
  if names[1] == "bursts" then return frame % 60 >= 30 and frame % 60 < 50 and "find_path", 185 end
  if names[1] == "steady" then return nil, 190 end
  return frame >= 20 and frame % 10 == 0 and names[(frame / 10 - 2) % #names + 1], 19 + 30 * #names
end

function love.run()
  local names, frame = love.arg.parseGameArguments(arg), 0
  for _, name in ipairs(names) do prepare(name) end
  graphics.present()
  return function()
    local start = now()
    frame = frame + 1
    local name, last_frame = choose(names, frame)
    love.event.pump()
    graphics.clear()
    for i = 1, 20 do graphics.rectangle("fill", (i * 7 + frame) % 150, i * 5, 8, 8) end
    if name then _G[name]() end
    love.timer.sleep(math.max(0, start + 1 / 60 - now()))
    graphics.present()
    if name then truth:write(("%s %.0f %.0f\n"):format(name, start * 1e9, now() * 1e9)) end
    if frame == last_frame then
      truth:close()
      love.thread.getChannel("wanted"):push(false)
      return 0
    end
  end
end
