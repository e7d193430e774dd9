-- The life of a tuple.
--
--   (none) -> stored    a write, or the delivery of a result
--   stored -> leased    a claim; or a hand-off, which holds it for a taker that has yet to collect
--   leased -> stored    release, unlease, or the lease's expiry
--   leased -> (none)    acknowledgement; a take is a short lease that its client acknowledges
--   stored -> (none)    expiry or cancellation
--
-- Invariant: a tuple has its body, and its tag is either in its own record or in one lease's.

local WRITTEN, TAKEN, LAPSED, IS_RESERVED = 1, 2, 4, 8
local IS_NAMED, IS_FLEETING = 1, 2
local HOLD, CHOOSING_TIME = 5e6, 1e6
-- A lease's record is when it is due, its tuple's id, whether the attempt counts, the tag, and the
-- token of the taker for whom it is held, if any.
local COUNTS, DOES_NOT_COUNT, HELD = 'c', 'n', 'h'
local LEASE_TAG, TOKEN_SIZE = 18, 24

local function retag(tag, expiry, attempts)
    return pack('>I8I4', expiry, attempts) .. sub(tag, 13)
end

-- Returns the lane's row.
local function shelve(id, tag, is_stored)
    local lane = sub(tag, HASHES, HASHES + 15)
    local row = rows[lane] or row_of(lane)
    row.tuples = row.tuples + (is_stored and 1 or -1)
    put('t' .. id, is_stored and tag)
    moves['L' .. lane .. id] = is_stored
    if parse('>I8', id) <= indexed then
        list_fields(id, tag, is_stored)
    end
    if byte(tag, 2) < NEVER / 2 ^ 48 then
        if is_stored then
            schedule(parse('>I8', tag), 't', id)
        else
            list('D' .. sub(tag, 1, 8) .. 't' .. id, false)
        end
    end
    return row
end

local function file_lease(lease, id, tag, duration, kind, holder)
    local due = min(now + duration, NEVER)
    put('l' .. lease, time_text(due) .. id .. kind .. tag .. holder)
    schedule(due, 'l', lease)
end

-- Returns the tuple's id and tag, the lease's kind, and the holder; or nothing.
local function unfile_lease(lease)
    local field = 'l' .. lease
    local record = known[field] or get(field)
    if not record then
        return
    end
    local due, id, kind = parse('c8c8c1', record)
    put(field, false)
    moves['D' .. due .. field] = false
    if kind == HELD then
        return id, sub(record, LEASE_TAG, -TOKEN_SIZE - 1), kind, sub(record, -TOKEN_SIZE)
    end
    return id, sub(record, LEASE_TAG), kind, ''
end

-- Leases a tuple that is not on the shelf.
local function begin_lease(row, id, tag, duration, kind, holder)
    local lease = new_other_id()
    row.leases = row.leases + 1
    file_lease(lease, id, tag, duration, kind, holder)
    if byte(tag, 13) == IS_NAMED then
        put('n' .. id, lease)
    end
    return lease
end

-- Returns the tuple's id and tag, the lease's kind, and the lane's row; or nothing.
local function end_lease(lease)
    local id, tag, kind, holder = unfile_lease(lease)
    if not id then
        return
    end
    local lane = sub(tag, HASHES, HASHES + 15)
    local row = rows[lane] or row_of(lane)
    row.leases = row.leases - 1
    if byte(tag, 13) == IS_NAMED then
        put('n' .. id, false)
    end
    if kind == HELD then
        put('w' .. holder, false)
    end
    return id, tag, kind, row
end

local function discard(change, id, tag)
    tell_watchers(change, id, tag)
    put('b' .. id, false)
end

-- Hands a tuple that is not on the shelf to the taker that has waited longest, or else stores it.
-- Choosers that have waited longer still get a moment to claim it, unless they have had theirs.
local function offer(id, tag, choosers_have_passed)
    local taker = awaited[TAKER] and longest_waiting_taker(tag)
    if taker and awaited[CHOOSER] and not choosers_have_passed and
        send_copies(CHOOSER, id, tag, IS_RESERVED, function(waiter)
            return waiter.arrival < taker.arrival
        end) then
        schedule(now + CHOOSING_TIME, 'o', id)
    elseif taker then
        local token = taker.name .. taker.number
        dismiss(token)
        put(taker.field, 'H' .. begin_lease(row_of(lane_of(tag)), id, tag, HOLD, HELD, token))
        post(taker.name, WAKE, 0, id, taker.number, '')
        return
    elseif awaited[CHOOSER] then
        send_copies(CHOOSER, id, tag, 0)
    end
    shelve(id, tag, true)
end

local function offer_again(id)
    local tag = get('t' .. id)
    if tag then
        shelve(id, tag, false)
        offer(id, tag, true)
    end
end

local function show_readers(id, tag)
    if awaited[READER] then
        send_copies(READER, id, tag, 0)
    end
end

local PLAIN = pack(TAG, NEVER, 0, 0)

-- `lifetime` is 0 for none. Returns the id.
local function write(slots, head, body, flags, lifetime)
    last_tuple = last_tuple + ID_STEP
    local id, start = pack('>I8', last_tuple), PLAIN
    if flags + lifetime > 0 then
        local expiry = lifetime > 0 and min(now + lifetime, NEVER) or NEVER
        start = pack(TAG, expiry, 0, band(flags, IS_NAMED))
    end
    local tag, lane = start .. slots, sub(slots, 1, 16)
    local row = rows[lane] or row_of(lane, head)
    row.writes = row.writes + 1
    put('b' .. id, body)
    if awaited[WATCHER] or awaited[READER] then
        tell_watchers(WRITTEN, id, tag)
        show_readers(id, tag)
    end
    if flags >= IS_FLEETING then
        discard(LAPSED, id, tag)
    else
        offer(id, tag)
    end
    return id
end

-- Returns whether the lease was in force.
local function give_back(lease, attempt_counts)
    local id, tag, kind = end_lease(lease)
    if not id then
        return false
    end
    local expiry, attempts = parse(TAG, tag)
    if expiry <= now then
        discard(LAPSED, id, tag)
    else
        if attempt_counts and kind == COUNTS then
            tag = retag(tag, expiry, min(attempts + 1, 2 ^ 32 - 2))
        end
        show_readers(id, tag)
        offer(id, tag)
    end
    return true
end

local function acknowledge(lease)
    local id, tag, _, row = end_lease(lease)
    if id then
        row.takes = row.takes + 1
        discard(TAKEN, id, tag)
    end
    return id ~= nil
end

-- Makes a tuple expire at `expiry`, at once if that has come. Returns whether it was alive.
local function set_expiry(id, expiry)
    local tag = get('t' .. id)
    if tag then
        local _, attempts = parse(TAG, tag)
        shelve(id, tag, false)
        if expiry <= now then
            discard(LAPSED, id, tag)
        else
            shelve(id, retag(tag, expiry, attempts), true)
        end
        return true
    end
    local lease = get('n' .. id)
    if not lease then
        return false
    end
    local record = get('l' .. lease)
    if parse('>I8', record, LEASE_TAG) <= now then
        return false
    end
    put('l' .. lease, sub(record, 1, LEASE_TAG - 1) .. eight(expiry) .. sub(record, LEASE_TAG + 8))
    return true
end

-- Renews a lease, or else a tuple.
local function renew(name, duration)
    if duration == 0 and give_back(name, true) then
        return true
    end
    local id, tag, kind, holder = unfile_lease(name)
    if id then
        file_lease(name, id, tag, duration, kind, holder)
    end
    return id ~= nil or set_expiry(name, min(now + duration, NEVER))
end

