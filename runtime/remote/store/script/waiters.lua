-- Who waits for what, and the messages that tell them.
--
-- A waiter is listed under its role, shape and key, in order of arrival, so a tuple finds its
-- waiters with one look-up for each shape in use. A token is a client's name and a number of its
-- choosing. The waiters of a client that has stopped listening are dropped; if it comes back, it
-- enlists them and searches again.

-- A taker's sieve settles what it matches, so it can be handed a tuple. A chooser must see it.
local TAKER, CHOOSER, READER, WATCHER = 'T', 'C', 'R', 'E'
local WAKE, COPY = 1, 2

-- role -> shape -> number of waiters
local awaited = known.awaited and cmsgpack.unpack(known.awaited) or {}
local awaited_has_changed = false
local queues, listening, letters = {}, {}, {}

-- While a slot is moving, its subscribers are still on the node that it is leaving.
local PUBLISH = was_asked and 'PUBLISH' or 'SPUBLISH'

local function is_listening(name)
    if listening[name] == nil then
        listening[name] = was_asked or call('PUBSUB', 'SHARDNUMSUB', channels .. name)[2] > 0
    end
    return listening[name]
end

local function post(name, kind, flags, id, numbers, body)
    local letter = letters[name] or {}
    letters[name] = letter
    letter[#letter + 1] = pack('>BBc8I4c0I4', kind, flags, id, #numbers, numbers, #body)
    letter[#letter + 1] = body
end

local function send_letters()
    for name, letter in pairs(letters) do
        call(PUBLISH, channels .. name, concat(letter))
    end
    if alarm_came_forward then
        call(PUBLISH, channels .. 'alarm', eight(max(alarm - now, 0)))
    end
    if awaited_has_changed then
        put('awaited', next(awaited) ~= nil and cmsgpack.pack(awaited))
    end
end

local function count_waiter(role, shape, key, head, change)
    local shapes = awaited[role] or {}
    local count = (shapes[shape] or 0) + change
    shapes[shape] = count > 0 and count or nil
    awaited[role] = next(shapes) and shapes
    awaited_has_changed = true
    -- One that fixes no head waits in every partition.
    local has_head = byte(shape, 2) == 2
    if role ~= WATCHER and (has_head or partition == 0) then
        local row = row_of(has_head and sub(key, 1, 16) or '', head)
        row.waiters = row.waiters + change
    end
end

-- A waiter's record is its member, or 'H' and the lease that holds a tuple for it.
local function enlist(token, role, changes, sieve, head)
    if get('w' .. token) then
        return
    end
    local shape, key, kinds = parse_sieve(sieve)
    local member = 'W' .. role .. char(#shape) .. shape .. key .. new_other_id() .. token ..
                       char(changes) .. kinds
    put('w' .. token, member)
    list(member, true)
    list('C' .. token, true)
    count_waiter(role, shape, key, head, 1)
    queues = {}
end

-- Returns the lease that was held for the waiter, if any.
local function dismiss(token)
    local record = get('w' .. token)
    if not record then
        return
    end
    put('w' .. token, false)
    local mark, role, size = parse('c1c1B', record)
    if mark == 'H' then
        return sub(record, 2)
    end
    list(record, false)
    list('C' .. token, false)
    count_waiter(role, sub(record, 4, 3 + size), sub(record, 4 + size, 3 + 9 * size), '', -1)
end

-- Reads more of the waiters that share a role, shape and key. Returns whether there were any.
local function extend(queue)
    if queue.is_complete then
        return false
    end
    local limit = max(#queue, 16)
    local members, tokens = range(queue.prefix, queue.last, limit), {}
    for i, member in ipairs(members) do
        local arrival, name, number, changes, rest = parse('>I8c16c8B', member, #queue.prefix + 1)
        tokens[i] = name .. number
        queue[#queue + 1] = {arrival = arrival, name = name, number = number, changes = changes,
                             kinds = sub(member, rest), member = member, field = 'w' .. tokens[i]}
    end
    prefetch('w', tokens)
    queue.last, queue.is_complete = members[#members], #members < limit
    return #members > 0
end

-- Adds to `found` the waiters in a role that a tuple passes; with `only_first`, one for each shape.
local function find_waiters(found, role, tag, only_first)
    for shape in pairs(awaited[role] or {}) do
        local prefix = 'W' .. role .. char(#shape) .. shape .. key_of(tag, shape)
        local queue = queues[prefix] or {prefix = prefix, first = 1}
        queues[prefix] = queue
        local i = queue.first
        if #prefix < 3 + 9 * #shape then
            queue.is_complete = true -- the tuple is too short for this shape
        end
        while queue[i] or extend(queue) do
            local waiter = queue[i]
            if known[waiter.field] ~= waiter.member then
                queue.first = i == queue.first and i + 1 or queue.first
            elseif not is_listening(waiter.name) then
                dismiss(waiter.name .. waiter.number)
            elseif has_kinds(tag, waiter.kinds) then
                found[#found + 1] = waiter
                if only_first then
                    break
                end
            end
            i = i + 1
        end
    end
    return found
end

local function longest_waiting_taker(tag)
    local longest
    for _, waiter in ipairs(find_waiters({}, TAKER, tag, true)) do
        if not longest or waiter.arrival < longest.arrival then
            longest = waiter
        end
    end
    return longest
end

-- Sends a tuple once to each client that has a waiter for which `accepts` holds. Returns whether
-- there was one.
local function send_copies(role, id, tag, flags, accepts)
    local numbers = {}
    for _, waiter in ipairs(find_waiters({}, role, tag)) do
        if not accepts or accepts(waiter) then
            numbers[waiter.name] = numbers[waiter.name] or {}
            table.insert(numbers[waiter.name], waiter.number)
        end
    end
    for name, those in pairs(numbers) do
        post(name, COPY, flags, id, concat(those), get('b' .. id))
    end
    return next(numbers) ~= nil
end

local function tell_watchers(change, id, tag)
    if awaited[WATCHER] then
        send_copies(WATCHER, id, tag, change, function(waiter)
            return band(waiter.changes, change) ~= 0
        end)
    end
end

-- Returns whether the client may still have waiters.
local function drop_if_deaf(name)
    if is_listening(name) then
        return true
    end
    local members = range('C' .. name, nil, MAX_EXAMINED)
    for _, member in ipairs(members) do
        dismiss(sub(member, 2))
    end
    return #members == MAX_EXAMINED
end

