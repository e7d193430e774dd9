/* The operations of the in-process space. Each attempt is one section. */
#include "space/slots.h"
#include "space/store.h"
#include "space/survey.h"

static int write_slowly(ramie_engine *engine, ramie_tuple *tuple,
                        const ramie_write_options *options, ramie_time deadline, int error)
{
    bool fleeting = options && options->lifetime < 0;
    if (!error && ramie_engine_closed(engine))
        error = -EPIPE;
    if (!error && engine->capped && !fleeting)
        error = ramie_room_reserve(&engine->room, tuple, deadline);
    if (error) {
        ramie_tuple_free(tuple);
        return error;
    }
    ramie_participant *self = ramie_epoch_enter();
    if (fleeting)
        ramie_store_fleeting(engine, tuple, options);
    else
        error = ramie_store_with(engine, tuple, options);
    ramie_epoch_leave(self);
    return error;
}

static int write_tuple(ramie_space *space, ramie_tuple *tuple, const ramie_write_options *options,
                       ramie_time deadline)
{
    ramie_engine *engine = ramie_engine_of(space);
    int error = deadline > RAMIE_NOWAIT ? ramie_wait_enter(ramie_self(), deadline) : 0;
    if (ramie_unlikely(error || options || engine->capped || ramie_engine_closed(engine)))
        return write_slowly(engine, tuple, options, deadline, error);
    ramie_participant *self = ramie_epoch_enter();
    error = ramie_store_tuple(engine, tuple);
    ramie_epoch_leave(self);
    if (ramie_unlikely(error))
        ramie_tuple_free(tuple);
    return error;
}

/* ---- Finding ---- */

/* A request with its query. It is a case's `data`. */
typedef struct quest {
    const ramie_request *request;
    ramie_query query;
    ramie_tuple *copy; /* of the pattern, or NULL if `query` borrows the request's */
    bool just_missed;
} quest;

/* Only a list has its columns already. Returns 0 or -ENOMEM. */
RAMIE_INLINE int begin_quest(quest *self, ramie_engine *engine, const ramie_request *request,
                             bool must_copy)
{
    const ramie_fields *pattern = &request->pattern;
    const ramie_value *columns = pattern->as.items;
    self->request = request;
    self->copy = NULL;
    self->just_missed = false;
    if (ramie_unlikely(must_copy || pattern->kind == RAMIE_KIND_MAP)) {
        if (!(self->copy = ramie_pattern_copy(*pattern)))
            return -ENOMEM;
        columns = self->copy->columns;
    }
    ramie_query_init(&self->query, pattern->kind, pattern->size, columns, engine->seed);
    return 0;
}

/* In a section: hands over a tuple that has been read, taken or leased. */
RAMIE_INLINE int receive(ramie_engine *engine, const ramie_request *request, ramie_place place,
                         ramie_tuple *tuple)
{
    int error = request->intent == RAMIE_TO_LEASE ? ramie_term_lease(engine, place, request) : 0;
    if (ramie_likely(!error))
        ramie_fill(request, tuple);
    return error;
}

RAMIE_INLINE int try_quest(ramie_engine *engine, const quest *self, bool waits)
{
    ramie_intent intent = self->request->intent;
    ramie_search search = {engine, &self->query, .takes = intent != RAMIE_TO_READ, .waits = waits};
    /* Before the search, so that all that was written before a close is found. */
    int result = ramie_engine_closed(engine) ? -EPIPE : RAMIE_PENDING;
    ramie_participant *participant = ramie_epoch_enter();
    while (ramie_search_space(&search)) {
        if (!search.takes || ramie_claim(engine, search.place, search.tuple, intent)) {
            result = receive(engine, self->request, search.place, search.tuple);
            break;
        }
    }
    ramie_epoch_leave(participant);
    return result;
}

static int attempt(ramie_case *c)
{
    quest *self = c->data;
    if (!self->just_missed)
        return try_quest(c->object, self, false);
    self->just_missed = false;
    return RAMIE_PENDING;
}

