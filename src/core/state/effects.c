/* What a round has changed and wants done, gathered until the driver takes it. */
#include "core/state/state.h"

/* A job as it was at some point in the round. */
struct snapshot {
    Job *job;
    GBytes *shape;
    GBytes *details;
    bool is_ending;
    bool is_new;
    bool is_starting;
    struct mail_news news;
};

struct dispatch {
    const char *node;
    const Order *order;
    uint64_t payload_id;
};

struct probe {
    const char *relay; /* Interned. */
    SilentCommand *command;
};

struct effects {
    struct arena *arena;
    GArray *attempts; /* struct snapshot */
    GPtrArray *jobs;
    GPtrArray *steps;
    GPtrArray *last_steps; /* Copies of the records of unsaved steps that have been forgotten. */
    GQueue news;           /* Sessions. */
    GPtrArray *nodes;
    GPtrArray *timeline;
    GPtrArray *transactions;
    GArray *hooked;     /* uint64_t */
    GArray *probes;     /* struct probe */
    GArray *orders;     /* struct dispatch */
    GArray *progress;   /* uint64_t */
    GArray *departures; /* uint64_t */
    GArray *mail;       /* struct snapshot */
};

static void snapshot_clear(void *data)
{
    struct snapshot *snapshot = data;
    message_free(snapshot->job);
    g_bytes_unref(snapshot->shape);
    g_bytes_unref(snapshot->details);
}

static GArray *snapshots_new(void)
{
    GArray *snapshots = g_array_new(false, false, sizeof(struct snapshot));
    g_array_set_clear_func(snapshots, snapshot_clear);
    return snapshots;
}

static struct snapshot snapshot_take(struct job *job)
{
    struct job_copy copy;
    return (struct snapshot){ message_copy(job_view(job, &copy)), g_bytes_ref(job->shape->packed),
                              job_details_pack(job) };
}

static struct job_record snapshot_view(const struct snapshot *snapshot)
{
    return (struct job_record){ snapshot->job,       snapshot->shape,  snapshot->details,
                                snapshot->is_ending, snapshot->is_new, snapshot->is_starting };
}

static void probe_clear(void *probe)
{
    message_free(((struct probe *)probe)->command);
}

struct effects *effects_new(void)
{
    struct effects *effects = g_new(struct effects, 1);
    *effects = (struct effects){
        .arena = arena_new(),
        .attempts = snapshots_new(),
        .jobs = g_ptr_array_new(),
        .steps = g_ptr_array_new(),
        .last_steps = g_ptr_array_new_with_free_func(message_free),
        .nodes = g_ptr_array_new(),
        .timeline = g_ptr_array_new_with_free_func(message_free),
        .transactions = g_ptr_array_new_with_free_func(message_free),
        .hooked = g_array_new(false, false, sizeof(uint64_t)),
        .probes = g_array_new(false, false, sizeof(struct probe)),
        .orders = g_array_new(false, false, sizeof(struct dispatch)),
        .progress = g_array_new(false, false, sizeof(uint64_t)),
        .departures = g_array_new(false, false, sizeof(uint64_t)),
        .mail = snapshots_new(),
    };
    g_array_set_clear_func(effects->probes, probe_clear);
    return effects;
}

void effects_free(struct effects *effects)
{
    arena_free(effects->arena);
    g_array_unref(effects->attempts);
    g_ptr_array_unref(effects->jobs);
    g_ptr_array_unref(effects->steps);
    g_ptr_array_unref(effects->last_steps);
    g_ptr_array_unref(effects->nodes);
    g_ptr_array_unref(effects->timeline);
    g_ptr_array_unref(effects->transactions);
    g_array_unref(effects->hooked);
    g_array_unref(effects->probes);
    g_array_unref(effects->orders);
    g_array_unref(effects->progress);
    g_array_unref(effects->departures);
    g_array_unref(effects->mail);
    g_free(effects);
}

struct arena *effects_arena(struct cluster *cluster)
{
    return cluster->effects->arena;
}

void effect_job_save(struct cluster *cluster, struct job *job)
{
    if (!job->unsaved)
        g_ptr_array_add(cluster->effects->jobs, job);
    job->unsaved = true;
}

