/* Turns srun's variables and options into a complete and consistent request. */
#include <stdio.h>
#include <stdlib.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/input_limits.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "cmd/srun/multi_prog.h"
#include "cmd/srun/srun.h"
#include "model/job.h"
#include "model/mpi_kind.h"
#include "model/task_layout.h"
#include "submit/allocation.h"

/* Options whose variables describe the enclosing job, and so do not apply to another job. */
static const char *const job_described_by[] = {
    "nodes",         "ntasks",      "ntasks-per-node", "ntasks-per-core",  "ntasks-per-socket",
    "cpus-per-task", "mem",         "mem-per-cpu",     "threads-per-core", "overcommit",
    "distribution",  "mem-per-gpu", "gpu-bind",        "tres-bind",        NULL,
};

static void use_drop(GArray *uses, const char *name)
{
    const struct option_use *use = option_use_find(uses, name);
    if (use)
        g_array_remove_index(uses, (guint)(use - (const struct option_use *)uses->data));
}

/* A task is told how it was bound in the same variable that asks for a binding. */
static void reported_binding_drop(GArray *inherited, const char *name, const char *report)
{
    const struct option_use *use = option_use_find(inherited, name);
    if (use && getenv(report) && g_str_has_prefix(use->value, getenv(report)))
        use_drop(inherited, name);
}

static bool any_is_used(const GArray *uses, const char *const *names)
{
    while (*names && !option_use_find(uses, *names))
        names++;
    return *names;
}

/* A step that asks for no GPUs takes the job's. One that does ignores the job's GPU variables. */
static void inherited_gres_prune(GArray *inherited, const GArray *given, bool other_job)
{
    static const char *const counts[] = {
        "gres",          "gpus",           "gpus-per-node", "gpus-per-socket",
        "gpus-per-task", "ntasks-per-gpu", "tres-per-task", NULL,
    };
    use_drop(inherited, "gpus");
    use_drop(inherited, "gpus-per-socket");
    for (const char *const *name = counts; *name; name++)
        if (other_job || any_is_used(given, counts))
            use_drop(inherited, *name);
    if (other_job || option_use_find(given, "cpus-per-task") ||
        option_use_find(inherited, "cpus-per-task"))
        use_drop(inherited, "cpus-per-gpu");
    while (option_use_find(given, "cpus-per-gpu") && option_use_find(inherited, "cpus-per-task"))
        use_drop(inherited, "cpus-per-task");
}

/* Drops the variables that are about something else, or that the command line overrules. */
static void inherited_prune(GArray *inherited, const GArray *given)
{
    const struct option_use *own = option_use_find(inherited, "jobid");
    const struct option_use *named = option_use_find(given, "jobid");
    bool in_job = own || named;
    bool other_job = own && named && strcmp(own->value, named->value) != 0;
    if (in_job)
        inherited_gres_prune(inherited, given, other_job);
    if (other_job)
        for (const char *const *name = job_described_by; *name; name++)
            use_drop(inherited, *name);
    if (in_job)
        use_drop(inherited, "job-name");
    reported_binding_drop(inherited, "cpu-bind", "SLURM_CPU_BIND_VERBOSE");
    reported_binding_drop(inherited, "mem-bind", "SLURM_MEM_BIND_VERBOSE");

    const struct option_use *spread = option_use_find(inherited, "distribution");
    if (in_job && spread && spread_parse(spread->value).kind == SPREAD_ARBITRARY)
        use_drop(inherited, "distribution");
    if (option_use_find(given, "exclude") || option_use_find(given, "relative") ||
        (in_job && option_use_find(given, "constraint")))
        use_drop(inherited, "nodes");
    if (option_use_find(given, "ntasks-per-node") ||
        (option_use_find(given, "nodes") && option_use_find(inherited, "ntasks-per-node")))
        use_drop(inherited, "ntasks");
}

static bool job_choose(struct srun *srun, const GArray *given, GError **error)
{
    const struct step_options *step = &srun->request->step;
    if (!step->job)
        return (!step->has_relative && step->kind != STEP__KIND__INTERACTIVE) ||
               fault_set(error, FAULT__CODE__BAD_INPUT, "--%s works only within a job",
                         step->has_relative ? "relative" : "interactive");
    g_autoptr(GPtrArray) refs = messages_new();
    if (!job_refs_parse(step->job, refs, NULL) || refs->len != 1 ||
        ((const JobRef *)refs->pdata[0])->has_step)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "--jobid: \"%s\" is not one job's id",
                         step->job);
    srun->job = message_copy(refs->pdata[0]);
    for (const struct option_def *option = srun_options()->options; option->name; option++)
        if (option_use_find(given, option->name) && job_option_is_job_only(option->name))
            tool_note("--%s is for a new job, and this is a step of job %s", option->name,
                      step->job);
    return true;
}

