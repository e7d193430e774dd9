/* Two threads take turns through libc's semaphores, condition variables and blocking pipes. */
#include "../../harness/harness.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t semaphores[2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t conds[2] = {PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
static bool flags[2];
static int pipes[2][2];

static void give_semaphore(int side)
{
    BENCH_CHECK(sem_post(&semaphores[side]) == 0);
}

static void wait_semaphore(int side)
{
    BENCH_CHECK(sem_wait(&semaphores[side]) == 0);
}

static void give_cond(int side)
{
    pthread_mutex_lock(&lock);
    flags[side] = true;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&conds[side]);
}

static void wait_cond(int side)
{
    pthread_mutex_lock(&lock);
    while (!flags[side])
        pthread_cond_wait(&conds[side], &lock);
    flags[side] = false;
    pthread_mutex_unlock(&lock);
}

static void give_pipe(int side)
{
    BENCH_CHECK(write(pipes[side][1], "!", 1) == 1);
}

static void wait_pipe(int side)
{
    BENCH_CHECK(read(pipes[side][0], &(char){}, 1) == 1);
}

static const struct medium {
    const char *name;
    void (*give)(int side), (*wait)(int side);
} media[] = {{"semaphore", give_semaphore, wait_semaphore},
             {"cond", give_cond, wait_cond},
             {"pipe", give_pipe, wait_pipe}},
  *in_use;

static int64_t turns, ball;

static void *play(void *argument)
{
    int side = argument != NULL;
    for (int64_t turn = 0; turn < turns; turn++) {
        in_use->wait(side);
        BENCH_CHECK(ball++ % 2 == side);
        in_use->give(!side);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    turns = bench_size(argc, argv);
    for (int side = 0; side < 2; side++)
        BENCH_CHECK(sem_init(&semaphores[side], 0, 0) == 0 && pipe(pipes[side]) == 0);
    for (in_use = media; in_use < media + sizeof media / sizeof *media; in_use++) {
        pthread_t other;
        int64_t start = bench_now();
        BENCH_CHECK(pthread_create(&other, NULL, play, &ball) == 0);
        in_use->give(0);
        play(NULL);
        BENCH_CHECK(pthread_join(other, NULL) == 0);
        bench_report_time(in_use->name, start, 2 * turns);
    }
    return EXIT_SUCCESS;
}
