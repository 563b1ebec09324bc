/* Facts that follow from a job's record, the same for the controller, the node and the commands. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/call.pb-c.h"
#include "proto/message.h"

/* The Job.accrue_delay of one that a limit keeps from ageing. */
#define NOT_ACCRUING UINT32_MAX

bool job_state_is_final(Job__State state);
Job__State job_state_shown(const Job *job); /* As squeue has it, with COMPLETING. */
const char *job_state_name(Job__State state);
const char *job_state_code(Job__State state); /* "PD" */

/* Appends the states of "PD,running", in any case. "all" sets *all instead. */
bool job_states_parse(const char *text, GArray *states, bool *all, GError **error);

uint64_t job_run_seconds(const Job *job, int64_t now); /* Not counting time spent suspended. */
int64_t job_accrue_time(const Job *job);               /* From when it ages, or 0. */
const char *job_partition(const Job *job);             /* Where it ran, or else where it may. */
uint64_t job_submission_id(const Job *job);            /* Its array's id, or else its own. */

/*
 * Gives a batch step the name, times, node and allocation that other steps have of their own. It
 * then borrows from the job and the arena.
 */
void job_batch_step_fill(const Job *job, Step *step, struct arena *arena);

/* Adds a node's usage, if it has any, to a heap total that is made if it is NULL. */
void usage_add(Usage **total, const Usage *part, const char *node);
enum {
    FIRST_TRAFFIC_METER = METER__KIND__LUSTRE_READ_BYTES,
    METER_KINDS = METER__KIND__SYSFS_SENT_BYTES + 1
};

/* A kind of meter, as TRESUsageIn or TRESUsageOut names it. */
extern const struct meter_resource {
    const char *name;
    enum meter_direction { INWARD, OUTWARD } direction;
} meter_resources[METER_KINDS];

const Meter *usage_meter(const Usage *usage, Meter__Kind kind); /* NULL if it is 0. */
void meter_add(Meter *sum, const Meter *part);

void job_id_format(GString *out, const Job *job); /* "7", "7_3" or "7_[4-9%2]" */
void step_id_format(GString *out, uint32_t step); /* "0", "batch" or "interactive" */

/* Appends the references of "7,8_[1-3,5],9.batch", each a heap JobRef. */
bool job_refs_parse(const char *text, GPtrArray *refs, GError **error);

/* An exit status as a shell gives it: the code, or 128 plus the signal. */
int wait_status_to_exit(uint32_t wait_status);
void wait_status_format(GString *out, uint32_t wait_status); /* "1:0", or "0:9" for a signal. */

/* The one that it runs in, or else those that it asks for. */
static inline const char *job_reservation(const Job *job, const Shape *shape)
{
    return job->run && job->run->entitlements ? job->run->entitlements->reservation
                                              : shape->reservation;
}

static inline const Outlook *job_outlook(const Job *job)
{
    static const Outlook none = OUTLOOK__INIT;
    return job->outlook ? job->outlook : &none;
}
