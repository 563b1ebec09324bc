/* What the parts of srun share while the tasks run. Times are monotonic, and 0 stands for never. */
#pragma once

#include "cli/task_output.h"
#include "client/client_poll.h"
#include "cmd/srun/fence_hub.h"
#include "cmd/srun/srun.h"
#include "ipc/tunnels.h"
#include "model/task_layout.h"
#include "process/signal_queue.h"

struct task_state {
    uint32_t wait_status;
    bool ended;
    bool out_of_memory;
};

struct node_state {
    bool finished; /* It has said that it is done, or has been given up. */
    bool was_reached;
    bool outage_reported;
    int64_t outage_start;
    char *outage_cause;
    char *last_cause; /* Of the last task failure here, so that it is printed once. */
};

struct step_run {
    struct srun *srun;
    const struct step_options *choices;
    const Step *step;
    char *name; /* As in "7.0". */
    struct task_layout *layout;
    GPtrArray *node_names;
    struct client_session *client_session;
    struct stream_client *stream;
    struct task_output *output;
    struct fence_hub *fences;
    struct tunnels *tunnels; /* NULL without --x11. */
    struct signal_queue signals;
    int input;
    bool reader_gone;
    bool has_fenced;
    int64_t join_deadline; /* For the first fence, until it is complete. Or 0. */

    /* outcome.c */
    struct task_state *tasks;
    uint32_t ended_tasks;
    GArray *unreported; /* The ranks of failed tasks that have not been named yet. */
    int64_t report_time;
    int64_t wait_deadline; /* For --wait. */
    uint32_t worst_status;
    bool status_is_final; /* One rank has decided it, by ending an MPI step. */
    bool failed;          /* Something other than a task. */
    bool ending;          /* The tasks have been told to end. */

    /* nodes.c */
    struct node_state *nodes;
    uint32_t unfinished_nodes;
    int64_t leaving_time; /* After a success, srun waits no longer for the controller's word. */
    uint32_t nodes_in_outage;
    int64_t outage_check_time;
    int64_t last_message_time;
    bool abort_reported;

    /* signals.c */
    int64_t interrupt_time;
    int forced_by; /* The signal that made srun end the step. */
    bool abandoned;
};

/* outcome.c: what became of the tasks, and what follows from it. */
void outcome_exit_add(struct step_run *run, uint32_t node, const TaskExit *exit);
void outcome_early_exit_handle(struct step_run *run, uint32_t node, const TaskExit *exit);
void outcome_abort_add(struct step_run *run, uint32_t node, const MpiAbort *abort);
void outcome_failures_report(struct step_run *run);
void outcome_tasks_list(struct step_run *run);
void outcome_prepare(const struct step_run *run, struct client_poll *wait);
void outcome_advance(struct step_run *run);
uint32_t outcome_wait_status(const struct step_run *run);
void tasks_signal(struct step_run *run, int number);
void tasks_terminate(struct step_run *run);
void tasks_kill(struct step_run *run);

/* nodes.c: which nodes are still to be heard from, and for how long. */
void node_finish(struct step_run *run, uint32_t node, const char *failure);
void node_outage_start(void *context, uint32_t node, const char *name, const char *cause,
                       bool was_reached);
void attach_refusal_handle(void *context, const GError *error);
void nodes_prepare(const struct step_run *run, struct client_poll *wait);
void nodes_advance(struct step_run *run);

/* open.c: fails if it is given up. Otherwise `fd` and errno are as from open(2). */
bool srun_file_open(struct step_run *run, const char *path, int flags, int *fd, GError **error);

/* signals.c */
extern const int srun_signals[];
void signal_handle(struct step_run *run, int number);
void pty_raw_mode_update(struct step_run *run); /* For --pty: takes the terminal whenever it may. */
