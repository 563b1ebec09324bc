/* scontrol's verbs that act on a list of jobs, and `write batch_script`. */
#include <stdio.h>

#include "base/fault.h"
#include "base/units.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "cmd/scontrol/scontrol.h"
#include "model/job.h"

static void job_fault_print(const char *job, Fault__Code code, JobAction__Kind kind)
{
    bool concerns_a_run = kind == JOB_ACTION__KIND__SUSPEND || kind == JOB_ACTION__KIND__RESUME;
    bool has_finished = code == FAULT__CODE__ALREADY_DONE && !concerns_a_run;
    const char *line = has_finished ? "Job has already finished" : fault_line(code);
    if (strchr(job, '_'))
        scontrol_error("%s: %s", job, line);
    else
        scontrol_error("%s for job %s", line, job);
}

bool scontrol_jobs_parse(const char *text, GPtrArray *refs)
{
    guint before = refs->len;
    if (job_refs_parse(text, refs, NULL) && refs->len > before)
        return true;
    return scontrol_error("%s for job %s", fault_line(FAULT__CODE__INVALID_JOB), text);
}

bool scontrol_action_send(JobAction *action)
{
    g_autoptr(GError) error = NULL;
    const JobActionResult *result = job_action_call(tool_client(), action, tool_arena(), &error);
    if (!result) {
        tool_fault("scontrol: error: ", error);
        return false;
    }
    for (size_t i = 0; i < result->n_faults; i++) {
        const JobFault *fault = result->faults[i];
        job_fault_print(fault->job, fault->fault->code, action->kind);
        if (*fault->fault->cause)
            tool_note("%s", fault->fault->cause);
    }
    if (result->done == 0 && result->n_faults == 0)
        tool_note("no job matches");
    return result->n_faults == 0;
}

/* A word is a list of ids, which "JobId=" may precede, or "JobName=" and a name. */
static bool word_read(char *word, GPtrArray *refs, GPtrArray *names)
{
    char *value = strchr(word, '=');
    if (scontrol_key_is(word, "State", 2) || scontrol_key_is(word, "Incomplete", 3))
        return scontrol_error("%s is not supported: give only the jobs", word);
    if (value && scontrol_key_is(word, "JobId", 3))
        return scontrol_jobs_parse(value + 1, refs);
    if (!value || !(scontrol_key_is(word, "JobName", 4) || scontrol_key_is(word, "Name", 4)))
        return scontrol_jobs_parse(word, refs);
    g_ptr_array_add(names, value + 1);
    return true;
}

static bool jobs_act(JobAction__Kind kind, char **words)
{
    g_autoptr(GPtrArray) refs = messages_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; *words; words++)
        if (!word_read(*words, refs, names))
            return false;

    /* One filter with both would take only the jobs that match both. */
    JobFilter by_id = JOB_FILTER__INIT;
    filter_jobs_set(&by_id, refs);
    JobFilter by_name = JOB_FILTER__INIT;
    by_name.names = (char **)names->pdata;
    by_name.n_names = names->len;

    JobAction action = JOB_ACTION__INIT;
    action.kind = kind;
    action.filter = &by_id;
    bool all_ok = refs->len == 0 || scontrol_action_send(&action);
    action.filter = &by_name;
    return (names->len == 0 || scontrol_action_send(&action)) && all_ok;
}

bool scontrol_job_hold(const struct scontrol *scontrol, char **words)
{
    return jobs_act(JOB_ACTION__KIND__HOLD, words);
}

bool scontrol_job_user_hold(const struct scontrol *scontrol, char **words)
{
    return jobs_act(JOB_ACTION__KIND__USER_HOLD, words);
}

bool scontrol_job_release(const struct scontrol *scontrol, char **words)
{
    return jobs_act(JOB_ACTION__KIND__RELEASE, words);
}

bool scontrol_job_requeue(const struct scontrol *scontrol, char **words)
{
    return jobs_act(JOB_ACTION__KIND__REQUEUE, words);
}

bool scontrol_job_requeue_hold(const struct scontrol *scontrol, char **words)
{
    return jobs_act(JOB_ACTION__KIND__REQUEUE_HOLD, words);
}

bool scontrol_job_suspend(const struct scontrol *scontrol, char **words)
{
    return jobs_act(JOB_ACTION__KIND__SUSPEND, words);
}

bool scontrol_job_resume(const struct scontrol *scontrol, char **words)
{
    return jobs_act(JOB_ACTION__KIND__RESUME, words);
}

/* The last goes first, so that they end up in the order given. */
bool scontrol_job_top(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GPtrArray) refs = messages_new();
    bool all_ok = scontrol_jobs_parse(words[0], refs);
    for (guint i = refs->len; all_ok && i-- > 0;) {
        JobFilter filter = JOB_FILTER__INIT;
        filter.jobs = (JobRef **)&refs->pdata[i];
        filter.n_jobs = 1;
        JobAction action = JOB_ACTION__INIT;
        action.kind = JOB_ACTION__KIND__TOP;
        action.filter = &filter;
        all_ok = scontrol_action_send(&action);
    }
    return all_ok;
}

bool scontrol_job_notify(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GPtrArray) refs = messages_new();
    if (!scontrol_jobs_parse(words[0], refs))
        return false;
    g_autofree char *notice = g_strjoinv(" ", words + 1);
    JobFilter filter = JOB_FILTER__INIT;
    filter_jobs_set(&filter, refs);
    JobAction action = JOB_ACTION__INIT;
    action.kind = JOB_ACTION__KIND__NOTIFY;
    action.filter = &filter;
    action.notice = notice;
    return scontrol_action_send(&action);
}

bool scontrol_job_wait(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GError) error = NULL;
    uint64_t id;
    const JobWaited *waited = count_parse(words[0], 1, UINT64_MAX, &id, &error)
                                  ? job_wait_call(tool_client(), id, true, tool_arena(), &error)
                                  : NULL;
    if (!waited) {
        tool_say("Problem running job %s", words[0]);
        tool_note("%s", error->message);
        return false;
    }
    bool has_ended = job_state_is_final(waited->state);
    tool_say(has_ended ? "Job %s no longer running" : "Nodes are ready for job %s", words[0]);
    return !has_ended;
}

bool scontrol_script_write(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GPtrArray) refs = messages_new();
    if (!scontrol_jobs_parse(words[0], refs))
        return false;
    if (refs->len > 1)
        return scontrol_error("write batch_script takes one job, not %s", words[0]);
    ScriptQuery query = SCRIPT_QUERY__INIT;
    query.job = refs->pdata[0];
    g_autoptr(GError) error = NULL;
    const Reply *reply = tool_call(&REQUEST(SCRIPT_QUERY, script_query, &query), &error);
    if (!reply) {
        tool_fault("job script retrieval failed: ", error);
        return false;
    }
    if (g_strcmp0(words[1], "-") == 0)
        return fwrite(reply->script.data, 1, reply->script.len, stdout) == reply->script.len;

    g_autofree char *path = g_strdup(words[1]) ?: g_strdup_printf("slurm-%s.sh", words[0]);
    if (!output_file_write(path, reply->script.data, reply->script.len, &error))
        return scontrol_error("%s", error->message);
    printf("batch script for job %s written to %s\n", words[0], path);
    return true;
}
