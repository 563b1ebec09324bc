/* A job's steps on this node, apart from its script. Each is launched at most once. */
#pragma once

#include "model/tasks/set.h"
#include "shepherd/agent_link.h"
#include "shepherd/plan/allocation.h"

/* The owner sets the first four fields, and zeroes the rest. */
struct step_table {
    const struct allocation *allocation;
    struct agent_link *agent_link;
    void (*emptied)(void *context); /* From the loop, each time that the last step ends. */
    void *context;

    struct task_set *seen; /* NULL before the first. */
    GHashTable *live;      /* The same. By id. */
    bool suspended;
    bool closed;
    bool awaits_prolog; /* The owner sets this, and step_table_proceed() clears it. */
    Usage ended_usage;
    char *oom_cause; /* Of the first step that ran out of memory. */
};

void step_table_order(struct step_table *step_table,
                      const Order *order);                         /* One that is about a step. */
void step_table_signal(struct step_table *step_table, int number); /* To each numbered step. */
void step_table_proceed(struct step_table *step_table);
void step_table_suspension_set(struct step_table *step_table, bool suspended);
/* Launches no more steps, and marks the running ones as terminating. The caller signals them. */
void step_table_close(struct step_table *step_table, Terminate__Why why);
bool step_table_is_empty(const struct step_table *step_table);

/* Takes the steps' part out of the job's usage. */
void step_table_usage_deduct(const struct step_table *step_table, Usage *usage);
