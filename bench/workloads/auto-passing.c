/* What libramie-auto adds to a call that it passes on to libc: read() off a fiber, and each of a
 * mutex's lock and unlock off a fiber and on one. Each is the best batch less libc's own best.
 *
 * size: 1,000,000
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
    BATCH = 2000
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
        BENCH_CHECK(calls->read(-1, &(char){0}, 1) == -1);
}

static void lock_and_unlock(const library *calls)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < BATCH; i += 2)
        BENCH_CHECK(calls->lock(&mutex) == 0 && calls->unlock(&mutex) == 0);
}

static void report_added(const char *metric, void (*batch)(const library *))
{
    int64_t best[2] = {INT64_MAX, INT64_MAX};
    for (int64_t i = 0; i < 2 * batches; i++) {
        int64_t start = bench_now();
        batch(&libraries[i % 2]);
        int64_t taken = bench_now() - start;
        best[i % 2] = taken < best[i % 2] ? taken : best[i % 2];
    }
    bench_report(metric, (double)(best[0] - best[1]) / BATCH);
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
