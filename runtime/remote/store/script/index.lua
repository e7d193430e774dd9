-- Finding tuples by the hashes and kinds that clients computed (sieve.h). No value is looked at.
--
-- A tuple's tag is its expiry, attempts and flags, then a hash for each slot, then the slots' kinds
-- backwards. Slot 1 is the form and slot 2 the head; together they name the lane.
--
-- A tuple that is not leased is listed in its lane, and also under each further slot if its id is
-- at most `indexed`. That mark trails the writers, so the jobs of a queue that keeps up are never
-- indexed, and a search by field has a bounded number to catch up on.

local TAG, HASHES = '>I8I4B', 14
local INDEX_LAG, FEW = 1024, 256
local MAX_EXAMINED = 2000 -- by one operation, which keeps the store responsive

local function lane_of(tag)
    return sub(tag, HASHES, HASHES + 15)
end

local function hash_of(tag, slot)
    local start = HASHES + 8 * (slot - 1)
    return sub(tag, start, start + 7)
end

local function list_fields(id, tag, is_listed)
    local head = sub(tag, HASHES + 8, HASHES + 15)
    for start = HASHES + 16, HASHES + (#tag - HASHES + 1) / 9 * 8 - 1, 8 do
        moves['I' .. sub(tag, start, start + 7) .. head .. id] = is_listed
    end
end

local function index_through(last)
    local ids, count = {}, 0
    for number = indexed + ID_STEP, last, ID_STEP do
        count = count + 1
        ids[count] = pack('>I8', number)
    end
    local fields = prefetch('t', ids)
    for i = 1, count do
        if known[fields[i]] then
            list_fields(ids[i], known[fields[i]], true)
        end
    end
    indexed = last
end

local function bound_index_lag()
    if last_tuple - indexed <= 2 * INDEX_LAG * ID_STEP then
        return
    end
    -- If few tuples are stored, it is quicker to go through those than through the ids.
    local last, members = last_tuple - INDEX_LAG * ID_STEP, range('L', nil, FEW)
    if #members == FEW then
        return index_through(last)
    end
    for i = 1, #members do
        local number = parse('>I8', members[i], 18)
        if number > indexed and number <= last then
            list_fields(eight(number), get('t' .. eight(number)), true)
        end
    end
    indexed = last
end

-- `kinds` is a series of slots, each with a mask of the kinds that it admits.
local function has_kinds(tag, kinds)
    for i = 1, #kinds, 3 do
        local slot, high, low = byte(kinds, i, i + 2)
        if band(high * 256 + low, 2 ^ byte(tag, -slot)) == 0 then
            return false
        end
    end
    return true
end

-- The tuple's hashes for the slots that a shape fixes.
local function key_of(tag, shape)
    if shape == '\1\2' then
        return lane_of(tag)
    end
    local key = ''
    for i = 1, #shape do
        key = key .. hash_of(tag, byte(shape, i))
    end
    return key
end

local function parse_sieve(sieve)
    return parse('>Bc0I2c0Bc0', sieve) -- shape, key, kinds
end

-- The shortest run of members that has all of a sieve's tuples: the part that a cursor leaves out,
-- the head if it is fixed, and whether the run has only tuples with the sieve's key.
local function narrowest(shape, key)
    local has_head = byte(shape, 2) == 2
    local head = has_head and sub(key, 9, 16) or ''
    local first_field = has_head and 3 or 2
    if #shape < first_field then
        return 'L' .. sub(key, 1, 8), head, true
    end
    if indexed < last_tuple then
        index_through(last_tuple)
    end
    local best, best_size
    for i = first_field, #shape do
        local base = 'I' .. sub(key, 8 * i - 7, 8 * i)
        local size = #shape == first_field and 0 or range_size(base .. head)
        if not best or size < best_size then
            best, best_size = base, size
        end
    end
    return best, head, #shape == first_field
end

-- Returns the ids of up to `wanted` tuples beyond `cursor` that pass the sieve, each lane's oldest
-- first, and a cursor unless there are no more.
local function search(sieve, cursor, wanted)
    local shape, key, kinds = parse_sieve(sieve)
    local base, head, has_key = narrowest(shape, key)
    local after = cursor ~= '' and base .. cursor or nil
    local found, count, examined = {}, 0, 0
    while examined < MAX_EXAMINED do
        local limit = min(max(wanted - count, examined), MAX_EXAMINED)
        local members, ids = range(base .. head, after, limit), {}
        for i = 1, #members do
            ids[i] = sub(members[i], -8)
        end
        local fields = prefetch('t', ids)
        for i = 1, #ids do
            local tag = known[fields[i]]
            if (has_key or key_of(tag, shape) == key) and has_kinds(tag, kinds) then
                count = count + 1
                found[count] = ids[i]
                if count == wanted then
                    return found, sub(members[i], #base + 1)
                end
            end
        end
        if #members < limit then
            return found
        end
        after, examined = members[limit], examined + limit
    end
    return found, sub(after, #base + 1)
end

-- The same, with a number in place of the ids.
local function count_passing(sieve, cursor)
    local shape, key, kinds = parse_sieve(sieve)
    local base, head, has_key = narrowest(shape, key)
    if has_key and kinds == '' then
        return range_size(base .. head)
    end
    local ids, next_cursor = search(sieve, cursor, MAX_EXAMINED)
    return #ids, next_cursor
end

