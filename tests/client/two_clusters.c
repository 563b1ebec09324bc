/*
 * Drives two clusters at once through the client library, each from several threads.
 *
 *   two-clusters EAST_RUN_DIR WEST_RUN_DIR
 *
 * The threads submit, list and cancel jobs until standard input ends. Each line there names
 * something to wait for, and is echoed when that has happened: see two-clusters.sh. The last line
 * of output says how many jobs each cluster was given.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/fault.h"
#include "client/cluster_info.h"
#include "client/job_call.h"

enum { EAST, WEST, CLUSTERS };
enum { THREADS = 8, ROUNDS_PER_WAIT = 10, IDS_PER_CLUSTER = 1000000, OUTAGE_SECONDS = 60 };

/* Each also names the cluster's one partition. */
static const char *const cluster_names[CLUSTERS] = { "east", "west" };

struct worker {
    int cluster;
    const char *run_dir;
    char job_name[16];
    GThread *thread;
    int rounds;  /* Atomic. */
    int notices; /* Atomic. */
};

static int is_stopping; /* Atomic. */

static void note_count(void *context, enum client_note_kind kind, const char *text)
{
    struct worker *worker = context;
    if (kind == CLIENT_NOTE_NOTICE && g_str_has_prefix(text, "waiting for the controller"))
        g_atomic_int_inc(&worker->notices);
}

static const Reply *held_job_submit(struct client *client, const char *name, const char *partition,
                                    struct arena *arena, GError **error)
{
    static const char script[] = "#!/bin/sh\n";
    Payload payload = PAYLOAD__INIT;
    payload.script = (ProtobufCBinaryData){ strlen(script), (uint8_t *)script };
    Terms terms = TERMS__INIT;
    terms.name = (char *)name;
    terms.hold = TERMS__HOLD__BY_USER;
    Shape shape = SHAPE__INIT;
    shape.partitions = (char *)partition;
    Details details = DETAILS__INIT;
    details.work_dir = "/";
    JobSpec spec = JOB_SPEC__INIT;
    spec.terms = &terms;
    spec.shape = &shape;
    spec.details = &details;
    Submit submit = SUBMIT__INIT;
    submit.spec = &spec;
    submit.payload = &payload;
    return job_submit_call(client, submit, arena, error);
}

/* The id of the one unfinished job that matches, or 0. */
static uint64_t job_find(struct client *client, JobFilter *filter, const char *partition)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) jobs = jobs_find(client, filter, &error);
    g_assert_no_error(error);
    if (jobs->len == 0)
        return 0;
    g_assert_cmpuint(jobs->len, ==, 1);
    const Job *job = jobs->pdata[0];
    g_assert_cmpstr(job->partitions, ==, partition);
    return job->id;
}

/* The library never repeats a cancellation, so an outage comes back as an error. */
static void job_cancel(struct client *client, JobFilter *filter, struct arena *arena)
{
    JobAction action = JOB_ACTION__INIT;
    action.filter = filter;
    g_autoptr(GError) error = NULL;
    const JobActionResult *result = job_action_call(client, &action, arena, &error);
    if (result)
        g_assert_cmpuint(result->done, ==, 1);
    else
        g_assert_true(fault_is_outage(error));
}

static void refusal_check(struct client *client, const struct worker *worker, struct arena *arena)
{
    const char *other = cluster_names[!worker->cluster];
    g_autoptr(GError) error = NULL;
    g_assert_null(held_job_submit(client, worker->job_name, other, arena, &error));
    g_assert_cmpint(fault_code(error), ==, FAULT__CODE__INVALID_PARTITION);
    g_assert_nonnull(strstr(error->message, other));
}

static void round_run(struct client *client, struct worker *worker)
{
    const char *name = cluster_names[worker->cluster];
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    const Reply *reply = held_job_submit(client, worker->job_name, name, arena, &error);
    g_assert_no_error(error);
    uint64_t id = reply->submitted->job_id;
    g_assert_cmpuint(id / IDS_PER_CLUSTER, ==, worker->cluster);

    JobFilter filter = JOB_FILTER__INIT;
    filter.names = (char *[]){ worker->job_name };
    filter.n_names = 1;
    g_assert_cmpuint(job_find(client, &filter, name), ==, id);
    do
        job_cancel(client, &filter, arena);
    while (job_find(client, &filter, name));

    refusal_check(client, worker, arena);
    g_assert_cmpstr(cluster_setting_fetch(client, "ClusterName", arena, NULL), ==, name);
    g_assert_cmpstr(client_cluster_name(client), ==, name);
}

static void *worker_run(void *context)
{
    struct worker *worker = context;
    g_autoptr(Client) client = client_new(note_count, worker);
    client_run_dir_set(client, worker->run_dir);
    client_outage_wait_set(client, OUTAGE_SECONDS, false);
    for (; !g_atomic_int_get(&is_stopping); g_atomic_int_inc(&worker->rounds))
        round_run(client, worker);
    return NULL;
}

static void count_await(const int *count, int least)
{
    while (g_atomic_int_get(count) < least)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}

/* "progress": every thread does more rounds. "outage": east's say that they wait, then west's do.
 */
static void event_await(struct worker *workers, const char *event)
{
    bool is_outage = g_str_equal(event, "outage\n");
    for (int i = EAST; is_outage && i < THREADS; i += CLUSTERS)
        count_await(&workers[i].notices, 1);
    for (struct worker *worker = workers; worker < workers + THREADS; worker++)
        if (!is_outage || worker->cluster == WEST)
            count_await(&worker->rounds, g_atomic_int_get(&worker->rounds) + ROUNDS_PER_WAIT);
}

static int descriptors_count(void)
{
    g_autoptr(GDir) dir = g_dir_open("/proc/self/fd", 0, NULL);
    int count = 0;
    while (g_dir_read_name(dir))
        count++;
    return count;
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 1 + CLUSTERS);
    int descriptors = descriptors_count();
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){ i % CLUSTERS, argv[1 + i % CLUSTERS] };
        /* Both clusters get the same names, so a list from the wrong one would not be empty. */
        g_snprintf(workers[i].job_name, sizeof(workers[i].job_name), "thread%d", i / CLUSTERS);
        workers[i].thread = g_thread_new(NULL, worker_run, &workers[i]);
    }
    for (char line[32]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
        event_await(workers, line);
        fputs(line, stdout);
    }
    g_atomic_int_set(&is_stopping, true);
    int jobs[CLUSTERS] = { 0 };
    for (int i = 0; i < THREADS; i++) {
        g_thread_join(workers[i].thread);
        jobs[workers[i].cluster] += workers[i].rounds;
    }
    g_assert_cmpint(descriptors_count(), ==, descriptors);
    printf("%d %d\n", jobs[EAST], jobs[WEST]);
    return EXIT_SUCCESS;
}
