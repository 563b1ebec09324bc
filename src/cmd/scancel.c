/* scancel: ends or signals jobs and steps, in one request however many they are. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "cmd/commands.h"
#include "model/job.h"
#include "model/tasks/set.h"
#include "views/cluster_view.h"

struct choices {
    char *account;
    char *qos;
    char *reservation;
    char *name;
    char *nodes;
    char *partitions;
    char *states;
    char *user;
    char *wckey;
    char *signal;
    bool mine;
    bool batch;
    bool full;
    bool interactive;
    bool quiet;
    bool verbose;
};

#define TEXT(member) .set = option_set_text, .offset = offsetof(struct choices, member)
#define FLAG(member) .set = option_set_flag, .offset = offsetof(struct choices, member)

static const struct option_def options[] = {
    { "account", 'A', "NAME", "SCANCEL_ACCOUNT", TEXT(account),
      .help = "Only this account's jobs." },
    { "admin-comment", 0, "TEXT", .support = SUPPORT_UNSUPPORTED,
      .help = "Set AdminComment with scontrol update first." },
    { "batch", 'b', NULL, "SCANCEL_BATCH", FLAG(batch),
      .help = "Signal only the script's own process." },
    { "cluster", 0, "NAME", .set = option_set_cluster },
    { "clusters", 'M', "NAME", "SLURM_CLUSTERS", option_set_cluster,
      .help = "Act only if the cluster has this name." },
    { "cron", 'c', NULL, "SCANCEL_CRON", .support = SUPPORT_UNSUPPORTED,
      .help = "There is no scrontab." },
    { "ctld", 0, NULL, "SCANCEL_CTLD", .support = SUPPORT_NOT_NEEDED,
      .help = "Every request goes to the controller." },
    { "full", 'f', NULL, "SCANCEL_FULL", FLAG(full), .help = "Signal every process of the job." },
    { "hurry", 'H', NULL, "SCANCEL_HURRY", .support = SUPPORT_NOT_NEEDED,
      .help = "There are no burst buffers to wait for." },
    { "interactive", 'i', NULL, "SCANCEL_INTERACTIVE", FLAG(interactive),
      .help = "Ask about each job." },
    { "jobname", 0, "NAME", NULL, TEXT(name), .help = "The same as --name." },
    { "me", FLAG(mine), .help = "Only your own jobs." },
    { "name", 'n', "NAME", "SCANCEL_NAME", TEXT(name), .help = "Only jobs of this name." },
    { "nodelist", 'w', "NODES", NULL, TEXT(nodes),
      .help = "Only jobs that run on one of these nodes, or of those in this file." },
    { "partition", 'p', "NAMES", "SCANCEL_PARTITION", TEXT(partitions),
      .help = "Only jobs in these partitions." },
    { "qos", 'q', "NAME", "SCANCEL_QOS", TEXT(qos),
      .help = "Only jobs of this quality of service." },
    { "quiet", 'Q', NULL, NULL, FLAG(quiet),
      .help = "Say nothing of jobs that have already ended." },
    { "reservation", 'R', "NAME", TEXT(reservation), .help = "Only jobs of this reservation." },
    { "sibling", 0, "CLUSTER", .support = SUPPORT_UNSUPPORTED,
      .help = "Clusters do not federate." },
    { "signal", 's', "SIGNAL", NULL, TEXT(signal),
      .help = "Send this signal to the job's steps, instead of ending it." },
    { "state", 't', "STATE", "SCANCEL_STATE", TEXT(states),
      .help = "Only jobs that are PENDING, RUNNING or SUSPENDED." },
    { "user", 'u', "USER", "SCANCEL_USER", TEXT(user), .help = "Only this user's jobs." },
    { "verbose", 'v', NULL, "SCANCEL_VERBOSE", FLAG(verbose),
      .help = "Say what is done, and name jobs that have already ended." },
    { "wckey", 0, "KEY", "SCANCEL_WCKEY", TEXT(wckey),
      .help = "Only jobs with this workload key." },
};

const struct option_table scancel_options = {
    .command = "scancel",
    .synopsis = "[OPTION...] [JOB[_TASKS][.STEP]...]\n\n"
                "Ends or signals the jobs that match every filter.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
};

/* Each of these fills part of a heap JobFilter. */

static void texts_set(char ***texts, size_t *count, const char *text, bool is_list)
{
    if (!text)
        return;
    /* An empty text must select nothing, not everything. */
    *texts =
        is_list && *text ? g_strsplit(text, ",", -1) : g_strdupv((char *[]){ (char *)text, NULL });
    *count = g_strv_length(*texts);
}

