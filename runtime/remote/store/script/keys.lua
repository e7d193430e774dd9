-- The two keys of a partition: a hash of records, and a sorted set whose scores are all 0, so that
-- it is ordered by its members' bytes. docs/store-layout.md lists what they hold.
--
-- admission.c joins the files of this folder into one script, in which each sees the locals of
-- those before it. One run serves a batch of operations. A call into the store costs far more than
-- an argument does, so records are fetched ahead in groups, and changes are held until a range is
-- read or the run ends.

local call, pack, parse = redis.call, struct.pack, struct.unpack
local sub, byte, char, concat = string.sub, string.byte, string.char, table.concat
local band, min, max = bit.band, math.min, math.max

local RECORDS, ORDER = KEYS[1], KEYS[2]
local NO_ID = '\0\0\0\0\0\0\0\0'
local MAX_ARGUMENTS = 2000 -- unpack() fails near 8,000
local AFTER_ALL = string.rep('\255', 25)

local known, moves = {}, {}
local altered, alterations = {}, 0
local has_changed = false

local function eight(number)
    return pack('>I8', number)
end

local function call_with(command, key, arguments)
    for first = 1, #arguments, MAX_ARGUMENTS do
        call(command, key, unpack(arguments, first, min(first + MAX_ARGUMENTS - 1, #arguments)))
    end
end

local function fetch(fields)
    for skip = 0, #fields - 1, MAX_ARGUMENTS do
        local last = min(skip + MAX_ARGUMENTS, #fields)
        local values = call('HMGET', RECORDS, unpack(fields, skip + 1, last))
        for i = 1, #values do
            local field = fields[skip + i]
            if known[field] == nil then
                known[field] = values[i]
            end
        end
    end
end

-- Makes the records `kind .. name` known, and returns their fields.
local function prefetch(kind, names)
    local fields, missing, count = {}, {}, 0
    for i = 1, #names do
        local field = kind .. names[i]
        fields[i] = field
        if known[field] == nil then
            count = count + 1
            missing[count] = field
        end
    end
    fetch(missing)
    return fields
end

-- A record that does not exist is false, here and in put().
local function get(field)
    local value = known[field]
    if value == nil then
        value = call('HGET', RECORDS, field)
        known[field] = value
    end
    return value
end

local function put(field, value)
    alterations = alterations + 1
    known[field], altered[alterations] = value, field
end

local function list(member, is_listed)
    moves[member] = is_listed
end

local function save_order()
    if next(moves) == nil then
        return
    end
    local added, removed, adds, removals = {}, {}, 0, 0
    for member, is_listed in pairs(moves) do
        if is_listed then
            adds = adds + 2
            added[adds - 1], added[adds] = '0', member
        else
            removals = removals + 1
            removed[removals] = member
        end
    end
    call_with('ZADD', ORDER, added)
    call_with('ZREM', ORDER, removed)
    moves, has_changed = {}, true
end

local function save_records()
    local set, deleted, sets, deletions = {}, {}, 0, 0
    for i = 1, alterations do
        local field = altered[i]
        local value = known[field]
        if value then
            sets = sets + 2
            set[sets - 1], set[sets] = field, value
        else
            deletions = deletions + 1
            deleted[deletions] = field
        end
    end
    call_with('HSET', RECORDS, set)
    call_with('HDEL', RECORDS, deleted)
    alterations = 0
end

-- Up to `limit` members that begin with `prefix`, starting beyond the member `after` if given.
local function range(prefix, after, limit)
    save_order()
    return call('ZRANGEBYLEX', ORDER, after and '(' .. after or '[' .. prefix,
                '[' .. prefix .. AFTER_ALL, 'LIMIT', '0', limit)
end

local function range_size(prefix)
    save_order()
    return call('ZLEXCOUNT', ORDER, '[' .. prefix, '[' .. prefix .. AFTER_ALL)
end

