-- What a client can ask; protocol.h describes each operation and its answer.

local DONE, REFUSED, MORE, AGAIN, FULL = 0, 1, 2, 3, 4
local IS_LONG, ENTRY = 128, 255
local SHOULD_WAIT, ATTEMPT_COUNTS, IS_ENLISTED = 1, 2, 4
local MAX_ANSWERED = 4 * 2 ^ 20 -- bytes of tuples in one run, beyond which operations come again

local must_replicate, has_left = false, false

-- The receipt in pieces: its heading, then each operation's entries and its answer.
local pieces, piece_count = {''}, 1
local answered, operations_left = 0, 0

local function add_entry(id, number, bytes)
    answered = answered + #bytes
    pieces[piece_count + 1] = pack('>Bc8I4I4', ENTRY, id, number, #bytes)
    pieces[piece_count + 2] = bytes
    piece_count = piece_count + 2
end

local JUST_DONE, JUST_REFUSED = char(DONE), char(REFUSED)

local function answer(status, id, number, cursor)
    cursor = cursor or ''
    return pack('>Bc8I8Bc0', IS_LONG + status, id or NO_ID, number or 0, #cursor, cursor)
end

local function verdict(has_happened)
    must_replicate = must_replicate or has_happened
    return has_happened and JUST_DONE or JUST_REFUSED
end

-- Each takes flags, id, duration, count and three strings.
local perform = {}

function perform.w(flags, _, lifetime, _, slots, head, body)
    if is_full then
        return char(FULL)
    end
    must_replicate = true
    local id = write(slots, head, body, flags, lifetime)
    return flags == 0 and JUST_DONE or answer(DONE, id)
end

function perform.a(_, lease, _, receiver, slots, head, body)
    if not acknowledge(lease) then
        return JUST_REFUSED
    end
    must_replicate = true
    if slots ~= '' and receiver ~= partition then
        return answer(MORE, send_parcel(char(receiver), slots, head, body))
    elseif slots ~= '' then
        write(slots, head, body, 0, 0)
    end
    return JUST_DONE
end

function perform.b(flags, lease)
    return verdict(give_back(lease, flags == ATTEMPT_COUNTS))
end

function perform.r(_, id, duration)
    return verdict(renew(id, duration))
end

function perform.x(_, id)
    return verdict(set_expiry(id, 0))
end

function perform.d(_, number, floor, sender, slots, head, body)
    if accept_parcel(char(sender), number, floor) then
        write(slots, head, body, 0, 0)
    end
    -- A repeat may be the first to learn that the replicas have it.
    put('format', format)
    return verdict(true)
end

function perform.c(_, number, _, receiver)
    clear_parcel(char(receiver) .. number)
    return JUST_DONE
end

function perform.e(changes, number, _, role, sieve, head)
    enlist(client .. number, char(role), changes, sieve, head)
    return JUST_DONE
end

function perform.u(_, number)
    local held = dismiss(client .. number)
    if held then
        give_back(held, false)
    end
    return JUST_DONE
end

function perform.p(_, id)
    offer_again(id)
    return JUST_DONE
end

function perform.s()
    return JUST_DONE
end

function perform.q()
    has_left = true
    return JUST_DONE
end

-- The operations below come last in a batch, so no tuple appears while they run.

-- sieve -> the ids that were found
local supply = {}

-- Returns the id and tag of the next tuple that passes, or false and whether the search was cut
-- short. A sieve that comes twice is likely to come more often, and is searched for accordingly.
local function next_passing(sieve, wanted)
    local ids = supply[sieve]
    while true do
        if not ids or (not ids[ids.next] and ids.cursor and #ids > 0) then
            local cursor
            wanted = min(ids and wanted + operations_left or wanted, MAX_EXAMINED)
            ids, cursor = search(sieve, ids and ids.cursor or '', wanted)
            ids.next, ids.cursor, supply[sieve] = 1, cursor, ids
            if ids[2] and #get('b' .. ids[1]) < 4096 then
                prefetch('b', ids)
            end
        end
        local id = ids[ids.next]
        if not id then
            return false, ids.cursor ~= nil
        end
        ids.next = ids.next + 1
        local tag = known['t' .. id]
        if tag then
            return id, tag
        end
    end
end

local function lease_kind(flags)
    return flags % IS_ENLISTED >= ATTEMPT_COUNTS and COUNTS or DOES_NOT_COUNT
end

local function add_lease(lease, id, tag)
    must_replicate = true
    add_entry(lease, parse('>I4', tag, 9) + 1, get('b' .. id))
end

local function claim(id, tag, duration, kind)
    add_lease(begin_lease(shelve(id, tag, false), id, tag, duration, kind, ''), id, tag)
end

function perform.T(flags, number, duration, wanted, sieve, head)
    local record = flags >= IS_ENLISTED and get('w' .. client .. number)
    local kind, claimed, was_cut_short = lease_kind(flags), 0, false
    if record and sub(record, 1, 1) == 'H' then
        local lease = dismiss(client .. number)
        local id, tag = unfile_lease(lease)
        file_lease(lease, id, tag, duration, kind, '')
        add_lease(lease, id, tag)
        claimed, record = 1, false
    end
    while claimed < wanted and answered < MAX_ANSWERED do
        local id, tag = next_passing(sieve, wanted - claimed)
        if not id then
            was_cut_short = tag
            break
        end
        claim(id, tag, duration, kind)
        claimed = claimed + 1
    end
    if claimed > 0 or was_cut_short then
        if record then
            dismiss(client .. number)
        end
        return claimed > 0 and JUST_DONE or char(MORE)
    end
    if band(flags, SHOULD_WAIT) ~= 0 and not record then
        known['w' .. client .. number] = false
        enlist(client .. number, TAKER, 0, sieve, head)
    end
    return JUST_REFUSED
end

function perform.O(flags, _, duration, wanted, ids)
    local claimed = 0
    for i = 1, #ids, 8 do
        local id = sub(ids, i, i + 7)
        if claimed < wanted and answered < MAX_ANSWERED and get('t' .. id) then
            claim(id, get('t' .. id), duration, lease_kind(flags))
            claimed = claimed + 1
        end
    end
    return claimed > 0 and JUST_DONE or JUST_REFUSED
end

local function end_page(cursor, number)
    return answer(cursor and MORE or DONE, nil, number, cursor)
end

function perform.P(_, _, _, wanted, sieve, _, start)
    local ids, cursor = search(sieve, start, wanted)
    for i, id in ipairs(ids) do
        add_entry(id, 0, get('b' .. id))
        if answered >= MAX_ANSWERED and ids[i + 1] then
            local place = lane_of(known['t' .. id]) .. id
            return end_page(byte(sieve) == 0 and place or sub(place, 9))
        end
    end
    return end_page(cursor)
end

function perform.N(_, _, _, _, sieve, _, start)
    local count, cursor = count_passing(sieve, start)
    return end_page(cursor, count)
end

function perform.D(_, _, _, wanted, _, _, start)
    save_records()
    local cursor = start == '' and '0' or start
    local scan = call('HSCAN', RECORDS, cursor, 'MATCH', 'b*', 'COUNT', wanted)
    for i = 1, #scan[2], 2 do
        add_entry(sub(scan[2][i], 2), 0, scan[2][i + 1])
    end
    return end_page(scan[1] ~= '0' and scan[1] or nil)
end

function perform.S(_, _, _, wanted, _, _, start)
    local member = start == '' and range('C', nil, 1)[1]
    while member do
        drop_if_deaf(sub(member, 2, 17))
        member = range('C', sub(member, 1, 17) .. AFTER_ALL, 1)[1]
    end
    save_rows()
    local members = range('S', start ~= '' and start or nil, wanted)
    for i = 1, #members do
        add_entry(NO_ID, 0, get('s' .. sub(members[i], 2)))
    end
    return end_page(members[wanted])
end

