-- One run: whatever is due, then the batch, unless it has been run before.
--
-- A client has one batch at a time in a partition, and numbers them. The answers to the latest one
-- that changed anything are kept as a receipt, so the client may send it again until it has heard.

local UNCHANGED, CHANGED, MUST_REPLICATE, BEHIND = 0, 1, 2, 3
local RECEIPT, RECEIPT_LIFETIME = '>c8I8', 600e6
local MAX_SWEPT = 500

local function tidy_client(name)
    local _, expiry = parse(RECEIPT, get('r' .. name))
    if drop_if_deaf(name) or expiry > now then
        tidy_later('r' .. name)
    else
        put('r' .. name, false)
    end
end

local when_due = {
    l = function(lease) give_back(lease, true) end,
    t = function(id) set_expiry(id, 0) end,
    o = offer_again,
    p = function(name) answered = answered + call_for_courier(name) end,
    r = tidy_client,
    s = tidy_row,
}

-- Deals with some of what is due under `prefix`. Returns when the rest is due.
local function sweep(prefix)
    local members = call('ZRANGEBYLEX', ORDER, '[' .. prefix, '(' .. prefix .. eight(now + 1),
                         'LIMIT', '0', MAX_SWEPT)
    for _, member in ipairs(members) do
        if moves[member] ~= false and answered < MAX_ANSWERED then
            list(member, false)
            when_due[sub(member, 10, 10)](sub(member, 11))
        end
    end
    local first = range(prefix, nil, 1)[1]
    return first and parse('>I8', first, 2) or NEVER
end

local function run_batch()
    local bytes, position = ARGV[4], 1
    for left = parse('>I4', ARGV[3], 12) - 1, 0, -1 do
        local code, flags, id, duration, count, first, second, third, rest =
            parse('>c1Bc8I8I4I4c0I4c0I4c0', bytes, position)
        position, operations_left = rest, left
        local verdict = answered >= MAX_ANSWERED and byte(code) < byte('a') and char(AGAIN) or
                            perform[code](flags, id, duration, count, first, second, third)
        piece_count = piece_count + 1
        pieces[piece_count] = verdict
    end
    bound_index_lag()
end

-- A script that fails is not undone, so what would fail at its end must fail now.
if not redis.acl_check_cmd(PUBLISH, channels .. 'alarm', '') or
    (not known['r' .. client] and not redis.acl_check_cmd('SSUBSCRIBE', channels .. client)) then
    return redis.error_reply('NOPERM this user must publish and subscribe on the channels ramie:*')
end

if alarm <= now then
    alarm = sweep('D')
end
if tidy_at <= now then
    tidy_at = sweep('Q')
end

local old_receipt, receipt, outcome = known['r' .. client], '', UNCHANGED
local last_number = old_receipt and parse('>I8', old_receipt) or 0
if alarm <= now then
    outcome = BEHIND
elseif last_number == parse('>I8', batch_number) then
    -- Storing the receipt again makes the client's WAIT cover the first run.
    pieces[2], must_replicate = sub(old_receipt, 17), true
elseif last_number > parse('>I8', batch_number) then
    outcome = BEHIND -- a straggler on a connection that its client has left
else
    run_batch()
end

save_rows()
send_letters()
if outcome ~= BEHIND then
    pieces[1] = pack(RECEIPT, batch_number, has_left and 0 or now + RECEIPT_LIFETIME)
    receipt = concat(pieces)
    if has_left or must_replicate or has_changed or next(moves) then
        outcome = (must_replicate or overdue[1]) and MUST_REPLICATE or CHANGED
        if not old_receipt then
            tidy_later('r' .. client)
        end
        put('r' .. client, receipt)
    end
end
save_state()
save_order()
save_records()
return {outcome, alarm < NEVER and max(alarm - now, 0) or -1, receipt,
        outcome == BEHIND and '' or concat(overdue)}
