/* Child processes, signals and fork. */
#include "io/fixtures.h"

#include <sched.h>
#include <sys/wait.h>

#define COMMAND(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PIPED ((ramie_redirect){.to = RAMIE_REDIRECT_PIPE})

static ramie_process *start(const char *const *arguments, ramie_process_options options)
{
    ramie_process *child;
    CHECK_OK(ramie_process_start(&child, arguments, &options));
    return child;
}

static void finish(ramie_process *child, int outcome)
{
    CHECK_EQ(ramie_process_wait(child, RAMIE_FOREVER), outcome);
    CHECK_EQ(ramie_process_wait(child, RAMIE_NOWAIT), outcome);
    ramie_process_close(child);
}

static void check_no_children(void)
{
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

SCENARIO(a_child_gets_its_arguments_environment_and_folder)
{
    ramie_process *child = start(
        COMMAND("sh", "-c",
                "printf '%s|%s|%s|' \"$0\" \"$ONLY$HOME\" \"$PWD\"; cat; echo oops >&2; exit 3",
                "a 'b' $(c); *"),
        (ramie_process_options){.input = {.to = RAMIE_REDIRECT_NULL},
                                .output = PIPED,
                                .errors = {.to = RAMIE_REDIRECT_OUTPUT},
                                .environment = COMMAND("ONLY=this"),
                                .folder = "/usr"});
    EXPECT(ramie_process_pipe(child, 1), "a 'b' $(c); *|this|/usr|oops\n");
    EXPECT_END(ramie_process_pipe(child, 1));
    CHECK_EQ(ramie_io_fd(ramie_process_pipe(child, 0)), -EBADF);
    finish(child, 3);
    check_no_children();
}

SCENARIO(children_form_a_pipeline)
{
    enum {
        SIZE = 500000
    };
    ramie_process *first =
        start(COMMAND("cat"), (ramie_process_options){.input = PIPED, .output = PIPED});
    ramie_redirect joint = {RAMIE_REDIRECT_FD, ramie_io_fd(ramie_process_pipe(first, 1))};
    ramie_process *second =
        start(COMMAND("cat"), (ramie_process_options){.input = joint, .output = PIPED});
    ramie_io output = ramie_process_pipe(second, 1);
    ramie_fiber *reader = spawn_parked(read_pattern, &output);
    char *pattern = make_pattern(SIZE);
    CHECK_EQ(ramie_write(ramie_process_pipe(first, 0), pattern, SIZE, RAMIE_FOREVER), SIZE);
    ramie_close(ramie_process_pipe(first, 0));
    CHECK_EQ(join_number(reader), SIZE);
    finish(first, 0);
    finish(second, 0);
    free(pattern);
}

SCENARIO(a_failed_start_leaves_nothing)
{
    CHECK_OK(ramie_start(NULL));
    int descriptors = scenario_count_entries("/proc/self/fd");
    ramie_process_options options = {.input = PIPED, .output = PIPED, .die_with_parent = true};
    ramie_process *child;
    CHECK_EQ(ramie_process_start(&child, COMMAND("/no/such/program"), &options), -ENOENT);
    options.folder = "/no/such/folder";
    CHECK_EQ(ramie_process_start(&child, COMMAND("true"), &options), -ENOENT);
    options.folder = NULL;
    CHECK_EQ(ramie_process_run(COMMAND("true"), &options, RAMIE_FOREVER), -EINVAL);

    int error = -EMFILE;
    for (rlim_t bound = 1; error; bound++) {
        CHECK_EQ(error, -EMFILE);
        rlim_t limit = limit_descriptors(bound);
        error = ramie_process_start(&child, COMMAND("cat"), &options);
        limit_descriptors(limit);
        ramie_process_close(error ? NULL : child);
        CHECK_EQ(scenario_count_entries("/proc/self/fd"), descriptors);
        check_no_children();
    }
}

static void *run_for_ever(void *output)
{
    ramie_process_options options = {
        .output = {RAMIE_REDIRECT_FD, ramie_io_fd(*(ramie_io *)output)}, .own_group = true};
    return as_pointer(ramie_process_run(COMMAND("sh", "-c", "sleep 60 & echo up; wait"), &options,
                                        RAMIE_FOREVER));
}

/* The pipe ends only when every process that holds it has gone. */
static void expect_prompt_end(ramie_io reader)
{
    CHECK_EQ(ramie_read(reader, &(char){}, 1, ramie_after(30 * RAMIE_SECOND)), 0);
}

SCENARIO(cancellation_and_deadlines_leave_no_child_or_descendant)
{
    pair ends = pipe_pair();
    ramie_fiber *runner = scenario_spawn(run_for_ever, &ends.out);
    EXPECT(ends.in, "up\n");
    ramie_cancel(runner);
    CHECK_EQ(join_number(runner), -ECANCELED);
    ramie_close(ends.out);
    expect_prompt_end(ends.in);
    close_pair(ends);
    CHECK_EQ(ramie_process_run(COMMAND("sleep", "60"), NULL, SOON), -ETIMEDOUT);
    check_no_children();
}

SCENARIO(children_are_killed_and_selected)
{
    ramie_process *children[2];
    ramie_case ends[2];
    for (int i = 0; i < 2; i++) {
        children[i] = start(COMMAND("sleep", "60"), (ramie_process_options){.own_group = i});
        ends[i] = ramie_case_process(children[i]);
    }
    CHECK_EQ(ramie_select(ends, 2, SOON), -ETIMEDOUT);
    for (int i = 0; i < 2; i++) {
        CHECK_OK(ramie_process_kill(children[i], SIGTERM));
        CHECK_EQ(ramie_select(ends, 2, RAMIE_FOREVER), i);
        CHECK_EQ(ends[i].result, RAMIE_KILLED_BY(SIGTERM));
        CHECK_OK(ramie_process_kill(children[i], SIGTERM));
        ends[i] = (ramie_case){};
        finish(children[i], RAMIE_KILLED_BY(SIGTERM));
    }
    check_no_children();
}

static void *check_inheritance(void *original)
{
    ramie_process *child = start(COMMAND("cat", "/proc/self/status", "-"),
                                 (ramie_process_options){.input = PIPED, .output = PIPED});
    cpu_set_t mask;
    CHECK_OK(sched_getaffinity(ramie_process_id(child), sizeof mask, &mask));
    CHECK(CPU_EQUAL(&mask, (cpu_set_t *)original));
    ramie_stream status = {.io = ramie_process_pipe(child, 1)};
    char *line = "";
    while (strncmp(line, "SigBlk:", 7) != 0)
        CHECK(ramie_stream_read_line(&status, &line, RAMIE_FOREVER) > 0);
    CHECK_EQ(strtoull(line + 7, NULL, 16), 0);
    CHECK(ramie_stream_read_line(&status, &line, RAMIE_FOREVER) > 0 &&
          !strncmp(line, "SigIgn:", 7));
    CHECK_EQ(strtoull(line + 7, NULL, 16) >> (SIGPIPE - 1) & 1, 0);
    ramie_stream_release(&status);
    ramie_process_close(child);
    return NULL;
}

SCENARIO(a_child_inherits_no_pinning_or_signal_state)
{
    cpu_set_t original;
    CHECK_OK(sched_getaffinity(0, sizeof original, &original));
    signal(SIGPIPE, SIG_IGN);
    scenario_join(scenario_spawn(check_inheritance, &original));
    signal(SIGPIPE, SIG_DFL);
}

static void expect_status(pid_t child, int expected)
{
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, expected);
}

