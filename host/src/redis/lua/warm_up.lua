-- smooth_warming_up.
--
-- The next call may go at `free`. Each unit adds `gain` to a warmth of up to 1, and idleness takes it
-- away over `warmup`. The `serial` tells a refund whether a later call has gone.
function primitives.warm_up(interval, closed, warmup, gain, steepness, surcharges)
  local free, warmth, serial

  local function surcharge()
    return surcharges * max(0, 1 - warmth * steepness) ^ 2
  end

  local function due()
    return ceil(free - HAIR)
  end

  local function pay(cost)
    local before, began = surcharge(), free
    warmth = min(1, warmth + cost * gain)
    free, is_changed = free + cost * interval + before - surcharge(), true
    return free - began
  end

  local function load(record, at, age)
    free, warmth, serial = -NEVER, 0, 0
    if record then
      free, warmth, serial, at = unpack_at('<ddd', record, at)
      free = free - age
    end
    return at
  end

  local function ready()
    return closed == 1 and NEVER or due()
  end

  local function take(cost, instant)
    local at = instant > 0 and instant - 1 or instant
    if due() <= at then free, warmth = at, max(0, warmth - (at - due()) / warmup) end
    local was = warmth
    serial = max(serial + 1, real)
    return serial, pay(cost), was
  end

  local function settle(_, real_cost, its_serial, paid, was)
    if its_serial ~= serial or closed == 1 then return end
    local kept_free, kept_warmth = free, warmth
    free, warmth = free - paid, was
    if pay(real_cost) >= paid then free, warmth = kept_free, kept_warmth end
  end

  local function report()
    return ready() <= 0 and 1 or 0, due()
  end

  local function save()
    return pack('<ddd', free, warmth, serial), free + warmth * warmup
  end

  return load, ready, take, settle, report, save
end
