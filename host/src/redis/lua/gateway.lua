-- A bucket of Spring Cloud Gateway's RedisRateLimiter, in its own two keys and its whole seconds.
--
-- The record has only the second that is `booked` by the last reservation.
function primitives.gateway(rate, capacity)
  local tokens, stamp, booked

  local function reaches(level)
    if level <= tokens then return 0 end
    return from_now((stamp + ceil((level - tokens) / rate)) * 1e6, 0)
  end

  local function put(level)
    tokens = min(capacity, level)
    local life = max(floor(2 * capacity / rate) * 1000, reaches(capacity) / 1e6)
    write(keys[request_keys_at + 1], tokens, life)
    write(keys[request_keys_at + 2], stamp, life)
  end

  local function load(record, at)
    booked = 0
    if record then booked, at = unpack_at('<d', record, at) end
    local last = tonumber(values[keys[request_keys_at + 2]]) or 0
    tokens = tonumber(values[keys[request_keys_at + 1]]) or capacity
    stamp = max(floor(now / 1e6), last)
    tokens = min(capacity, tokens + (stamp - last) * rate)
    return at
  end

  local function ready(cost)
    return (cost > capacity or rate == 0) and NEVER or reaches(cost)
  end

  local function take(cost, instant)
    local due = max(stamp, floor((now + floor((nanos + instant) / 1000)) / 1e6))
    if due > stamp then booked, is_changed = max(booked, due), true end
    -- What would overflow before a reservation is due cannot pay for it.
    put(min(tokens, capacity - (due - stamp) * rate) - cost)
    return due, 0, 0
  end

  local function settle(cost, real_cost, granted)
    local give = cost - real_cost - max(0, max(stamp, booked) - granted) * rate
    if give > 0 and max(cost, -tokens) < WHOLE then put(tokens + give) end
  end

  local function report()
    return rate == 0 and 0 or floor(tokens), reaches(capacity)
  end

  local function save()
    return from_now(booked * 1e6, 0), pack('<d', booked)
  end

  return load, ready, take, settle, report, save, function() put(capacity) end
end
