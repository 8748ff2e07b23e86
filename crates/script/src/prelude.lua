-- Turns Lua's globals into the environment that scripts see, and returns the way into a script.
local natives, is_for_functions = ...
local checkpoint, is_killed, unwrap = natives.checkpoint, natives.is_killed, natives.unwrap
local compile, note_line = natives.compile, natives.note_line
local error, next, select, tonumber, type = error, next, select, tonumber, type
local pairs, pcall, unpack, xpcall = pairs, pcall, unpack, xpcall
local collectgarbage, rawget, rawset, setmetatable = collectgarbage, rawget, rawset, setmetatable
local concat, insert, gsub = table.concat, table.insert, string.gsub

local globals = { os = { clock = os.clock } }
for name in ([[
  _VERSION assert error gcinfo getmetatable ipairs next rawequal select tonumber tostring type
  coroutine math string table bit cjson cmsgpack redis struct
]]):gmatch("%S+") do
  globals[name] = _G[name]
end

if is_for_functions then
  redis.replicate_commands, redis.breakpoint, redis.debug = nil, nil, nil
end

-- Read-only tables. Each is an empty view, so that every assignment reaches `__newindex`.

local READ_ONLY = "Attempt to modify a readonly table"
local contents = {}

local function refuse()
  error(READ_ONLY, 2)
end

local function read_only(content, shown_metatable)
  local metatable = { __index = content, __newindex = refuse, __metatable = shown_metatable or false }
  local view = setmetatable({}, metatable)
  contents[view] = content
  return view, metatable
end

function globals.rawset(t, ...)
  if contents[t] then error(READ_ONLY, 0) end
  return rawset(t, ...)
end

function globals.setmetatable(t, ...)
  if contents[t] then error(READ_ONLY, 0) end
  return setmetatable(t, ...)
end

function table.insert(t, ...)
  if contents[t] then error(READ_ONLY, 0) end
  return insert(t, ...)
end

function globals.rawget(t, ...)
  return rawget(contents[t] or t, ...)
end

function globals.pairs(t)
  local content = contents[t]
  if not content then return pairs(t) end
  local copy = {}
  for key, value in next, content do copy[key] = value end
  return pairs(copy)
end

-- The collector's settings would outlast the script.
function globals.collectgarbage(option, ...)
  if option == "stop" or option == "restart" or option == "setpause" or option == "setstepmul" then
    return 0
  end
  checkpoint()
  return collectgarbage(option, ...)
end

-- Catching errors. Each way passes a checkpoint, which raises again if the script was killed.

local function caught(ok, ...)
  if ok then return ok, ... end
  checkpoint()
  return ok, unwrap((...))
end

local function caught_as_text(ok, ...)
  if ok then return ok, ... end
  local _, raised = caught(ok, ...)
  local text = type(raised) == "table" and rawget(raised, "err")
  return ok, type(text) == "string" and text or raised
end

function globals.pcall(...)
  return caught_as_text(pcall(...))
end

function globals.xpcall(body, handler)
  return caught(xpcall(body, function(raised)
    -- A kill is raised inside the instruction hook, where nothing could stop a handler.
    if is_killed() then return raised end
    return handler(unwrap(raised))
  end))
end

local resume = coroutine.resume
function coroutine.resume(...)
  return caught(resume(...))
end

-- Each coroutine counts its instructions from zero, so short ones would never reach the hook.
for _, name in pairs({ "create", "wrap" }) do
  local create = coroutine[name]
  coroutine[name] = function(...)
    checkpoint()
    return create(...)
  end
end

-- Loading code, from text only.

function globals.loadstring(code, name)
  checkpoint()
  return compile(code, name or code)
end

function globals.load(read, name)
  local pieces = {}
  for piece in function() return (read()) end do
    if piece == "" then break end
    pieces[#pieces + 1] = piece
  end
  return globals.loadstring(concat(pieces), name or "=(load)")
end

-- Inputs on which Lua 5.1's own library overflows an integer or the C stack.

local MAX_INDEX, MAX_RESULTS, MAX_PATTERN_DEPTH = 2 ^ 31 - 1, 8000, 10000

function globals.unpack(t, first, last)
  if not (first or last) then return unpack(t) end
  local from, to = tonumber(first) or 1, tonumber(last) or type(t) == "table" and #t or 0
  if from > to then return end
  if not (to - from < MAX_RESULTS and from >= -MAX_INDEX - 1 and to <= MAX_INDEX) then
    error("too many results to unpack", 2)
  end
  return unpack(t, first, last)
end

local function check_depth(pattern)
  if select(2, gsub(pattern, "[?*+()-]", "")) > MAX_PATTERN_DEPTH then
    error("pattern too complex", 3)
  end
end

local find, match, gmatch = string.find, string.match, string.gmatch

local function is_long(pattern)
  return type(pattern) == "string" and #pattern > MAX_PATTERN_DEPTH
end

function string.find(text, pattern, start, is_plain)
  if not is_plain and is_long(pattern) then check_depth(pattern) end
  return find(text, pattern, start, is_plain)
end

function string.match(text, pattern, start)
  if is_long(pattern) then check_depth(pattern) end
  return match(text, pattern, start)
end

function string.gmatch(text, pattern)
  if is_long(pattern) then check_depth(pattern) end
  return gmatch(text, pattern)
end
string.gfind = string.gmatch

function string.gsub(text, pattern, replacement, most)
  if is_long(pattern) then check_depth(pattern) end
  return gsub(text, pattern, replacement, most)
end

-- Sealing.

for name, value in pairs(globals) do
  if type(value) == "table" then globals[name] = read_only(value) end
end
getmetatable("").__metatable = read_only({ __index = globals.string })

local strict = {
  __index = function(_, name)
    if type(name) ~= "string" and type(name) ~= "number" then
      error("Second argument to luaProtectedTableError must be a string or number", 2)
    end
    error("Script attempted to access nonexistent global variable '" .. name .. "'", 2)
  end,
}
local environment, environment_metatable = read_only(setmetatable(globals, strict), (read_only({})))
globals._G = environment

-- A library's top level sees only these.
local for_loading = { register_function = natives.register_function }
for name in ("log LOG_DEBUG LOG_VERBOSE LOG_NOTICE LOG_WARNING REDIS_VERSION REDIS_VERSION_NUM"):gmatch("%S+") do
  for_loading[name] = redis[name]
end
local loading_globals = setmetatable({ redis = (read_only(setmetatable(for_loading, strict))) }, strict)

local functions = {}

local function on_error(raised)
  note_line()
  return raised
end

local function bind(keys, arguments)
  globals.KEYS, globals.ARGV = keys, arguments
end

-- Without keys and arguments, the last run's tables have been filled again.
local function enter(slot, _, keys, arguments)
  if keys then bind(keys, arguments) end
  return xpcall(functions[slot], on_error)
end

-- A function takes the two tables as arguments, which Lua 5.1's `xpcall` cannot pass on.
if is_for_functions then
  local slot, index, keys, arguments

  local function invoke()
    return functions[slot][index](keys, arguments)
  end

  function bind(new_keys, new_arguments)
    keys, arguments = new_keys, new_arguments
  end

  function enter(new_slot, new_index, new_keys, new_arguments)
    slot, index = new_slot, new_index
    if new_keys then keys, arguments = new_keys, new_arguments end
    return xpcall(invoke, on_error)
  end
end

local function load_library(top_level)
  return xpcall(top_level, on_error)
end

return environment, bind, enter, functions, load_library, environment_metatable, loading_globals
