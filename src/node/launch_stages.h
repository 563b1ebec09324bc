/* The new process's side of a launch: all that happens between fork and exec. */
#pragma once

#include <stdint.h>

#include "node/launch.h"

/* In order. */
enum launch_stage {
    STAGE_CGROUP,
    STAGE_DESCRIPTORS,
    STAGE_SESSION,
    STAGE_SIGNALS,
    STAGE_AFFINITY,
    STAGE_MEMORY,
    STAGE_OOM_SCORE,
    STAGE_LIMITS,
    STAGE_IDENTITY,
    STAGE_WORK_DIR,
    STAGE_OUTPUT,
    STAGE_ERROR,
    STAGE_INPUT,
    STAGE_TMP_DIR, /* Never fails. */
    STAGE_PREPARE, /* Its subject is the whole of its failure. */
    STAGE_EXEC,
    /* What a failed exec may turn out to be. */
    STAGE_INTERPRETER,
    STAGE_NODE_FILE,
    STAGE_COUNT,
};

/* Sent as a process fails, and before each stage that it tracks. All of them fit in one page. */
struct launch_report {
    uint32_t stage;
    uint32_t has_failed;
    int32_t number;    /* errno */
    char subject[500]; /* A path that only the process knows, or empty. */
};

struct launch_child {
    const struct launch_plan *plan;
    bool forked_inside; /* From cgroup_fork(). */
    bool try_close_range;
    int report_fd;
    char *const *environment;
    char *task_pid; /* NULL, or room in the environment for the digits of a pid. */
    struct launch_report report;
};

/* Makes only async-signal-safe calls. Every signal must be blocked. */
G_GNUC_NORETURN void launch_stages_run(struct launch_child *child);
