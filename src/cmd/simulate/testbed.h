/*
 * The controller's core among simulated agents. A job ends once it has run for a time that is
 * given, or as soon as it is told to.
 */
#pragma once

#include "core/cluster.h"

struct testbed;
typedef struct testbed Testbed;

/* A simulated job. The caller owns it, and must not move it from submission until it has ended. */
struct testbed_job {
    uint32_t uid;
    int64_t run_seconds;

    /* The testbed fills in the rest. */
    uint64_t id;
    uint32_t attempt;
    bool is_requeued;   /* It is ending, and will wait again. */
    int64_t start_time; /* 0 while it waits. */
    int64_t end_time;   /* INT64_MAX while it is suspended. */
    uint32_t cpus;      /* These two are what it was given. */
    uint32_t minutes;
    GArray *nodes; /* struct testbed_alloc, while it runs. */
    uint32_t slot;
};

struct testbed_alloc {
    const char *node;
    uint32_t cpus;
    uint64_t memory_mib;
};

enum { TESTBED_EPOCH = 1000000000 }; /* What the clock reads at first. */

/* Takes the config. Every node is up, and one of no given size has one CPU. */
struct testbed *testbed_new(struct config *config);
void testbed_free(struct testbed *testbed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Testbed, testbed_free)
struct cluster *testbed_cluster(const struct testbed *testbed);

/* As `sacctmgr load` with words such as "Name=a GrpJobs=5". It must succeed. User uN has uid N. */
void testbed_entity_load(struct testbed *testbed, Selector__Subject subject, const char *format,
                         ...) G_GNUC_PRINTF(3, 4);

bool testbed_submit(struct testbed *testbed, struct testbed_job *testbed_job, Shape *shape,
                    Terms *terms, GError **error);
int64_t testbed_next_end(const struct testbed *testbed);     /* INT64_MAX when nothing runs. */
void testbed_time_set(struct testbed *testbed, int64_t now); /* Ends the jobs whose time is up. */
void testbed_end(struct testbed *testbed, struct testbed_job *testbed_job); /* Ahead of its time. */

size_t testbed_effects_take(struct testbed *testbed); /* Returns how many jobs started. */
void testbed_settle(struct testbed *testbed);         /* Runs rounds until the core is idle. */
