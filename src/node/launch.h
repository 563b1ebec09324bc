/*
 * Starts one process of a job: in its cgroup, in a session of its own, as its user. The caller is
 * never held up, however long the user's paths take to open, and must have only one thread.
 */
#pragma once

#include <sys/types.h>

#include "node/cgroup/cgroup.h"
#include "proto/host.pb-c.h"

/* Any other TMPDIR in a plan's environment is made if need be, or else replaced by this. */
#define USUAL_TMPDIR "TMPDIR=/tmp"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin" /* For an environment with no PATH. */

/* Out of reach of a wrapper script's redirections, which stop at 9. */
#define LAUNCH_EXTRA_FD 20

struct launch_stream {
    /* Opened as the user. Output gets its missing directories, and a file named twice is shared. */
    const char *path;
    int fd; /* Borrowed, and used when there is no path. */
};

struct launch_plan {
    struct cgroup *cgroup;
    const User *user;
    const Invocation *invocation;      /* For its umask and limits. NULL keeps the caller's. */
    uint32_t propagated_limits;        /* As in NodeSettings. */
    uint64_t address_space_bytes;      /* A hard limit, or 0. */
    const struct bitmap *affinity;     /* The kernel's numbers. NULL means all of the cgroup's. */
    const struct bitmap *memory_nodes; /* NUMA nodes. NULL means any. */
    bool memory_is_preferred;          /* The first of those is tried first, and any may be used. */
    bool owns_terminal;                /* Its input is a terminal, which is to control it. */
    const char *work_dir;
    bool work_dir_existed;           /* On another host, so this node may lack a mount. */
    struct launch_stream streams[3]; /* Input, output and error. */
    bool append;
    int extra_fd;        /* Borrowed. Unless it is 0, the program has it as LAUNCH_EXTRA_FD. */
    const char *program; /* With none, the process copies its input to its output. */
    /*
     * The user named the program. Without a slash, it is looked for in the environment's PATH and
     * then in the working directory. If this is false, it is one of the node's own files, and a
     * failure to run it that is beyond the user's control is the node's fault.
     */
    bool search_path;
    char *const *arguments;   /* From argument 0, ending in NULL. */
    char *const *environment; /* Ending in NULL. */
    bool tracks_stages;       /* For launch_pending_action(). */
    bool set_task_pid;        /* Adds SLURM_TASK_PID, which only the new process knows. */
    /*
     * Called in the new process, as the user, when all is ready for the program. It may change its
     * copy of the environment. It alone need not be async-signal-safe: the caller has one thread.
     */
    bool (*prepare)(const void *context, char ***environment, GError **error);
    const void *context;
};

enum launch_outcome {
    LAUNCH_UNDER_WAY,
    LAUNCH_DONE, /* The program was started, or a signal ended the process first. */
    LAUNCH_JOB_FAULT,
    LAUNCH_NODE_FAULT, /* Other jobs would fail here too. */
};

struct launch;
typedef struct launch LaunchHandle;

/*
 * A failure here is the node's fault. The caller reaps the process, which exits with errno if the
 * user's program cannot be run or its copying fails, and with 1 if another stage does. The plan's
 * user, paths and program must stay until launch_free().
 */
struct launch *launch_start(const struct launch_plan *plan, GError **error);
pid_t launch_pid(const struct launch *launch);

/* Without tracks_stages, readable once the outcome is known. A caller may instead wait for the end.
 */
int launch_fd(const struct launch *launch);

/* Never waits. Either fault sets the error, with the stage, the path and errno. */
enum launch_outcome launch_outcome(struct launch *launch, GError **error);

/* Whether it failed with an error that this node's file systems may be alone in giving. */
bool launch_may_work_elsewhere(const struct launch *launch);

/*
 * What it is trying to do, as in "open the output file /a/b", or NULL if it is no longer under way.
 * `prepare` keeps its own deadline. Caller frees.
 */
char *launch_pending_action(struct launch *launch, bool *has_own_deadline);

/* Drops privilege for good, in a process forked for the purpose. Fails with errno. */
bool launch_user_become(const User *user);

/* Kills the process if it is still under way. Accepts NULL. */
void launch_free(struct launch *launch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LaunchHandle, launch_free)
