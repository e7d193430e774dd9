-- A partition's format, counters, clock and statistics.

local FORMAT = '1'
local STATE = '>I8I8I8I8I8I8'
local NEVER = 2 ^ 53
local TIDY_PERIOD = 10e6 -- times are microseconds on the store's clock

-- The arguments: the client's name, its channels' prefix, the batch's heading, its operations, and
-- then records that those will read. See ramie_redis_send_batch().
local client, channels = ARGV[1], ARGV[2]
local batch_number, batch_flags, partition, partitions = parse('>c8BBB', ARGV[3])
local was_asked, is_full = band(batch_flags, 1) ~= 0, band(batch_flags, 2) ~= 0

local time = call('TIME')
local now = time[1] * 1e6 + time[2]

fetch({'format', 'state', 'awaited', 'r' .. client, unpack(ARGV, 5)})
local format = FORMAT .. ' ' .. partitions
if known.format and known.format ~= format then
    return redis.error_reply('RAMIEFORMAT ' .. string.gsub(sub(known.format, 1, 20), '%c', '?'))
end

-- Ids name their partition by their remainder. Tuples and the rest take turns, so that the ids of
-- tuples can be enumerated.
local ID_STEP = 2 * partitions

if not known.format then
    -- Starting from the clock keeps a store that has lost its data from giving an id again.
    local first = math.floor(now / 1000) * 4 * ID_STEP + partition
    put('format', format)
    put('state', pack(STATE, first, first + partitions, first, 0, NEVER, NEVER))
    -- A long entry keeps each key in existence, and in the encoding whose cost does not grow.
    local ballast = string.rep('#', 300)
    put('#', ballast)
    list(ballast, true)
end

-- Nothing is due before `alarm`, and nothing needs tidying before `tidy_at`.
local last_tuple, last_other, indexed, last_parcel, alarm, tidy_at = parse(STATE, known.state)
local alarm_came_forward = false

-- The leases of a batch tend to be due together.
local time_texts = {}

local function time_text(moment)
    local text = time_texts[moment] or eight(moment)
    time_texts[moment] = text
    return text
end

local function new_other_id()
    last_other = last_other + ID_STEP
    return pack('>I8', last_other)
end

-- Lists the thing of a kind and a name as due at `moment`, and returns the member.
local function schedule(moment, kind, name)
    local member = 'D' .. time_text(moment) .. kind .. name
    moves[member] = true
    if moment < alarm then
        alarm, alarm_came_forward = moment, true
    end
    return member
end

-- The same for housekeeping, for which no client is woken.
local function tidy_later(what)
    list(pack('>c1I8c0', 'Q', now + TIDY_PERIOD, what), true)
    tidy_at = min(tidy_at, now + TIDY_PERIOD)
end

-- Rows of statistics, by lane. That of the lane '' has the rest.
local ROW = '>I8I8I8I8I8B'
local rows = {}

local function row_of(lane, head)
    local row = rows[lane]
    if row then
        return row
    end
    local record = get('s' .. lane)
    if not record then
        record = pack(ROW, 0, 0, 0, 0, 0, 0) .. (lane == '' and '' or head)
        list('S' .. lane, true)
    end
    local tuples, leases, waiters, writes, takes, doomed, rest = parse(ROW, record)
    row = {tuples = tuples, leases = leases, waiters = waiters, writes = writes, takes = takes,
           doomed = doomed, head = sub(record, rest)}
    rows[lane] = row
    return row
end

local function is_unused(row)
    return row.tuples + row.leases + row.waiters == 0
end

local function tidy_row(lane)
    local row = row_of(lane)
    row.doomed = 0
    if is_unused(row) then
        local rest = row_of('')
        rest.writes, rest.takes = rest.writes + row.writes, rest.takes + row.takes
        rows[lane] = nil
        put('s' .. lane, false)
        list('S' .. lane, false)
    end
end

local function save_rows()
    for lane, row in pairs(rows) do
        if lane ~= '' and row.doomed == 0 and is_unused(row) then
            row.doomed = 1
            tidy_later('s' .. lane)
        end
        put('s' .. lane, pack(ROW, row.tuples, row.leases, row.waiters, row.writes, row.takes,
                              row.doomed) .. row.head)
    end
end

local function save_state()
    local state = pack(STATE, last_tuple, last_other, indexed, last_parcel, alarm, tidy_at)
    if state ~= known.state then
        put('state', state)
    end
end

