/* What the files about limits, usage and priority share, and what the rest of the core calls. */
#pragma once

#include "accounts/ledger.h"
#include "core/queue/scheduler.h"

/* What a quota compares with its bound. */
enum measure {
    MEASURE_JOB,         /* What one job has. */
    MEASURE_JOB_NODE,    /* What it has on one node. */
    MEASURE_JOB_MINUTES, /* What it has, times its time limit. */
    MEASURE_JOB_LEAST,
    MEASURE_HELD, /* These are of all of a tally's jobs. */
    MEASURE_PROMISED,
    MEASURE_CONSUMED,
    MEASURE_SUBMITTED,
    MEASURE_ACCRUING,
    MEASURE_FAIR_SHARE,
};

/* One limit on one resource. */
struct quota {
    enum measure measure;
    Job__Reason reason;
    const char *resource; /* NULL where each job counts as one. */
    double bound;
    struct tally *tally;
    struct gauge *gauge;
    char *cause;
};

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

static inline bool limits_are_enforced(const struct cluster *cluster)
{
    return cluster->config->accounting_enforce & ENFORCES_LIMITS;
}

/* usage.c */
struct policy *policy_new(void);
void policy_free(struct policy *policy);
void policy_begin(struct cluster *cluster);
bool policy_refresh(struct cluster *cluster);    /* Before any use. Returns policy->is_kept. */
int64_t policy_advance(struct cluster *cluster); /* When it is next needed. */
void job_usage_count(struct cluster *cluster, struct job *job, int sign);
void policy_dates_move(struct cluster *cluster, int64_t seconds); /* See core/clock.h. */

/* tres.c: resources as limits and billing count them. The caller frees what is not const. */
const Tres *shape_part_tres(struct shape *shape, struct shape_part *shape_part);
Tres *allocs_tres(const struct shape *shape, const PartitionInfo *partition,
                  NodeAlloc *const *allocs, size_t count);
Tres *partition_capacity(const struct cluster *cluster, const struct partition_config *partition);
/* For Job.requested_billing and Run.billing. */
uint32_t shape_part_billing(struct shape *shape, struct shape_part *shape_part);
uint32_t allocs_billing(const struct shape *shape, const PartitionInfo *partition,
                        NodeAlloc *const *allocs, size_t count);

/* effective_limits.c */
struct effective_limits *assoc_qos_limits(struct cluster *cluster, struct assoc_qos *assoc_qos,
                                          int partition);
void assoc_qos_limits_drop(struct assoc_qos *assoc_qos);

/* A cached result, so that a walk of the queue need not evaluate each blocked entry again. */
static inline bool queue_entry_is_blocked(const struct cluster *cluster,
                                          const struct queue_entry *entry)
{
    const struct blockage *blockage = &entry->blockage;
    return blockage->tally && blockage->renewal == cluster->policy->renewals &&
           blockage->releases == blockage->tally->releases;
}

/* limits.c */
/* The limit that keeps the queue entry's first job from starting, or NULL. */
const struct quota *queue_entry_quota(const struct queue_entry *entry);
const struct quota *
queue_entry_quota_alone(const struct queue_entry *entry); /* If no other job ran. Or NULL. */
/* As placement_find_with_reservations(), and within the limits. It may take nodes out of the pool.
 */
struct placement *queue_entry_place_within_limits(const struct queue_entry *entry,
                                                  struct bitmap *pool,
                                                  const struct plan_bounds *bounds);
bool queue_entry_is_confined(
    const struct queue_entry *entry); /* Its limits keep it off some free nodes. */
bool queue_entry_may_book(const struct queue_entry *entry, const struct job *job);
/* The longest that the limits let the queue entry's first job run there. */
uint32_t queue_entry_minutes_allowed(const struct queue_entry *entry,
                                     const struct placement *placement);
/* Checks `tasks` more jobs. With `lowers_time`, it fits the time limit to the limits first. */
bool terms_limits_check(struct cluster *cluster, uint32_t uid, struct shape *shape, Terms *terms,
                        uint32_t tasks, bool lowers_time, GPtrArray *notes, GError **error);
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
/* Of a waiting job that is not in the queue. */
void job_priority_review(struct cluster *cluster, struct job *job);
/* How much lower its priority is in this partition than in its best. */
uint32_t job_priority_shortfall(struct cluster *cluster, const struct job *job,
                                struct shape_part *shape_part);

/* core/request/wckeys.c */
bool wckey_check(const struct cluster *cluster, uint32_t uid, const char *wckey, GError **error);
char *wckey_default(const struct cluster *cluster, uint32_t uid); /* Or NULL. Caller frees. */
