#include "model/hook_environment.h"

#include <sys/wait.h>

#include "base/input_limits.h"
#include "model/file_pattern.h"

static void streams_add(GString *packed, const struct job_facts *facts)
{
    static const char *const names[] = { [STREAM_INPUT] = "SLURM_JOB_STDIN",
                                         [STREAM_OUTPUT] = "SLURM_JOB_STDOUT",
                                         [STREAM_ERROR] = "SLURM_JOB_STDERR" };
    const struct pattern_values values = {
        .job = facts->job, .user = facts->user, .node = facts->node, .step = STEP_BATCH
    };
    for (enum job_stream stream = STREAM_INPUT; stream <= STREAM_ERROR; stream++) {
        g_autofree char *path = batch_stream_path(facts->details, stream, &values);
        environment_add(packed, names[stream], path);
    }
}

static const char *sharing_name(Shape__Sharing sharing)
{
    switch (sharing) {
    case SHAPE__SHARING__EXCLUSIVE:
        return "NO";
    case SHAPE__SHARING__EXCLUSIVE_USER:
        return "USER";
    case SHAPE__SHARING__OVERSUBSCRIBE:
        return "YES";
    default:
        return "OK";
    }
}

void hook_environment_add(GString *packed, const struct job_facts *facts, const char *context)
{
    const Job *job = facts->job;
    job_environment_add(packed, facts);
    const char *const texts[][2] = {
        { "SLURM_SCRIPT_CONTEXT", context },
        { "SLURMD_NODENAME", facts->node },
        { "SLURM_JOB_WORK_DIR", facts->details->work_dir },
        { "SLURM_JOB_COMMENT", facts->details->comment },
        { "SLURM_JOB_EXTRA", facts->details->extra },
        { "SLURM_WCKEY", facts->details->wckey },
        { "SLURM_JOB_CONSTRAINTS", facts->shape->constraint },
        { "SLURM_JOB_OVERSUBSCRIBE", sharing_name(facts->shape->sharing) },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (texts[i][1] && *texts[i][1])
            environment_add(packed, texts[i][0], texts[i][1]);
    g_string_append_printf(packed, "SLURM_UID=%u%c", job->uid, '\0');
    g_string_append_printf(packed, "SLURM_JOB_RESTART_COUNT=%u%c", job->attempt, '\0');
    if (job->kind == JOB__KIND__BATCH)
        streams_add(packed, facts);
}

void hook_outcome_add(GString *packed, uint32_t wait_status, uint32_t derived_wait_status)
{
    g_string_append_printf(packed, "SLURM_JOB_EXIT_CODE=%u%c", wait_status, '\0');
    g_string_append_printf(packed, "SLURM_JOB_EXIT_CODE2=%u:%u%c", WEXITSTATUS(wait_status),
                           WTERMSIG(wait_status), '\0');
    g_string_append_printf(packed, "SLURM_JOB_DERIVED_EC=%u%c", derived_wait_status, '\0');
}
