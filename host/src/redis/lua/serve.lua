-- Serves a batch of requests. request.rs writes them, and reads the replies.
--
-- KEYS[1] keeps the last reply to this client, so that a batch which is sent again is not served
-- again. ARGV[1] is the batch's number and its requests, and each other argument is a plan.

local TAKE, PEEK, CHARGE, SETTLE, PAUSE, RESET, SWAP = 0, 1, 2, 3, 4, 5, 6
local ADMITTED, REFUSED, CONTROL, DAMAGED = 0, 1, 2, 3

local batch, plans, replies = ARGV[1], {}, {}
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
  return plan
end

local function answer(status, wait, paused, rest)
  return pack('<BddI2', status, wait, paused, #rest) .. rest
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
  local instant, is_patient = max(earliest, paused), true
  for index = 1, #plan do
    costs[index], at = unpack_at('<d', batch, at)
    -- Only a call that the rates admit may lay claim to permits.
    if instant > latest then insists = 0 end
    local ready = plan[index].ready(costs[index])
    readies[index], instant = ready, max(instant, ready)
    is_patient = is_patient and ready <= plan[index].patience
  end
  return instant, is_patient and instant <= latest and instant < NEVER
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
  is_changed = verb == RESET or verb == PAUSE
  for index = 1, #plan do
    from = plan[index].load(record, from, age)
  end

  local status, instant, reports = ADMITTED, 0, ''
  local held = max(paused, from_now(plan.paused_us, plan.paused_ns))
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
    paused = max(paused, (unpack_at('<d', batch, at)))
  elseif plan[1].reset then
    plan[1].reset()
  end

  if is_changed then
    local life = max(paused, 0)
    pieces[1] = pack('<dddd', epoch, now, nanos, paused)
    for index = 1, #plan do
      local state, matters = plan[index].save()
      pieces[index + 1], life = state, max(life, matters)
    end
    write(key, table.concat(pieces, '', 1, #plan + 1), life / 1e6 + plan.grace)
  end
  return answer(status, instant, held, reports)
end

local number, receipt_life, at = unpack_at('<dd', batch)
local found = redis.call('MGET', unpack(KEYS))
if found[1] and unpack_at('<d', found[1]) >= number then return found[1] end
for index = 2, #KEYS do
  values[KEYS[index]] = found[index]
end
local time = redis.call('TIME')
real = time[1] * 1e6 + time[2]
replies[1] = pack('<dd', number, real)

while at <= #batch do
  local verb, plan_at, control_at, size, reply
  plan_at, request_keys_at, control_at, size, verb, now, nanos, at = unpack_at('<I2I2I2I2Bdd', batch, at)
  if now < 0 then now = real end
  if verb == SWAP then
    reply = swap(KEYS[request_keys_at], at)
  else
    local plan = plans[plan_at] or read_plan(ARGV[plan_at])
    local control = control_at > 0 and (values[KEYS[control_at]] or '')
    plans[plan_at] = plan
    if control and control:sub(1, 8) ~= plan.version then
      reply = answer(CONTROL, 0, 0, control)
    else
      local is_served
      is_served, reply = pcall(serve, verb, plan, KEYS[request_keys_at], at)
      if not is_served then reply = answer(DAMAGED, 0, 0, '') end
    end
  end
  replies[#replies + 1], at = reply, at + size
end

local reply = table.concat(replies)
if next(writes) then
  redis.call('SET', KEYS[1], reply, 'PX', receipt_life)
  for key, life in pairs(writes) do
    redis.call('SET', key, values[key], 'PX', life)
  end
end
return reply