SCENARIO(a_child_outlives_the_spawning_thread_but_not_the_process)
{
    int fds[2];
    CHECK_OK(pipe2(fds, O_CLOEXEC));
    pid_t parent = fork();
    if (!parent) {
        ramie_process *child =
            start(COMMAND("sh", "-c", "sleep 60 & echo up; read -r line; echo $line; wait"),
                  (ramie_process_options){.input = PIPED,
                                          .output = {RAMIE_REDIRECT_FD, fds[1]},
                                          .own_group = true,
                                          .die_with_parent = true});
        CHECK_OK(ramie_stop(RAMIE_FOREVER));
        SEND(ramie_process_pipe(child, 0), "alive\n");
        sleep(60);
        _exit(1);
    }
    close(fds[1]);
    ramie_io output;
    CHECK_OK(ramie_adopt(&output, fds[0]));
    EXPECT(output, "up\nalive\n");
    CHECK_OK(kill(parent, SIGKILL));
    expect_status(parent, SIGKILL);
    expect_prompt_end(output);
    ramie_close(output);
}

/* On one CPU the child tends to run before its parent has learnt that it started. */
SCENARIO(a_child_dies_with_a_parent_that_is_killed_while_starting_it)
{
    for (long round = scenario_size(10); round > 0; round--) {
        int output[2];
        CHECK_OK(pipe2(output, O_CLOEXEC));
        pid_t parent = fork();
        if (!parent) {
            cpu_set_t one = {};
            CPU_SET(sched_getcpu(), &one);
            CHECK_OK(sched_setaffinity(0, sizeof one, &one));
            start(COMMAND("sh", "-c", "kill -9 $PPID; exec sleep 60"),
                  (ramie_process_options){.output = {RAMIE_REDIRECT_FD, output[1]},
                                          .die_with_parent = true});
            sleep(60);
            _exit(1);
        }
        close(output[1]);
        expect_status(parent, SIGKILL);
        ramie_io reader;
        CHECK_OK(ramie_adopt(&reader, output[0]));
        expect_prompt_end(reader);
        ramie_close(reader);
        CHECK_OK(ramie_stop(RAMIE_FOREVER));
    }
}

