/* Lifetimes and leases. */
#include "space/conformance.h"

TestSuite(terms, .init = conformance_open, .fini = conformance_close);

static ramie_id put_for(int64_t number, int64_t lifetime)
{
    ramie_id id = 0;
    ramie_write_options options = {.lifetime = lifetime, .id = &id};
    OK(ramie_space_write_with(space, RAMIE_TUPLE("job", number), &options, SOON));
    EXPECT(id > 0 && id < (uint64_t)1 << 53, true);
    return id;
}

static ramie_lease lease_job(int64_t duration, int64_t expected_number, uint32_t expected_attempt)
{
    int64_t number;
    ramie_lease lease;
    OK(ramie_space_lease(space, RAMIE_TUPLE("job", &number), duration, &lease, SOON));
    EXPECT(number, expected_number);
    EXPECT(lease.attempt, expected_attempt);
    return lease;
}

Test(terms, a_tuple_is_gone_once_its_lifetime_is_over)
{
    ramie_id id = put_for(1, BRIEF);
    put_for(2, LONG);
    ramie_sleep(2 * BRIEF);
    EXPECT(take_number("job"), 2);
    EXPECT(take_number("job"), -ETIMEDOUT);
    EXPECT(ramie_space_renew(space, id, LONG), -ESTALE);
}

Test(terms, a_lifetime_can_be_made_shorter_or_longer)
{
    ramie_id shortened = put_for(1, 0), lengthened = put_for(2, LONG);
    OK(ramie_space_renew(space, shortened, BRIEF));
    /* On a loaded machine the brief term may pass between the two calls. */
    OK(ramie_space_renew(space, lengthened, 4 * BRIEF));
    bool renewed = !ramie_space_renew(space, lengthened, RAMIE_FOREVER);
    ramie_sleep(5 * BRIEF);
    EXPECT(take_number("job"), renewed ? 2 : -ETIMEDOUT);
}

Test(terms, cancel_removes_exactly_its_tuple)
{
    ramie_id first = put_for(1, 0), second = put_for(1, LONG);
    OK(ramie_space_cancel(space, second));
    EXPECT(ramie_space_cancel(space, second), -ESTALE);
    EXPECT(take_number("job"), 1);
    EXPECT(take_number("job"), -ETIMEDOUT);
    EXPECT(ramie_space_cancel(space, first), -ESTALE);
    EXPECT(ramie_space_renew(space, first, LONG), -ESTALE);
}

Test(terms, a_leased_tuple_is_hidden_until_it_is_acknowledged_away)
{
    PUT("job", 1);
    ramie_lease lease = lease_job(LONG, 1, 1);
    EXPECT(READ("job", RAMIE_ANY), -ETIMEDOUT);
    EXPECT(COUNT("job", RAMIE_ANY), 0);
    ramie_tuple **tuples;
    EXPECT(ramie_space_dump(space, &tuples), 1);
    ramie_tuples_free(tuples, 1);
    OK(ramie_space_renew(space, lease.id, LONG));
    EXPECT(ramie_space_acknowledge_with(space, lease.id, RAMIE_TUPLE(RAMIE_ANY)), -EINVAL);
    OK(ramie_space_acknowledge_with(space, lease.id, RAMIE_TUPLE("done", 10)));
    EXPECT(ramie_space_acknowledge(space, lease.id), -ESTALE);
    EXPECT(ramie_space_release(space, lease.id), -ESTALE);
    EXPECT((intptr_t)take_numbered("done"), 10);
    EXPECT(ramie_space_dump(space, &tuples), 0);
    ramie_tuples_free(tuples, 0);
}

Test(terms, an_expired_lease_goes_to_the_next_worker_and_a_late_result_is_refused)
{
    PUT("job", 1);
    ramie_lease late = lease_job(BRIEF, 1, 1);
    ramie_lease next = lease_job(LONG, 1, 2);
    EXPECT(ramie_space_acknowledge_with(space, late.id, RAMIE_TUPLE("done", 1)), -ESTALE);
    EXPECT(ramie_space_renew(space, late.id, LONG), -ESTALE);
    EXPECT(take_number("done"), -ETIMEDOUT);
    OK(ramie_space_renew(space, next.id, BRIEF));
    OK(ramie_space_acknowledge(space, lease_job(LONG, 1, 3).id));
}

Test(terms, a_released_tuple_has_its_old_place)
{
    for (int i = 0; i < 100; i++)
        PUT("job", i);
    ramie_lease leases[80];
    for (int i = 0; i < 80; i++)
        leases[i] = lease_job(LONG, i, 1);
    OK(ramie_space_release(space, leases[70].id));
    OK(ramie_space_unlease(space, leases[5].id));
    lease_job(LONG, 5, 1);
    lease_job(LONG, 70, 2);
    lease_job(LONG, 80, 1);
}

