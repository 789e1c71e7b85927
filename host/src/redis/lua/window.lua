-- sliding_window, sliding_log, sliding_counter, and fixed_window as a counter of one bucket.
--
-- A period of some microseconds has `span` ticks, of which `ticks` pass in `length` nanoseconds.
-- Each bucket in use is an entry: the tick of its latest call, and its count. The newest is `last`
-- and `newest`. The older ones stay packed, and are read only as far as is needed.
function primitives.window(period, span, ticks, length, lead, buckets, limit)
  local ENTRY, SIZE, MOST = '<I2I6', 8, 2 ^ 46
  local used, last, newest, older
  local first_tick, phase

  local function tick_at(instant)
    return first_tick + floor((phase + instant) * ticks / length)
  end

  local function free_at(tick)
    return ceil((tick + span - first_tick) * length / ticks) - phase
  end

  local function bucket_of(tick)
    return tick - tick % span + floor(tick % span * buckets / span)
  end

  -- An entry keeps only the low bits of its tick.
  local function entry(at)
    local low, count = unpack_at(ENTRY, older, at)
    return last - (last - low) % 65536, count
  end

  local function load(record, at)
    first_tick, phase = laps(period)
    first_tick, last = first_tick * span, -NEVER
    if record then used, last, newest, older, at = unpack_at('<dddI2c0', record, at) end
    local expired = tick_at(0) - span
    if last <= expired then
      used, last, newest, older = 0, -NEVER, 0, ''
    end
    local kept = 1
    while kept < #older do
      local tick, count = entry(kept)
      if tick > expired then break end
      used, kept = used - count, kept + SIZE
    end
    if kept > 1 then older = older:sub(kept) end
    return at
  end

  local function ready(cost)
    if max(cost, 1) > limit then return NEVER end
    local excess = used + cost - limit
    if excess <= 0 then return 0 end
    for at = 1, #older, SIZE do
      local tick, count = entry(at)
      excess = excess - count
      if excess <= 0 then return free_at(tick) end
    end
    return free_at(last)
  end

  local function take(cost)
    local stamp = max(tick_at(lead), last)
    if newest > 0 and stamp ~= last and bucket_of(stamp) ~= bucket_of(last) then
      older, newest = older .. pack(ENTRY, last % 65536, newest), 0
    end
    cost = min(cost, MOST - used)
    used, last, newest, is_changed = used + cost, stamp, newest + cost, true
    return stamp, 0, 0
  end

  local function settle(cost, real_cost, granted)
    if last < granted or last >= granted + span or used == MOST then return end
    local units, bucket = cost - real_cost, bucket_of(granted)
    if bucket == bucket_of(last) then
      units = min(units, newest)
      used, newest, is_changed = used - units, newest - units, true
      return
    end
    for at = #older - SIZE + 1, 1, -SIZE do
      local tick, count = entry(at)
      if bucket_of(tick) == bucket then
        local rest = units < count and pack(ENTRY, tick % 65536, count - units) or ''
        older = older:sub(1, at - 1) .. rest .. older:sub(at + SIZE)
        used, is_changed = used - min(units, count), true
        return
      end
    end
  end

  local function report()
    if used == 0 then return limit, 0 end
    return limit - used, free_at(newest > 0 and last or entry(#older - SIZE + 1))
  end

  local function save()
    return pack('<dddI2', used, last, newest, #older) .. older, free_at(last)
  end

  return load, ready, take, settle, report, save
end