SCENARIO(a_fork_does_not_keep_a_child_alive_after_its_parent)
{
    int output[2], leash[2];
    CHECK_OK(pipe2(output, O_CLOEXEC));
    CHECK_OK(pipe2(leash, O_CLOEXEC));
    pid_t parent = fork();
    if (!parent) {
        start(COMMAND("sleep", "60"),
              (ramie_process_options){.output = {RAMIE_REDIRECT_FD, output[1]},
                                      .die_with_parent = true});
        close(output[1]);
        close(leash[1]);
        _exit(fork() ? 0 : (int)read(leash[0], &(char){}, 1));
    }
    close(output[1]);
    close(leash[0]);
    expect_status(parent, 0);
    ramie_io reader;
    CHECK_OK(ramie_adopt(&reader, output[0]));
    expect_prompt_end(reader);
    ramie_close(reader);
    close(leash[1]);
}

static void *wait_for_signal(void *signals)
{
    return as_pointer(ramie_signals_wait(signals, RAMIE_FOREVER));
}

static bool is_default(int number)
{
    struct sigaction action;
    return !sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL;
}

SCENARIO(every_set_gets_its_signals_and_a_flood_hides_none)
{
    ramie_signals *both, *one;
    CHECK_EQ(ramie_signals_open(&both, (int[]){SIGKILL}, 1), -EINVAL);
    CHECK_EQ(ramie_signals_open(&both, (int[]){0}, 1), -EINVAL);
    CHECK_OK(ramie_signals_open(&both, (int[]){SIGUSR1, SIGUSR2}, 2));
    CHECK_OK(ramie_signals_open(&one, (int[]){SIGUSR2}, 1));
    ramie_fiber *waiter = spawn_parked(wait_for_signal, one);
    for (int i = 0; i < 1000; i++)
        raise(SIGUSR1);
    raise(SIGUSR2);
    CHECK_EQ(join_number(waiter), SIGUSR2);
    CHECK_EQ(ramie_signals_wait(both, RAMIE_NOWAIT), SIGUSR1);
    ramie_case arrival = ramie_case_signals(both);
    CHECK(ramie_select(&arrival, 1, RAMIE_FOREVER) == 0 && arrival.result == SIGUSR2);
    CHECK_EQ(ramie_signals_wait(both, SOON), -ETIMEDOUT);

    ramie_signals_close(both);
    CHECK(is_default(SIGUSR1) && !is_default(SIGUSR2));
    raise(SIGUSR2);
    CHECK_EQ(ramie_signals_wait(one, RAMIE_FOREVER), SIGUSR2);
    ramie_signals_close(one);
    CHECK(is_default(SIGUSR2));
}

SCENARIO(a_signal_from_outside_wakes_a_sleeping_process)
{
    ramie_signals *signals;
    CHECK_OK(ramie_signals_open(&signals, (int[]){SIGTERM}, 1));
    ramie_process *child =
        start(COMMAND("sh", "-c", "sleep 0.02; kill $PPID"), (ramie_process_options){});
    CHECK_EQ(ramie_signals_wait(signals, RAMIE_FOREVER), SIGTERM);
    finish(child, 0);
    ramie_signals_close(signals);
}

static pair busy;

static void *use_until_cancelled(void *unused)
{
    while (ramie_read(busy.in, &(char){}, 1, ramie_after(1000)) != -ECANCELED)
        ;
    return unused;
}

/* The child closes a socket that the parent's threads were using at the moment of the fork. */
static void *fork_and_exec(void *unused)
{
    for (long round = scenario_size(20); round > 0; round--) {
        pid_t child = fork();
        if (!child) {
            int fd = ramie_io_fd(busy.in);
            if (!ramie_close(busy.in) && fcntl(fd, F_GETFD) < 0 && is_default(SIGUSR1) &&
                !ramie_sleep(1000))
                execlp("true", "true", NULL);
            _exit(1);
        }
        expect_status(child, 0);
    }
    return unused;
}

static void *sleep_until_cancelled(void *unused)
{
    ramie_sleep_until(RAMIE_FOREVER);
    return unused;
}

static void *fork_with_a_handle(void *unused)
{
    ramie_cancel_and_join(scenario_spawn(sleep_until_cancelled, NULL), NULL);
    ramie_fiber *sleeper = scenario_spawn(sleep_until_cancelled, NULL);
    pid_t child = fork();
    if (!child)
        _exit(ramie_detach(sleeper));
    expect_status(child, 0);
    ramie_cancel_and_join(sleeper, NULL);
    return unused;
}

SCENARIO(the_child_of_a_fork_can_give_up_a_fibers_handle)
{
    scenario_join(scenario_spawn(fork_with_a_handle, NULL));
}

SCENARIO(a_fork_under_load_harms_neither_side)
{
    ramie_signals *signals;
    CHECK_OK(ramie_signals_open(&signals, (int[]){SIGUSR1}, 1));
    busy = unix_pair();
    ramie_fiber *user = scenario_spawn(use_until_cancelled, NULL);
    scenario_join(scenario_spawn(fork_and_exec, NULL));
    ramie_cancel_and_join(user, NULL);
    ramie_fiber *reader = spawn_parked(read_one_byte, &busy.in);
    SEND(busy.out, "x");
    CHECK_EQ(join_number(reader), 1);
    raise(SIGUSR1);
    CHECK_EQ(ramie_signals_wait(signals, RAMIE_FOREVER), SIGUSR1);
    ramie_signals_close(signals);
    close_pair(busy);
}
