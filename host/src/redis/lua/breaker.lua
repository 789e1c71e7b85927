-- A circuit. Its mark is the generation that admitted a call, and its states before and after.
--
-- The window is ten entries, newest first, of how many calls ended, failed and were slow.
function primitives.breaker(window, failure_rate, failure_count, slow_rate, in_a_row, min_calls, open_for, probes, probe_timeout)
  local CLOSED, OPEN, HALF_OPEN, FORCED_OPEN, FORCED_CLOSED = 0, 1, 2, 3, 4
  local SUCCESS, FAILURE, IGNORED, SLOW, SLOW_FAILURE, ENTER = 0, 1, 2, 3, 4, 5
  local HEAD, ENTRY, SIZE, BUCKETS, HOUR = '<BddBBddI2', '<I5I5I5', 15, 10, 3600e9
  local mode, generation, ends, out, passed, streak, bucket, counts

  local function enter(next_mode, next_ends)
    mode, generation, ends, is_changed = next_mode, (generation + 1) % 65536, next_ends, true
    out, streak, counts = 0, 0, ''
    if mode ~= HALF_OPEN then passed = 0 end
  end

  local function load(record, at, age)
    mode, generation, ends, out, passed, streak, bucket, counts = CLOSED, 0, 0, 0, 0, 0, 0, ''
    if record then
      mode, generation, ends, out, passed, streak, bucket, counts, at = unpack_at(HEAD .. 'c0', record, at)
      ends = ends - age
    end
    return at
  end

  local function ready()
    if mode == FORCED_OPEN then return NEVER end
    return (mode == OPEN or mode == HALF_OPEN and out > 0 and out + passed >= probes) and ends or 0
  end

  local function take()
    local from = mode
    if mode == OPEN or mode == HALF_OPEN then
      if mode == OPEN or out > 0 and ends <= 0 then enter(HALF_OPEN, 0) end
      out, ends, is_changed = out + 1, max(ends, probe_timeout), true
    end
    return generation, from, mode
  end

  local function count(failed, slow)
    local current = max(bucket, (tick_now(window, BUCKETS)))
    counts = string.rep('\0', SIZE * (counts == '' and 1 or min(current - bucket, BUCKETS))) .. counts
    local calls, failures, slows = unpack_at(ENTRY, counts)
    calls, failures, slows = calls + 1, failures + failed, slows + slow
    bucket, counts = current, pack(ENTRY, calls, failures, slows) .. counts:sub(SIZE + 1, SIZE * BUCKETS)
    for at = SIZE + 1, #counts, SIZE do
      local more_calls, more_failures, more_slows = unpack_at(ENTRY, counts, at)
      calls, failures, slows = calls + more_calls, failures + more_failures, slows + more_slows
    end
    local function reaches(part, rate) return rate > 0 and part * 1e6 >= calls * rate end
    return calls >= min_calls
      and (reaches(failures, failure_rate) or reaches(slows, slow_rate) or failure_count > 0 and failures >= failure_count)
  end

  local function settle(_, event, its_generation)
    local from = mode
    if event >= ENTER then
      enter(event - ENTER, 0)
    elseif its_generation == generation and mode == HALF_OPEN then
      out, is_changed = max(0, out - 1), true
      if event == SUCCESS then passed = passed + 1 end
      if event ~= SUCCESS and event ~= IGNORED then
        enter(OPEN, open_for)
      elseif event == SUCCESS and passed >= probes then
        enter(CLOSED, 0)
      end
    elseif its_generation == generation and mode == CLOSED and event ~= IGNORED then
      local failed = (event == FAILURE or event == SLOW_FAILURE) and 1 or 0
      streak, is_changed = (streak + 1) * failed, true
      if count(failed, event >= SLOW and 1 or 0) or in_a_row > 0 and streak >= in_a_row then enter(OPEN, open_for) end
    end
    return generation, from, mode
  end

  local function report()
    return mode == OPEN and ends <= 0 and HALF_OPEN or mode, 0
  end

  local function save()
    local life = window * 1000
    if mode == FORCED_OPEN or mode == FORCED_CLOSED then
      life = NEVER
    elseif mode ~= CLOSED or generation > 0 or streak > 0 then
      life = max(life, ends) + HOUR
    end
    return life, pack(HEAD, mode, generation, ends, out, passed, streak, bucket, #counts), counts
  end

  return load, ready, take, settle, report, save
end
