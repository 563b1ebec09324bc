/*
 * A cluster's core and its agents' conduct, among fake links, shepherds and store, with a clock
 * that moves only when told.
 */
#pragma once

#include "agent/decisions.h"
#include "base/fault.h"
#include "config/source.h"
#include "core/cluster.h"
#include "proto/message.h"

enum { ROOT = 0, ADA = 1001, BOB = 1002 };
enum { SIM_NODES = 4, SIM_CPUS = 4, SIM_MEMORY = 4000 }; /* Of sim_new(). */
enum { SIM_MOST_NODES = 9 };

#define ACTOR(name, user)                                                                          \
    Caller name##_caller = CALLER__INIT;                                                           \
    name##_caller.uid = (user);                                                                    \
    const struct actor name = { &name##_caller, (user) == ROOT }

/* An attempt that is marked in an agent's spool. */
struct sim_attempt {
    uint64_t job_id;
    uint32_t attempt;
    uint32_t cpus; /* A mask. */
    uint64_t memory_mib;
    uint32_t seconds_left;
    uint32_t last_signal;
    bool is_only_marked; /* Its agent died before it could fork. */
    bool has_payload;
    bool suspended;
    bool terminated;
    GPtrArray *steps;
    Ending *ending; /* NULL while it runs. */
};

struct sim_agent {
    char name[8];
    Hardware hardware;
    uint64_t incarnation;
    uint64_t generation;
    uint64_t epoch;
    bool connected;
    bool is_arriving; /* The round in which it registered has yet to send its orders. */
    bool slow;        /* Terminated attempts stay until sim_end(). */
    bool single_user; /* It serves ADA alone. */
    GPtrArray *attempts;
    GQueue orders;
    GQueue endings; /* Each an Ending or a StepEnding. */
    GQueue strays;  /* Orders to an earlier leader's or incarnation's link, which may yet come. */
};

struct sim {
    struct cluster *cluster;
    char *config; /* The text, from sim_new() only. */
    uint64_t epoch;
    struct instant now;
    char boot_id[24]; /* Of the controller's host. */
    int64_t true_us;  /* All the time that has passed. */
    int64_t wait_us;  /* From the last cluster_advance(). */
    struct sim_agent agents[SIM_MOST_NODES];
    int node_count;
    GHashTable *launched;
    GPtrArray *commands;
    GSList *timed_jobs; /* Each a sim_job. */

    GPtrArray *stored; /* Every attempt of every job. */
    GPtrArray *stored_steps;
    GHashTable *stored_nodes;
    ConfigSource *stored_source;
    PartitionTable *stored_partitions;
    GHashTable *stored_usage;
    ClockRecord *stored_clock;
    Reservations *stored_reservations; /* Or NULL. A restart does not restore them. */
    uint64_t last_job_id;
    unsigned saves;
    SilentCommand *probed_command; /* These two are from the latest probe. */
    const char *probed_relay;
    GString *mail; /* "7:BEGIN 7:END " */

    GPtrArray *notes; /* These two are from the last request. */
    GError *fault;
    GString *text;
    void (*between_steps)(struct sim *sim); /* Of an action on jobs. Or NULL. */
};
typedef struct sim Sim;

/* Nodes n1 to n4 in partition "main", and n3 and n4 in "short". `settings` are more lines. */
struct sim *sim_new(const char *settings);
/* Takes the config, and gives each of its nodes an agent. */
struct sim *sim_open(struct config *config, int64_t date);
void sim_free(struct sim *sim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sim, sim_free)
struct config *sim_config(const char *text);

void sim_round(struct sim *sim);                            /* Delivers nothing. */
bool sim_deliver(struct sim *sim, struct sim_agent *agent); /* One message each way, if any. */
void sim_settle(struct sim *sim);
void sim_time_pass(struct sim *sim, int64_t microseconds); /* With no round and no heartbeat. */
void sim_sleep(struct sim *sim, int seconds);
/* Time passes for all but the controller, which then has a round before it hears anybody. */
void sim_pause(struct sim *sim, int seconds);
void sim_clock_step(struct sim *sim, int64_t seconds); /* Of the controller's wall clock. */
/* A restart after that gap, on another host, whose clock is that far ahead. */
void sim_takeover(struct sim *sim, int gap_seconds, int64_t skew_seconds);
uint64_t sim_uptime(const struct sim *sim); /* Every node's. */
void sim_restart(struct sim *sim);          /* From the store. Every agent is left disconnected. */

void sim_connect(struct sim *sim, struct sim_agent *agent);
/* Whether the agent, if it registered, would prove to this core that its store has lost jobs. */
bool sim_proves_loss(const struct sim *sim, struct sim_agent *agent, const struct cluster *core,
                     uint64_t generation);
void sim_connect_all(struct sim *sim);
void sim_disconnect(struct sim *sim, struct sim_agent *agent); /* Loses what was on its way. */
void sim_cut(struct sim_agent *agent); /* The same, but the controller is not told. */
void sim_agent_crash(struct sim *sim, struct sim_agent *agent); /* Midway through any Launch. */
void sim_strays_deliver(struct sim *sim, struct sim_agent *agent);
enum attempt_phase sim_phase(const struct sim_attempt *attempt); /* Accepts NULL. */
void sim_reboot(struct sim *sim, struct sim_agent *agent);
struct sim_attempt *sim_running(const struct sim_agent *agent, uint64_t job_id);
Ending *sim_ending_new(const struct sim_attempt *attempt, Ending__Kind kind, uint32_t wait_status);
void sim_attempt_end(struct sim_agent *agent, struct sim_attempt *attempt, Ending__Kind kind,
                     uint32_t wait_status);
/* Ends the job on the first node that runs it, and settles. */
void sim_end(struct sim *sim, uint64_t job_id, Ending__Kind kind, int exit_code);

/*
 * Requests are words such as "shape.tasks=2 terms.hold=BY_USER array=1-3", after the fields of a
 * JobSpec. The sim_try_*() functions leave the round open, and the others settle.
 */
uint64_t sim_try_submit(struct sim *sim, uint32_t uid, const char *words); /* 0 if refused. */
G_GNUC_PRINTF(3, 4) uint64_t sim_submit(struct sim *sim, uint32_t uid, const char *format, ...);
/* `jobs` is as in "7_[1-3]", or "" for all. Returns the first fault's code, or 0. */
Fault__Code sim_try_act(struct sim *sim, uint32_t uid, JobAction__Kind kind, const char *jobs,
                        const char *words);
Fault__Code sim_act(struct sim *sim, uint32_t uid, JobAction__Kind kind, const char *jobs,
                    const char *words);
/* A word with a dot sets a field of `spec`, and any other one of `message`. Returns the former. */
GPtrArray *sim_words_read(const char *text, void *message, void *spec);
bool sim_node_set(struct sim *sim, const char *nodes, NodeUpdate__State state);

/* The listing, as in "1:R@n1 2_[1-3]:PD(Priority)". Valid until the next. */
const char *sim_queue(struct sim *sim, const char *jobs);
const Job *sim_stored(const struct sim *sim, uint64_t job_id, int attempt); /* -1: the latest. */
const Step *sim_stored_step(const struct sim *sim, uint64_t job_id, uint32_t id);
double sim_usage(const struct sim *sim); /* In CPU seconds, of all jobs, if usage is kept. */
NodeInfo *sim_node(const struct sim *sim, const char *name); /* Caller frees. */

#define assert_queue(sim, jobs, expected) g_assert_cmpstr(sim_queue(sim, jobs), ==, expected)
#define assert_contains(text, part) g_assert_cmpstr(strstr(text, part) ? (part) : (text), ==, part)
#define assert_act(sim, uid, kind, jobs, words, code)                                              \
    g_assert_cmpint(sim_act(sim, uid, JOB_ACTION__KIND__##kind, jobs, words), ==,                  \
                    FAULT__CODE__##code)
#define assert_done(sim, uid, kind, jobs, words)                                                   \
    assert_act(sim, uid, kind, jobs, words, UNSPECIFIED)
#define assert_refused(sim, uid, words, code)                                                      \
    do {                                                                                           \
        sim_try_submit(sim, uid, words);                                                           \
        g_assert_error((sim)->fault, FAULT_DOMAIN, FAULT__CODE__##code);                           \
    } while (0)
