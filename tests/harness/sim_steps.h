/* Simulated steps: the commands that ask for them, and the shepherds that run them. */
#pragma once

#include "harness/sim.h"

/* A step that a fake shepherd has seen. */
struct sim_step {
    uint32_t id;
    uint32_t cpus; /* These two are what it has to itself. */
    uint64_t memory_mib;
    uint32_t last_signal;
    StepEnding *ending; /* NULL while it runs. */
    bool forgotten;
};

/* An srun or salloc. It lasts until it leaves, or the controller restarts. */
struct sim_command {
    struct session *session;
    StepCreate *create;
    char *wait;
    unsigned news;
};

/* Words set the fields of a StepCreate, as in "exact=1 shape.tasks=2". NULL if refused. */
struct sim_command *sim_try_srun(struct sim *sim, uint32_t uid, uint64_t job_id, const char *words);
struct sim_command *sim_srun(struct sim *sim, uint64_t job_id, const char *words); /* Settles. */
struct sim_command *sim_session_open(struct sim *sim, uint32_t uid,
                                     const char *words); /* A SessionOpen. */
bool sim_finish(struct sim *sim, uint32_t uid, uint64_t job_id, uint32_t wait_status);
void sim_leave(struct sim *sim, struct sim_command *command, bool hung_up);
void sim_commands_cut(struct sim *sim);
/* Its step, or NULL while it waits. A refusal is left in sim->fault. */
const Step *sim_step_of(struct sim *sim, const struct sim_command *command);

void sim_step_free(void *step);
struct sim_step *sim_step_find(const struct sim_attempt *attempt, uint32_t id);
void sim_step_obey(struct sim_agent *agent, struct sim_attempt *attempt, const Order *order);
void sim_step_end(struct sim_agent *agent, const struct sim_attempt *attempt, struct sim_step *step,
                  Ending__Kind kind, uint32_t wait_status);
void sim_step_endings_repeat(struct sim_agent *agent);
/* Ends the step on each node that runs it, and settles. */
void sim_tasks_exit(struct sim *sim, uint64_t job_id, uint32_t id, int exit_code);
