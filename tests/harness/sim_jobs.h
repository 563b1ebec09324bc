/* Simulated jobs whose scripts end by themselves, for tests of policy over hours and days. */
#pragma once

#include "harness/sim.h"

enum { SIM_EPOCH = 1000000000, HOUR = 3600, DAY = 24 * HOUR, LEAF_NODES = 3 };

/* The caller owns it, and must not move it or let it go while the cluster has rounds. */
struct sim_job {
    uint32_t uid;
    int64_t run_seconds; /* It is cut to the time limit. */

    /* Each round fills in the rest from the store. */
    uint64_t id;
    uint32_t attempt;
    int64_t start_time; /* 0 while it waits. */
    int64_t end_time;   /* INT64_MAX while it is suspended. */
    uint32_t cpus;      /* These two are what it was given. */
    uint32_t minutes;
    const Run *run; /* NULL unless it holds nodes. */
    uint32_t nodes; /* A mask of those. */
};

/*
 * A cluster with only the nodes and partitions of `settings`, whose clock reads SIM_EPOCH and whose
 * agents need send no heartbeats. The first `switched_nodes` of n1 and up lie LEAF_NODES to a leaf.
 */
struct sim *sim_site_new(const char *settings, uint32_t switched_nodes);

/* As `sacctmgr load` with words such as "Name=a GrpJobs=5". It must succeed. User uN has uid N. */
G_GNUC_PRINTF(3, 4)
void sim_entity_load(struct sim *sim, Selector__Subject subject, const char *format, ...);
/* `text` is scontrol's words, with numbers for users and times. */
bool sim_reserve(struct sim *sim, const char *name, const char *text);

/* These two leave the round open. */
bool sim_job_submit(struct sim *sim, struct sim_job *job, Shape *shape, Terms *terms);
void sim_date_set(struct sim *sim, int64_t date); /* Ends the jobs whose time is up. */
int64_t sim_next_end(const struct sim *sim);      /* INT64_MAX when nothing runs. */

void sim_jobs_update(struct sim *sim); /* For sim_round(). */
