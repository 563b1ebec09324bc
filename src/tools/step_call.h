/* The calls of the commands that stay with a step or a job for as long as it runs. */
#pragma once

#include <glib.h>
#include <poll.h>
#include <stdbool.h>

#include "proto/call.pb-c.h"

/* An Attend call on a connection of its own, made again whenever it breaks. */
struct attendant;
typedef struct attendant Attendant;

/*
 * Fills in the token and the submitting host, and returns once the tasks are being launched. While
 * the step must wait, it says why on standard error, unless `quiet`. The result has its job, that
 * job's run and the step. Caller frees it, and the attendant that keeps the step alive.
 */
Attendance *step_create(StepCreate *create, bool quiet, struct attendant **attendant,
                        GError **error);

struct attendant *attendant_new_watcher(const Step *step); /* Its going does not end the step. */
struct attendant *attendant_new_submitter(const Reply *receipt); /* Carries on its call. */
void attendant_free(struct attendant *attendant);                /* Hangs up. Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attendant, attendant_free)

/* Before poll(): fills the entry, and may shorten the timeout, where -1 stands for none. */
void attendant_prepare(const struct attendant *attendant, struct pollfd *entry, int *timeout_ms);
/* After every poll(). Fails only when the controller refuses the call, which is then over. */
bool attendant_advance(struct attendant *attendant, const struct pollfd *entry, GError **error);

/* NULL before the first answer. It has its job, and any step. Borrowed until the next advance. */
const Attendance *attendant_latest(const struct attendant *attendant);
bool attendant_is_over(const struct attendant *attendant); /* No answer follows the latest. */
/* Why the controller cannot be reached, or NULL if it can. Borrowed until the next advance. */
const GError *attendant_outage(const struct attendant *attendant);

/* How long a node must be out of reach before its agent's absence no longer explains that. */
uint32_t node_patience_seconds(const Attendance *attendance);
