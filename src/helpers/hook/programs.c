#include "helpers/hook/programs.h"

#include <glob.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fault.h"
#include "model/job_environment.h"
#include "process/spawn.h"

/* The kernel refuses a longer variable, and a job's comment must not make a node's hook fail. */
enum { MAX_VARIABLE_BYTES = (128 << 10) - 1 };

static char **environment_make(const HookOrder *order)
{
    char **environment = environment_merge(&order->environment, 1);
    for (char **entry = environment; *entry; entry++)
        if (strlen(*entry) > MAX_VARIABLE_BYTES)
            (*entry)[MAX_VARIABLE_BYTES] = '\0';
    return environment;
}

static bool program_run(const HookOrder *order, char *program, struct hook_progress *progress,
                        GError **error)
{
    g_strlcpy(progress->program, program, sizeof(progress->program));
    g_autofree char **environment = environment_make(order);
    g_autofree char **arguments = g_new0(char *, order->n_arguments + 2);
    arguments[0] = program;
    for (size_t i = 0; i < order->n_arguments; i++)
        arguments[i + 1] = order->arguments[i];
    pid_t pid = spawn_start(&(struct spawn){ arguments, environment });
    if (pid < 0)
        return fault_set_errno(error, "cannot run %s", program);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return spawn_status_check(program, status, error);
}

/* As in Slurm, the matches run in reverse alphabetical order. */
static bool pattern_run(const HookOrder *order, char *pattern, struct hook_progress *progress,
                        GError **error)
{
    if (!strpbrk(pattern, "*?["))
        return program_run(order, pattern, progress, error);
    g_strlcpy(progress->program, pattern, sizeof(progress->program));
    glob_t matches = { 0 };
    int result = glob(pattern, GLOB_ERR, NULL, &matches);
    bool worked = result == 0 || result == GLOB_NOMATCH ||
                  fault_set_errno(error, "cannot list the programs of %s", pattern);
    for (size_t i = matches.gl_pathc; worked && i-- > 0;)
        worked = program_run(order, matches.gl_pathv[i], progress, error);
    globfree(&matches);
    return worked;
}

bool hook_programs_run(const HookOrder *order, struct hook_progress *progress, GError **error)
{
    if (!order->is_list)
        return program_run(order, order->program, progress, error);
    if (chdir("/") < 0)
        return fault_set_errno(error, "cannot enter /");
    g_auto(GStrv) patterns = g_strsplit(order->program, ",", -1);
    for (char **pattern = patterns; *pattern; pattern++)
        if (!pattern_run(order, *pattern, progress, error))
            return false;
    return true;
}