static bool mpi_check(struct step_options *step, GError **error)
{
    if (!step->mpi)
        return true;
    if (strcmp(step->mpi, "list") == 0) {
        puts("MPI plugin types are...");
        for (const struct mpi_kind *kind = mpi_kinds; kind->name; kind++)
            printf("\t%s\n", kind->name);
        exit(EXIT_SUCCESS);
    }
    const struct mpi_kind *kind = mpi_kind_find(step->mpi);
    if (!kind)
        return fault_set(error, FAULT__CODE__INVALID_MPI,
                         "Invalid MPI type '%s': --mpi=list names those that exist", step->mpi);
    step->mpi = kind->name;
    return true;
}

static bool conflicts_check(const struct job_request *request, const GArray *given, GError **error)
{
    const struct step_options *step = &request->step;
    if (step->has_relative && (*request->shape.required_nodes || *request->shape.excluded_nodes))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "--relative cannot be given with --nodelist or --exclude");
    if (option_use_find(given, "overlap") && option_use_find(given, "exclusive"))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "--exclusive and --overlap are mutually exclusive: give one of them");
    if (step->broadcast && step->multi_prog)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "--bcast copies one program: with --multi-prog, copy each with sbcast");
    if (step->exact && step->whole)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "--exact and --whole are mutually exclusive: give one of them");
    return true;
}

static bool programs_gather(struct srun *srun, GError **error)
{
    char **command = srun->command;
    struct job_request *request = srun->request;
    if (!command[0])
        return fault_set(error, FAULT__CODE__BAD_INPUT, "No command given to execute.");
    if (g_strv_contains((const char *const *)command, ":"))
        return fault_set(error, FAULT__CODE__UNSUPPORTED,
                         "a lone \":\" asks for a heterogeneous job, which is not supported");
    if (!*request->terms.name)
        request->terms.name = basename(command[0]);
    if (strchr(command[0], '/'))
        request->details.command = command[0];
    if (!request->step.multi_prog) {
        TaskProgram program = TASK_PROGRAM__INIT;
        program.arguments = command;
        program.n_arguments = g_strv_length(command);
        srun->programs = messages_new();
        g_ptr_array_add(srun->programs, message_copy(&program));
        return true;
    }
    srun->programs = multi_prog_read(command[0], command + 1, error);
    if (!srun->programs)
        return false;
    Shape *shape = &request->shape;
    if (!shape->tasks && !shape->tasks_per_node)
        shape->tasks = multi_prog_task_count(srun->programs);
    return !shape->tasks || multi_prog_check(srun->programs, shape->tasks, error);
}

/* A host list in which "n1*3" stands for "n1,n1,n1". */
static GPtrArray *repeated_hosts_parse(const char *text, GError **error)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    for (const char *star; (star = strchr(text, '*'));) {
        const char *name = star;
        while (name > text && !strchr(", ", name[-1]))
            name--;
        g_string_append_len(plain, text, star - text);
        text = star + 1;
        uint64_t times;
        if (!digits_read(&text, &times) || times == 0 || times > MAX_HOSTS ||
            plain->len + times * (size_t)(star - name) > MAX_SCRIPT_BYTES) {
            fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" has no usable count", name);
            return NULL;
        }
        while (--times)
            g_string_append_len(g_string_append_c(plain, ','), name, star - name);
    }
    return hostlist_parse(g_string_append(plain, text)->str, error);
}

static char *hosts_keep(struct job_request *request, const GPtrArray *hosts)
{
    g_autofree char *text = hostlist_text(hosts);
    return arena_strdup(request->arena, text);
}

