/* Fibers under a host's scheduler. */
#include "auto/poll_host.h"
#include "sys/base.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

static poll_host host;
static ramie_chan *numbers;
static ramie_io pair[2];

static ramie_fiber *spawn_on_workers(void *(*fn)(void *), void *arg)
{
    ramie_fiber *fiber;
    CHECK_OK(ramie_spawn_with(&fiber, fn, arg, &(ramie_spawn_options){.on_workers = true}));
    return fiber;
}

static void *misuse_on_a_fiber(void *closing_gives)
{
    CHECK_EQ(ramie_scheduler_install(&poll_host_hooks, &host), -EBUSY);
    CHECK_EQ(ramie_scheduler_close(), (intptr_t)closing_gives);
    return NULL;
}

static void close_too_soon(void *context)
{
    if (host.closes++)
        poll_host_close(context);
}

SCENARIO(misuse_is_refused)
{
    CHECK_EQ(ramie_scheduler_close(), -EINVAL);
    CHECK_EQ(ramie_scheduler_install(NULL, NULL), -EINVAL);
    CHECK_EQ(ramie_scheduler_install(&(ramie_scheduler){.block = poll_host_block}, NULL), -EINVAL);
    scenario_join(scenario_spawn(misuse_on_a_fiber, (void *)-EINVAL));

    ramie_scheduler hooks = poll_host_hooks;
    hooks.close = close_too_soon;
    host = (poll_host){.bell = eventfd(0, EFD_NONBLOCK), .alarm_at = RAMIE_FOREVER};
    CHECK_OK(ramie_scheduler_install(&hooks, &host));
    CHECK_EQ(ramie_scheduler_install(&hooks, &host), -EALREADY);
    CHECK_OK(ramie_spawn(NULL, misuse_on_a_fiber, (void *)-EDEADLK));
    CHECK_EQ(ramie_scheduler_close(), -EBUSY);
    CHECK_OK(ramie_scheduler_close());
}

static void *receive_one(void *unused)
{
    int number;
    CHECK(ramie_in_fiber() && ramie_worker_index() == -1 && gettid() == getpid());
    CHECK_OK(ramie_chan_recv(numbers, &number, RAMIE_FOREVER));
    return unused;
}

static void *read_one(void *result)
{
    CHECK_EQ(ramie_read(pair[0], &(char){}, 1, RAMIE_FOREVER), (intptr_t)result);
    return NULL;
}

static int sleep_long(void *)
{
    return ramie_sleep(1000 * RAMIE_SECOND);
}

