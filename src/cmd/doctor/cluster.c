/* What `drover doctor` learns through the controller: the link, clocks, nodes and a trial job. */
#include <inttypes.h>
#include <time.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/doctor/doctor.h"
#include "cmd/why/why.h"
#include "ipc/local.h"

/* A busy host delays the messages that the clocks are compared by. */
enum { CLOCK_SLACK_SECONDS = 30 };

#define CLOCK_ADVICE "jobs are unaffected, but the dates of files and logs mislead: set up NTP"

/* For the requests whose body is a Nothing. */
static const Reply *controller_call(Request__BodyCase body_case, GError **error)
{
    Request request = REQUEST__INIT;
    request.body_case = body_case;
    request.ping = &(Nothing)NOTHING__INIT;
    return tool_call(&request, error);
}

static bool link_check(void)
{
    g_autoptr(GError) error = NULL;
    const Reply *reply = controller_call(REQUEST__BODY_PING, &error);
    if (!reply || reply->body_case != REPLY__BODY_PONG) {
        doctor_problem("controller", "%s", error ? error->message : "its answer makes no sense");
        doctor_advise("check that it runs, that no firewall blocks its port, and that both hosts "
                      "have the same key");
        return false;
    }
    const Pong *pong = reply->pong;
    doctor_ok("controller", "Drover %s answers from %s", pong->version, pong->host);
    if (*pong->store_loss) {
        doctor_problem("store", "%s", pong->store_loss);
        doctor_advise("drover recover shows the choices");
        return false;
    }
    if (*pong->unapplied_files) {
        doctor_problem("configuration", "%s", pong->unapplied_files);
        doctor_advise("put the right files on that host, and run scontrol reconfigure");
    }
    if (*pong->store_outage) {
        doctor_problem("store",
                       "changes are refused and no job starts, because the controller "
                       "cannot write to %s",
                       pong->store_outage);
        doctor_advise(
            "mend the disk or the replica, and it recovers by itself; running jobs go on");
    }
    int64_t offset = time(NULL) - pong->time;
    if (pong->time && ABS(offset) > CLOCK_SLACK_SECONDS) {
        doctor_note("clock", "this host's is %" PRId64 " s %s the controller's", ABS(offset),
                    offset > 0 ? "ahead of" : "behind");
        doctor_advise(CLOCK_ADVICE);
    }
    return true;
}

static void confinement_check(void)
{
    const Reply *reply = controller_call(REQUEST__BODY_CONFIG_QUERY, NULL);
    size_t count = reply && reply->body_case == REPLY__BODY_CONFIG ? reply->config->n_settings : 0;
    for (size_t i = 0; i < count; i++) {
        const Setting *setting = reply->config->settings[i];
        if (g_str_has_prefix(setting->key, "Constrain") &&
            !g_ascii_strcasecmp(setting->value, "no"))
            doctor_note("not enforced", "%s is off in the configuration", setting->key);
    }
}

static bool node_is_named(const NodeInfo *node, const char *name)
{
    return g_str_equal(node->record->name, name) || g_str_equal(node->host_name, name);
}

static bool node_is_here(const NodeInfo *node, const GPtrArray *daemons)
{
    for (guint i = 0; i < daemons->len; i++) {
        const char *name = daemon_option(daemons->pdata[i], "--node");
        if (name && node_is_named(node, name))
            return true;
    }
    const char *host = g_get_host_name();
    g_autofree char *short_name = g_strndup(host, strcspn(host, "."));
    return node_is_named(node, short_name);
}

/* Returns whether it is in service. */
static bool node_check(const NodeInfo *node)
{
    const NodeRecord *record = node->record;
    const char *topic = why_text("node %s", record->name);
    const char *returns = why_node_return(node);
    if (!returns) {
        doctor_ok(topic, "it is %s, with %s and %" PRIu64 " MiB", why_node_state(node),
                  why_count(node->usable_cpus, "CPU"), node->size->memory_mib);
    } else {
        doctor_problem(topic, "it is %s", why_node_summary(node));
        doctor_advise("it returns %s", returns);
    }
    for (size_t i = 0; i < node->n_notes; i++)
        doctor_note(topic, "%s", node->notes[i]);
    if (*node->version && !g_str_equal(node->version, DROVER_VERSION)) {
        doctor_note(topic, "its agent is of Drover %s", node->version);
        doctor_advise("restart the agent, which harms no job");
    }
    for (size_t i = 0; i < node->n_unenforced; i++)
        doctor_note("not enforced", "on %s, %s", record->name, node->unenforced[i]);
    if (node->n_unenforced)
        doctor_advise("run its agent as root, in a cgroup with the cpuset and memory controllers");
    return !returns;
}

static const char *nodes_text(const GPtrArray *names)
{
    g_autofree char *text = hostlist_text(names);
    return g_intern_string(text);
}

