/* What libramie-auto adds to a call that it passes on to libc: read() off a fiber, and each of a
 * mutex's lock and unlock off a fiber and on one. Each is the median of a batch's time less that
 * of a batch of libc's own function.
 *
 * size: 200,000
 * workers: 1
 * libraries: ramie-auto
 * metric: read ns/call
 * target: at most 5
 * metric: lock ns/call
 * target: at most 5
 * metric: fiber-lock ns/call
 * target: at most 5
 */
#include "../harness/fibers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

enum {
    BATCH = 500
};

typedef struct library {
    ssize_t (*read)(int, void *, size_t);
    int (*lock)(pthread_mutex_t *);
    int (*unlock)(pthread_mutex_t *);
} library;

static library libraries[2] = {{read, pthread_mutex_lock, pthread_mutex_unlock}};
static int64_t batches;

static void read_nothing(const library *calls)
{
    for (int i = 0; i < BATCH; i++)
        BENCH_CHECK(calls->read(-1, &(char){}, 1) == -1);
}

static void lock_and_unlock(const library *calls)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < BATCH; i += 2)
        BENCH_CHECK(calls->lock(&mutex) == 0 && calls->unlock(&mutex) == 0);
}

static int64_t time_batch(void (*batch)(const library *), const library *calls)
{
    int64_t start = bench_now();
    batch(calls);
    return bench_now() - start;
}

static void report_added(const char *metric, void (*batch)(const library *))
{
    int64_t *added = calloc((size_t)batches, sizeof *added);
    BENCH_CHECK(added != NULL);
    for (int64_t i = 0; i < batches; i++) {
        added[i] = time_batch(batch, &libraries[0]);
        added[i] -= time_batch(batch, &libraries[1]);
    }
    qsort(added, (size_t)batches, sizeof *added, bench_compare_samples);
    /* The jitter of a system call can exceed what is added, and the runner takes no negative cost.
     */
    int64_t median = added[batches / 2] > 0 ? added[batches / 2] : 0;
    bench_report(metric, (double)median / BATCH);
    free(added);
}

static void *lock_on_a_fiber(void *unused)
{
    report_added("fiber-lock", lock_and_unlock);
    return unused;
}

int main(int argc, char **argv)
{
    batches = bench_share(bench_size(argc, argv), BATCH);
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    libraries[1] = (library){dlsym(libc, "read"), dlsym(libc, "pthread_mutex_lock"),
                             dlsym(libc, "pthread_mutex_unlock")};
    BENCH_CHECK(ramie_auto_active() && libraries[0].read != libraries[1].read);
    /* First, since libc skips its atomic instructions until there is a second thread. */
    bench_join(bench_spawn(lock_on_a_fiber, NULL));
    report_added("read", read_nothing);
    report_added("lock", lock_and_unlock);
    return EXIT_SUCCESS;
}
