/* What commands would ask of the simulated cluster. */
#include "harness/sim_store.h"
#include "model/job.h"

static void field_set(void *message, const char *path, const char *value)
{
    g_auto(GStrv) names = g_strsplit(path, ".", 2);
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(
        ((ProtobufCMessage *)message)->descriptor, names[0]);
    g_assert_nonnull(field);
    void *member = G_STRUCT_MEMBER_P(message, field->offset);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        if (!*(void **)member)
            *(void **)member = message_new(field->descriptor);
        field_set(*(void **)member, names[1], value);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        message_text_set(member, value);
    } else if (field->type == PROTOBUF_C_TYPE_ENUM) {
        *(int *)member =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, value)->value;
    } else if (field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64) {
        *(int64_t *)member = g_ascii_strtoll(value, NULL, 10);
    } else {
        *(int32_t *)member = (int32_t)g_ascii_strtoll(value, NULL, 10);
    }
}

GPtrArray *sim_words_read(const char *text, void *message, void *spec)
{
    GPtrArray *fields = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        g_auto(GStrv) sides = g_strsplit(*word, "=", 2);
        bool in_spec = strchr(sides[0], '.');
        field_set(in_spec ? spec : message, sides[0], sides[1]);
        if (in_spec)
            g_ptr_array_add(fields, g_strdup(sides[0]));
    }
    return fields;
}

static void request_begin(struct sim *sim, const JobSpec *spec)
{
    g_clear_error(&sim->fault);
    g_ptr_array_set_size(sim->notes, 0);
    if (spec->terms)
        stored_outcomes_teach(sim, cluster_outcomes_wanted(sim->cluster, spec->terms->dependency));
}

uint64_t sim_try_submit(struct sim *sim, uint32_t uid, const char *words)
{
    ACTOR(actor, uid);
    AUTO_MESSAGE Submit *submit = message_new(&submit__descriptor);
    submit->spec = message_new(&job_spec__descriptor);
    g_ptr_array_unref(sim_words_read(words, submit, submit->spec));
    if (submit->kind == JOB__KIND__BATCH)
        submit->payload = message_new(&payload__descriptor);
    request_begin(sim, submit->spec);
    AUTO_MESSAGE Submitted *submitted =
        cluster_submit(sim->cluster, &actor, submit, sim->notes, &sim->fault);
    g_assert_true(!submitted != !sim->fault);
    if (submitted)
        g_string_assign(sim->text, submitted->nodes);
    return submitted ? submitted->job_id : 0;
}

uint64_t sim_submit(struct sim *sim, uint32_t uid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *words = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    uint64_t id = sim_try_submit(sim, uid, words);
    g_assert_no_error(sim->fault);
    sim_settle(sim);
    return id;
}

static JobFilter *filter_new(const char *jobs)
{
    GPtrArray *refs = g_ptr_array_new();
    g_assert_true(job_refs_parse(jobs, refs, NULL));
    JobFilter *filter = message_new(&job_filter__descriptor);
    filter->n_jobs = refs->len;
    filter->jobs = (JobRef **)g_ptr_array_free(refs, false);
    return filter;
}

Fault__Code sim_try_act(struct sim *sim, uint32_t uid, JobAction__Kind kind, const char *jobs,
                        const char *words)
{
    ACTOR(actor, uid);
    AUTO_MESSAGE JobAction *action = message_new(&job_action__descriptor);
    action->kind = kind;
    action->filter = filter_new(jobs);
    JobUpdate *update = action->update = message_new(&job_update__descriptor);
    update->spec = message_new(&job_spec__descriptor);
    GPtrArray *fields = sim_words_read(
        words, kind == JOB_ACTION__KIND__UPDATE ? (void *)update : action, update->spec);
    update->n_fields = fields->len;
    update->fields = (char **)g_ptr_array_free(fields, false);
    request_begin(sim, update->spec);
    struct action_run *run = action_run_new(sim->cluster, &actor, action, sim->notes, &sim->fault);
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(message_free);
    while (run && action_run_step(run))
        if (sim->between_steps) {
            action_run_pause(run);
            sim->between_steps(sim);
        }
    if (run)
        action_run_collect(run, faults);
    action_run_free(run);
    if (faults->len)
        fault_set_from(&sim->fault, ((JobFault *)faults->pdata[0])->fault);
    return sim->fault ? fault_code(sim->fault) : FAULT__CODE__UNSPECIFIED;
}

