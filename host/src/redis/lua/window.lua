-- sliding_window, sliding_log, sliding_counter, and fixed_window as a counter of one bucket.
--
-- A period has `span` ticks. A call counts from its own, or if it `rounds_up` from the next.
-- Each bucket in use is an entry: the tick of its latest call, and its count. The newest is `last`
-- and `newest`. The older ones stay packed, and are read only as far as is needed.
--
-- A window of many buckets has an `annex`: a key of its own for all but its oldest entries and its
-- latest, which is read only when a call gets that far. One folded entry stands for them meanwhile.
-- If the annex is lost, that frees them late.
function primitives.window(period, span, rounds_up, buckets, limit, annex)
  local ENTRY, SIZE, MOST, FOLDED = '<I2I6', 8, 2 ^ 46, 2 ^ 47
  local FRONT, LONGEST = 16 * SIZE, 40 * SIZE
  local used, last, newest, older, stamp
  local known_now, known_nanos, current, began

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

  local function annex_key()
    return keys[request_keys_at] .. ':' .. annex
  end

  local function unfold(at)
    local key, tick, count = annex_key(), entry(at)
    local entries = values[key] or redis.call('MGET', key)[1] or pack(ENTRY, tick % 65536, count - FOLDED)
    older = older:sub(1, at - 1) .. entries .. older:sub(at + SIZE)
  end

  -- An entry, for one who reads from the oldest on.
  local function visit(at)
    local tick, count = entry(at)
    if count < FOLDED then return tick, count end
    unfold(at)
    return entry(at)
  end

  local function fold()
    local rest = used - newest
    for at = 1, FRONT, SIZE do
      rest = rest - select(2, visit(at))
    end
    visit(FRONT + 1)
    local tick = entry(#older - SIZE + 1)
    write(annex_key(), older:sub(FRONT + 1), max(0, free_at(tick)) / 1e6 + grace)
    older = older:sub(1, FRONT) .. pack(ENTRY, tick % 65536, FOLDED + rest)
  end

  local function load(record, at)
    used, last, newest, older, stamp = 0, -NEVER, 0, '', nil
    if record then used, last, newest, older, at = unpack_at('<dddI2c0', record, at) end
    return at
  end

  -- A refund or a pause drops nothing, so a clock that then goes back finds it all still counted.
  local function catch_up()
    if now ~= known_now or nanos ~= known_nanos then
      known_now, known_nanos, current, began = now, nanos, tick_now(period, span)
    end
    local length, expired, kept = #older, current - span, 1
    stamp = began < 0 and current + rounds_up or current
    if last <= expired then used, last, newest, older = 0, current, 0, '' end
    while kept < #older do
      local tick, count = visit(kept)
      if tick > expired then break end
      used, kept = used - count, kept + SIZE
    end
    -- What has been unfolded is saved even by a refusal, or the next would unfold it again.
    if #older > length then is_changed = true end
    if kept > 1 then older = older:sub(kept) end
  end

  local function ready(cost)
    catch_up()
    if max(cost, 1) > limit then return NEVER end
    local excess = used + cost - limit
    if excess <= 0 then return 0 end
    local at = 1
    while at < #older do
      local tick, count = visit(at)
      excess, at = excess - count, at + SIZE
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
      if tick < granted then return end
      if count >= FOLDED then
        unfold(at)
        return settle(cost, real_cost, granted)
      elseif bucket_of(tick) == bucket then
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
    if annex > 0 and #older > LONGEST then fold() end
    return used > 0 and free_at(last) or 0, pack('<dddI2', used, last, newest, #older), older
  end

  return load, ready, take, settle, report, save
end
