-- Permits: what each process holds, and the server's time at which that lapses.
--
-- A process that has waited long lays a claim, which others must leave room for. Without it, one
-- with a queue of its own would keep the permits for ever.
local capacity, insists

function primitives.leases(lease, holder)
  local ENTRY, SIZE, CLAIM = '<I6I6I7', 19, 250000
  local others, theirs, mine, lapses, latest
  local claimant, claimed, claim_lapses

  local function load(record, at)
    local entries = ''
    others, theirs, mine, lapses, latest = '', 0, 0, 0, 0
    claimant, claimed, claim_lapses = 0, 0, 0
    if record then claimant, claimed, claim_lapses, entries, at = unpack_at(ENTRY .. 'I4c0', record, at) end
    if claim_lapses <= real then claimed = 0 end
    local live = {}
    for from = 1, #entries, SIZE do
      local who, units, ends = unpack_at(ENTRY, entries, from)
      if ends > real and who == holder then
        mine, lapses = units, ends
      elseif ends > real then
        live[#live + 1], theirs, latest = entries:sub(from, from + SIZE - 1), theirs + units, max(latest, ends)
      end
    end
    others = concat(live)
    return at
  end

  local function ready(cost)
    local is_anothers = claimed > 0 and claimant ~= holder
    if capacity > 0 and theirs + mine + cost + (is_anothers and claimed or 0) <= capacity then return -NEVER end
    if insists == 1 and cost <= capacity and not is_anothers then
      claimant, claimed, claim_lapses, is_changed = holder, cost, real + CLAIM, true
    end
    return NEVER
  end

  -- A release and a renewal are the same: the process says what it holds now.
  local function settle(_, units)
    mine, lapses, is_changed = units, real + lease, true
  end

  local function take(cost)
    if claimant == holder then claimed = 0 end
    settle(0, mine + cost)
    return 0, 0, 0
  end

  local function report()
    return theirs + mine, 0
  end

  local function save()
    local entries = mine > 0 and others .. pack(ENTRY, holder, mine, lapses) or others
    local life = max(latest, mine > 0 and lapses or 0) - real
    return life * 1000, pack(ENTRY .. 'I4', claimant, claimed, claim_lapses, #entries), entries
  end

  return load, ready, take, settle, report, save
end
