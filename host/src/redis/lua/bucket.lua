-- token_bucket, leaky_bucket and smooth_bursty.
--
-- The bucket was full at `anchor`, and `taken` tokens have gone since. Both are whole numbers as a
-- rule, so nothing is rounded from one call to the next. `count` tokens drain in `period` nanoseconds.
--
-- The level is all that has ever drained, across changes of rate: in tokens, or if `timed` in
-- nanoseconds, of which a token has `weight`. Each change starts an era, and a key from an earlier one
-- is placed by its cursor: the level at which it will have drained.
function primitives.bucket(count, period, burst, slack, prepaid, closed, timed, weight, base, since_us, since_ns, era, birth)
  local anchor, taken, booked, since

  local function level(instant)
    return base + (instant - since) * count / period * weight
  end

  -- A high level has few bits left for one token. What they may have lost counts against the key.
  local function at_most(high)
    return high + max(0, high * 2 ^ -50 - weight * 2 ^ -28)
  end

  local function drains(tokens)
    if count == 0 then return tokens > 0 and NEVER or anchor end
    return anchor + ceil(tokens * period / count - HAIR)
  end

  local function load(record, at, age)
    since = from_now(since_us, since_ns)
    if not record then
      anchor, taken, booked = 0, 0, 0
      if base < 0 then anchor, taken = since, -base / weight end
      return at
    end
    local its_era, cursor
    anchor, taken, booked, its_era, cursor, at = unpack_at('<ddddd', record, at)
    anchor, booked = anchor - age, booked - age
    if its_era < era and its_era >= birth then
      anchor, taken, is_changed = since, (at_most(cursor) - base) / weight, true
    end
    return at
  end

  local function ready(cost)
    local deposit = cost * prepaid
    if closed == 1 or deposit > burst then return NEVER end
    return drains(taken - (burst - deposit)) - slack
  end

  local function take(cost, instant)
    -- A reservation fell due between two nanoseconds, and is charged at the earlier.
    local at = instant > 0 and instant - 1 or instant
    local drained = (at - anchor) * count / period
    if drained >= taken then
      anchor, taken = at, 0
    elseif drained * period > WHOLE and drained * 1024 > taken then
      anchor, taken = at, taken - drained
    end
    if instant > booked then booked = instant end
    taken, is_changed = taken + cost, true
    return era, level(instant), timed == 1 and weight or instant - since
  end

  -- The mark's `detail` is what a token weighed, or else when in its era it was granted.
  local function settle(cost, real_cost, its_era, granted, detail)
    if its_era < birth or max(cost, taken) >= WHOLE then return end
    local units, gone = cost - real_cost, (at_most(level(0)) - granted) / weight
    if timed == 1 then
      units = units * detail / weight
    elseif its_era == era then
      gone = (-since - detail) * count / period
    end
    local give = units - max(0, gone)
    if booked > 0 then
      -- A reservation keeps its place in time, and no call on credit may overtake it.
      local debt, last, room = taken + anchor * count / period, booked * count / period, burst + slack / weight
      give = min(give, units - gone - min(last, debt - 1))
      if prepaid + closed == 0 and room > 0 and debt > room then give = min(give, debt - room - last) end
    end
    if give > 0 then taken, is_changed = taken - give, true end
  end

  local function report()
    local left = 0
    if ready(1) <= 0 then
      local fraction = taken % 1
      left = floor((slack - anchor + HAIR) * count / period - fraction) - (taken - fraction) + burst + 1 - prepaid
      if left < 1 then left = 1 end
    end
    return left, drains(taken)
  end

  local function save()
    return drains(taken), pack('<ddddd', anchor, taken, booked, era, level(anchor) + taken * weight)
  end

  return load, ready, take, settle, report, save
end
