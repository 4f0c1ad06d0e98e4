-- For wrk: paths of four shapes, in which an id hardly ever repeats.
local paths = { "/users/%d", "/users/%d/orders/%d", "/files/%08x-%08x", "/accounts/user%d@example.invalid" }
local function id() return math.random(2 ^ 30) end

math.randomseed(os.time())
function request() return wrk.format("GET", paths[math.random(#paths)]:format(id(), id())) end
