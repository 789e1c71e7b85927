-- What the primitives share. This file, the primitives and serve.lua are joined into one script.
--
-- Lua's numbers have 53 bits, too few for nanoseconds since 1970. So an instant is always counted in
-- nanoseconds from now, and a record's instants are moved back by its age as it is loaded.
--
-- A primitive is a function of a part's parameters, which plan.rs works out. It holds the state of
-- one key at a time, and returns:
--
--   load(record, at, age)      reads its state, or with no record starts afresh; returns where it ends
--   ready(cost)                the instant from which the cost fits
--   take(cost, instant)        charges it; returns a mark of three numbers
--   settle(cost, real, mark)   gives back what is still counted of the difference
--   report()                   how many units are left, and when all are free
--   save()                     its state, and for how long that matters

local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local pack, unpack_at = struct.pack, struct.unpack

local NEVER = math.huge

-- Rounding errors are far below this part of a nanosecond, so an instant that is whole stays whole.
local HAIR = 2 ^ -10

-- The server's time in microseconds, and the request's: microseconds, and nanoseconds after that.
local real, now, nanos

local request_keys_at, is_changed
local values, writes = {}, {}

local function from_now(microseconds, nanoseconds)
  return (microseconds - now) * 1000 + nanoseconds - nanos
end

-- How many whole periods of some microseconds have passed, and the nanoseconds since the last.
local function laps(period)
  local lap = floor(now / period)
  return lap, (now - lap * period) * 1000 + nanos
end

-- Nothing is written until every request has been served, and then each key once.
local function write(key, value, milliseconds)
  values[key], writes[key] = value, ceil(min(milliseconds, 3e12))
end

local primitives = {}