static bool user_set(JobFilter *filter, const struct choices *chosen, GError **error)
{
    if (!chosen->mine && !chosen->user)
        return true;
    filter->users = g_new(uint32_t, filter->n_users = 1);
    *filter->users = getuid();
    return chosen->mine || user_parse(chosen->user, filter->users, error);
}

static bool states_set(JobFilter *filter, const char *text, GError **error)
{
    g_autoptr(GArray) states = g_array_new(false, false, sizeof(Job__State));
    bool all = false;
    if (!job_states_parse(text, states, &all, error))
        return false;
    if (all || states->len == 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%s\" is not a job state, such as PENDING, RUNNING or SUSPENDED", text);
    filter->n_states = states->len;
    filter->states = (Job__State *)g_array_free(g_steal_pointer(&states), false);
    return true;
}

static bool nodes_set(JobFilter *filter, const char *text, GError **error)
{
    if (!text[strspn(text, ", \t\n")])
        return fault_set(error, FAULT__CODE__BAD_INPUT, "--nodelist names no node");
    bool is_file = strchr(text, '/');
    g_autofree char *listed = is_file ? host_file_read(text, error) : NULL;
    message_text_set(&filter->nodes, is_file ? listed : text);
    return !is_file || listed;
}

static void refs_adopt(JobFilter *filter, GPtrArray *refs)
{
    for (size_t i = 0; i < filter->n_jobs; i++)
        message_free(filter->jobs[i]);
    g_free(filter->jobs);
    filter_jobs_set(filter, refs);
    g_ptr_array_free(refs, false);
}

static bool filter_fill(JobFilter *filter, const struct choices *chosen, char **ids, GError **error)
{
    g_autoptr(GPtrArray) refs = messages_new();
    for (char **id = ids; *id; id++)
        if (!job_refs_parse(*id, refs, error))
            return false;
    /* `scancel --me "$unset"` must not end every job. */
    if (*ids && refs->len == 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "Invalid job id \"%s\"", *ids);
    refs_adopt(filter, g_steal_pointer(&refs));

    texts_set(&filter->accounts, &filter->n_accounts, chosen->account, false);
    texts_set(&filter->qos, &filter->n_qos, chosen->qos, false);
    texts_set(&filter->reservations, &filter->n_reservations, chosen->reservation, false);
    texts_set(&filter->names, &filter->n_names, chosen->name, false);
    texts_set(&filter->partitions, &filter->n_partitions, chosen->partitions, true);
    texts_set(&filter->wckeys, &filter->n_wckeys, chosen->wckey, false);
    if (!user_set(filter, chosen, error) ||
        (chosen->states && !states_set(filter, chosen->states, error)) ||
        (chosen->nodes && !nodes_set(filter, chosen->nodes, error)))
        return false;
    return job_filter__get_packed_size(filter) > 0 ||
           fault_set(error, FAULT__CODE__BAD_INPUT,
                     "No job identification provided: give an id, or a filter such as --me");
}

static bool is_confirmed(const JobAction *action, const JobRef *ref, const Job *job)
{
    g_autoptr(GString) question = g_string_new(action->signal ? "Signal " : "Cancel ");
    job_ref_format(g_string_append(question, ref->has_step ? "step_id=" : "job_id="), ref);
    text_append_safe(g_string_append(question, " name="), job->terms ? job->terms->name : "");
    text_append_safe(g_string_append(question, " partition="), job_partition(job));
    g_autofree char *answer = NULL;
    for (size_t size = 0;;) {
        printf("%s [y/n]? ", question->str);
        fflush(stdout);
        if (getline(&answer, &size, stdin) < 0 || g_ascii_tolower(*answer) == 'n')
            return false;
        if (g_ascii_tolower(*answer) == 'y')
            return true;
    }
}

/* A record of waiting tasks may hold more of them than were named. */
static bool tasks_narrow(JobRef *ref, const char *named, GError **error)
{
    g_autoptr(TaskSet) held = task_set_parse(ref->tasks, NULL, error);
    g_autoptr(TaskSet) wanted = held ? task_set_parse(named, NULL, error) : NULL;
    if (!wanted)
        return false;
    g_autoptr(TaskSet) both = task_set_common(held, wanted);
    g_autoptr(GString) tasks = g_string_new(NULL);
    task_set_format(tasks, both);
    message_text_set(&ref->tasks, tasks->str);
    return true;
}

