/* drover down: ends the jobs and daemons of a cluster from `drover up`, and keeps its history. */
#include <stdlib.h>

#include "cli/options.h"
#include "cli/tool.h"
#include "client/client.h"
#include "cmd/commands.h"
#include "cmd/up/local_cluster.h"
#include "proto/message.h"

/* Twice the usual KillWait. What is left after it, the agents kill as they quit. */
enum { JOBS_END_SECONDS = 60 };

static const struct option_def options[] = {
    { "dir", .argument = "DIR", .set = option_set_text,
      .help = "The cluster's directory, as given to drover up." },
};

static const struct option_table table = {
    .command = "drover down",
    .synopsis = "[OPTION...]\n\nCancels the jobs of a cluster from drover up, and stops it. Its "
                "history is kept.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

static bool jobs_cancel(struct local_cluster *cluster, GError **error)
{
    JobAction cancel = JOB_ACTION__INIT;
    cancel.kind = JOB_ACTION__KIND__CANCEL;
    cancel.filter = &(JobFilter)JOB_FILTER__INIT;
    Request request = REQUEST(JOB_ACTION, job_action, &cancel);
    AUTO_MESSAGE Reply *reply = local_cluster_call(cluster, &request, JOBS_END_SECONDS, error);
    return reply != NULL;
}

static int seconds_until(int64_t deadline)
{
    return (int)((deadline - g_get_monotonic_time()) / G_USEC_PER_SEC);
}

static bool job_await(struct local_cluster *cluster, ProtobufCBinaryData packed, int64_t deadline,
                      GError **error)
{
    AUTO_MESSAGE Job *job = message_unpack(&job__descriptor, packed.data, packed.len, NULL);
    JobWait wait = JOB_WAIT__INIT;
    wait.job_id = job ? job->id : 0;
    Request request = REQUEST(JOB_WAIT, job_wait, &wait);
    AUTO_MESSAGE Reply *reply =
        local_cluster_call(cluster, &request, seconds_until(deadline), error);
    return reply != NULL;
}

/* Goes round again for a long queue, and for a job that a dying one submitted. */
static bool queue_empty(struct local_cluster *cluster, GError **error)
{
    QueueQuery query = QUEUE_QUERY__INIT;
    query.unfinished_only = true;
    query.hidden_partitions = true;
    Request request = REQUEST(QUEUE_QUERY, queue_query, &query);

    int64_t deadline = g_get_monotonic_time() + JOBS_END_SECONDS * G_USEC_PER_SEC;
    while (seconds_until(deadline) > 0 && jobs_cancel(cluster, error)) {
        AUTO_MESSAGE Reply *reply = local_cluster_call(cluster, &request, JOBS_END_SECONDS, error);
        if (!reply || !reply->jobs || reply->jobs->n_jobs == 0)
            return reply != NULL;
        for (size_t i = 0; i < reply->jobs->n_jobs; i++)
            if (!job_await(cluster, reply->jobs->jobs[i], deadline, error))
                return false;
    }
    return !*error;
}

static bool cluster_down(const char *dir)
{
    GError *error = NULL;
    g_autoptr(LocalCluster) cluster = local_cluster_open(dir, false, &error);
    if (!cluster)
        return tool_failure(error);
    if (local_cluster_was_stopped(cluster))
        return true;

    /* Only a live controller can record the end of a job, and only a live agent can clean up. */
    bool all_ok = true;
    for (guint i = 0; i < cluster->daemons->len; i++)
        if (!local_daemon_start(cluster, cluster->daemons->pdata[i], &error))
            all_ok = tool_failure(g_steal_pointer(&error));
    if (local_daemon_is_running(cluster->controller) && !queue_empty(cluster, &error))
        all_ok = tool_failure(error);
    return local_cluster_stop(cluster) && all_ok;
}

int down_main(int argc, char **argv)
{
    const char *dir = NULL;
    options_parse_all(&table, argc, argv, &dir);
    return cluster_down(dir) ? EXIT_SUCCESS : EXIT_FAILURE;
}
