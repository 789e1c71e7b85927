-- token_bucket, leaky_bucket and smooth_bursty.
--
-- The bucket was full at `anchor`, and `taken` tokens have gone since. Both are whole numbers, so
-- nothing is rounded from one call to the next. `count` tokens drain in `period` nanoseconds.
--
-- The level is all that has ever drained, across changes of rate. Each change starts an era, and a
-- key from an earlier one is placed by its cursor: the level at which it will have drained.
function primitives.bucket(count, period, burst, slack, prepaid, closed, weight, base, since_us, since_ns, era, birth)
  local anchor, taken, booked

  local function level(instant)
    return base + (instant - from_now(since_us, since_ns)) * count / period * weight
  end

  local function drains(tokens)
    if count == 0 then return tokens > 0 and NEVER or anchor end
    return anchor + ceil(tokens * period / count - HAIR)
  end

  local function place(cursor)
    anchor, taken = from_now(since_us, since_ns), (cursor - base) / weight
  end

  local function load(record, at, age)
    if not record then
      anchor, taken, booked = 0, 0, 0
      if base < 0 then place(0) end
      return at
    end
    local its_era, cursor
    anchor, taken, booked, its_era, cursor, at = unpack_at('<ddddd', record, at)
    anchor, booked = anchor - age, booked - age
    if birth <= its_era and its_era < era then
      place(cursor)
      is_changed = true
    end
    return at
  end

  local function ready(cost)
    local deposit = cost * prepaid
    if closed == 1 or deposit > burst then return NEVER end
    return drains(taken + deposit - burst) - slack
  end

  local function take(cost, instant)
    -- A reservation fell due between two nanoseconds, and is charged at the earlier.
    local at = instant > 0 and instant - 1 or instant
    local drained = (at - anchor) * count / period
    if drained >= taken then
      anchor, taken = at, 0
    elseif drained * period > 2 ^ 53 then
      anchor, taken = at, taken - drained
    end
    taken, booked, is_changed = taken + cost, max(booked, instant), true
    return level(instant), weight, birth
  end

  local function settle(cost, real_cost, granted, paid, its_birth)
    local function worth(at_level)
      return (cost - real_cost) * paid - max(0, at_level - granted)
    end
    local give = worth(level(0))
    if booked > 0 then
      -- A reservation keeps its place in time, and no call on credit may overtake it.
      local cursor, last, room = level(anchor) + taken * weight, level(booked), burst + slack
      give = min(give, worth(min(last, cursor - weight)))
      if prepaid == 0 and room > 0 and ready(0) > 0 then give = min(give, cursor - room - last) end
    end
    if give > 0 and its_birth == birth then taken, is_changed = taken - give / weight, true end
  end

  local function report()
    local left = 0
    if ready(1) <= 0 then
      local whole = floor((slack - anchor + HAIR) * count / period - taken % 1) - floor(taken)
      left = max(1, whole + burst + 1 - prepaid)
    end
    return left, drains(taken)
  end

  local function save()
    return pack('<ddddd', anchor, taken, booked, era, level(anchor) + taken * weight), drains(taken)
  end

  return load, ready, take, settle, report, save
end
