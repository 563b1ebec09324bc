/* srun --bcast: the tasks run a copy of the program that is made on each node of the job. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cmd/srun/srun.h"
#include "model/job_environment.h"
#include "submit/broadcast.h"

/* A generated name has srun's pid, so that the job's other sruns do not collide with it. */
static char *copy_path(const struct srun *srun, const JobRef *job, const char *program)
{
    const char *place = srun->request->step.broadcast;
    const char *dir = *place == '/' ? "/" : srun->request->details.work_dir;
    if (*place && !g_str_has_suffix(place, "/"))
        return g_build_filename(dir, place, NULL);
    g_autofree char *name =
        g_strdup_printf("slurm_bcast_%" PRIu64 ".%d_%s", job->id, getpid(), basename(program));
    return g_build_filename(dir, place, name, NULL);
}

static void libraries_prefer(GString *environment, const char *copy)
{
    ProtobufCBinaryData packed = { environment->len, (uint8_t *)environment->str };
    g_autofree char **variables = environment_merge(&packed, 1);
    const char *before = g_environ_getenv(variables, "LD_LIBRARY_PATH") ?: "";
    g_autofree char *dirs = g_strconcat(copy, "_libs", *before ? ":" : "", before, NULL);
    environment_add(environment, "LD_LIBRARY_PATH", dirs);
}

bool srun_program_broadcast(struct srun *srun, const JobRef *job)
{
    if (!srun->request->step.broadcast)
        return true;
    TaskProgram *program = srun->programs->pdata[0];
    const char *name = program->arguments[0];
    g_autofree char *found = g_find_program_in_path(name);
    g_autofree char *copy = copy_path(srun, job, name);
    struct broadcast how = { .force = true,
                             .preserve = true,
                             .verbose = srun->request->verbose,
                             .sends_libraries = srun->request->step.sends_libraries,
                             .excluded = srun->request->step.excluded_libraries };
    if (broadcast_run(&how, job, found ?: name, copy) != EXIT_SUCCESS)
        return false;
    if (how.sends_libraries)
        libraries_prefer(srun->environment, copy);
    message_text_set(&program->arguments[0], copy);
    return true;
}
