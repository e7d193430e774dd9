/* The offload pool, and the files that go through it. */
#include "io/fixtures.h"

#include <linux/magic.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

static sem_t began, proceed;
static _Atomic long running, runs, discards;

static void reset(unsigned limit)
{
    sem_init(&began, 0, 0);
    sem_init(&proceed, 0, 0);
    running = runs = discards = 0;
    ramie_offload_limit(limit);
}

static void *block(void *arg)
{
    runs++;
    sem_post(&began);
    sem_wait(&proceed);
    return arg;
}

static void *offload_block(void *arg)
{
    void *result = NULL;
    int error = ramie_offload(block, arg, &result, RAMIE_FOREVER);
    return error ? as_pointer(error) : result;
}

SCENARIO(calls_overlap_up_to_the_limit_and_only_queued_ones_give_up)
{
    reset(3);
    ramie_fiber *callers[5];
    for (int i = 0; i < 5; i++) {
        callers[i] = spawn_parked(offload_block, as_pointer(i));
        if (i < 3)
            sem_wait(&began);
    }
    CHECK_EQ(ramie_offload(block, NULL, NULL, SOON), -ETIMEDOUT);
    ramie_cancel(callers[0]);
    ramie_cancel(callers[3]);
    CHECK_EQ(join_number(callers[3]), -ECANCELED);
    CHECK_EQ(ramie_join(callers[0], NULL, SOON), -ETIMEDOUT);
    CHECK_EQ(runs, 3);

    ramie_offload_limit(4);
    sem_wait(&began);
    for (int i = 0; i < 4; i++)
        sem_post(&proceed);
    for (int i = 0; i < 5; i += 1 + (i == 2))
        CHECK_EQ(join_number(callers[i]), i);
    CHECK_EQ(runs, 4);
}

static void discard(void *arg, void *result)
{
    CHECK(!result || result == arg);
    free(arg);
    discards++;
}

static void *abandon_block(void *)
{
    return as_pointer(ramie_offload_or_abandon(block, malloc(1), NULL, discard, RAMIE_FOREVER));
}

/* More than one under an emulator. */
static int threads_at_first;

__attribute__((constructor)) static void count_threads_at_first(void)
{
    threads_at_first = scenario_count_entries("/proc/self/task");
}

/* The kernel lists a thread for a moment even after its join. */
static void await_threads(int most, ramie_time deadline)
{
    for (; scenario_count_entries("/proc/self/task") > most; ramie_sleep(RAMIE_MILLISECOND))
        CHECK(ramie_now() < deadline);
}

SCENARIO(a_stop_waits_for_an_abandoned_call_and_then_ends_the_threads)
{
    reset(0);
    ramie_fiber *caller = scenario_spawn(abandon_block, NULL);
    sem_wait(&began);
    ramie_cancel(caller);
    CHECK_EQ(join_number(caller), -ECANCELED);
    CHECK_EQ(ramie_stop(SOON), -ETIMEDOUT);
    CHECK_EQ(discards, 0);
    sem_post(&proceed);
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    CHECK_EQ(discards, 1);
    /* Sooner than they would retire. ThreadSanitizer has a thread of its own. */
    await_threads(threads_at_first + RAMIE_TSAN, ramie_after(RAMIE_SECOND));
}

SCENARIO(idle_threads_retire_and_new_ones_start)
{
    if (scenario_size(1) == 1) /* it takes seconds, so only at the slow tests' scale */
        return;
    reset(0);
    CHECK_OK(ramie_start(NULL));
    int before = scenario_count_entries("/proc/self/task");
    for (int round = 0; round < 2; round++) {
        ramie_fiber *callers[20];
        for (int i = 0; i < 20; i++)
            callers[i] = scenario_spawn(offload_block, NULL);
        for (int i = 0; i < 20; i++)
            sem_wait(&began);
        for (int i = 0; i < 20; i++)
            sem_post(&proceed);
        for (int i = 0; i < 20; i++)
            CHECK_OK(join_number(callers[i]));
        if (!round)
            await_threads(before, ramie_after(60 * RAMIE_SECOND));
    }
}

static void *mark(void *flag)
{
    CHECK(++running <= 3);
    *(bool *)flag = true;
    running--;
    return flag;
}

static void *race_deadlines(void *stream)
{
    uint64_t random = scenario_seed((uintptr_t)stream);
    for (long round = scenario_size(500); round > 0; round--) {
        bool ran = false, *flag = malloc(1);
        int error = ramie_offload(mark, &ran, NULL, random_deadline(&random));
        CHECK(error ? error == -ETIMEDOUT && !ran : ran);
        runs++;
        if (!ramie_offload_or_abandon(mark, flag, NULL, discard, random_deadline(&random)))
            discard(flag, NULL);
    }
    return NULL;
}

