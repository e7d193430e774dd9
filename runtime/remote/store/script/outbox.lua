-- Results that belong in another partition.
--
-- The acknowledgement leaves a numbered parcel here. A client delivers it, and then clears it; if
-- that takes too long, every client that comes by is asked to. The receiver marks each number that
-- it has accepted. A delivery also says below which number all parcels have been cleared, and the
-- receiver forgets those marks and refuses those numbers. So a parcel is accepted exactly once,
-- however late and often it comes, and marks do not pile up.

local DELIVERY_TIME = 1e6
local floors, overdue = {}, {}

-- No parcel for `receiver` has a lower number, now or later. `number` is that of one that exists.
local function floor_for(receiver, number)
    if not floors[receiver] then
        local first = range('O' .. receiver, nil, 1)[1]
        floors[receiver] = parse('>I8', first and sub(first, 3) or number)
    end
    return floors[receiver]
end

local function file_parcel(name, contents)
    put('p' .. name, schedule(now + DELIVERY_TIME, 'p', name) .. contents)
end
local DUE_MEMBER_SIZE = 19

-- Returns the parcel's number and the floor.
local function send_parcel(receiver, slots, head, body)
    -- Following the clock, numbers rise even across a loss of data.
    last_parcel = max(last_parcel + 1, now)
    local number = eight(last_parcel)
    local floor = floor_for(receiver, number)
    file_parcel(receiver .. number, pack('>I4c0I4c0I4', #slots, slots, #head, head, #body) .. body)
    list('O' .. receiver .. number, true)
    return number, floor
end

-- Returns the parcel's size.
local function call_for_courier(name)
    local contents = sub(get('p' .. name), DUE_MEMBER_SIZE + 1)
    file_parcel(name, contents)
    overdue[#overdue + 1] = name .. eight(floor_for(sub(name, 1, 1), sub(name, 2))) .. contents
    return #contents
end

local function clear_parcel(name)
    local record = get('p' .. name)
    if record then
        put('p' .. name, false)
        list(sub(record, 1, DUE_MEMBER_SIZE), false)
        list('O' .. name, false)
    end
end

-- Returns whether the parcel is new.
local function accept_parcel(sender, number, floor)
    local marks, old_floor = 'M' .. sender, parse('>I8', get('f' .. sender) or NO_ID)
    if floor > old_floor then
        put('f' .. sender, eight(floor))
        save_order()
        call('ZREMRANGEBYLEX', ORDER, '[' .. marks, '(' .. marks .. eight(floor))
    end
    local mark = marks .. number
    if parse('>I8', number) < old_floor or moves[mark] or call('ZSCORE', ORDER, mark) then
        return false
    end
    list(mark, true)
    return true
end

