#include "views/job_json.h"

#include "base/bitmap.h"
#include "base/hostlist.h"
#include "cli/json_document.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "model/gres.h"
#include "model/job.h"
#include "model/tasks/set.h"
#include "views/job_plain.h"
#include "views/step_row.h"

struct job_json {
    struct arena *arena;
    GHashTable *sizes; /* Each node's Hardware, by its name. */
    GArray *members;   /* Of struct json_member. */
};

struct listed_job {
    struct job_row row;
    const struct job_json *json;
};

static bool core_is_held(const struct bitmap *cpus, const Hardware *size, size_t core)
{
    size_t per_core = MAX(size->cpus / MAX(size->sockets * size->cores_per_socket, 1), 1);
    size_t first = core * per_core;
    return first < cpus->size && bitmap_next(cpus, first) < MIN(first + per_core, cpus->size);
}

static void sockets_append(GString *out, const NodeAlloc *alloc, const Hardware *size)
{
    g_autoptr(Bitmap) cpus = bitmap_unpack(alloc->cpu_ids, 8 * alloc->cpu_ids.len);
    json_open(out, "sockets", '[');
    for (uint32_t socket = 0; size && socket < size->sockets; socket++) {
        json_open(out, NULL, '{');
        json_integer_append(out, "index", socket);
        json_open(out, "cores", '[');
        for (uint32_t core = 0; core < size->cores_per_socket; core++) {
            bool is_held = core_is_held(cpus, size, socket * size->cores_per_socket + core);
            json_open(out, NULL, '{');
            json_integer_append(out, "index", core);
            json_words_append(out, "status", is_held ? "ALLOCATED" : "UNALLOCATED", ',');
            json_close(out, '}');
        }
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void amount_append(GString *out, const char *key, const char *kind, uint64_t amount)
{
    json_open(out, key, '{');
    json_integer_append(out, kind, (int64_t)amount);
    json_close(out, '}');
}

static void allocation_write(GString *out, const struct json_member *member, const void *any)
{
    const struct listed_job *listed = any;
    const Run *run = listed->row.job->run;
    g_autoptr(GPtrArray) names = hostlist_parse(run->nodes, NULL);
    json_open(out, member->key, '[');
    for (size_t i = 0, index = 0; names && i < MIN(names->len, run->n_allocs); i++) {
        const NodeAlloc *alloc = run->allocs[i];
        if (alloc->given_up)
            continue;
        json_open(out, NULL, '{');
        json_integer_append(out, "index", (int64_t)index++);
        json_text_append(out, "name", names->pdata[i]);
        amount_append(out, "cpus", "count", alloc->cpus);
        amount_append(out, "memory", "allocated", alloc->memory_mib);
        sockets_append(out, alloc, g_hash_table_lookup(listed->json->sizes, names->pdata[i]));
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void resources_write(GString *out, const struct json_member *member, const void *row)
{
    if (((const struct job_row *)row)->job->run)
        json_nested(out, member, row);
    else
        json_null_append(out, member->key);
}

/* The job's state, followed by the one shown if that differs, as COMPLETING does. */
static void state_write(GString *out, const struct json_member *member, const void *row)
{
    const Job *job = ((const struct job_row *)row)->job;
    json_open(out, member->key, '[');
    json_text_append(out, NULL, job_state_name(job->state));
    if (job_state_shown(job) != job->state)
        json_text_append(out, NULL, job_state_name(job_state_shown(job)));
    json_close(out, ']');
}

static void gres_write(GString *out, const struct json_member *member, const void *row)
{
    const Run *run = ((const struct job_row *)row)->job->run;
    json_open(out, member->key, '[');
    for (size_t i = 0; run && i < run->n_allocs; i++) {
        GString *text = cell_buffer();
        grants_format(text, run->allocs[i]->gres, run->allocs[i]->n_gres, true);
        if (text->len)
            json_text_append(out, NULL, text->str);
    }
    json_close(out, ']');
}

static struct cell stream_path(const struct job_row *any, field_getter *get, bool is_expanded)
{
    struct job_view view = *any->view;
    struct job_row row = *any;
    view.expand_patterns = is_expanded;
    row.view = &view;
    return get(&row);
}

static struct cell sharing(const void *row)
{
    static const char *const names[] = { [SHAPE__SHARING__EXCLUSIVE] = "none",
                                         [SHAPE__SHARING__EXCLUSIVE_USER] = "user",
                                         [SHAPE__SHARING__OVERSUBSCRIBE] = "oversubscribe" };
    unsigned chosen = ((const struct job_row *)row)->shape->sharing;
    return cell_text(chosen < G_N_ELEMENTS(names) ? names[chosen] : NULL);
}

JOB_GETTER(job_json_array_id, cell_count(job->array ? (int64_t)job->array->job_id : 0));
JOB_GETTER(job_json_task, job->array && !*job->array->tasks ? job_cell_task(row) : cell_absent());
JOB_GETTER(job_json_tasks,
           job->array ? cell_printf("%.*s", (int)task_text_readable_length(job->array->tasks),
                                    job->array->tasks)
                      : cell_text(NULL));
JOB_GETTER(job_json_throttle, cell_count(job->array ? job->array->throttle : 0));
JOB_GETTER(job_json_hold, cell_count(job->terms->hold != TERMS__HOLD__NOT_HELD));
JOB_GETTER(job_json_memory_per_cpu,
           job_memory_is_per_cpu(row) ? job_cell_memory(row) : cell_absent());
JOB_GETTER(job_json_memory_per_node,
           job_memory_is_per_cpu(row) ? cell_absent() : job_cell_memory(row));
JOB_GETTER(job_json_stdin, stream_path(row, job_cell_stdin, true));
JOB_GETTER(job_json_stdout, stream_path(row, job_cell_stdout, true));
JOB_GETTER(job_json_stderr, stream_path(row, job_cell_stderr, true));

static JOB_GETTER(stdin_pattern, stream_path(row, job_cell_stdin, false));
static JOB_GETTER(stdout_pattern, stream_path(row, job_cell_stdout, false));
static JOB_GETTER(stderr_pattern, stream_path(row, job_cell_stderr, false));
static JOB_GETTER(batch_host, job_first_node(job, NULL));
static JOB_GETTER(threads_per_core, row->shape->threads_per_core
                                        ? cell_count(row->shape->threads_per_core)
                                        : cell_absent());
static JOB_GETTER(is_whole, cell_count(row->shape->sharing == SHAPE__SHARING__EXCLUSIVE));
static JOB_GETTER(exit_code, cell_exit_code(job_wait_status(job), job->state));
static JOB_GETTER(mail_user, cell_text(*row->details->mail_user ? row->details->mail_user
                                                                : user_name(job->uid)));
static JOB_GETTER(preempt_time, cell_count(job->run ? job->run->preempt_time : 0));
static JOB_GETTER(preemptible_time, cell_count(job_outlook(job)->preemptible_time));
static JOB_GETTER(suspend_time, cell_count(job->run ? job->run->suspend_time : 0));
static JOB_GETTER(cause, cell_text(job->cause));

static const struct json_member resources_members[] = {
    JSON_OBJECT("nodes", { "count", json_count, job_cell_node_count },
                { "list", json_as_text, job_cell_nodes }, { "whole", json_as_flag, is_whole },
                { "allocation", allocation_write }),
    { "cpus", json_count, job_cell_cpu_count },
    { "threads_per_core", json_as_limit, threads_per_core },
    { 0 },
};

/* Sorted by key. model/job_field.c names the rest. */
static const struct json_member own_members[] = {
    { "accrue_time", json_as_amount, job_cell_accrue_time },
    { "array_job_id", json_as_limit, job_json_array_id },
    { "array_max_tasks", json_as_limit, job_json_throttle },
    { "array_task_id", json_as_limit, job_json_task },
    { "array_task_string", json_as_text, job_json_tasks },
    { "batch_flag", json_as_flag, job_cell_batch_flag },
    { "batch_host", json_as_text, batch_host },
    { "cluster", json_as_text, job_cell_cluster },
    { "cpus", json_as_limit, job_cell_cpu_count },
    { "cpus_per_task", json_as_limit, job_cell_cpus_per_task },
    { "cpus_per_tres", json_as_text, job_cell_cpus_per_tres },
    { "derived_exit_code", json_as_exit_code, job_cell_derived_exit_code },
    { "eligible_time", json_as_amount, job_cell_eligible_time },
    { "end_time", json_as_amount, job_cell_end_time },
    { "excluded_nodes", json_as_text, job_cell_excluded_nodes },
    { "exit_code", json_as_exit_code, exit_code },
    { "failed_node", json_as_text, job_cell_failed_node },
    { "features", json_as_text, job_cell_constraint },
    { "gres_detail", gres_write },
    { "group_id", json_count, job_cell_gid },
    { "group_name", json_as_text, job_cell_group },
    { "hold", json_as_flag, job_json_hold },
    { "job_id", json_count, job_cell_raw_id },
    { "job_resources", resources_write, .members = resources_members },
    { "job_state", state_write },
    { "last_sched_evaluation", json_as_amount, job_cell_last_considered },
    { "mail_type", json_as_words, job_cell_mail_types },
    { "mail_user", json_as_text, mail_user },
    { "memory_per_cpu", json_as_limit, job_json_memory_per_cpu },
    { "memory_per_node", json_as_limit, job_json_memory_per_node },
    { "memory_per_tres", json_as_text, job_cell_memory_per_tres },
    { "minimum_cpus_per_node", json_as_limit, job_cell_cpus_per_node },
    { "name", json_as_text, job_cell_name },
    { "node_count", json_as_limit, job_cell_node_count },
    { "nodes", json_as_text, job_cell_nodes },
    { "partition", json_as_text, job_cell_partition },
    { "preempt_time", json_as_amount, preempt_time },
    { "preemptable_time", json_as_amount, preemptible_time },
    { "priority", json_as_limit, job_cell_priority },
    { "qos", json_as_text, job_cell_qos },
    { "requeue", json_as_flag, job_cell_requeue },
    { "required_nodes", json_as_text, job_cell_required_nodes },
    { "restart_cnt", json_count, job_cell_restarts },
    { "resv_name", json_as_text, job_cell_reservation },
    { "scheduled_nodes", json_as_text, job_cell_expected_nodes },
    { "shared", json_as_words, sharing },
    { "standard_error", json_as_text, stderr_pattern },
    { "standard_input", json_as_text, stdin_pattern },
    { "standard_output", json_as_text, stdout_pattern },
    { "start_time", json_as_amount, job_cell_start_time },
    { "state_description", json_as_text, cause },
    { "state_reason", json_as_text, job_cell_reason },
    { "stderr_expanded", json_as_text, job_json_stderr },
    { "stdin_expanded", json_as_text, job_json_stdin },
    { "stdout_expanded", json_as_text, job_json_stdout },
    { "submit_time", json_as_amount, job_cell_submit_time },
    { "suspend_time", json_as_amount, suspend_time },
    { "tasks", json_as_limit, job_cell_task_count },
    { "time_limit", json_as_minutes, job_cell_time_limit },
    { "tres_alloc_str", json_as_text, job_cell_tres_allocated },
    { "tres_bind", json_as_text, job_cell_tres_bind },
    { "tres_per_job", json_as_text, job_cell_tres_per_job },
    { "tres_per_node", json_as_text, job_cell_tres_per_node },
    { "tres_per_socket", json_as_text, job_cell_tres_per_socket },
    { "tres_per_task", json_as_text, job_cell_tres_per_task },
    { "tres_req_str", json_as_text, job_cell_tres_requested },
    { "user_id", json_count, job_cell_uid },
    { "user_name", json_as_text, job_cell_user },
};

struct job_json *job_json_new(void)
{
    struct job_json *json = g_new(struct job_json, 1);
    *json = (struct job_json){ arena_new(), g_hash_table_new(g_str_hash, g_str_equal),
                               JOB_FIELDS_MERGE(own_members, job_plain_for_queue_json) };
    /* Someone who may not see the nodes still gets the jobs, without their cores. */
    const Reply *reply = cluster_info_fetch(tool_client(), NULL, json->arena, NULL);
    for (size_t i = 0; reply && i < reply->cluster_info->n_nodes; i++) {
        const NodeInfo *node = reply->cluster_info->nodes[i];
        g_hash_table_insert(json->sizes, node->record->name, node->size);
    }
    return json;
}

void job_json_free(struct job_json *json)
{
    g_hash_table_unref(json->sizes);
    g_array_unref(json->members);
    arena_free(json->arena);
    g_free(json);
}

void job_json_append(const struct job_json *json, GString *out, const struct job_row *row)
{
    json_record_append(out, (const void *)json->members->data, &(struct listed_job){ *row, json });
}

const struct json_member running_step_members[] = {
    JSON_OBJECT("array", { "job_id", json_count, job_json_array_id },
                { "task_id", json_count, job_json_task }),
    { "cluster", json_as_text, job_cell_cluster },
    { "id", json_as_text, job_cell_raw_id },
    { "name", json_as_text, job_cell_name },
    { "nodes", json_as_text, job_cell_nodes },
    { "number_cpus", json_count, job_cell_cpu_count },
    { "number_tasks", json_count, job_cell_task_count },
    { "partition", json_as_text, job_cell_partition },
    { "state", json_as_words, job_cell_state },
    JSON_OBJECT("task", { "distribution", json_as_text, step_cell_layout }),
    JSON_OBJECT("time", { "running", json_as_limit, job_cell_time_used },
                { "start", json_as_amount, job_cell_start_time },
                { "limit", json_as_minutes, step_cell_time_limit }),
    JSON_OBJECT("tres", { "allocation", json_as_text, job_cell_tres_allocated }),
    { "user", json_as_text, job_cell_user },
    { 0 },
};
