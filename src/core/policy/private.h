/* What the files of this directory share. */
#pragma once

#include "core/policy/policy.h"

/* The limits for the jobs of one assoc_qos in one partition, with precedence resolved. */
struct effective_limits {
    GArray *quotas;     /* struct quota */
    GPtrArray *tallies; /* Those that its jobs count in. */
    struct tally *association;
    double usage_factor;
    double safe_factor; /* The usage factor for AccountingStorageEnforce=safe. */
    uint32_t association_priority;
    uint32_t qos_priority;
    uint64_t booking_priority; /* Backfill protects no job with less. */
    bool denies;               /* DenyOnLimit */
    bool denies_overuse;       /* EnforceUsageThreshold */
    bool is_timed;             /* Some quota depends on a job's time limit. */
    bool bounds_accrual;
};

struct policy {
    struct ledger *ledger;
    bool has_begun;    /* Everything has been restored. */
    bool is_kept;      /* A site with no accounts, limits or weights keeps no tallies. */
    bool is_stale;     /* The configuration has changed. */
    uint64_t revision; /* The registry's, when jobs were last counted. */
    uint64_t last_mark;
    uint64_t renewals;         /* Counts periods, and each recount begins one. */
    uint64_t relax_count;      /* Grows whenever a limit may have come to allow more. */
    GHashTable *usage_entries; /* By job: what each that has started adds to its tallies. */

    int64_t overdraft_due; /* No running job reaches a limit on consumption before then. */
    int64_t period_start;  /* Ages and fair shares are as of then. */
    bool is_sweeping;
    uint64_t swept; /* The last job to have been given its priority for this period. */
    double top_association, top_partition, top_qos;
    GArray *tres_weights;
    GPtrArray *capacities; /* A Tres or NULL, by partition. */
    uint64_t capacities_revision;
};

/* usage.c */
bool policy_refresh(struct cluster *cluster); /* Before any use. Returns policy->is_kept. */

/* effective_limits.c */
struct effective_limits *assoc_qos_limits(struct cluster *cluster, struct assoc_qos *assoc_qos,
                                          int partition);

/* limits.c */
/* The earliest date at which a limit on consumption could end a job under it, or NEVER. */
int64_t effective_limits_overdraft_date(const struct cluster *cluster,
                                        const struct effective_limits *limits);
/* The limit on consumption that ends a running job with these resources, or NULL. */
const struct quota *effective_limits_exhausted(const struct cluster *cluster,
                                               const struct effective_limits *limits,
                                               const Tres *tres);
void job_accrual_review(struct cluster *cluster, struct job *job);

/* priority.c */
bool priorities_are_weighed(const struct config *config);
void priorities_reopen(struct cluster *cluster); /* For a new registry or configuration. */
void priorities_renew(struct cluster *cluster);  /* Begins a period. */
void priorities_sweep(struct cluster *cluster);  /* One slice. */