static void other_nodes_check(const ClusterInfo *info, const GPtrArray *daemons)
{
    g_autoptr(GPtrArray) unhealthy = g_ptr_array_new();
    g_autoptr(GPtrArray) skewed = g_ptr_array_new();
    int64_t worst = 0;
    for (size_t i = 0; i < info->n_nodes; i++) {
        const NodeInfo *node = info->nodes[i];
        if ((why_node_return(node) || node->n_unenforced) && !node_is_here(node, daemons))
            g_ptr_array_add(unhealthy, node->record->name);
        if (ABS(node->clock_offset_seconds) > CLOCK_SLACK_SECONDS)
            g_ptr_array_add(skewed, node->record->name);
        worst = MAX(worst, ABS(node->clock_offset_seconds));
    }
    if (unhealthy->len) {
        doctor_note("nodes", "out of service, or not fully confined: %s", nodes_text(unhealthy));
        doctor_advise("run drover why with their names");
    }
    if (skewed->len) {
        doctor_note("clock", "up to %" PRId64 " s off the controller's on %s", worst,
                    nodes_text(skewed));
        doctor_advise(CLOCK_ADVICE);
    }
}

static void duplicate_agents_check(const ClusterInfo *info)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < info->n_nodes; i++)
        if (info->nodes[i]->has_duplicate_agent)
            g_ptr_array_add(names, info->nodes[i]->record->name);
    if (!names->len)
        return;
    doctor_problem("nodes", "a second agent claims the name of %s", nodes_text(names));
    doctor_advise("drover why with the name says where it runs: stop it, or give it its own name");
}

/* The node's partitions that are up, comma-separated, so that the job may run in any. */
static const char *partitions_of(const NodeInfo *node, const ClusterInfo *info)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < node->n_partitions; i++) {
        const PartitionInfo *partition = info->partitions[node->partitions[i]];
        if (partition->state == PARTITION_INFO__STATE__UP)
            g_string_append_printf(names, "%s%s", names->len ? "," : "", partition->name);
    }
    return g_intern_string(names->str);
}

/* It passes through submission, placement, launch and the streams. Without a node, any will do. */
static void job_try(const NodeInfo *node, const ClusterInfo *info)
{
    const char *where = node ? node->record->name : "a node";
    if (node && !*partitions_of(node, info)) {
        doctor_note("job", "none was tried on %s, which is in no partition that is up", where);
        return;
    }
    g_autofree char *drover = local_program_path("drover");
    const char *words[] = {
        drover,
        "srun",
        "--quiet",
        "--immediate",
        "--time=1",
        "--job-name=drover-doctor",
        "--chdir=/",
        node ? why_text("--nodelist=%s", where) : "--nodes=1",
        node ? why_text("--partition=%s", partitions_of(node, info)) : "--ntasks=1",
        "/bin/sh",
        "-c",
        "echo ran on $SLURMD_NODENAME",
        NULL,
    };
    g_autoptr(GError) error = NULL;
    g_autofree char *output = g_strdelimit(doctor_command_run(words, &error), "\n", ' ');
    if (!error && strstr(output, "ran on ")) {
        doctor_ok("job", "a trial job %s", strstr(output, "ran on "));
    } else if (strstr(output, fault_line(FAULT__CODE__NODES_BUSY))) {
        doctor_note("job", "none was tried on %s, since it could not start at once", where);
    } else {
        bool is_late = error && fault_code(error) == FAULT__CODE__TIMED_OUT;
        doctor_problem("job", "a trial job on %s %s: %s", where, is_late ? "hung" : "failed",
                       output);
        doctor_advise("find it with sacct --name=drover-doctor, and ask drover why");
    }
}

void doctor_cluster_check(const GPtrArray *daemons, bool may_run_jobs)
{
    if (daemons->len == 0 || !link_check())
        return;
    confinement_check();
    g_autoptr(GError) error = NULL;
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply = cluster_info_fetch(tool_client(), NULL, arena, &error);
    if (!reply)
        doctor_note("nodes", "they were not checked: %s", error->message);
    const ClusterInfo *info = reply ? reply->cluster_info : &(ClusterInfo)CLUSTER_INFO__INIT;

    bool is_node = false, has_agent = false;
    for (size_t i = 0; i < info->n_nodes; i++) {
        if (!node_is_here(info->nodes[i], daemons))
            continue;
        is_node = true;
        if (node_check(info->nodes[i]) && may_run_jobs)
            job_try(info->nodes[i], info);
    }
    for (guint i = 0; i < daemons->len; i++)
        has_agent |= ((const struct host_daemon *)daemons->pdata[i])->is_agent;
    if (!has_agent)
        doctor_note("job", "srun works here only with an agent, if only with --relay-only");
    else if (!is_node && may_run_jobs)
        job_try(NULL, info);
    other_nodes_check(info, daemons);
    duplicate_agents_check(info);
}
