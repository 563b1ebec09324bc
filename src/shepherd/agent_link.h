/* A shepherd's socket to the agent, across agent restarts, and the Endings not yet acknowledged. */
#pragma once

#include "node/spool.h"
#include "process/loop.h"
#include "proto/shepherd.pb-c.h"

/* The owner sets the first four fields, and zeroes the rest. */
struct agent_link {
    const struct spool *spool;
    const AttemptId *id;
    void (*received)(void *context, const ToShepherd *message);
    void *context;

    struct watch watch;
    int agent;
    int listener;
    GHashTable *step_endings; /* By step, until each is forgotten. NULL before the first. */
    Ending *ending;
    int64_t ended_at;
    bool has_warned;
};

void agent_link_open(struct agent_link *agent_link, int agent); /* Takes the socket. */
/* Borrows the Ending, and keeps the loop running until that is forgotten or safe in the spool. */
void agent_link_ending_deliver(struct agent_link *agent_link, Ending *ending);
void agent_link_ending_send(int agent, Ending *ending); /* Once, keeping nothing. */

/* Copies the Ending, and sends it to each new agent until it is forgotten. The first one wins. */
void agent_link_step_ending_deliver(struct agent_link *agent_link, uint32_t step,
                                    const Ending *ending);
/* The same for STEP_STALL or STEP_REMARK, in place of any that is held. */
void agent_link_status_deliver(struct agent_link *agent_link, uint32_t step, const char *text);
void agent_link_adoption_answer(const struct agent_link *agent_link, Adoption *adoption);
void agent_link_step_ending_forget(struct agent_link *agent_link, uint32_t step);