/* Asks about the jobs that match, with `named` in place of the filter's references if given. */
static bool matches_confirm(const JobAction *action, JobRef *named, GPtrArray *confirmed,
                            GError **error)
{
    JobFilter filter = *action->filter;
    filter.jobs = &named;
    filter.n_jobs = named != NULL;
    g_autoptr(GPtrArray) jobs = jobs_find(tool_client(), &filter, error);
    for (guint i = 0; jobs && i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        AUTO_MESSAGE JobRef *ref = job_ref_new(job);
        if (named && *named->tasks && *ref->tasks && !tasks_narrow(ref, named->tasks, error))
            return false;
        ref->has_step = named && named->has_step;
        ref->step = named ? named->step : 0;
        if (is_confirmed(action, ref, job))
            g_ptr_array_add(confirmed, g_steal_pointer(&ref));
    }
    return jobs;
}

/* Leaves in the filter only the references that the user agrees to, which may be none. */
static bool filter_confirm(JobAction *action, GError **error)
{
    JobFilter *filter = action->filter;
    g_autoptr(GPtrArray) confirmed = messages_new();
    for (size_t i = 0; i < MAX(filter->n_jobs, 1); i++)
        if (!matches_confirm(action, filter->n_jobs ? filter->jobs[i] : NULL, confirmed, error))
            return false;
    refs_adopt(filter, g_steal_pointer(&confirmed));
    return true;
}

static void intent_print(const JobAction *action)
{
    for (size_t i = 0; i < action->filter->n_jobs; i++) {
        const JobRef *ref = action->filter->jobs[i];
        g_autoptr(GString) id = g_string_new(ref->has_step ? "step " : "job ");
        job_ref_format(id, ref);
        if (action->signal)
            fprintf(stderr, "scancel: Signal %u to %s\n", action->signal, id->str);
        else
            fprintf(stderr, "scancel: Terminating %s\n", id->str);
    }
}

/* A job that has already ended is no error for a cancellation, but is one for a signal. */
static bool faults_report(const JobActionResult *result, const struct choices *chosen)
{
    bool all_ok = true;
    for (size_t i = 0; i < result->n_faults; i++) {
        const JobFault *fault = result->faults[i];
        Fault__Code code = fault->fault->code;
        bool is_gone = code == FAULT__CODE__INVALID_JOB || code == FAULT__CODE__ALREADY_DONE;
        bool is_harmless = chosen->quiet ? is_gone || code == FAULT__CODE__INVALID_STEP
                                         : is_gone && !chosen->signal;
        if (!is_harmless || chosen->verbose)
            tool_error("Kill job error on job id %s: %s", fault->job, fault_line(code));
        if (!is_harmless && *fault->fault->cause)
            tool_note("%s", fault->fault->cause);
        all_ok &= is_harmless;
    }
    return all_ok;
}

static bool action_fill(JobAction *action, const struct choices *chosen, char **ids, GError **error)
{
    if (chosen->quiet && chosen->verbose)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "give --quiet or --verbose, not both");
    if (chosen->signal && !signal_parse(chosen->signal, &action->signal, error))
        return false;
    action->scope = chosen->full    ? JOB_ACTION__SCOPE__FULL
                    : chosen->batch ? JOB_ACTION__SCOPE__BATCH
                                    : JOB_ACTION__SCOPE__STEPS;
    /* No signal means KILL, and KILL cancels the job unless it is for the script alone. */
    if (action->scope == JOB_ACTION__SCOPE__BATCH)
        action->signal = action->signal ?: SIGKILL;
    else if (action->signal == SIGKILL)
        action->signal = 0;
    action->kind = action->signal ? JOB_ACTION__KIND__SIGNAL : JOB_ACTION__KIND__CANCEL;
    action->filter = message_new(&job_filter__descriptor);
    return filter_fill(action->filter, chosen, ids, error);
}

static int failure_report(const GError *error)
{
    tool_fault("scancel: error: ", error);
    return EXIT_FAILURE;
}

int scancel_main(int argc, char **argv)
{
    struct choices chosen = { 0 };
    int first_id = options_parse(&scancel_options, argc, argv, &chosen);
    AUTO_MESSAGE JobAction *action = message_new(&job_action__descriptor);
    g_autoptr(GError) error = NULL;
    if (!action_fill(action, &chosen, argv + first_id, &error)) {
        tool_error("%s", error->message);
        return EXIT_FAILURE;
    }
    if (chosen.interactive && !filter_confirm(action, &error))
        return failure_report(error);
    if (chosen.interactive && action->filter->n_jobs == 0)
        return EXIT_SUCCESS;
    if (chosen.verbose)
        intent_print(action);
    const JobActionResult *result = job_action_call(tool_client(), action, tool_arena(), &error);
    if (!result)
        return failure_report(error);
    if (result->done == 0)
        partitions_suggest(action->filter);
    if (chosen.verbose && result->done == 0 && result->n_faults == 0)
        fputs("scancel: no job matches\n", stderr);
    return faults_report(result, &chosen) ? EXIT_SUCCESS : EXIT_FAILURE;
}