static int arm(ramie_case *c)
{
    const quest *self = c->data;
    ramie_tuple *pattern =
        self->copy ? ramie_tuple_retain(self->copy) : ramie_pattern_copy(self->request->pattern);
    if (!pattern)
        return -ENOMEM;
    ramie_participant *participant = ramie_epoch_enter();
    bool filed = ramie_audience_wait(c->object, c, self->request->intent, pattern, &self->query);
    ramie_epoch_leave(participant);
    return filed ? 0 : -ENOMEM;
}

static void withdraw(ramie_engine *engine, ramie_seeker *seeker)
{
    ramie_participant *participant = ramie_epoch_enter();
    ramie_audience_unfile(engine, seeker->filing.place);
    ramie_audience_dismiss(seeker);
    ramie_epoch_leave(participant);
}

static void disarm(ramie_case *c)
{
    withdraw(c->object, ramie_filing_of(c));
}

static int collect(ramie_case *c)
{
    const quest *self = c->data;
    ramie_seeker *seeker = ramie_filing_of(c);
    ramie_tuple *tuple = seeker->found;
    ramie_participant *participant = ramie_epoch_enter();
    ramie_audience_dismiss(seeker);
    int result = tuple ? receive(c->object, self->request, seeker->found_at, tuple) : c->result;
    ramie_epoch_leave(participant);
    ramie_tuple_free(tuple);
    return result;
}

/* What a case that was made for select owns. */
typedef struct kept_quest {
    quest quest;
    ramie_request request;
} kept_quest;

static int keep(ramie_case *)
{
    return 0;
}

static void forget(ramie_case *c)
{
    kept_quest *kept = c->data;
    ramie_tuple_free(kept->quest.copy);
    ramie_pool_free(kept, sizeof *kept);
    ramie_space_unreference(&((ramie_engine *)c->object)->space);
}

#define KIND(what)                                                                                 \
    {.name = (what),                                                                               \
     .attempt = attempt,                                                                           \
     .arm = arm,                                                                                   \
     .disarm = disarm,                                                                             \
     .collect = collect,                                                                           \
     .keep = keep,                                                                                 \
     .forget = forget}

static const ramie_case_kind kinds[] = {[RAMIE_TO_READ] = KIND("tuple read"),
                                        [RAMIE_TO_TAKE] = KIND("tuple take"),
                                        [RAMIE_TO_LEASE] = KIND("tuple lease")};

static int make_case(ramie_space *space, const ramie_request *request, ramie_case *c)
{
    kept_quest *kept = ramie_pool_alloc(sizeof *kept);
    if (!kept)
        return -ENOMEM;
    kept->request = *request;
    if (begin_quest(&kept->quest, ramie_engine_of(space), &kept->request, true)) {
        ramie_pool_free(kept, sizeof *kept);
        return -ENOMEM;
    }
    kept->request.pattern = ramie_tuple_fields(kept->quest.copy);
    *c = (ramie_case){.kind = &kinds[request->intent],
                      .object = ramie_engine_of(ramie_space_retain(space)),
                      .data = kept};
    return 0;
}

static __attribute__((noinline)) int await_quest(ramie_engine *engine, quest *self,
                                                 ramie_time deadline)
{
    ramie_case c = {.kind = &kinds[self->request->intent], .object = engine, .data = self};
    self->just_missed = true;
    return ramie_wait_case(&c, deadline, RAMIE_WAIT_CANCELLABLE);
}

static int find(ramie_space *space, const ramie_request *request, ramie_time deadline)
{
    ramie_engine *engine = ramie_engine_of(space);
    quest self;
    int result = deadline > RAMIE_NOWAIT ? ramie_wait_enter(ramie_self(), deadline) : 0;
    if (ramie_unlikely(result || (result = begin_quest(&self, engine, request, false))))
        return result;
    if ((result = try_quest(engine, &self, deadline > RAMIE_NOWAIT)) == RAMIE_PENDING)
        result = deadline > RAMIE_NOWAIT ? await_quest(engine, &self, deadline) : -ETIMEDOUT;
    if (ramie_unlikely(self.copy))
        ramie_tuple_free(self.copy);
    return result;
}

