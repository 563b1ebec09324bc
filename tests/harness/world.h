/* A random cluster and workload in the simulation, and what an outsider can see of them. */
#pragma once

#include <inttypes.h>

#include "harness/sim_jobs.h"

enum { MAX_NODES = 9, MAX_CPUS = 8, NODE_MEMORY = 4000, JOBS = 50 };
enum { USERS = 4, ACCOUNTS = 2, RESERVATIONS = 4, LICENSES = 5, CLASSES = 3 };

enum feature {
    WITH_LIMITS = 1 << 0,
    WITH_RESERVATIONS = 1 << 1, /* And licences. */
    WITH_SWITCHES = 1 << 2,
    WITH_SHARING = 1 << 3,
    WITH_PARTITION_PREEMPTION = 1 << 4,
    WITH_QOS_PREEMPTION = 1 << 5,
};

/* What shows that a check had something to check. */
enum sight {
    SAW_OVERTAKER = 1 << 0,
    SAW_KEPT_PROMISE = 1 << 1,
    SAW_LIMIT = 1 << 2,
    SAW_INSIDER = 1 << 3,
    SAW_SHARED_CPU = 1 << 4,
    SAW_SUSPENSION = 1 << 5,
    SAW_REQUEUE = 1 << 6,
};

/* What some jobs hold, or the most that they may. */
struct load {
    uint64_t jobs, cpus, nodes, licenses, run_minutes;
};

/* A reservation. Each is for one user, and within an hour's first half. */
struct booking {
    char name[8];
    uint32_t uid;
    uint32_t nodes; /* A mask. */
    uint32_t licenses;
    int64_t start, seconds;
    bool is_hourly;
};

/* Class N is partition pN and QOS qN. With preemption, each may preempt those below it. */
struct class
{
    uint32_t nodes;
    uint32_t sharers;
    const char *preempt_mode;
};

struct specimen {
    struct sim_job timed;
    uint32_t class;
    struct load least; /* That it could start with. */

    /* As it was last listed. */
    bool is_waiting, is_suspended, names_reservation;
    Job__Reason reason;
    uint32_t priority;
    int64_t expected_start;
    uint64_t preemptor;
    int64_t seconds_left;
    const struct booking *booking;
    uint64_t licenses;
};

struct world {
    unsigned features;
    struct sim *sim;
    GRand *random;
    int64_t now;
    uint32_t nodes, node_cpus;
    struct class classes[CLASSES];
    struct specimen jobs[JOBS]; /* By id, less one. */
    size_t count;
    unsigned seen;

    struct load all, accounts[ACCOUNTS], each_user;
    uint64_t most_minutes;
    struct booking bookings[RESERVATIONS];
    size_t booking_count;
};
typedef struct world World;

#define SPECIMEN_FOREACH(each, world)                                                              \
    for (const struct specimen *(each) = (world)->jobs; (each) < (world)->jobs + (world)->count;   \
         (each)++)
#define HOLDER_FOREACH(each, world)                                                                \
    SPECIMEN_FOREACH(each, world)                                                                  \
        if ((each)->timed.nodes)

static inline uint32_t between(const struct world *world, uint32_t least, uint32_t most)
{
    return g_rand_int_range(world->random, (int)least, (int)most + 1);
}

static inline bool one_in(const struct world *world, uint32_t count)
{
    return between(world, 1, count) == 1;
}

struct world *world_new(uint32_t seed, unsigned features, const char *settings);
void world_free(struct world *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)
/* Goes on to the next event, and lists the jobs. False once all that could run have ended. */
bool world_step(struct world *world);

/* world_limits.c */
void limits_make(struct world *world);
bool limits_allow_alone(const struct world *world, const struct specimen *job);
void limits_check(struct world *world);

/* world_reservations.c */
void reservations_make(struct world *world);
void reservations_ask(struct world *world, Shape *shape);
void reservations_check(struct world *world);