static void *use_each_hook(void *unused)
{
    ramie_fiber *receiver = scenario_spawn(receive_one, NULL);
    ramie_yield();
    CHECK(host.blocks == 1 && !host.sleeps && !host.io_waits);
    CHECK_OK(ramie_chan_send(numbers, &(int){1}, RAMIE_FOREVER));
    scenario_join(receiver);

    ramie_time deadline = ramie_after(RAMIE_MILLISECOND);
    CHECK(!ramie_sleep_until(deadline) && ramie_now() >= deadline && host.sleeps);

    ramie_fiber *reader = scenario_spawn(read_one, (void *)1);
    ramie_yield();
    CHECK_EQ(host.io_waits, 1);
    CHECK_EQ(ramie_write(pair[1], "x", 1, RAMIE_FOREVER), 1);
    scenario_join(reader);

    ramie_scope *scope;
    CHECK_OK(ramie_scope_open(&scope,
                              &(ramie_scope_options){.deadline = ramie_after(RAMIE_MILLISECOND)}));
    int refusal = ramie_scope_spawn(scope, sleep_long, NULL);
    CHECK(ramie_scope_close(scope) == -ETIMEDOUT || refusal);

    /* A process is started on the offload pool, which belongs to the runtime. */
    CHECK_OK(ramie_start(NULL));
    ramie_process *cat;
    CHECK_OK(ramie_process_start(&cat, (const char *[]){"cat", NULL},
                                 &(ramie_process_options){.input.to = RAMIE_REDIRECT_PIPE}));
    CHECK_EQ(ramie_process_wait(cat, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    CHECK_EQ(host.child, ramie_process_id(cat));
    ramie_close(ramie_process_pipe(cat, 0));
    CHECK_OK(ramie_process_wait(cat, RAMIE_FOREVER));
    ramie_process_close(cat);
    return unused;
}

static void open_fixtures(void)
{
    CHECK_OK(ramie_chan_new(&numbers, sizeof(int), 0) || ramie_socket_pair(pair, SOCK_STREAM));
    poll_host_install(&host);
}

static void close_fixtures(void)
{
    CHECK_OK(ramie_scheduler_close());
    CHECK_EQ(host.closes, 1);
    ramie_chan_free(numbers);
    ramie_close(pair[0]);
    ramie_close(pair[1]);
}

SCENARIO(every_wait_goes_through_the_hooks_and_starts_no_worker)
{
    open_fixtures();
    CHECK_OK(ramie_spawn(NULL, use_each_hook, NULL));
    CHECK_EQ(ramie_scheduler_pending(), 1);
    close_fixtures();
}

static void *await_events(void *events)
{
    return (void *)(intptr_t)ramie_wait_fd(ramie_io_fd(pair[0]), (int)(intptr_t)events,
                                           RAMIE_FOREVER);
}

SCENARIO(waits_on_one_descriptor_share_a_request)
{
    open_fixtures();
    ramie_fiber *first = scenario_spawn(await_events, (void *)POLLIN);
    ramie_fiber *second = scenario_spawn(await_events, (void *)POLLIN);
    ramie_fiber *cancelled = scenario_spawn(await_events, (void *)POLLPRI);
    ramie_fiber *last = scenario_spawn(await_events, (void *)POLLRDHUP);
    ramie_yield();
    void *result;
    CHECK(!ramie_cancel_and_join(cancelled, &result) && result == (void *)-ECANCELED);
    CHECK_EQ(ramie_write(pair[1], "x", 1, RAMIE_FOREVER), 1);
    CHECK(scenario_join(first) == (void *)POLLIN && scenario_join(second) == (void *)POLLIN);
    CHECK_EQ(ramie_join(last, NULL, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    ramie_close(pair[1]);
    CHECK_EQ(scenario_join(last), POLLRDHUP | POLLHUP);

    host.refusal = -EMFILE;
    CHECK_EQ(ramie_wait_fd(host.bell, POLLPRI, RAMIE_FOREVER), -EMFILE);
    close_fixtures();
}

static void *close_reading_end(void *unused)
{
    CHECK_OK(ramie_close(pair[0]));
    return unused;
}

SCENARIO(a_close_on_any_thread_ends_a_hosted_wait)
{
    for (int round = 0; round < scenario_size(100); round++) {
        open_fixtures();
        ramie_fiber *reader = scenario_spawn(read_one, (void *)-EBADF);
        if (round % 4 < 2)
            ramie_yield();
        scenario_join((round % 2 ? scenario_spawn : spawn_on_workers)(close_reading_end, NULL));
        scenario_join(reader);
        close_fixtures();
    }
}

static ramie_space *space;

static void *send_numbers(void *count)
{
    CHECK(ramie_worker_index() >= 0);
    for (int i = 1; i <= (intptr_t)count; i++)
        CHECK_OK(ramie_chan_send(numbers, &i, RAMIE_FOREVER));
    ramie_chan_close(numbers);
    int64_t total = 0;
    for (int64_t i = 0, number; i < (intptr_t)count; i++, total += number)
        CHECK_OK(ramie_space_take(space, RAMIE_TUPLE("number", &number), RAMIE_FOREVER));
    return (void *)(intptr_t)total;
}

/* Short deadlines make the host's timers race with wakes from other threads. */
static void *relay_numbers(void *stream)
{
    uint64_t random = scenario_seed((uintptr_t)stream);
    pid_t thread = gettid();
    for (int number, error = 0; error != -EPIPE;) {
        error = ramie_chan_recv(numbers, &number,
                                ramie_after((int64_t)scenario_random(&random, 20000)));
        if (!error)
            CHECK_OK(ramie_space_write(space, RAMIE_TUPLE("number", number), RAMIE_FOREVER));
        CHECK_EQ(gettid(), thread);
    }
    return NULL;
}

static void *host_relays(void *stream)
{
    poll_host own;
    poll_host_install(&own);
    for (int i = 0; i < 3; i++)
        CHECK_OK(ramie_spawn(NULL, relay_numbers, (char *)stream + i));
    CHECK_OK(ramie_scheduler_close());
    CHECK(own.unblocks >= own.blocks + 3);
    return NULL;
}

SCENARIO(two_hosts_share_a_channel_and_a_space_with_the_workers)
{
    long count = scenario_size(5000);
    CHECK_OK(ramie_chan_new(&numbers, sizeof(int), 0) || ramie_space_new(&space));
    ramie_fiber *sender = scenario_spawn(send_numbers, (void *)count);
    pthread_t other;
    CHECK_OK(pthread_create(&other, NULL, host_relays, (void *)16));
    host_relays((void *)32);
    CHECK_OK(pthread_join(other, NULL));
    CHECK_EQ(scenario_join(sender), count * (count + 1) / 2);
    ramie_chan_free(numbers);
    ramie_space_free(space);
}

static ramie_serve_next echo_a_byte(ramie_connection *connection)
{
    char byte;
    CHECK_EQ(gettid(), getpid());
    ssize_t got = ramie_read(connection->io, &byte, 1, RAMIE_NOWAIT);
    if (got == 1)
        CHECK_EQ(ramie_write(connection->io, &byte, 1, RAMIE_FOREVER), 1);
    return got ? RAMIE_SERVE_IDLE : RAMIE_SERVE_CLOSE;
}

static void *serve_and_call(void *unused)
{
    ramie_io listener, client;
    ramie_address address;
    ramie_server *server;
    CHECK_OK(ramie_listen(&listener, "127.0.0.1:0", NULL) ||
             ramie_local_address(listener, &address) ||
             ramie_serve(&server, listener, &(ramie_serve_options){.handler = echo_a_byte}) ||
             ramie_connect_any(&client, &address, 1, RAMIE_FOREVER));
    for (char sent = 0, got; sent < 5; sent++) {
        CHECK(!ramie_sleep(RAMIE_MILLISECOND) && ramie_write(client, &sent, 1, RAMIE_FOREVER) == 1);
        CHECK(ramie_read(client, &got, 1, RAMIE_FOREVER) == 1 && got == sent);
    }
    CHECK_OK(ramie_server_drain(server, RAMIE_FOREVER) || ramie_close(client));
    return unused;
}

SCENARIO(a_servers_handlers_stay_on_the_hosts_thread)
{
    poll_host_install(&host);
    CHECK_OK(ramie_spawn(NULL, serve_and_call, NULL) || ramie_scheduler_close());
    CHECK_OK(ramie_start(NULL));
}

static void *set_flag(void *flag)
{
    *(bool *)flag = true;
    return NULL;
}

static void *never_need_to_wait(void *unused)
{
    bool ran = false;
    ramie_chan *buffer;
    CHECK_OK(ramie_chan_new(&buffer, 1, 1) || ramie_spawn(NULL, set_flag, &ran));
    while (!ran)
        CHECK_OK(ramie_chan_send(buffer, "x", RAMIE_FOREVER) ||
                 ramie_chan_recv(buffer, &(char){}, RAMIE_FOREVER));
    ramie_chan_free(buffer);
    return unused;
}

SCENARIO(a_fiber_that_is_always_ready_starves_nobody)
{
    poll_host_install(&host);
    CHECK_OK(ramie_spawn(NULL, never_need_to_wait, NULL) || ramie_scheduler_close());
}

/* Sanitizers cannot live with a limit on address space. */
#if !RAMIE_ASAN && !RAMIE_TSAN
SCENARIO(a_fiber_with_no_stack_fails_or_waits_for_one)
{
    static const ramie_spawn_options huge = {.stack_size = RAMIE_MAX_STACK_SIZE};
    struct rlimit limit;
    bool ran = false;
    ramie_fiber *fiber;
    CHECK_OK(getrlimit(RLIMIT_AS, &limit) ||
             setrlimit(RLIMIT_AS, &(struct rlimit){RAMIE_MAX_STACK_SIZE, limit.rlim_max}));
    struct rlimit in_force;
    CHECK_OK(getrlimit(RLIMIT_AS, &in_force));
    if (in_force.rlim_cur != RAMIE_MAX_STACK_SIZE) {
        puts("  skipped: qemu-user ignores this limit");
        return;
    }
    poll_host_install(&host);
    CHECK_OK(ramie_spawn_with(&fiber, set_flag, &ran, &huge) ||
             ramie_spawn_with(NULL, set_flag, &ran, &huge));
    CHECK_EQ(ramie_join(fiber, NULL, RAMIE_FOREVER), -ENOMEM);
    CHECK(!ran && ramie_spawn(NULL, set_flag, &ran) == -ENOMEM);
    CHECK_OK(setrlimit(RLIMIT_AS, &limit) || ramie_scheduler_close());
    CHECK(ran);
}
#endif

SCENARIO(a_timer_outlasts_its_host)
{
    ramie_scope *scope;
    poll_host_install(&host);
    CHECK_OK(ramie_scope_open(
        &scope, &(ramie_scope_options){.deadline = ramie_after(5 * RAMIE_MILLISECOND)}));
    CHECK_OK(ramie_scheduler_close());
    int refusal = ramie_scope_spawn(scope, sleep_long, NULL);
    CHECK(ramie_scope_close(scope) == -ETIMEDOUT || refusal);
}

static void *fork_and_sleep(void *unused)
{
    int status;
    pid_t child = fork();
    if (!child)
        _exit(ramie_sleep(RAMIE_MILLISECOND) || ramie_in_fiber() || ramie_scheduler_pending());
    CHECK(waitpid(child, &status, 0) == child && !status);
    return unused;
}

SCENARIO(the_child_of_a_fork_has_no_scheduler)
{
    poll_host_install(&host);
    CHECK_OK(ramie_spawn(NULL, fork_and_sleep, NULL) || ramie_scheduler_close());
}
