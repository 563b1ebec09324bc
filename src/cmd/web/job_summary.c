#include "cmd/web/job_summary.h"

#include <sys/wait.h>

#include "cli/tool.h"
#include "model/gres.h"
#include "model/job.h"
#include "model/tasks/set.h"

static void date_append(GString *out, const char *key, int64_t date)
{
    if (date)
        json_integer_append(out, key, date);
    else
        json_null_append(out, key);
}

void job_summary_append(GString *out, const Job *job)
{
    g_autoptr(GString) id = g_string_new(NULL);
    job_id_format(id, job);
    json_text_append(out, "job", id->str);
    json_integer_append(out, "job_id", (int64_t)job->id);
    json_integer_append(out, "attempt", job->attempt + 1);
    json_text_append(out, "state", job_state_name(job_state_shown(job)));
    json_text_append(out, "reason", message_enum_name(&job__reason__descriptor, (int)job->reason));
    json_text_append(out, "cause", job->cause);
    json_text_append(out, "name", job->terms->name);
    json_text_append(out, "user", job_user_name(job));
    json_text_append(out, "account", job->terms->account);
    json_text_append(out, "partition", job_partition(job));
    json_text_append(out, "nodes", job->run ? job->run->nodes : "");
    json_integer_append(out, "node_count", job->node_count);
    json_integer_append(out, "cpus", job->cpu_count);
    date_append(out, "submit_time", job->submit_time);
    date_append(out, "start_time", job->run ? job->run->start_time : 0);
    date_append(out, "end_time", job->end_time);
    if (job_state_is_final(job->state)) {
        uint32_t status = job_wait_status(job);
        json_integer_append(out, "exit_code", WIFSIGNALED(status) ? 0 : WEXITSTATUS(status));
        json_integer_append(out, "signal", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    }
}

uint32_t job_task_count(const Job *job)
{
    g_autoptr(TaskSet) tasks =
        job->array && *job->array->tasks ? task_set_parse(job->array->tasks, NULL, NULL) : NULL;
    return tasks ? task_set_count(tasks) : 1;
}

uint64_t job_gpu_count(const Job *job)
{
    uint64_t count = 0;
    for (size_t i = 0; job->run && i < job->run->n_allocs; i++) {
        const NodeAlloc *alloc = job->run->allocs[i];
        for (size_t j = 0; j < alloc->n_gres; j++)
            if (g_str_equal(alloc->gres[j]->name, GRES_GPU))
                count += alloc->gres[j]->count;
    }
    return count;
}

static void indexes_append(GString *indexes, const char *remark, size_t length)
{
    static const char opening[] = "(IDX:";
    if (!g_str_has_prefix(remark, opening))
        return;
    g_autofree char *list = g_strndup(remark + strlen(opening), length - strlen(opening));
    g_autoptr(TaskSet) set = task_set_parse(list, NULL, NULL);
    for (uint32_t index = 0; set && task_set_next(set, index, &index); index++)
        json_integer_append(indexes, NULL, index);
}

uint64_t gpus_count(const char *gres, GString *indexes)
{
    uint64_t count = 0;
    for (; *gres; gres += strspn(gres, "),")) {
        g_autofree char *text = g_strndup(gres, strcspn(gres, "(,"));
        const char *remark = gres + strlen(text);
        size_t length = *remark == '(' ? strcspn(remark, ")") : 0;
        gres = remark + length;
        g_autoptr(GArray) items = gres_list_parse(text, NULL, NULL);
        const struct gres_item *item = items && items->len ? (void *)items->data : NULL;
        if (!item || !g_str_equal(item->name, GRES_GPU))
            continue;
        count += item->count;
        if (indexes)
            indexes_append(indexes, remark, length);
    }
    return count;
}

bool queue_visit(bool unfinished_only, job_row_handler *each, void *context, GError **error)
{
    JobFilter everything = JOB_FILTER__INIT;
    QueueQuery query = QUEUE_QUERY__INIT;
    query.filter = &everything;
    query.unfinished_only = unfinished_only;
    query.hidden_partitions = true;
    return job_queue_list(tool_client(), &query, &(struct job_listing){ 0, NULL, each, context },
                          error);
}

bool history_visit(HistoryQuery *query, unsigned needs, job_row_handler *each, void *context,
                   GError **error)
{
    JobFilter everything = JOB_FILTER__INIT;
    HistoryQuery whole = *query;
    whole.filter = whole.filter ?: &everything;
    return job_history_list(tool_client(), &whole,
                            &(struct job_listing){ needs, NULL, each, context }, error);
}
