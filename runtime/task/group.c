/* Futures over a group of others: all, race and timeout, which is a race of one with a deadline.
 *
 * Invariant: when a group ends, every member has ended and holds its own result. A race never polls
 * a member that is a plain wait. It puts the member's case or time in its own claim, so the wait
 * protocol lets only one of them take effect. */
#include "task/claim.h"
#include "task/polling.h"
#include "task/roster.h"

/* A larger group gets a roster, if there is memory for one. */
enum {
    SMALL_GROUP = 16
};

static ramie_future *const *members_of(ramie_future_slot *slot)
{
    return slot->as.group.futures ? slot->as.group.futures : &slot->as.group.only;
}

static ramie_future_slot *as_plain(ramie_future *future, int (*poll)(ramie_future *, ramie_waker *))
{
    ramie_future_slot *slot = (ramie_future_slot *)future;
    return future->poll == poll && !future->ended && !slot->claim ? slot : NULL;
}

static bool is_plain_wait(ramie_future *future)
{
    return as_plain(future, ramie_future_poll_case) || as_plain(future, ramie_future_poll_sleep);
}

/* One poll's walk over the members that may have been woken. */
typedef struct walk {
    ramie_roster *roster;
    ramie_waker *group_waker, *waker;
    size_t count, left, index;
} walk;

static walk walk_begin(ramie_future_slot *slot, ramie_waker *waker, size_t first)
{
    size_t count = slot->as.group.count;
    if (count > SMALL_GROUP && !slot->as.group.roster)
        slot->as.group.roster = ramie_roster_new(count);
    if (slot->as.group.roster)
        ramie_roster_listen(slot->as.group.roster, waker);
    return (walk){slot->as.group.roster, waker, waker, count, count, first - 1};
}

/* Moves `index` to the next member, and sets the `waker` to poll it with. */
static bool walk_on(walk *at)
{
    if (at->roster) {
        return !ramie_poll_gives_way(at->group_waker) &&
               (at->waker = ramie_roster_next(at->roster, &at->index));
    }
    if (!at->left)
        return false;
    at->left--;
    at->index = at->index + 1 < at->count ? at->index + 1 : 0;
    return true;
}

static void end_members(ramie_future_slot *slot)
{
    for (size_t i = 0; i < slot->as.group.count; i++) {
        if (members_of(slot)[i])
            ramie_future_advance(members_of(slot)[i], NULL);
    }
    if (slot->as.group.roster)
        ramie_roster_free(slot->as.group.roster);
}

static int refuse(ramie_future *future, ramie_waker *)
{
    end_members((ramie_future_slot *)future);
    return -EINVAL;
}

static ramie_future *make_group(ramie_future_slot *slot, int (*poll)(ramie_future *, ramie_waker *),
                                ramie_future *const *futures, size_t count)
{
    bool valid = futures || !count;
    for (size_t i = 0; futures && i < count; i++)
        valid = valid && futures[i];
    slot->future = (ramie_future){.poll = valid ? poll : refuse};
    slot->claim = NULL;
    slot->as.group = (typeof(slot->as.group)){
        .futures = futures, .count = futures ? count : 0, .deadline = RAMIE_FOREVER};
    return &slot->future;
}

/* ---- All ---- */

static int poll_all(ramie_future *future, ramie_waker *waker)
{
    ramie_future_slot *slot = (ramie_future_slot *)future;
    ramie_future *const *members = members_of(slot);
    size_t count = slot->as.group.count;
    if (waker) {
        for (walk at = walk_begin(slot, waker, 0); walk_on(&at);)
            ramie_future_poll(members[at.index], at.waker);
        while (slot->as.group.ended < count && members[slot->as.group.ended]->ended)
            slot->as.group.ended++;
        if (slot->as.group.ended < count)
            return RAMIE_PENDING;
    }
    end_members(slot);
    for (size_t i = 0; i < count; i++) {
        if (members[i]->result < 0)
            return members[i]->result;
    }
    return 0;
}

ramie_future *ramie_future_all(ramie_future_slot *slot, ramie_future *const *futures, size_t count)
{
    return make_group(slot, poll_all, futures, count);
}

/* ---- Race and timeout ---- */

/* The plain sleep that is due first, if it is due before the group's deadline; else -1. */
static int first_sleeper(ramie_future_slot *slot, ramie_time *deadline)
{
    int sleeper = -1;
    *deadline = slot->as.group.deadline;
    for (size_t i = 0; i < slot->as.group.count; i++) {
        ramie_future_slot *member = as_plain(members_of(slot)[i], ramie_future_poll_sleep);
        if (member && member->as.time <= *deadline) {
            *deadline = member->as.time;
            sleeper = (int)i;
        }
    }
    return sleeper;
}

