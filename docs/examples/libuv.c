/* Runs fibers inside a libuv loop, beside the loop's own timer and a fiber on the workers.
 * The first half is a scheduler that any libuv program can copy. */
#include <ramie.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

typedef struct host {
    uv_loop_t *loop;
    uv_async_t wake; /* keeps the loop alive while there are fibers */
    uv_timer_t alarm;
    ramie_run_queue ready;
    uv_thread_t thread;
} host;

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void on_ready(uv_poll_t *poller, int status, int events)
{
    (void)status, (void)events;
    /* libuv's events do not tell a hang-up or an error from data. */
    ramie_host_wait *wait = poller->data;
    struct pollfd asked = {.fd = wait->fd, .events = (short)wait->events};
    if (poll(&asked, 1, 0) > 0)
        ramie_scheduler_ready(wait, asked.revents & POLLNVAL ? -EBADF : asked.revents);
}

static int io_wait(void *context, ramie_host_wait *wait)
{
    uv_poll_t *poller = malloc(sizeof *poller);
    if (!poller)
        return -ENOMEM;
    /* libuv sets O_NONBLOCK, but the flags are the fiber's business. */
    int flags = fcntl(wait->fd, F_GETFL);
    int error = uv_poll_init(((host *)context)->loop, poller, wait->fd);
    if (error) {
        free(poller);
        return error;
    }
    if (!(flags & O_NONBLOCK))
        fcntl(wait->fd, F_SETFL, flags);
    poller->data = wait;
    wait->data = poller;
    int events = (wait->events & POLLIN ? UV_READABLE : 0) |
                 (wait->events & POLLOUT ? UV_WRITABLE : 0) |
                 (wait->events & POLLPRI ? UV_PRIORITIZED : 0) |
                 (wait->events & POLLRDHUP || !wait->events ? UV_DISCONNECT : 0);
    uv_poll_start(poller, events, on_ready);
    return 0;
}

static void withdraw(void *, ramie_host_wait *wait)
{
    uv_close(wait->data, free_handle);
}

static void on_alarm(uv_timer_t *)
{
    ramie_scheduler_alarm();
}

static void set_alarm(void *context, ramie_time deadline)
{
    host *self = context;
    ramie_time left = deadline - ramie_now();
    uv_update_time(self->loop);
    uv_timer_start(&self->alarm, on_alarm, left > 0 ? left / RAMIE_MILLISECOND + 1 : 0, 0);
}

static void block(void *context, ramie_fiber *fiber)
{
    host *self = context;
    if (fiber)
        return;
    uv_ref((uv_handle_t *)&self->wake);
    uv_run(self->loop, UV_RUN_ONCE);
}

static void unblock(void *context, ramie_fiber *fiber)
{
    host *self = context;
    uv_thread_t caller = uv_thread_self();
    if (uv_thread_equal(&caller, &self->thread))
        uv_ref((uv_handle_t *)&self->wake);
    if (fiber)
        ramie_run_queue_push(&self->ready, fiber);
    uv_async_send(&self->wake);
}

static void on_wake(uv_async_t *wake)
{
    ramie_run_queue_run(&((host *)wake->data)->ready);
    if (!ramie_scheduler_pending())
        uv_unref((uv_handle_t *)wake);
}

static void close_host(void *context)
{
    host *self = context;
    while (ramie_scheduler_pending())
        uv_run(self->loop, UV_RUN_ONCE);
    uv_close((uv_handle_t *)&self->wake, NULL);
    uv_close((uv_handle_t *)&self->alarm, NULL);
    uv_run(self->loop, UV_RUN_NOWAIT);
}

/* With no process_wait, the loop watches a child's pidfd like any other descriptor. */
static int install(host *self, uv_loop_t *loop)
{
    static const ramie_scheduler hooks = {.io_wait = io_wait,
                                          .withdraw = withdraw,
                                          .sleep = set_alarm,
                                          .block = block,
                                          .unblock = unblock,
                                          .close = close_host};
    *self = (host){.loop = loop, .wake.data = self, .thread = uv_thread_self()};
    int error = uv_async_init(loop, &self->wake, on_wake);
    if (error)
        return error;
    uv_timer_init(loop, &self->alarm);
    uv_unref((uv_handle_t *)&self->wake);
    uv_unref((uv_handle_t *)&self->alarm);
    return ramie_scheduler_install(&hooks, self);
}

/* ---- A program that uses it: libuv timer -> pipe -> fiber -> worker -> fiber ---- */

enum {
    COUNT = 5
};

static ramie_io reader, writer;
static ramie_chan *numbers, *squares;

static void need(long result, const char *doing)
{
    if (result < 0) {
        fprintf(stderr, "cannot %s: %s\n", doing, uv_strerror((int)result));
        exit(EXIT_FAILURE);
    }
}

static void on_tick(uv_timer_t *ticker)
{
    static int ticks;
    ticks++;
    need(ramie_write(writer, &ticks, sizeof ticks, RAMIE_NOWAIT), "write");
    if (ticks == COUNT) {
        ramie_close(writer);
        uv_close((uv_handle_t *)ticker, NULL);
    }
}

static void *forward(void *unused)
{
    for (int number; ramie_read(reader, &number, sizeof number, RAMIE_FOREVER) == sizeof number;)
        need(ramie_chan_send(numbers, &number, RAMIE_FOREVER), "send");
    ramie_close(reader);
    ramie_chan_close(numbers);
    return unused;
}

static void *square(void *unused)
{
    for (int number; !ramie_chan_recv(numbers, &number, RAMIE_FOREVER);)
        need(ramie_chan_send(squares, &(int){number * number}, RAMIE_FOREVER), "send");
    ramie_chan_close(squares);
    return unused;
}

static void *print(void *unused)
{
    for (int number; !ramie_chan_recv(squares, &number, RAMIE_FOREVER);)
        printf("%d, on %s\n", number, ramie_worker_index() < 0 ? "the loop" : "a worker");
    need(ramie_sleep(RAMIE_MILLISECOND), "sleep");
    printf("the child exited with %d\n",
           ramie_process_run((const char *[]){"sh", "-c", "exit 3", NULL}, NULL, RAMIE_FOREVER));
    return unused;
}

int main(void)
{
    uv_loop_t *loop = uv_default_loop();
    host scheduler;
    need(install(&scheduler, loop), "install the scheduler");
    need(ramie_pipe(&reader, &writer), "make a pipe");
    need(ramie_chan_new(&numbers, sizeof(int), 0), "make a channel");
    need(ramie_chan_new(&squares, sizeof(int), 0), "make a channel");

    ramie_fiber *worker;
    need(ramie_spawn(NULL, forward, NULL), "spawn");
    need(ramie_spawn(NULL, print, NULL), "spawn");
    need(ramie_spawn_with(&worker, square, NULL, &(ramie_spawn_options){.on_workers = true}),
         "spawn");

    uv_timer_t ticker;
    uv_timer_init(loop, &ticker);
    uv_timer_start(&ticker, on_tick, 5, 5);
    uv_run(loop, UV_RUN_DEFAULT);

    need(ramie_join(worker, NULL, RAMIE_FOREVER), "join");
    need(ramie_scheduler_close(), "close the scheduler");
    need(uv_loop_close(loop), "close the loop");
    ramie_chan_free(numbers);
    ramie_chan_free(squares);
    return EXIT_SUCCESS;
}
