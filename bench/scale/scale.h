/*
 * Drover at its largest: a real controller and real commands, with emulated agents and users.
 * Whatever goes wrong ends the program, so no call here returns an error.
 */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>

#include "daemon/channel.h"
#include "proto/agent.pb-c.h"
#include "proto/message.h"

enum { USERS = 200, FIRST_UID = 10000, NODE_CPUS = 64, NODE_MEMORY_MIB = 256 << 10 };

/* The parts, each in the file of its name. */
void nodes_measure(void);
void queue_measure(void);
void history_measure(void);
void listings_measure(void);
void soak_measure(void);

/* main.c */
extern struct event_base *loop;
extern const char *scratch_dir; /* Removed at the end, however that comes. */
unsigned scaled(unsigned full_size);
char *program_path(const char *name); /* One of Drover's. Caller frees. */
void fail(const char *format, ...) G_GNUC_PRINTF(1, 2) G_GNUC_NORETURN;
void error_check(const GError *error);
void loop_run(double seconds);
void loop_until(const unsigned *count, unsigned goal, const char *what);

/* figures.c */
#define NO_TARGET 0
void figure(const char *what, double value, const char *unit, double under);
unsigned figures_missed(void);
double seconds_now(void);
double percentile(double *samples, size_t count, unsigned percent); /* Sorts them. */

/* rig.c: a controller in a directory of its own. */
struct rig {
    unsigned nodes;
    char *dir;
    char *state_dir;
    char **environment; /* The controller's and the commands'. */
    struct tls_context *tls;
    uint16_t port;
    pid_t pid;
};
typedef struct rig Rig;
struct rig *rig_new(const char *name, unsigned nodes);
void rig_free(struct rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)
void rig_start(struct rig *rig); /* Returns once it answers. */
void rig_kill(struct rig *rig);
void tree_remove(const char *dir);
double rig_cpu_seconds(const struct rig *rig);
double rig_mib(const struct rig *rig, const char *field); /* "VmRSS", or its peak "VmHWM". */
void rig_pending_check(const struct rig *rig, unsigned least);
struct channel *rig_dial(const struct rig *rig, const struct channel_handler *handler,
                         void *context);

/* Runs a command, which must succeed and print that many lines. Returns the milliseconds taken. */
double rig_command(const struct rig *rig, unsigned lines, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* fleet.c: an agent for each node, which starts no process. */
struct fleet {
    const struct rig *rig;
    struct agent *agents;
    bool ends_jobs; /* As soon as they are launched. Otherwise they run until they are cancelled. */
    unsigned registered;
    unsigned redials;
    unsigned launched; /* These two count a job once on each node. */
    unsigned forgotten;
};
typedef struct fleet Fleet;
struct fleet *fleet_new(const struct rig *rig); /* Returns once all have registered. */
void fleet_free(struct fleet *fleet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fleet, fleet_free)
void fleet_occupy(struct fleet *fleet); /* Returns once every node has the launch of one job. */
void fleet_heartbeats_send(const struct fleet *fleet);
void registration_send(struct channel *channel, const char *node); /* "" for a login host. */

/* crowd.c: the users, whose calls come over the link of one login host. */
struct crowd {
    struct channel *channel;
    uint64_t calls;
    unsigned welcomes;
    unsigned submissions; /* Sent. */
    unsigned submitted;
    unsigned listings; /* Read to the end. */
    uint64_t listed_jobs;
};
typedef struct crowd Crowd;
struct crowd *crowd_new(const struct rig *rig);
void crowd_free(struct crowd *crowd);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Crowd, crowd_free)
void crowd_submit(struct crowd *crowd, unsigned count); /* Returns once all are acknowledged. */
void crowd_list(struct crowd *crowd, uint32_t uid);     /* Only asks, as `squeue --me` does. */

/* sample.c: what the users ask for. */
struct sample {
    uint32_t uid;
    Terms terms;
    Shape shape;
    Details details;
    char name[32];
    char dir[48];
    char command[64];
    char line[96];
};
void sample_fill(struct sample *sample, unsigned number);
uint32_t sample_uid(unsigned number);