/* The list has a node for each rank. A new job gets room on every node for the fullest one's. */
static bool arbitrary_resolve(struct srun *srun, GPtrArray *hosts, bool tasks_given, GError **error)
{
    Shape *shape = &srun->request->shape;
    if (tasks_given && shape->tasks > hosts->len)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the arbitrary distribution names a node for %u of %u tasks", hosts->len,
                         shape->tasks);
    shape->tasks = tasks_given ? shape->tasks : hosts->len;
    g_ptr_array_set_size(hosts, (int)shape->tasks);
    srun->rank_nodes = hosts_keep(srun->request, hosts);

    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    uint32_t most = 0;
    for (guint i = 0; i < hosts->len; i++) {
        uint32_t count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, hosts->pdata[i])) + 1;
        if (g_hash_table_insert(counts, hosts->pdata[i], GUINT_TO_POINTER(count)))
            g_ptr_array_add(nodes, hosts->pdata[i]);
        most = MAX(most, count);
    }
    shape->required_nodes = hosts_keep(srun->request, nodes);
    shape->min_nodes = shape->max_nodes = nodes->len;
    shape->tasks_per_node = 0;
    if (!srun->job && !shape->overcommit)
        shape->min_cpus_per_node =
            MAX(shape->min_cpus_per_node, most * MAX(shape->cpus_per_task, 1));
    return true;
}

static bool hosts_resolve(struct srun *srun, const GArray *given, GError **error)
{
    struct job_request *request = srun->request;
    Shape *shape = &request->shape;
    const char *file = *shape->required_nodes ? NULL : getenv("SLURM_HOSTFILE");
    g_autofree char *listed = file ? host_file_read(file, error) : g_strdup(shape->required_nodes);
    if (!listed)
        return false;
    if (file)
        request->details.distribution = "arbitrary";
    bool is_arbitrary = spread_parse(request->details.distribution).kind == SPREAD_ARBITRARY;
    if (!*listed)
        return !is_arbitrary ||
               fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the arbitrary distribution needs --nodelist or SLURM_HOSTFILE");

    g_autoptr(GPtrArray) hosts = repeated_hosts_parse(listed, error);
    if (!hosts)
        return false;
    if (is_arbitrary)
        return arbitrary_resolve(srun, hosts, option_use_find(given, "ntasks"), error);
    if (shape->tasks && hosts->len > shape->tasks && !option_use_find(given, "nodes"))
        g_ptr_array_set_size(hosts, (int)shape->tasks);
    shape->required_nodes = hosts_keep(request, hosts);
    return true;
}

/* Counts on the command line silently override those inherited from the job. */
static void counts_resolve(struct job_request *request, const GArray *given)
{
    Shape *shape = &request->shape;
    request->step.inherits_nodes = !option_use_find(given, "nodes");
    request->step.fills_nodes =
        request->step.kind == STEP__KIND__TASKS && option_use_find(given, "cpus-per-task");
    if (request->step.kind == STEP__KIND__EXTERNAL_LAUNCHER && !option_use_find(given, "ntasks"))
        shape->tasks = 0;
    if (shape->tasks && shape->min_nodes > shape->tasks && !option_use_find(given, "nodes"))
        shape->min_nodes = shape->max_nodes = shape->tasks;
    if (!option_use_find(given, "ntasks-per-node") && !option_use_find(given, "tasks-per-node") &&
        shape->max_nodes && shape->tasks > (uint64_t)shape->tasks_per_node * shape->max_nodes)
        shape->tasks_per_node = 0;
}

static void pty_resolve(struct step_options *step)
{
    WindowSize size;
    if (step->pty && !terminal_size_get(&size)) {
        tool_error("standard input is not a terminal, so the task gets none despite --pty");
        step->pty = false;
    }
    step->unbuffered |= step->pty;
}

int srun_options_gather(struct srun *srun, const GArray *given, GError **error)
{
    struct job_request *request = srun->request;
    g_autoptr(GArray) inherited = g_array_new(false, false, sizeof(struct option_use));
    options_scan_environment(srun_options(), inherited);
    inherited_prune(inherited, given);
    int status = job_request_apply_outer(request, srun_options(), inherited, given, error);
    if (status)
        return status;
    srun->inherits_export = request->export && !option_use_find(given, "export");
    srun->is_named = option_use_find(given, "job-name");
    if (!mpi_check(&request->step, error) || !conflicts_check(request, given, error) ||
        !job_choose(srun, given, error) || !programs_gather(srun, error) ||
        !hosts_resolve(srun, given, error))
        return failure_status();
    counts_resolve(request, given);
    pty_resolve(&request->step);
    return job_request_finalize(request, error) ? EXIT_SUCCESS : failure_status();
}
