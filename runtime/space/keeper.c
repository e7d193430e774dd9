/* The stack and `due` are sequentially consistent. The keeper stores `due` and then reads its news,
 * and others push news and then read `due`; so each deadline is seen, or starts another run. */
#include "space/keeper.h"

#include "sched/runtime.h"
#include "sched/wait.h"
#include "space/term.h"

/* A term's news. */
enum {
    STACKED = 1,
    FINISHED = 2
};

enum {
    /* One in this many finished terms starts the keeper, to free them all. */
    TIDY_EVERY = 256,
    /* After ending this many terms it lets other jobs run. */
    TERMS_A_RUN = 1024
};

static ramie_engine *engine_of(ramie_keeper *keeper)
{
    return ramie_container_of(keeper, ramie_engine, keeper);
}

static void call(ramie_keeper *keeper)
{
    /* Acquire and release: a run that answers this call sees all that came before it. */
    if (ramie_fetch_add(&keeper->calls, 1, acq_rel) || !ramie_engine_retain(engine_of(keeper)))
        return;
    if (!ramie_runtime_hold(ramie_this_thread()->worker)) {
        ramie_job_wake(&keeper->job);
        return;
    }
    /* The runtime was stopped and cannot start. The next call tries again. */
    ramie_store(&keeper->calls, 0, release);
    ramie_engine_release(engine_of(keeper));
}

static void tell(ramie_keeper *keeper, ramie_term *term, uint8_t news)
{
    /* Sequentially consistent: the keeper clears STACKED and then reads the deadline. */
    if (ramie_fetch_or(&term->news, STACKED | news, seq_cst))
        return;
    term->next_news = ramie_load(&keeper->news, relaxed);
    while (!ramie_cas(&keeper->news, &term->next_news, term, seq_cst))
        continue;
}

void ramie_keeper_watch(ramie_keeper *keeper, ramie_term *term, ramie_time deadline)
{
    tell(keeper, term, 0);
    if (deadline < ramie_load(&keeper->due, seq_cst))
        call(keeper);
}

void ramie_keeper_forget(ramie_keeper *keeper, ramie_term *term)
{
    tell(keeper, term, FINISHED);
    if (ramie_fetch_add(&keeper->finished, 1, relaxed) % TIDY_EVERY == TIDY_EVERY - 1)
        call(keeper);
}

static void schedule(ramie_wheel *wheel, ramie_term *term)
{
    term->entry.deadline = ramie_load(&term->deadline, seq_cst);
    if (term->entry.deadline != RAMIE_ENDED && term->entry.deadline != RAMIE_FOREVER)
        ramie_wheel_insert(wheel, &term->entry);
}

static void read_news(ramie_keeper *keeper, ramie_wheel *wheel)
{
    ramie_table *terms = &engine_of(keeper)->terms;
    for (ramie_term *term = ramie_exchange(&keeper->news, NULL, seq_cst), *next; term;
         term = next) {
        next = term->next_news;
        if (term->entry.link)
            ramie_wheel_remove(wheel, &term->entry);
        if (!(ramie_fetch_and(&term->news, FINISHED, seq_cst) & FINISHED))
            schedule(wheel, term);
        else if (ramie_table_swap(terms, ramie_table_spread(term->id), term, NULL) != -ENOMEM)
            ramie_retire(&term->garbage, sizeof *term, ramie_term_destroy);
    }
}

/* Returns how many were due. */
static unsigned end_due_terms(ramie_keeper *keeper, ramie_wheel *wheel)
{
    ramie_time now = ramie_now();
    unsigned count = 0;
    for (ramie_wheel_entry *entry; count < TERMS_A_RUN && (entry = ramie_wheel_pop(wheel, now));
         count++) {
        ramie_term *term = ramie_container_of(entry, ramie_term, entry);
        ramie_term_check(engine_of(keeper), term);
        schedule(wheel, term);
    }
    return count;
}

/* Under the lock. False if it is ringing, and so will call the keeper. */
static bool stop_alarm(ramie_keeper *keeper)
{
    if (!ramie_waiter_claim(&keeper->alarm, RAMIE_CANCELLED))
        return false;
    ramie_timer_stop(&keeper->timer);
    keeper->timing = false;
    /* The caller is a user too, so this is not the last. */
    ramie_engine_release(engine_of(keeper));
    return true;
}

