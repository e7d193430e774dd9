/* Finds an ordering bug with the deterministic scheduler, replays it, and checks the cure.
 *
 *     overdraft          tries seeds until one overdraws the account
 *     overdraft SEED     replays that seed, step by step */
#include <ramie.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SEEDS = 1000,
    PRICE = 60
};

typedef struct account {
    ramie_mutex lock;
    int balance;
    void (*pay)(struct account *);
    bool narrate;
} account;

static void narrate(const account *funds, const char *deed)
{
    if (funds->narrate)
        printf("  %s %s %d\n", ramie_fiber_name(ramie_current()), deed, funds->balance);
}

/* The bug: each step holds the lock, but the balance can change between them. */
static void pay_in_two_steps(account *funds)
{
    ramie_mutex_lock(&funds->lock);
    bool enough = funds->balance >= PRICE;
    narrate(funds, "sees");
    ramie_mutex_unlock(&funds->lock);
    if (!enough)
        return;
    ramie_mutex_lock(&funds->lock);
    funds->balance -= PRICE;
    narrate(funds, "pays, and leaves");
    ramie_mutex_unlock(&funds->lock);
}

static void pay_in_one_step(account *funds)
{
    ramie_mutex_lock(&funds->lock);
    if (funds->balance >= PRICE)
        funds->balance -= PRICE;
    ramie_mutex_unlock(&funds->lock);
}

/* Each bill falls due at some hour of the day, which costs the simulation no time. */
static void *pay_bill(void *funds)
{
    ramie_sleep(ramie_simulation_random(24) * (3600 * RAMIE_SECOND));
    ((account *)funds)->pay(funds);
    return NULL;
}

static void *pay_bills(void *funds)
{
    if (ramie_spawn_with(NULL, pay_bill, funds, &(ramie_spawn_options){.name = "rent"}) ||
        ramie_spawn_with(NULL, pay_bill, funds, &(ramie_spawn_options){.name = "power"}))
        abort();
    return NULL;
}

static bool overdraws(void (*pay)(account *), uint64_t seed, bool aloud)
{
    account funds = {.balance = 100, .pay = pay, .narrate = aloud};
    if (ramie_simulate(pay_bills, &funds, &(ramie_simulation){.seed = seed}, NULL))
        abort();
    return funds.balance < 0;
}

/* Returns the first seed that overdraws, or SEEDS. */
static uint64_t search(void (*pay)(account *))
{
    uint64_t seed = 0;
    while (seed < SEEDS && !overdraws(pay, seed, false))
        seed++;
    return seed;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    uint64_t seed = argc > 1 ? strtoull(argv[1], &end, 10) : search(pay_in_two_steps);
    if (argc > 2 || (end && (*end || end == argv[1]))) {
        fputs("usage: overdraft [SEED]\n", stderr);
        return 2;
    }
    printf("seed %" PRIu64 ":\n", seed);
    puts(overdraws(pay_in_two_steps, seed, true) ? "overdrawn" : "not overdrawn");
    if (argc == 1 && search(pay_in_one_step) == SEEDS)
        printf("with the check and the payment under one lock, %d seeds pass\n", SEEDS);
    return 0;
}