Fault__Code sim_act(struct sim *sim, uint32_t uid, JobAction__Kind kind, const char *jobs,
                    const char *words)
{
    Fault__Code code = sim_try_act(sim, uid, kind, jobs, words);
    sim_settle(sim);
    return code;
}

bool sim_node_set(struct sim *sim, const char *nodes, NodeUpdate__State state)
{
    ACTOR(actor, ROOT);
    NodeUpdate update = NODE_UPDATE__INIT;
    update.nodes = (char *)nodes;
    update.state = state;
    update.reason = "test";
    bool done = cluster_nodes_update(sim->cluster, &actor, &update, NULL);
    sim_settle(sim);
    return done;
}

/* One user's jobs are found by a quicker way than several users' are. */
static void own_listing_check(const struct sim *sim, uint32_t uid)
{
    ACTOR(actor, ROOT);
    QueueQuery query = QUEUE_QUERY__INIT;
    query.filter = &(JobFilter)JOB_FILTER__INIT;
    query.filter->users = (uint32_t[]){ uid, uid };
    g_autoptr(GString) one = g_string_new(NULL), two = g_string_new(NULL);
    while (++query.filter->n_users <= 2) {
        struct queue_cursor *cursor = queue_cursor_new(sim->cluster, &actor, &query, NULL);
        for (struct job_record record; queue_cursor_next(cursor, &record) == CURSOR_RECORD;)
            job_id_format(g_string_append_c(query.filter->n_users == 1 ? one : two, ' '),
                          record.job);
        queue_cursor_free(cursor);
    }
    g_assert_cmpstr(one->str, ==, two->str);
}

const char *sim_queue(struct sim *sim, const char *jobs)
{
    own_listing_check(sim, ADA);
    own_listing_check(sim, BOB);
    ACTOR(actor, ROOT);
    AUTO_MESSAGE QueueQuery *query = message_new(&queue_query__descriptor);
    query->filter = filter_new(jobs);
    query->unfinished_only = !*jobs;
    struct queue_cursor *cursor = queue_cursor_new(sim->cluster, &actor, query, NULL);
    if (!cursor)
        return "unknown";
    GString *text = g_string_truncate(sim->text, 0);
    struct job_record record;
    for (enum cursor_step step; (step = queue_cursor_next(cursor, &record)) != CURSOR_END;) {
        if (step == CURSOR_PAUSE)
            continue;
        const Job *job = record.job;
        job_id_format(g_string_append(text, text->len ? " " : ""), job);
        g_string_append_printf(text, ":%s", job_state_code(job_state_shown(job)));
        if (job->state == JOB__STATE__RUNNING)
            g_string_append_printf(text, "@%s", job->run->nodes);
        else if (job->reason)
            g_string_append_printf(text, "(%s)",
                                   message_enum_name(&job__reason__descriptor, (int)job->reason));
    }
    queue_cursor_free(cursor);
    return text->str;
}

NodeInfo *sim_node(const struct sim *sim, const char *name)
{
    g_autoptr(Arena) arena = arena_new();
    ClusterInfo info = CLUSTER_INFO__INIT;
    info.n_partitions = cluster_config(sim->cluster)->partitions->len;
    ClusterQuery query = CLUSTER_QUERY__INIT;
    query.nodes = (char *)name;
    const struct actor root = { &(Caller)CALLER__INIT, .is_admin = true };
    g_assert_true(cluster_nodes_list(sim->cluster, &root, &query, &info, arena, NULL));
    g_assert_cmpuint(info.n_nodes, ==, 1);
    return message_copy(info.nodes[0]);
}