Test(terms, each_lease_of_a_batch_stands_alone)
{
    for (int i = 0; i < 5; i++)
        PUT("job", i);
    ramie_fields pattern = RAMIE_TUPLE("job", RAMIE_ANY);
    ramie_lease leases[4];
    ramie_tuple *tuples[4];
    int results[4];
    OK(ramie_space_release(space, lease_job(LONG, 0, 1).id));
    EXPECT(ramie_space_lease_many(space, pattern, LONG, leases, tuples, 4, SOON), 4);
    for (int i = 0; i < 4; i++) {
        EXPECT(ramie_tuple_field(tuples[i], 1)->as.integer, i);
        EXPECT(leases[i].attempt, i == 0 ? 2 : 1);
        ramie_tuple_free(tuples[i]);
    }
    EXPECT(take_number("job"), 4);
    EXPECT(ramie_space_lease_many(space, pattern, LONG, leases, tuples, 4, RAMIE_NOWAIT),
           -ETIMEDOUT);

    OK(ramie_space_acknowledge(space, leases[1].id));
    EXPECT(ramie_space_renew_many(space, leases + 1, 2, BRIEF, results), 1);
    EXPECT(results[0], -ESTALE);
    OK(results[1]);
    ramie_lease again = lease_job(LONG, 2, 2);
    EXPECT(ramie_space_acknowledge_many(space, leases, 4, results), 2);
    for (int i = 0; i < 4; i++)
        EXPECT(results[i], i == 1 || i == 2 ? -ESTALE : 0);
    ramie_lease odd[] = {{.id = 0}, again, again, {.id = UINT64_MAX}};
    EXPECT(ramie_space_acknowledge_many(space, odd, 4, results), 1);
    for (int i = 0; i < 4; i++)
        EXPECT(results[i], i == 1 ? 0 : -ESTALE);
    ramie_tuple **left;
    EXPECT(ramie_space_dump(space, &left), 0);
    ramie_tuples_free(left, 0);
}

Test(terms, a_batch_of_leases_may_be_larger_than_a_request)
{
    enum {
        MANY = 2500
    };
    static ramie_value values[MANY];
    static ramie_fields jobs[MANY];
    static ramie_lease leases[MANY + 1];
    static ramie_tuple *tuples[MANY + 1];
    static int results[MANY];
    for (int i = 0; i < MANY; i++) {
        values[i] = ramie_integer(7);
        jobs[i] = ramie_list(&values[i], 1);
    }
    EXPECT(ramie_space_write_many(space, jobs, MANY, SOON), MANY);
    EXPECT(ramie_space_lease_many(space, jobs[0], LONG, leases, tuples, MANY + 1, SOON), MANY);
    for (int i = 0; i < MANY; i++)
        ramie_tuple_free(tuples[i]);
    OK(ramie_space_unlease(space, leases[MANY - 2].id));
    EXPECT(ramie_space_renew_many(space, leases, MANY, LONG, results), MANY - 1);
    EXPECT(ramie_space_acknowledge_many(space, leases, MANY, results), MANY - 1);
    EXPECT(results[MANY - 2], -ESTALE);
    EXPECT(COUNT(7), 1);
}

Test(terms, a_malformed_batch_of_leases_does_nothing)
{
    PUT("job", 1);
    ramie_lease lease;
    ramie_tuple *tuple;
    int result;
    EXPECT(ramie_space_lease_many(space, RAMIE_ANY, 0, &lease, &tuple, 1, SOON), -EINVAL);
    EXPECT(ramie_space_lease_many(space, RAMIE_ANY, LONG, NULL, &tuple, 1, SOON), -EINVAL);
    EXPECT(ramie_space_lease_many(space, RAMIE_ANY, LONG, &lease, NULL, 1, SOON), -EINVAL);
    EXPECT(ramie_space_lease_many(space, RAMIE_ANY, LONG, &lease, &tuple, 0, SOON), -EINVAL);
    lease = lease_job(LONG, 1, 1);
    EXPECT(ramie_space_renew_many(space, &lease, 1, 0, &result), -EINVAL);
    EXPECT(ramie_space_acknowledge_many(space, &lease, 1, NULL), -EINVAL);
    EXPECT(ramie_space_acknowledge_many(space, NULL, 0, NULL), 0);
    OK(ramie_space_acknowledge(space, lease.id));
}

Test(terms, a_release_wakes_a_taker)
{
    PUT("job", 1);
    ramie_lease lease = lease_job(LONG, 1, 1);
    ramie_fiber *taker = spawn_waiter(take_numbered, "job");
    OK(ramie_space_release(space, lease.id));
    EXPECT(join_number(taker), 1);
}

Test(terms, a_tuple_that_is_cancelled_while_leased_does_not_come_back)
{
    ramie_id id = put_for(1, 0);
    ramie_lease lease = lease_job(LONG, 1, 1);
    OK(ramie_space_cancel(space, id));
    OK(ramie_space_release(space, lease.id));
    EXPECT(take_number("job"), -ETIMEDOUT);
}