/* Makes the keeper run again by `deadline`. An earlier alarm stays, since most terms end early and
 * the next would only set it again. */
static void set_alarm(ramie_keeper *keeper, ramie_time deadline)
{
    ramie_spin_lock(&keeper->lock);
    if (!keeper->dismissed && deadline != RAMIE_FOREVER &&
        (!keeper->timing || (deadline < keeper->alarm_at && stop_alarm(keeper)))) {
        keeper->timing = ramie_engine_retain(engine_of(keeper));
        keeper->alarm_at = deadline;
        ramie_waiter_open(&keeper->alarm, 0);
        /* It cannot fail while the job holds the runtime. */
        (void)ramie_timer_start(&keeper->timer, &keeper->alarm, deadline);
    }
    ramie_store(&keeper->due, keeper->timing ? keeper->alarm_at : RAMIE_FOREVER, seq_cst);
    ramie_spin_unlock(&keeper->lock);
}

static void ring(ramie_waiter *alarm)
{
    ramie_keeper *keeper = ramie_container_of(alarm, ramie_keeper, alarm);
    ramie_spin_lock(&keeper->lock);
    ramie_timer_stop(&keeper->timer);
    keeper->timing = false;
    ramie_spin_unlock(&keeper->lock);
    call(keeper);
    ramie_engine_release(engine_of(keeper));
}

static void run(ramie_job *job)
{
    ramie_keeper *keeper = ramie_container_of(job, ramie_keeper, job);
    uint32_t calls = ramie_load(&keeper->calls, acquire);
    ramie_wheel *wheel = ramie_load(&keeper->wheel, acquire);
    ramie_participant *self = ramie_epoch_enter();
    read_news(keeper, wheel);
    unsigned ended = end_due_terms(keeper, wheel);
    set_alarm(keeper, ramie_wheel_earliest(wheel));
    read_news(keeper, wheel);
    set_alarm(keeper, ramie_wheel_earliest(wheel));
    ramie_epoch_leave(self);
    /* Nobody else may come by to free what has expired. */
    if (ended)
        ramie_epoch_flush(false);
    if (ended == TERMS_A_RUN || ramie_fetch_sub(&keeper->calls, calls, acq_rel) != calls) {
        ramie_job_defer(job);
        return;
    }
    ramie_engine_release(engine_of(keeper));
    ramie_runtime_drop(ramie_this_thread()->worker);
}

void ramie_keeper_init(ramie_keeper *keeper)
{
    static const ramie_target target = {.wake = ring};
    atomic_init(&keeper->due, RAMIE_FOREVER);
    keeper->job.run = run;
    ramie_waiter_init(&keeper->alarm, &target);
}

int ramie_keeper_prepare(ramie_keeper *keeper)
{
    /* Acquire and release: the keeper finds the wheel zeroed. */
    if (!ramie_load(&keeper->wheel, acquire)) {
        ramie_wheel *wheel = ramie_alloc_zeroed(sizeof *wheel), *none = NULL;
        if (!wheel)
            return -ENOMEM;
        if (!ramie_cas(&keeper->wheel, &none, wheel, acq_rel))
            ramie_free(wheel, sizeof *wheel);
    }
    ramie_worker *worker = ramie_this_thread()->worker;
    int error = ramie_runtime_hold(worker);
    if (!error)
        ramie_runtime_drop(worker);
    return error;
}

void ramie_keeper_dismiss(ramie_keeper *keeper)
{
    ramie_spin_lock(&keeper->lock);
    keeper->dismissed = true;
    if (keeper->timing)
        stop_alarm(keeper);
    ramie_spin_unlock(&keeper->lock);
}

void ramie_keeper_clear(ramie_keeper *keeper)
{
    for (ramie_term *term = ramie_load(&keeper->news, relaxed), *next; term; term = next) {
        next = term->next_news;
        if (!ramie_table_find(&engine_of(keeper)->terms, ramie_table_spread(term->id)))
            ramie_term_destroy(&term->garbage);
    }
    ramie_free(ramie_load(&keeper->wheel, relaxed), sizeof(ramie_wheel));
}
