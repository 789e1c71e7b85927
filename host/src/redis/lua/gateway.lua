-- A bucket of Spring Cloud Gateway's RedisRateLimiter, in its own two keys and its whole seconds.
function primitives.gateway(rate, capacity)
  local tokens, stamp, second, phase

  local function reaches(level)
    if level <= tokens then return 0 end
    return (stamp + ceil((level - tokens) / rate) - second) * 1e9 - phase
  end

  local function put(level)
    tokens = min(capacity, level)
    local life = max(floor(2 * capacity / rate) * 1000, reaches(capacity) / 1e6)
    write(KEYS[request_keys_at + 1], tokens, life)
    write(KEYS[request_keys_at + 2], stamp, life)
  end

  local function load(_, at)
    second, phase = laps(1e6)
    local last = tonumber(values[KEYS[request_keys_at + 2]]) or 0
    tokens = tonumber(values[KEYS[request_keys_at + 1]]) or capacity
    stamp = max(second, last)
    tokens = min(capacity, tokens + (stamp - last) * rate)
    return at
  end

  local function ready(cost)
    return (cost > capacity or rate == 0) and NEVER or reaches(cost)
  end

  local function take(cost)
    put(tokens - cost)
    return stamp, 0, 0
  end

  local function settle(cost, real_cost, granted)
    local give = cost - real_cost - max(0, stamp - granted) * rate
    if give > 0 then put(tokens + give) end
  end

  local function report()
    return rate == 0 and 0 or floor(tokens), reaches(capacity)
  end

  local function save()
    return '', 0
  end

  return load, ready, take, settle, report, save, function() put(capacity) end
end
