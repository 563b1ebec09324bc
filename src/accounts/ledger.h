/*
 * What each account, association and QOS holds and has consumed.
 *
 * Nothing here ticks. A tally knows the rate at which its jobs consume, and is brought up to the
 * present, decay included, when it is read or changed.
 */
#pragma once

#include "accounts/registry.h"
#include "config/config.h"

/* Two gauges that are not of resources: each job's time on the clock, and fair share's usage. */
#define GAUGE_JOBS "jobs"
#define GAUGE_USAGE "usage"

/* One resource of one tally. The last three include the UsageFactor. */
struct gauge {
    double held;
    double rate;
    double promised; /* The seconds that running jobs may yet consume. */
    double consumed; /* In seconds. */
};

struct tally {
    char *label;
    const Entity *entity;
    struct tally *parent;
    GPtrArray *children;   /* Those of a QOS are its parts. */
    GPtrArray *deleted;    /* Former children, whose usage still counts in its own. */
    GHashTable *gauges;    /* By name. */
    int64_t time;          /* As of which the gauges read. */
    int64_t restored_time; /* As of which the store had them, or 0. */
    uint32_t resets;       /* The Entity.usage_resets that it has followed. */
    bool is_part;          /* Of a QOS, for one user or account. Its consumption is not kept. */
    bool decays;

    int64_t submitted;
    int64_t accruing;
    uint64_t releases; /* Grows whenever one of its jobs gives something back. */
    uint64_t mark;     /* Marks it as counted, for a job that reaches it by several partitions. */

    /* Under a limit on nodes, one that several jobs share counts once. Otherwise both are NULL. */
    struct bitmap *nodes;
    GHashTable *tenants; /* A node's index to its number of jobs. */

    /* From ledger_fair_share_compute(). */
    double usage;
    double norm_shares;
    double effective_usage;
    double level_fair_share;
    double fair_share;
    double fair_share_factor; /* The fair share that priorities go by, which changes less often. */
};

struct ledger;

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);
void ledger_restore(struct ledger *ledger, const UsageRecord *record);
void ledger_time_set(struct ledger *ledger, int64_t now);
/* The clock was set. Nothing is consumed, decays or is reset for that. */
void ledger_dates_move(struct ledger *ledger, int64_t seconds);
/*
 * Gives each entity, deleted or not, a tally with no jobs, which keeps what was consumed. Call it
 * whenever the registry or the configuration has changed. Earlier tallies and gauges are then void.
 */
void ledger_reopen(struct ledger *ledger, const struct registry *registry,
                   const struct config *config);
uint64_t ledger_openings(const struct ledger *ledger); /* How often that has been called. */

struct tally *ledger_tally(const struct ledger *ledger, const Entity *entity); /* Or NULL. */
struct tally *ledger_root(const struct ledger *ledger);
/* `holder` is as in "uid 7" or "account physics", and begins the part's label. */
struct tally *ledger_part(struct ledger *ledger, const Entity *qos, const char *holder);

struct gauge *tally_gauge(struct tally *tally, const char *name);
void tally_update(const struct ledger *ledger, struct tally *tally);
/* What remains to the tally of one unit that was held from `start` until `end`, in seconds. */
double tally_past_seconds(const struct ledger *ledger, const struct tally *tally, int64_t start,
                          int64_t end);
void tally_node_count(struct tally *tally, uint32_t node, int sign);

/* Marks it to be saved. With NULL, each that has running jobs. */
void ledger_save_want(struct ledger *ledger, struct tally *tally);
typedef void usage_saver(void *context, const UsageRecord *record, bool exists);
void ledger_changes_take(struct ledger *ledger, usage_saver *save, void *context);

/* fair_share.c. Fills in the shares of the whole tree, by Fair Tree or else the classic formula. */
void ledger_fair_share_compute(struct ledger *ledger, const struct priority_config *config);
