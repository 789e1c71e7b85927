-- smooth_warming_up.
--
-- The next call may go at `free`. Each unit adds `gain` to a warmth of up to 1, and idleness takes it
-- away over `warmup`. The last call's turn came at `began`, and its `serial` tells a refund whether it
-- is still the last.
function primitives.warm_up(interval, closed, warmup, gain, steepness, surcharges)
  local free, warmth, began, serial

  local function surcharge()
    return surcharges * max(0, 1 - warmth * steepness) ^ 2
  end

  local function pay(cost)
    local before = surcharge()
    warmth = min(1, warmth + cost * gain)
    free, is_changed = began + (cost * interval + (before - surcharge())), true
  end

  local function load(record, at, age)
    free, warmth, began, serial = -NEVER, 0, 0, 0
    if record then
      free, warmth, began, serial, at = unpack_at('<dddd', record, at)
      free, began = free - age, began - age
    end
    return at
  end

  local function ready()
    return closed == 1 and NEVER or ceil(free)
  end

  local function take(cost, instant)
    local at = instant > 0 and instant - 1 or instant
    if free <= at then free, warmth = at - HAIR, max(0, warmth - (at - ceil(free)) / warmup) end
    local was = warmth
    began, serial = free, max(serial + 1, real)
    pay(cost)
    return serial, was, 0
  end

  local function settle(_, real_cost, its_serial, was)
    if its_serial ~= serial or closed == 1 then return end
    local kept_free, kept_warmth = free, warmth
    warmth = was
    pay(real_cost)
    if free >= kept_free then free, warmth = kept_free, kept_warmth end
  end

  local function report()
    return ready() <= 0 and 1 or 0, ceil(free)
  end

  local function save()
    return free + warmth * warmup, pack('<dddd', free, warmth, began, serial)
  end

  return load, ready, take, settle, report, save
end