void effect_attempt_save(struct cluster *cluster, struct job *job, Job__State state)
{
    struct snapshot snapshot = snapshot_take(job);
    snapshot.is_ending = !job_is_over(job) || job->end_is_unsaved;
    snapshot.is_new = job->is_new;
    snapshot.is_starting = job->start_is_unsaved;
    job->end_is_unsaved = job->is_new = job->start_is_unsaved = false;
    snapshot.job->state = state;
    snapshot.job->completing = false;
    g_array_append_val(cluster->effects->attempts, snapshot);
}

void effect_step_save(struct cluster *cluster, struct step *step)
{
    if (!step->unsaved)
        g_ptr_array_add(cluster->effects->steps, step);
    step->unsaved = true;
}

void effect_step_flush(struct cluster *cluster, struct step *step)
{
    if (!step->unsaved)
        return;
    g_ptr_array_remove_fast(cluster->effects->steps, step);
    g_ptr_array_add(cluster->effects->last_steps, message_copy(step->record));
    step->unsaved = false;
}

void effect_session_changed(struct cluster *cluster, struct session *session)
{
    if (session->changed_link.data)
        return;
    session->changed_link.data = session;
    g_queue_push_tail_link(&cluster->effects->news, &session->changed_link);
}

void effect_session_drop(struct cluster *cluster, struct session *session)
{
    if (g_steal_pointer(&session->changed_link.data))
        g_queue_unlink(&cluster->effects->news, &session->changed_link);
}

/* By name, since a reconfiguration later in the round may remove the node. */
void effect_node_save(struct cluster *cluster, struct node *node)
{
    if (!node->unsaved)
        g_ptr_array_add(cluster->effects->nodes,
                        arena_strdup(cluster->effects->arena, node->record->name));
    node->unsaved = true;
}

void effect_order(struct cluster *cluster, const struct node *node, const Order *order,
                  uint64_t payload_id)
{
    struct dispatch dispatch = { arena_strdup(cluster->effects->arena, node->record->name), order,
                                 payload_id };
    g_array_append_val(cluster->effects->orders, dispatch);
}

void effect_step_orders_drop(struct cluster *cluster, const struct node *node)
{
    GArray *orders = cluster->effects->orders;
    for (guint i = orders->len; i-- > 0;) {
        const struct dispatch *dispatch = &g_array_index(orders, struct dispatch, i);
        if (dispatch->order->has_step && g_str_equal(dispatch->node, node->record->name))
            g_array_remove_index(orders, i);
    }
}

void effect_transaction(struct cluster *cluster, const Transaction *transaction)
{
    g_ptr_array_add(cluster->effects->transactions, message_copy(transaction));
}

void effect_hook_changed(struct cluster *cluster, uint64_t job_id)
{
    g_array_append_val(cluster->effects->hooked, job_id);
}

void effect_command_probe(struct cluster *cluster, const char *relay, const SilentCommand *command)
{
    struct probe probe = { g_intern_string(relay), message_copy(command) };
    g_array_append_val(cluster->effects->probes, probe);
}

void effect_progress(struct cluster *cluster, uint64_t job_id)
{
    g_array_append_val(cluster->effects->progress, job_id);
}

void effect_submission_leave(struct cluster *cluster, uint64_t id)
{
    g_array_append_val(cluster->effects->departures, id);
}

Job *effect_mail(struct cluster *cluster, struct job *job, struct mail_news news)
{
    struct snapshot snapshot = snapshot_take(job);
    snapshot.news = news;
    g_array_append_val(cluster->effects->mail, snapshot);
    return snapshot.job;
}

void timeline_add(struct cluster *cluster, const struct job *job, const char *format, ...)
{
    TimelineEntry *entry = message_new(&timeline_entry__descriptor);
    entry->job_id = job->record.id;
    entry->time = cluster->now;
    entry->attempt = job->record.attempt;
    entry->phase = job_is_waiting(job)  ? TIMELINE_ENTRY__PHASE__BEFORE_START
                   : job_is_active(job) ? TIMELINE_ENTRY__PHASE__BEFORE_END
                                        : TIMELINE_ENTRY__PHASE__AFTER_END;
    va_list arguments;
    va_start(arguments, format);
    entry->text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(cluster->effects->timeline, entry);
}

#define SINK_CALL(sink, member, ...)                                                               \
    ((sink)->member ? (sink)->member((sink)->context, __VA_ARGS__) : (void)0)

