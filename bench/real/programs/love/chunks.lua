local function build_chunk()
  local height = 0
  for i = 1, 2500000 do height = height + math.sin(i) end
  return height
end

while love.thread.getChannel("wanted"):demand() do
  love.thread.getChannel("built"):push(build_chunk())
end