/* Gives the race a claim whose case at each index is that member's, or never ready. */
static int make_claim(ramie_future_slot *slot)
{
    ramie_time deadline;
    first_sleeper(slot, &deadline);
    uint32_t count = (uint32_t)slot->as.group.count;
    while (count && !as_plain(members_of(slot)[count - 1], ramie_future_poll_case))
        count--;
    if (!count && deadline == RAMIE_FOREVER)
        return RAMIE_PENDING;

    slot->claim = ramie_claim_new(NULL, count, deadline);
    if (!slot->claim)
        return -ENOMEM;
    while (count--) {
        ramie_future_slot *member = as_plain(members_of(slot)[count], ramie_future_poll_case);
        slot->claim->cases[count] = member ? member->as.wait : (ramie_case){};
    }
    return RAMIE_PENDING;
}

/* Polls or withdraws the claim, and ends the member that won it. Returns as ramie_claim_poll(). */
static int poll_claim(ramie_future_slot *slot, ramie_waker *waker)
{
    int index = ramie_claim_poll(slot->claim, waker);
    if (index == RAMIE_PENDING)
        return index;
    int result = index >= 0 ? slot->claim->cases[index].result : 0;
    ramie_claim_free(slot->claim);
    slot->claim = NULL;

    ramie_time deadline;
    int sleeper = index == -ETIMEDOUT ? first_sleeper(slot, &deadline) : -1;
    if (sleeper >= 0)
        index = sleeper;
    if (index >= 0) {
        /* The drop only frees what the member keeps. */
        ramie_future *winner = members_of(slot)[index];
        ramie_future_poll(winner, NULL);
        winner->result = result;
    }
    return index;
}

static int poll_others(ramie_future_slot *slot, ramie_waker *waker)
{
    uint32_t count = (uint32_t)slot->as.group.count;
    ramie_thread *thread = ramie_this_thread();
    if (ramie_unlikely(!thread->random))
        ramie_thread_prepare(thread);
    size_t first = ramie_random_below(thread, count);
    for (walk at = walk_begin(slot, waker, first); walk_on(&at);) {
        ramie_future *member = members_of(slot)[at.index];
        if (!is_plain_wait(member) && ramie_future_poll(member, at.waker) != RAMIE_PENDING)
            return (int)at.index;
    }
    return RAMIE_PENDING;
}

/* A race's `step`. */
enum {
    UNPOLLED,
    ONLY_WAITS,
    MIXED
};

static int advance(ramie_future_slot *slot, ramie_waker *waker)
{
    bool first = slot->future.step == UNPOLLED;
    if (first) {
        slot->future.step = ONLY_WAITS;
        for (size_t i = 0; i < slot->as.group.count; i++) {
            if (!is_plain_wait(members_of(slot)[i]))
                slot->future.step = MIXED;
        }
    }
    /* A wait that has been decided comes first, or another member might take effect as well. */
    bool decided = slot->claim && ramie_bell_has_rung(&slot->claim->bell);
    int outcome = decided ? poll_claim(slot, waker) : RAMIE_PENDING;
    if (outcome == RAMIE_PENDING && slot->future.step == MIXED)
        outcome = poll_others(slot, waker);
    if (outcome == RAMIE_PENDING && first)
        outcome = make_claim(slot);
    return outcome == RAMIE_PENDING && slot->claim && !decided ? poll_claim(slot, waker) : outcome;
}

static int poll_race(ramie_future *future, ramie_waker *waker)
{
    ramie_future_slot *slot = (ramie_future_slot *)future;
    if (waker && future->step == UNPOLLED && ramie_poll_gives_way(waker))
        return RAMIE_PENDING;
    int outcome = waker ? advance(slot, waker) : -ECANCELED;
    if (outcome == RAMIE_PENDING)
        return outcome;

    if (slot->claim)
        poll_claim(slot, NULL);
    end_members(slot);
    for (size_t i = 0; outcome < 0 && i < slot->as.group.count; i++) {
        if (members_of(slot)[i]->result != -ECANCELED)
            outcome = (int)i;
    }
    return outcome;
}

ramie_future *ramie_future_race(ramie_future_slot *slot, ramie_future *const *futures, size_t count)
{
    return make_group(slot, count && count <= RAMIE_MAX_CASES ? poll_race : refuse, futures, count);
}

static int poll_timeout(ramie_future *future, ramie_waker *waker)
{
    int outcome = poll_race(future, waker);
    return outcome == 0 ? ((ramie_future_slot *)future)->as.group.only->result : outcome;
}

ramie_future *ramie_future_timeout(ramie_future_slot *slot, ramie_future *future,
                                   ramie_time deadline)
{
    make_group(slot, poll_timeout, &future, 1);
    /* The slot may be copied, so it cannot point to itself. */
    slot->as.group.futures = NULL;
    slot->as.group.only = future;
    slot->as.group.deadline = deadline;
    return &slot->future;
}