/* The driver may call the core from any of these, so each list may grow meanwhile. */
static void prompts_take(struct cluster *cluster, const struct effect_sink *sink)
{
    struct effects *effects = cluster->effects;
    for (struct session *session; (session = g_queue_peek_head(&effects->news));) {
        effect_session_drop(cluster, session);
        SINK_CALL(sink, session_changed, session->holder);
    }
    for (guint i = 0; i < effects->hooked->len; i++)
        SINK_CALL(sink, hook_changed, g_array_index(effects->hooked, uint64_t, i));
    g_array_set_size(effects->hooked, 0);
    for (guint i = 0; i < effects->probes->len; i++) {
        struct probe probe = g_array_index(effects->probes, struct probe, i);
        SINK_CALL(sink, command_probe, probe.relay, probe.command);
    }
    g_array_set_size(effects->probes, 0);
}

static void changes_take(struct cluster *cluster, const struct effect_sink *sink)
{
    struct effects *effects = cluster->effects;
    for (guint i = 0; i < effects->attempts->len; i++) {
        struct job_record record =
            snapshot_view(&g_array_index(effects->attempts, struct snapshot, i));
        SINK_CALL(sink, job_save, &record);
    }
    for (guint i = 0; i < effects->jobs->len; i++) {
        struct job *job = g_ptr_array_index(effects->jobs, i);
        g_autoptr(GBytes) details = job_details_pack(job);
        struct job_copy copy;
        struct job_record record = {
            job_view(job, &copy), job->shape->packed, details,
            job->end_is_unsaved,  job->is_new,        job->start_is_unsaved
        };
        SINK_CALL(sink, job_save, &record);
        job->unsaved = job->end_is_unsaved = job->is_new = job->start_is_unsaved = false;
    }
    for (guint i = 0; i < effects->nodes->len; i++) {
        struct node *node = node_find(cluster, g_ptr_array_index(effects->nodes, i));
        if (!node)
            continue;
        SINK_CALL(sink, node_save, node->record);
        node->unsaved = false;
    }
    for (guint i = 0; i < effects->timeline->len; i++)
        SINK_CALL(sink, timeline_add, g_ptr_array_index(effects->timeline, i));
    for (guint i = 0; i < effects->transactions->len; i++)
        SINK_CALL(sink, transaction_save, g_ptr_array_index(effects->transactions, i));
    g_ptr_array_set_size(effects->transactions, 0);
    g_array_set_size(effects->attempts, 0);
    g_ptr_array_set_size(effects->jobs, 0);
    g_ptr_array_set_size(effects->nodes, 0);
    g_ptr_array_set_size(effects->timeline, 0);
}

static void steps_take(struct effects *effects, const struct effect_sink *sink)
{
    for (guint i = 0; i < effects->last_steps->len; i++)
        SINK_CALL(sink, step_save, g_ptr_array_index(effects->last_steps, i));
    for (guint i = 0; i < effects->steps->len; i++) {
        struct step *step = g_ptr_array_index(effects->steps, i);
        SINK_CALL(sink, step_save, step->record);
        step->unsaved = false;
    }
    g_ptr_array_set_size(effects->last_steps, 0);
    g_ptr_array_set_size(effects->steps, 0);
}

static void messages_take(struct effects *effects, const struct effect_sink *sink)
{
    for (guint i = 0; i < effects->orders->len; i++) {
        const struct dispatch *dispatch = &g_array_index(effects->orders, struct dispatch, i);
        SINK_CALL(sink, order_send, dispatch->node, dispatch->order, dispatch->payload_id);
    }
    for (guint i = 0; i < effects->progress->len; i++)
        SINK_CALL(sink, job_progress, g_array_index(effects->progress, uint64_t, i));
    for (guint i = 0; i < effects->mail->len; i++) {
        const struct snapshot *snapshot = &g_array_index(effects->mail, struct snapshot, i);
        struct job_record record = snapshot_view(snapshot);
        SINK_CALL(sink, mail_send, &record, snapshot->news);
    }
    for (guint i = 0; i < effects->departures->len; i++)
        SINK_CALL(sink, submission_leave, g_array_index(effects->departures, uint64_t, i));
    g_array_set_size(effects->departures, 0);
    g_array_set_size(effects->orders, 0);
    g_array_set_size(effects->progress, 0);
    g_array_set_size(effects->mail, 0);
}

void effects_take(struct cluster *cluster, const struct effect_sink *sink)
{
    prompts_take(cluster, sink);
    changes_take(cluster, sink);
    steps_take(cluster->effects, sink);
    messages_take(cluster->effects, sink);
    arena_reset(cluster->effects->arena);
}
