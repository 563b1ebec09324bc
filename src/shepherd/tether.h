/* A shepherd's connection to whichever agent the node has, and its hold on the endings. */
#pragma once

#include "node/spool.h"
#include "proto/shepherd.pb-c.h"
#include "shepherd/loop.h"

/* The owner sets the first four fields, and zeroes the rest. */
struct tether {
    const struct spool *spool;
    const AttemptId *id;
    void (*told)(void *context, const ToShepherd *message);
    void *context;

    struct watch watch;
    int agent;
    int listener;
    GHashTable *step_endings; /* By step, until each is forgotten. NULL before the first. */
    Ending *ending;
    int64_t ended_at;
    bool complained;
};

void tether_open(struct tether *tether, int agent); /* Takes the socket. */
/* Borrows the Ending, and keeps the loop running until that is forgotten or safe in the spool. */
void tether_ending_deliver(struct tether *tether, Ending *ending);
void tether_ending_send(int agent, Ending *ending); /* Once, with no hold on it. */

/* Copies the Ending, and tells each agent until it is forgotten. One already held stands. */
void tether_step_ending_deliver(struct tether *tether, uint32_t step, const Ending *ending);
/* The same for STEP_STALL or STEP_REMARK, in place of any that is held. */
void tether_news_deliver(struct tether *tether, uint32_t step, const char *text);
void tether_adoption_answer(const struct tether *tether, Adoption *adoption);
void tether_step_ending_forget(struct tether *tether, uint32_t step);
