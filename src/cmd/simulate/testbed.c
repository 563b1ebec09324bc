#include "cmd/simulate/testbed.h"

#include "base/heap.h"
#include "proto/message.h"

enum { UNSTATED_MEMORY_MIB = 1 << 20, AT_ONCE = 0 };

struct testbed {
    struct cluster *cluster;
    GHashTable *jobs;    /* Those that have not ended, by id. */
    struct heap running; /* By end. */
    size_t started;
};

static bool testbed_job_ends_sooner(const void *first, const void *second)
{
    return ((const struct testbed_job *)first)->end_time <
           ((const struct testbed_job *)second)->end_time;
}

static struct instant instant_at(int64_t seconds)
{
    return (struct instant){ seconds * G_USEC_PER_SEC, seconds * G_USEC_PER_SEC,
                             seconds * G_USEC_PER_SEC };
}

static void node_register(struct cluster *cluster, const struct node_config *node)
{
    Hardware hardware = HARDWARE__INIT;
    hardware.cpus = node->size.cpus ?: 1;
    hardware.sockets = node->size.sockets ?: 1;
    hardware.cores_per_socket = node->size.cores_per_socket ?: hardware.cpus;
    hardware.threads_per_core = node->size.threads_per_core ?: 1;
    hardware.memory_mib = node->size.memory_mib ?: UNSTATED_MEMORY_MIB;
    hardware.tmp_disk_mib = node->size.tmp_disk_mib;
    Registration registration = REGISTRATION__INIT;
    registration.node = node->name;
    registration.hardware = &hardware;
    registration.incarnation = 1;
    cluster_node_register(cluster, &registration, NULL);
}

struct testbed *testbed_new(struct config *config)
{
    config->node_timeout_seconds = 0; /* These agents send no heartbeats. */
    struct testbed *testbed = g_new(struct testbed, 1);
    *testbed = (struct testbed){
        .cluster = cluster_new(config, 0, instant_at(TESTBED_EPOCH)),
        .jobs = g_hash_table_new(g_int64_hash, g_int64_equal),
        .running = { testbed_job_ends_sooner, offsetof(struct testbed_job, slot) },
    };
    cluster_restore_finish(testbed->cluster);
    for (guint i = 0; i < config->nodes->len; i++)
        node_register(testbed->cluster, config_node(config, i));
    testbed_settle(testbed);
    return testbed;
}

void testbed_free(struct testbed *testbed)
{
    for (uint32_t i = 0; i < testbed->running.count; i++)
        g_clear_pointer(&((struct testbed_job *)testbed->running.items[i])->nodes, g_array_unref);
    heap_clear(&testbed->running);
    g_hash_table_unref(testbed->jobs);
    cluster_free(testbed->cluster);
    g_free(testbed);
}

struct cluster *testbed_cluster(const struct testbed *testbed)
{
    return testbed->cluster;
}

void testbed_entity_load(struct testbed *testbed, Selector__Subject subject, const char *format,
                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_auto(GStrv) words = g_strsplit(g_strchomp(text), " ", -1);
    Selector selector = SELECTOR__INIT;
    selector.subject = subject;
    g_autofree Clause *clauses = g_new0(Clause, g_strv_length(words));
    g_autofree Clause **where = selector.where = g_new(Clause *, g_strv_length(words));
    for (; words[selector.n_where]; selector.n_where++) {
        Clause *clause = where[selector.n_where] = &clauses[selector.n_where];
        clause__init(clause);
        clause->value = words[selector.n_where];
        clause->key = strsep(&clause->value, "=");
    }
    AccountEdit edit = ACCOUNT_EDIT__INIT, *edits = &edit;
    edit.verb = ACCOUNT_EDIT__VERB__LOAD;
    edit.selector = &selector;
    AccountChange change = ACCOUNT_CHANGE__INIT;
    change.edits = &edits;
    change.n_edits = 1;
    Caller root = CALLER__INIT;
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE AccountRows *rows =
        cluster_accounts_change(testbed->cluster, &(struct actor){ &root, true }, &change, &error);
    if (!rows)
        g_error("%s: %s", text, error->message);
    const char *name = clauses[0].value;
    if (subject == SELECTOR__SUBJECT__USER)
        registry_uid_set(cluster_registry(testbed->cluster), name,
                         (uint32_t)g_ascii_strtoull(name + 1, NULL, 10));
}

