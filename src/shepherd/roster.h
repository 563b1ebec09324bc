/* A job's steps on this node, apart from its script. Each is launched at most once. */
#pragma once

#include "model/task_set.h"
#include "shepherd/allocation.h"
#include "shepherd/tether.h"

/* The owner sets the first four fields, and zeroes the rest. */
struct roster {
    const struct allocation *allocation;
    struct tether *tether;
    void (*emptied)(void *context); /* From the loop, each time that the last step ends. */
    void *context;

    struct task_set *seen; /* NULL before the first. */
    GHashTable *live;      /* The same. By id. */
    bool suspended;
    bool closed;
    bool awaits_prolog; /* The owner sets this, and roster_proceed() clears it. */
    Usage ended_usage;
    char *oom_cause; /* Of the first step that ran out of memory. */
};

void roster_order(struct roster *roster, const Order *order); /* One that is about a step. */
void roster_signal(struct roster *roster, int number);        /* To each numbered step. */
void roster_proceed(struct roster *roster);
void roster_suspension_set(struct roster *roster, bool suspended);
/* Launches no more, and dooms those that run: the caller signals them. */
void roster_close(struct roster *roster, Terminate__Why why);
bool roster_is_empty(const struct roster *roster);

/* Takes the steps' part out of the job's usage. */
void roster_usage_deduct(const struct roster *roster, Usage *usage);
