-- What the primitives share. This file, the primitives and serve.lua are joined into one script,
-- which returns the function that serves a batch.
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
--   save()                     for how long its state matters, and that state in one or two pieces

local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local pack, unpack_at, concat, pcall = struct.pack, struct.unpack, table.concat, pcall

local NEVER = math.huge

-- Whole numbers below this are exact. A debt beyond it has lost count, and is not refunded.
local WHOLE = 2 ^ 53

-- Rounding errors are far below this part of a nanosecond, so an instant that is whole stays whole.
local HAIR = 2 ^ -10

-- The server's time in microseconds, and the request's: microseconds, and nanoseconds after that.
local real, now, nanos

-- The batch's keys, what they hold, and for how many milliseconds each that is to be written will live.
local keys, values, writes

-- Where the request's record is in the keys, whether to save it, and how long it outlives its use.
local request_keys_at, is_changed, grace

local function from_now(microseconds, nanoseconds)
  return (microseconds - now) * 1000 + nanoseconds - nanos
end

-- Each `period` of microseconds since the clock's zero has `span` ticks. This is when one begins.
local function tick_begins(tick, period, span)
  local part, rest = tick % span, period % span
  local microseconds = (tick - part) / span * period + (period - rest) / span * part
  return from_now(microseconds, ceil(rest * part * 1000 / span))
end

-- The tick that it is now, and when that began.
local function tick_now(period, span)
  -- This is never too early, and seldom too late.
  local guess = floor((now + 3) / period * span)
  for back = 0, 5 do
    local began = tick_begins(guess - back, period, span)
    if began <= 0 then return guess - back, began end
  end
end

-- Nothing is written until every request has been served, and then each key once.
local function write(key, value, milliseconds)
  values[key], writes[key] = value, milliseconds
end

local primitives = {}