SCENARIO(a_call_runs_exactly_when_it_says_so)
{
    reset(3);
    run_beside_fibers(race_deadlines, 7);
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    CHECK_EQ(discards, runs);
}

static void *get_mask(void *mask)
{
    return as_pointer(sched_getaffinity(0, sizeof(cpu_set_t), mask));
}

static void *offload_get_mask(void *mask)
{
    return as_pointer(ramie_offload(get_mask, mask, NULL, RAMIE_FOREVER));
}

static void *offload_nested(void *mask)
{
    return as_pointer(ramie_offload(offload_get_mask, mask, NULL, RAMIE_FOREVER));
}

SCENARIO(the_pool_has_the_original_mask_and_may_offload_too)
{
    reset(1);
    cpu_set_t original, seen;
    CPU_ZERO(&seen);
    get_mask(&original);
    CHECK_OK(join_number(scenario_spawn(offload_nested, &seen)));
    CHECK(CPU_EQUAL(&original, &seen));
}

static void *get_blocked_signals(void *signals)
{
    return as_pointer(pthread_sigmask(SIG_SETMASK, NULL, signals));
}

/* What system() starts there inherits them, and would else be deaf to Ctrl-C and SIGTERM. */
SCENARIO(the_pool_blocks_only_the_signals_that_the_host_does)
{
    reset(1);
    sigset_t one, before, seen;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    CHECK_OK(pthread_sigmask(SIG_SETMASK, &one, &before));
    CHECK_OK(ramie_offload(get_blocked_signals, &seen, NULL, RAMIE_FOREVER));
    CHECK_OK(pthread_sigmask(SIG_SETMASK, &before, NULL));
    for (int number = 1; number <= SIGSYS; number++)
        CHECK_EQ(sigismember(&seen, number), number == SIGUSR1);
}

static void *stop(void *unused)
{
    CHECK_EQ(ramie_stop(RAMIE_FOREVER), -EDEADLK);
    return unused;
}

SCENARIO(a_stop_on_the_pool_does_not_wait_for_itself)
{
    reset(1);
    CHECK_OK(ramie_offload(stop, NULL, NULL, RAMIE_FOREVER));
}

static ramie_io open_file(const char *path, int flags)
{
    ramie_io file;
    CHECK_OK(ramie_file_open(&file, path, flags, 0600, RAMIE_FOREVER));
    return file;
}

static void evict(ramie_io file)
{
    CHECK_OK(ramie_file_sync(file, RAMIE_FOREVER));
    CHECK_OK(posix_fadvise(ramie_io_fd(file), 0, 0, POSIX_FADV_DONTNEED));
}

static void *write_beside_a_full_pool(void *path)
{
    ramie_io plain = open_file(path, O_RDWR), synchronous = open_file(path, O_RDWR | O_SYNC);
    ramie_fiber *blocker = spawn_parked(offload_block, NULL);
    sem_wait(&began);
    struct statfs system;
    CHECK_OK(statfs(path, &system));
    if (system.f_type == EXT4_SUPER_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC) {
        CHECK_EQ(ramie_write(plain, "quick", 5, RAMIE_FOREVER), 5);
        CHECK_EQ(ramie_write(synchronous, "slow", 4, SOON), -ETIMEDOUT);
    }
    sem_post(&proceed);
    scenario_join(blocker);
    CHECK_EQ(ramie_write(synchronous, "slow", 4, RAMIE_FOREVER), 4);
    close_pair((pair){plain, synchronous});
    return NULL;
}

SCENARIO(only_a_write_that_may_wait_for_the_disk_needs_the_pool)
{
    reset(1);
    scratch name = make_scratch();
    ramie_close(open_file(name.path, O_RDWR | O_CREAT));
    scenario_join(scenario_spawn(write_beside_a_full_pool, name.path));
    remove_scratch(name);
}

SCENARIO(a_plain_thread_needs_no_pool_for_files)
{
    reset(1);
    scratch name = make_scratch();
    ramie_fiber *blocker = spawn_parked(offload_block, NULL);
    sem_wait(&began);
    ramie_io file = open_file(name.path, O_RDWR | O_CREAT | O_SYNC);
    SEND(file, "text");
    CHECK_OK(ramie_file_sync(file, RAMIE_FOREVER));
    sem_post(&proceed);
    scenario_join(blocker);
    ramie_close(file);
    remove_scratch(name);
}

/* A plain thread makes its own calls, and a fiber uses the pool. */
static void on_a_thread_and_a_fiber(void *(*fn)(void *))
{
    fn(NULL);
    scenario_join(scenario_spawn(fn, NULL));
}

