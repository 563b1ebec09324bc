/* The limits on input, and the values that stand for "none". docs/limits.md gives each to users. */
#pragma once

#include <stdint.h>

#define MAX_FRAME_BYTES (64U << 20)
#define MAX_REPLY_BYTES (MAX_FRAME_BYTES - 1024) /* Leaves room to relay it. */
#define MAX_SCRIPT_BYTES (16U << 20)
#define MAX_ENVIRONMENT_BYTES (8U << 20)
#define MAX_SPEC_BYTES (1U << 20)   /* A job's options together, packed. */
#define MAX_FENCE_BYTES (60U << 20) /* What a step's MPI ranks exchange at once. */
#define MAX_JOB_NAME_BYTES 1024U
#define MAX_HOSTS (1U << 20) /* Names in one host list. */
#define MAX_HOST_NAME_BYTES 255U
#define MAX_ARRAY_TASKS 10000000U
#define MAX_ARRAY_INDEX 2147483647U
#define MAX_STEP_TASKS (1U << 22)

#define MINUTES_UNLIMITED UINT32_MAX
#define PROCESSES_UNLIMITED UINT32_MAX
#define STEP_BATCH UINT32_MAX
#define STEP_INTERACTIVE (UINT32_MAX - 1)
#define FIRST_COPY_STEP (1U << 31)
/* No step has these. A StepEnding for one says that the job has come that far on the node. */
#define STEP_PROLOG_END (UINT32_MAX - 14)
#define STEP_EPILOG_START (UINT32_MAX - 15) /* With the Ending that the job will have. */
#define STEP_STALL                                                                                 \
    (UINT32_MAX - 16)                 /* The cause says what holds up a launch, or is empty again. \
                                       */
#define STEP_REMARK (UINT32_MAX - 17) /* The cause is for the job's timeline. */

#define SESSION_TIMEOUT_SECONDS                                                                    \
    120 /* How long a job or step outlives its link to srun or salloc. */

#define STALL_SECONDS 5            /* A launch that takes longer says what it waits for. */
#define DEFAULT_LAUNCH_SECONDS 300 /* LaunchTimeout */
