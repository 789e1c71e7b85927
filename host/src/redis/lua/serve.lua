-- Serves a batch of requests. request.rs writes them, and reads the replies.
--
-- The first key keeps the last reply to this client, so that a batch which is sent again is not served
-- again. The last keys are annexes, which are read only if need be. The first argument is the batch's
-- number and its requests, and each other is a plan.

local TAKE, PEEK, CHARGE, SETTLE, PAUSE, RESET, SWAP = 0, 1, 2, 3, 4, 5, 6
local ADMITTED, REFUSED, CONTROL, DAMAGED = 0, 1, 2, 3

-- How many milliseconds a key lives whose state matters for ever: 95 years.
local LONGEST = 3e12

-- As a function, the script lives on between batches, and keeps this many plans.
local MOST_PLANS = 256

local batch
local plans, plan_count = {}, 0
local costs, readies, pieces = {}, {}, {}

local function read_plan(text)
  local plan, at = {}, nil
  plan.version, plan.epoch, plan.paused_us, plan.paused_ns, plan.grace, at = unpack_at('<c8dddd', text)
  while at <= #text do
    local name, format, patience, from = unpack_at('<ssd', text, at)
    local parameters = { unpack_at(format, text, from) }
    at = table.remove(parameters)
    local load, ready, take, settle, report, save, reset = primitives[name](unpack(parameters))
    plan[#plan + 1] = {
      load = load, ready = ready, take = take, settle = settle, report = report, save = save, reset = reset,
      patience = patience,
    }
  end
  if plan_count == MOST_PLANS then plans, plan_count = {}, 0 end
  plans[text], plan_count = plan, plan_count + 1
  return plan
end

local function answer(status, wait, paused, rest)
  return pack('<BddI2c0', status, wait, paused, #rest, rest)
end

-- Replaces the control record if it is the one that was expected, and answers with what is there.
local function swap(key, at)
  local life, expected, proposed = unpack_at('<dBc0I2c0', batch, at)
  local control = values[key] or ''
  if proposed ~= '' and control:sub(1, 8) == expected then
    control = proposed
    write(key, control, life)
  elseif life > 0 and control:sub(1, 8) == expected and redis.call('PTTL', key) < life / 2 then
    write(key, control, life)
  end
  return answer(CONTROL, 0, 0, control)
end

-- Finds the first instant from `earliest` at which every part has room, and whether that will do.
local function consider(plan, paused, at)
  local earliest, latest
  earliest, latest, capacity, insists, at = unpack_at('<dddd', batch, at)
  local instant, is_patient = earliest > paused and earliest or paused, true
  for index = 1, #plan do
    local part = plan[index]
    costs[index], at = unpack_at('<d', batch, at)
    -- Only a call that the rates admit may lay claim to permits.
    if instant > latest then insists = 0 end
    local ready = part.ready(costs[index])
    if ready > instant then instant = ready end
    readies[index], is_patient = ready, is_patient and ready <= part.patience
  end
  -- A wait that 64 bits cannot hold is endless to the caller.
  return instant, is_patient and instant <= latest and instant < 2 ^ 64
end

local function serve(verb, plan, key, at)
  local record = verb ~= RESET and values[key]
  local epoch, paused, age, from = plan.epoch, -NEVER, 0, 1
  if record then
    local its_epoch, microseconds, nanoseconds, its_pause, rest = unpack_at('<dddd', record)
    if its_epoch < epoch then
      record = false
    else
      age = -from_now(microseconds, nanoseconds)
      epoch, paused, from = its_epoch, its_pause - age, rest
    end
  end
  is_changed, grace = verb == RESET, plan.grace
  for index = 1, #plan do
    from = plan[index].load(record, from, age)
  end

  local status, instant, reports = ADMITTED, 0, ''
  local held = from_now(plan.paused_us, plan.paused_ns)
  if paused > held then held = paused end
  if verb <= CHARGE then
    local fits
    instant, fits = consider(plan, held, at)
    if verb == CHARGE then instant = 0 elseif not fits then status = REFUSED end
    for index = 1, #plan do
      local part, a, b, c = plan[index], 0, 0, 0
      if verb ~= PEEK and status == ADMITTED and costs[index] > 0 then a, b, c = part.take(costs[index], instant) end
      reports = reports .. pack('<dddddd', readies[index], a, b, c, part.report())
    end
  elseif verb == SETTLE then
    local index, cost, real_cost, a, b, c = unpack_at('<dddddd', batch, at)
    local part = plan[index + 1]
    if real_cost > cost then a, b, c = part.take(real_cost - cost, 0) else a, b, c = part.settle(cost, real_cost, a, b, c) end
    reports = pack('<dddddd', 0, a or 0, b or 0, c or 0, 0, 0)
  elseif verb == PAUSE then
    local length = unpack_at('<d', batch, at)
    if length > 0 then paused, is_changed = max(paused, length), true end
  elseif plan[1].reset then
    plan[1].reset()
  end

  if is_changed then
    local life = paused > 0 and paused or 0
    pieces[1] = pack('<dddd', epoch, now, nanos, paused)
    for index = 1, #plan do
      local matters, head, tail = plan[index].save()
      if matters > life then life = matters end
      pieces[2 * index], pieces[2 * index + 1] = head, tail or ''
    end
    write(key, concat(pieces, '', 1, 2 * #plan + 1), life / 1e6 + grace)
  end
  return answer(status, instant, held, reports)
end

return function(its_keys, arguments)
  keys, batch, values, writes = its_keys, arguments[1], {}, {}
  local number, receipt_life, annexes, at = unpack_at('<ddd', batch)
  local found = redis.call('MGET', unpack(keys, 1, #keys - annexes))
  if found[1] and unpack_at('<d', found[1]) >= number then return found[1] end
  for index = 2, #found do
    values[keys[index]] = found[index]
  end
  local time = redis.call('TIME')
  real = time[1] * 1e6 + time[2]
  local replies = { pack('<dd', number, real) }

  while at <= #batch do
    local verb, plan_at, control_at, size, reply
    plan_at, request_keys_at, control_at, size, verb, now, nanos, at = unpack_at('<I2I2I2I2Bdd', batch, at)
    if now < 0 then now = real end
    if verb == SWAP then
      reply = swap(keys[request_keys_at], at)
    else
      local plan = plans[arguments[plan_at]] or read_plan(arguments[plan_at])
      local control = control_at > 0 and (values[keys[control_at]] or '')
      if control and control ~= plan.control and control:sub(1, 8) ~= plan.version then
        reply = answer(CONTROL, 0, 0, control)
      else
        local is_served
        plan.control = control
        is_served, reply = pcall(serve, verb, plan, keys[request_keys_at], at)
        if not is_served then reply = answer(DAMAGED, 0, 0, '') end
      end
    end
    replies[#replies + 1], at = reply, at + size
  end

  local reply = concat(replies)
  if next(writes) then
    redis.call('SET', keys[1], reply, 'PX', receipt_life)
    for key, life in pairs(writes) do
      redis.call('SET', key, values[key], 'PX', ceil(min(life, LONGEST)))
    end
  end
  return reply
end