static void *read_and_write_files(void *unused)
{
    reset(0);
    enum {
        SIZE = 300000
    };
    scratch name = make_scratch();
    char *pattern = make_pattern(SIZE), part[10];
    CHECK_EQ(ramie_file_open(&(ramie_io){}, name.path, O_RDONLY, 0, RAMIE_FOREVER), -ENOENT);
    ramie_io file = open_file(name.path, O_RDWR | O_CREAT | O_EXCL);
    CHECK_EQ(ramie_file_write_at(file, pattern + 100, SIZE - 100, 100, RAMIE_FOREVER), SIZE - 100);
    CHECK_EQ(ramie_write(file, pattern, 100, RAMIE_FOREVER), 100);
    for (int cold = 0; cold < 2; cold++) {
        if (cold)
            evict(file);
        CHECK_EQ(ramie_file_read_at(file, part, sizeof part, SIZE - 4, RAMIE_FOREVER), 4);
        CHECK(!memcmp(part, pattern + SIZE - 4, 4));
        ramie_io again = open_file(name.path, O_RDONLY);
        CHECK_EQ(join_number(scenario_spawn(read_pattern, &again)), SIZE);
        CHECK_EQ(ramie_write(again, "x", 1, RAMIE_FOREVER), -EBADF);
        CHECK_OK(ramie_close(again));
    }
    /* What is cached needs no pool, on a file system that can tell. */
    if (preadv2(ramie_io_fd(file), &(struct iovec){part, 1}, 1, 0, RWF_NOWAIT) == 1)
        CHECK_EQ(ramie_file_read_at(file, part, sizeof part, 0, RAMIE_NOWAIT), sizeof part);
    CHECK_EQ(ramie_file_read_at(file, part, 1, -1, RAMIE_FOREVER), -EINVAL);
    ramie_close(file);
    free(pattern);
    remove_scratch(name);

    file = open_file("/proc/self/status", O_RDONLY);
    EXPECT(file, "Name:");
    ramie_close(file);
    file = open_file("/", O_RDONLY);
    CHECK_EQ(ramie_read(file, part, 1, RAMIE_FOREVER), -EISDIR);
    ramie_close(file);
    return unused;
}

SCENARIO(files_are_read_and_written_cached_or_not)
{
    on_a_thread_and_a_fiber(read_and_write_files);
}

SCENARIO(a_fifo_is_read_once_a_writer_comes)
{
    scratch name = make_scratch();
    CHECK_OK(mkfifo(name.path, 0600));
    pair ends = {.in = open_file(name.path, O_RDONLY)};
    ramie_fiber *reader = spawn_parked(read_pattern, &ends.in);
    ends.out = open_file(name.path, O_WRONLY);
    char *pattern = make_pattern(200000);
    CHECK_EQ(ramie_file_write_at(ends.out, pattern, 1, 0, RAMIE_FOREVER), -ESPIPE);
    CHECK_EQ(ramie_write(ends.out, pattern, 200000, RAMIE_FOREVER), 200000);
    ramie_close(ends.out);
    CHECK_EQ(join_number(reader), 200000);
    close_pair(ends);
    free(pattern);
    remove_scratch(name);
}

static void *send_a_file(void *unused)
{
    ssize_t size = scenario_size(3000000);
    scratch name = make_scratch();
    char *pattern = make_pattern(size);
    ramie_io file = open_file(name.path, O_RDWR | O_CREAT);
    CHECK_EQ(ramie_write(file, pattern, size, RAMIE_FOREVER), size);
    pair (*const kinds[])(void) = {tcp_pair, unix_pair, pipe_pair, tcp_pair};
    for (int kind = 0; kind < 4; kind++) {
        if (kind == 3)
            evict(file);
        pair ends = kinds[kind]();
        ramie_fiber *reader = scenario_spawn(read_pattern, &ends.in);
        CHECK_EQ(ramie_sendfile(ends.out, file, 0, 1000, RAMIE_FOREVER), 1000);
        CHECK_EQ(ramie_sendfile(ends.out, file, 1000, SIZE_MAX, RAMIE_FOREVER), size - 1000);
        ramie_close(ends.out);
        CHECK_EQ(join_number(reader), size);
        close_pair(ends);
    }
    pair ends = unix_pair();
    ramie_close(ends.in);
    CHECK_EQ(ramie_sendfile(ends.out, file, 0, 1000, RAMIE_FOREVER), -EPIPE);
    close_pair((pair){ends.out, file});
    free(pattern);
    remove_scratch(name);
    return unused;
}

SCENARIO(sendfile_reaches_sockets_and_pipes)
{
    on_a_thread_and_a_fiber(send_a_file);
}
