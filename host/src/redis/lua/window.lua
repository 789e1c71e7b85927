-- sliding_window, sliding_log, sliding_counter, and fixed_window as a counter of one bucket.
--
-- A period has `span` ticks. A call counts from its own, or if it `rounds_up` from the next.
-- Each bucket in use is an entry: the tick of its latest call, and its count. The newest is `last`
-- and `newest`. The older ones stay packed, and are read only as far as is needed.
function primitives.window(period, span, rounds_up, buckets, limit)
  local ENTRY, SIZE, MOST = '<I2I6', 8, 2 ^ 46
  local used, last, newest, older, stamp

  local function free_at(tick)
    return tick_begins(tick + span, period, span)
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
    used, last, newest, older, stamp = 0, -NEVER, 0, '', nil
    if record then used, last, newest, older, at = unpack_at('<dddI2c0', record, at) end
    return at
  end

  -- A refund or a pause drops nothing, so a clock that then goes back finds it all still counted.
  local function catch_up()
    local current, began = tick_now(period, span)
    local expired, kept = current - span, 1
    stamp = began < 0 and current + rounds_up or current
    if last <= expired then used, last, newest, older = 0, current, 0, '' end
    while kept < #older do
      local tick, count = entry(kept)
      if tick > expired then break end
      used, kept = used - count, kept + SIZE
    end
    if kept > 1 then older = older:sub(kept) end
  end

  local function ready(cost)
    catch_up()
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
    if not stamp then catch_up() end
    if stamp > last then
      if newest > 0 and bucket_of(stamp) ~= bucket_of(last) then
        older, newest = older .. pack(ENTRY, last % 65536, newest), 0
      end
      last = stamp
    end
    -- A cost that cannot all be counted is not refunded.
    local granted = last
    if cost > MOST - used then cost, granted = MOST - used, NEVER end
    used, newest, is_changed = used + cost, newest + cost, true
    return granted, 0, 0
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
    return used > 0 and free_at(last) or 0, pack('<dddI2', used, last, newest, #older), older
  end

  return load, ready, take, settle, report, save
end
