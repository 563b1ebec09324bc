/*
 * Notices a script or step that is slow to begin, as when its output file is on a server that does
 * not answer. The controller is told what it waits for, and the wait has a deadline.
 */
#pragma once

#include "shepherd/agent_link.h"
#include "shepherd/plan/allocation.h"

struct stall_handler {
    /* What it is trying to do, as in "open the output file /a/b", or NULL once it has begun. */
    char *(*describe)(void *context, bool *has_own_deadline);
    void (*noticed)(void *context, const char *text); /* May be NULL. */
    void (*expired)(void *context, const char *cause);
};

/* The owner sets the first three fields, and zeroes the rest. */
struct stall {
    const struct stall_handler *handler;
    void *context;
    uint32_t step;

    struct watch watch;
    uint32_t seconds; /* Not counting those for which the job was suspended. */
    char *text;       /* NULL unless it has been noticed. */
};

/* Once, before any other call. Borrows both. */
void stalls_prepare(const struct allocation *allocation, struct agent_link *agent_link);
void stalls_suspension_set(bool suspended);

void stall_watch(struct stall *stall); /* From now, whatever came before. */
void stall_end(struct stall *stall);   /* Accepts one that is not watched. */