bool testbed_submit(struct testbed *testbed, struct testbed_job *testbed_job, Shape *shape,
                    Terms *terms, GError **error)
{
    Caller caller = CALLER__INIT;
    caller.uid = testbed_job->uid;
    JobSpec spec = JOB_SPEC__INIT;
    spec.shape = shape;
    spec.terms = terms;
    Payload payload = PAYLOAD__INIT;
    Submit submit = SUBMIT__INIT;
    submit.spec = &spec;
    submit.payload = &payload;
    struct actor actor = { .caller = &caller };
    AUTO_MESSAGE Submitted *submitted =
        cluster_submit(testbed->cluster, &actor, &submit, NULL, error);
    if (!submitted)
        return false;
    testbed_job->id = submitted->job_id;
    g_hash_table_insert(testbed->jobs, &testbed_job->id, testbed_job);
    return true;
}

int64_t testbed_next_end(const struct testbed *testbed)
{
    const struct testbed_job *first = heap_first(&testbed->running);
    return first ? first->end_time : INT64_MAX;
}

void testbed_end(struct testbed *testbed, struct testbed_job *testbed_job)
{
    heap_remove(&testbed->running, testbed_job);
    if (testbed_job->is_requeued)
        testbed_job->start_time = 0;
    else
        g_hash_table_remove(testbed->jobs, &testbed_job->id);
    g_autoptr(GArray) nodes = g_steal_pointer(&testbed_job->nodes);
    AttemptId id = ATTEMPT_ID__INIT;
    id.job_id = testbed_job->id;
    id.attempt = testbed_job->attempt;
    Ending ending = ENDING__INIT;
    ending.id = &id;
    for (guint i = 0; i < nodes->len; i++) {
        ending.kind = i == 0 ? ENDING__KIND__EXITED : ENDING__KIND__ORDERED;
        cluster_attempt_end(testbed->cluster, g_array_index(nodes, struct testbed_alloc, i).node,
                            &ending);
    }
}

void testbed_time_set(struct testbed *testbed, int64_t now)
{
    cluster_time_set(testbed->cluster, instant_at(now));
    while (testbed_next_end(testbed) <= now)
        testbed_end(testbed, heap_first(&testbed->running));
}

static void testbed_job_start(struct testbed *testbed, struct testbed_job *testbed_job,
                              const Job *job)
{
    testbed_job->attempt = job->attempt;
    testbed_job->start_time = job->run->start_time;
    testbed_job->cpus = job->cpu_count;
    testbed_job->minutes = job->terms->time_limit;
    testbed_job->run_seconds = MIN(testbed_job->run_seconds, 60 * (int64_t)testbed_job->minutes);
    testbed_job->nodes = g_array_new(false, false, sizeof(struct testbed_alloc));
    const struct config *config = cluster_config(testbed->cluster);
    g_autoptr(Bitmap) nodes = config_nodes_select(config, job->run->nodes, NULL);
    BITMAP_FOREACH(node, nodes) {
        const NodeAlloc *alloc = job->run->allocs[testbed_job->nodes->len];
        struct testbed_alloc held = { config_node(config, node)->name, alloc->cpus,
                                      alloc->memory_mib };
        g_array_append_val(testbed_job->nodes, held);
    }
    testbed->started++;
}

static int64_t end_time_of(const struct testbed_job *testbed_job, const Job *job)
{
    if (job->completing)
        return AT_ONCE;
    if (job->state == JOB__STATE__SUSPENDED)
        return INT64_MAX;
    return testbed_job->start_time + job->run->suspended_seconds + testbed_job->run_seconds;
}

static void job_save(void *context, const struct job_record *record)
{
    struct testbed *testbed = context;
    const Job *job = record->job;
    bool holds_nodes =
        job->completing || job->state == JOB__STATE__RUNNING || job->state == JOB__STATE__SUSPENDED;
    struct testbed_job *testbed_job =
        holds_nodes ? g_hash_table_lookup(testbed->jobs, &job->id) : NULL;
    if (!testbed_job)
        return;
    if (testbed_job->nodes)
        heap_remove(&testbed->running, testbed_job);
    else
        testbed_job_start(testbed, testbed_job, job);
    testbed_job->is_requeued = job->state == JOB__STATE__PENDING || job->run->preemption_requeues;
    testbed_job->end_time = end_time_of(testbed_job, job);
    heap_add(&testbed->running, testbed_job);
}

size_t testbed_effects_take(struct testbed *testbed)
{
    /* The saved jobs tell all that a simulated agent needs. */
    struct effect_sink sink = { .context = testbed, .job_save = job_save };
    testbed->started = 0;
    cluster_effects_take(testbed->cluster, &sink);
    return testbed->started;
}

void testbed_settle(struct testbed *testbed)
{
    for (bool busy = true; busy;) {
        busy = cluster_advance(testbed->cluster) == 0;
        testbed_effects_take(testbed);
        for (; testbed_next_end(testbed) == AT_ONCE; busy = true)
            testbed_end(testbed, heap_first(&testbed->running));
    }
}