static int64_t gather(ramie_space *space, ramie_fields pattern, bool leased_too,
                      ramie_tuple ***tuples)
{
    ramie_request request = {.pattern = pattern};
    quest self;
    if (begin_quest(&self, ramie_engine_of(space), &request, false))
        return -ENOMEM;
    ramie_participant *participant = ramie_epoch_enter();
    int64_t count = ramie_survey_gather(ramie_engine_of(space), &self.query, leased_too, tuples);
    ramie_epoch_leave(participant);
    ramie_tuple_free(self.copy);
    return count;
}

/* ---- Terms ---- */

static int settle(ramie_space *space, ramie_id lease, ramie_settlement how,
                  const ramie_fields *fields)
{
    ramie_engine *engine = ramie_engine_of(space);
    ramie_tuple *result = NULL;
    int error = fields ? ramie_tuple_make(&result, *fields, NULL) : 0;
    if (error)
        return error;
    ramie_participant *self = ramie_epoch_enter();
    ramie_place place = ramie_term_end_lease(engine, lease);
    if (place && result) {
        if (engine->capped)
            ramie_room_force(&engine->room, ramie_room_cost(&engine->room, result));
        /* A job whose result cannot be stored must be done again. */
        if ((error = ramie_store_with(engine, result, NULL)))
            how = RAMIE_RELEASE;
    }
    if (place)
        ramie_end_lease(engine, place, how);
    ramie_epoch_leave(self);
    if (!place)
        ramie_tuple_free(result);
    return place ? error : -ESTALE;
}

static int renew(ramie_space *space, ramie_id id, int64_t duration)
{
    ramie_participant *self = ramie_epoch_enter();
    int result = ramie_term_renew(ramie_engine_of(space), id, duration);
    ramie_epoch_leave(self);
    return result;
}

static int cancel(ramie_space *space, ramie_id id)
{
    ramie_participant *self = ramie_epoch_enter();
    int result = ramie_term_cancel(ramie_engine_of(space), id);
    ramie_epoch_leave(self);
    return result;
}

/* ---- The rest ---- */

static int watch(ramie_space *space, ramie_fields pattern, unsigned changes, ramie_watcher *watcher,
                 void **handle)
{
    ramie_request request = {.pattern = pattern};
    quest self;
    if (begin_quest(&self, ramie_engine_of(space), &request, true))
        return -ENOMEM;
    ramie_participant *participant = ramie_epoch_enter();
    *handle =
        ramie_audience_watch(ramie_engine_of(space), watcher, changes, self.copy, &self.query);
    ramie_epoch_leave(participant);
    return *handle ? 0 : -ENOMEM;
}

static void unwatch(ramie_space *space, void *handle)
{
    withdraw(ramie_engine_of(space), handle);
}

static void close_space(ramie_space *space)
{
    ramie_engine *engine = ramie_engine_of(space);
    ramie_participant *self = ramie_epoch_enter();
    ramie_store(&engine->closed, true, seq_cst);
    if (engine->capped)
        ramie_room_close(&engine->room);
    ramie_epoch_leave(self);
    /* A take that has returned may have left its notice to the tuple's writer, who must be let
     * finish before the watchers are ended. */
    ramie_epoch_flush(true);
    self = ramie_epoch_enter();
    ramie_audience_close(engine);
    ramie_epoch_leave(self);
}

static void destroy(ramie_space *space)
{
    ramie_keeper_dismiss(&ramie_engine_of(space)->keeper);
    ramie_engine_release(ramie_engine_of(space));
}

int ramie_space_new_with(ramie_space **space, const ramie_space_options *options)
{
    static const ramie_space_operations operations = {.write_tuple = write_tuple,
                                                      .find = find,
                                                      .gather = gather,
                                                      .settle = settle,
                                                      .renew = renew,
                                                      .cancel = cancel,
                                                      .stats = ramie_survey_stats,
                                                      .watch = watch,
                                                      .unwatch = unwatch,
                                                      .close = close_space,
                                                      .destroy = destroy,
                                                      .make_case = make_case};
    ramie_engine *engine;
    int error = space ? ramie_engine_new(&engine, options) : -EINVAL;
    if (error)
        return error;
    ramie_space_init(&engine->space, &operations);
    *space = &engine->space;
    return 0;
}

int ramie_space_new(ramie_space **space)
{
    return ramie_space_new_with(space, NULL);
}
