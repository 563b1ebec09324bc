/* drover up: starts a controller and an agent for each node, all on this machine. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "client/client.h"
#include "cmd/commands.h"
#include "cmd/up/initial_config.h"
#include "cmd/up/local_cluster.h"
#include "config/config.h"
#include "daemon/key.h"
#include "ipc/local.h"
#include "proto/message.h"

enum { START_SECONDS = 120, MAX_LOCAL_NODES = 2000 };

struct up_options {
    const char *dir;
    const char *config;
};

static const struct option_def options[] = {
    { "dir", .argument = "DIR", .set = option_set_text, .offset = offsetof(struct up_options, dir),
      .help = "Keep the cluster here. Commands find the default directory with no set-up." },
    { "config", .argument = "FILE", .set = option_set_text,
      .offset = offsetof(struct up_options, config),
      .help =
          "Use this slurm.conf. The default is the last one used, or else this machine alone." },
};

static const struct option_table table = {
    .command = "drover up",
    .synopsis = "[OPTION...]\n\nStarts or resumes a cluster on this machine, in the background.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

/* Links in the last part are kept, since cgroup.conf is looked for beside the name as given. */
static char *path_make_absolute(const char *path, GError **error)
{
    g_autofree char *dir = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *real_dir = realpath(dir, NULL);
    if (!real_dir)
        fault_set_errno(error, "cannot read %s", path);
    return real_dir ? g_build_filename(real_dir, name, NULL) : NULL;
}

static bool config_check(const char *path, GError **error)
{
    g_autoptr(Config) config = config_load(path, error);
    if (!config)
        return false;
    for (guint i = 0; i < config->notes->len; i++)
        tool_note("%s", (char *)config->notes->pdata[i]);
    if (config->nodes->len == 0 || config->nodes->len > MAX_LOCAL_NODES)
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "%s has %u nodes, and one machine can stand in for 1 to %d", path,
                         config->nodes->len, MAX_LOCAL_NODES);
    return true;
}

/* A cluster that has run before has its configuration in its store. */
static bool former_config_check(const struct local_cluster *cluster, GError **error)
{
    g_autofree char *state = g_build_filename(cluster->dir, "state", NULL);
    if (access(state, F_OK) < 0)
        return config_check(cluster->config_path, error);
    g_autoptr(GError) failure = NULL;
    if (!config_check(cluster->config_path, &failure))
        tool_note("%s", failure->message);
    return true;
}

/* `given` has been checked, or is NULL. */
static bool config_choose(struct local_cluster *cluster, const char *given, GError **error)
{
    if (!given) {
        if (cluster->config_path)
            return former_config_check(cluster, error);
        cluster->config_path = g_build_filename(cluster->dir, "slurm.conf", NULL);
        return (access(cluster->config_path, F_OK) == 0 ||
                initial_config_write(cluster->config_path, INITIAL_CONFIG_LOCAL, error)) &&
               config_check(cluster->config_path, error);
    }
    if (g_strcmp0(given, cluster->config_path) != 0 && local_daemon_is_running(cluster->controller))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the cluster in %s is running with %s: stop it first, with `drover down`",
                         cluster->dir, cluster->config_path);
    g_free(cluster->config_path);
    cluster->config_path = g_strdup(given);
    return true;
}

/* Returns `wanted` if it is free, or for 0 any free port. Returns 0 on failure. */
static int port_try(int wanted)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)wanted),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    /* As the controller will, so that its last run's closed connections are no obstacle. */
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ wanted != 0 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) < 0)
        return 0;
    return ntohs(address.sin_port);
}

/* The port changes only when it has been taken, and no daemon that knows it is left. */
static bool port_choose(struct local_cluster *cluster, GError **error)
{
    for (guint i = 0; i < cluster->daemons->len; i++)
        if (local_daemon_is_running(cluster->daemons->pdata[i]))
            return true;
    cluster->port = port_try(cluster->port) ?: port_try(0);
    return cluster->port || fault_set_errno(error, "cannot find a free port on 127.0.0.1");
}

static bool dir_prepare(struct local_cluster *cluster, const char *config, GError **error)
{
    g_autofree char *key = g_build_filename(cluster->dir, LOCAL_KEY_FILE, NULL);
    return config_choose(cluster, config, error) && port_choose(cluster, error) &&
           (access(key, F_OK) == 0 || key_create(key, error)) && local_cluster_save(cluster, error);
}

/* Commands then have an agent to turn to, as they do on any host of a real cluster. */
static bool agent_sockets_link(const struct local_cluster *cluster, const char *node,
                               GError **error)
{
    static const char *const names[] = { AGENT_SOCKET, STREAM_SOCKET };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *link = g_build_filename(cluster->controller->run_dir, names[i], NULL);
        g_autofree char *target = g_build_filename("../nodes", node, "run", names[i], NULL);
        unlink(link);
        if (symlink(target, link) < 0)
            return fault_set_errno(error, "cannot make the link %s", link);
    }
    return true;
}

/* The controller says which nodes there are, since the file may have changed while it ran. */
static bool agents_start(struct local_cluster *cluster, size_t *count, GError **error)
{
    Request request = REQUEST(CLUSTER_QUERY, cluster_query, &(ClusterQuery)CLUSTER_QUERY__INIT);
    request.cluster_query->with_future_nodes = true;
    AUTO_MESSAGE Reply *reply = local_cluster_call(cluster, &request, START_SECONDS, error);
    if (!reply)
        return false;
    const ClusterInfo *info = reply->cluster_info;
    *count = info->n_nodes;
    for (size_t i = 0; i < info->n_nodes; i++) {
        const char *node = info->nodes[i]->record->name;
        if ((i == 0 && !agent_sockets_link(cluster, node, error)) ||
            !local_daemon_start(cluster, local_agent_get(cluster, node), error))
            return false;
    }
    return true;
}

static bool nodes_await(struct local_cluster *cluster, GError **error)
{
    NodesWait wait = NODES_WAIT__INIT;
    wait.seconds = START_SECONDS;
    Request request = REQUEST(NODES_WAIT, nodes_wait, &wait);
    AUTO_MESSAGE Reply *reply = local_cluster_call(cluster, &request, 2 * START_SECONDS, error);
    return reply != NULL;
}

static bool is_open_to_all(const char *path)
{
    struct stat status;
    g_autofree char *parent = g_path_get_dirname(path);
    return stat(path, &status) == 0 && status.st_mode & S_IXOTH &&
           (strcmp(path, "/") == 0 || is_open_to_all(parent));
}

static void success_print(const struct local_cluster *cluster, size_t nodes, bool usual_dir)
{
    printf("The cluster in %s is up, with %zu node%s, for %s.\n", cluster->dir, nodes,
           nodes == 1 ? "" : "s", geteuid() == 0 ? "every user" : user_name(geteuid()));
    if (geteuid() == 0 && !is_open_to_all(cluster->dir))
        tool_note("other users cannot reach it until they may enter %s", cluster->dir);
    if (usual_dir)
        return;
    g_autofree char *quoted = g_shell_quote(cluster->dir);
    printf("To use it: eval \"$(drover env --dir %s)\"\n", quoted);
}

/* It must stay up then, to be told how to go on. */
static bool store_has_loss(struct local_cluster *cluster)
{
    Request ping = REQUEST(PING, ping, &(Nothing)NOTHING__INIT);
    AUTO_MESSAGE Reply *reply = local_daemon_is_running(cluster->controller)
                                    ? local_cluster_call(cluster, &ping, START_SECONDS, NULL)
                                    : NULL;
    return reply && *reply->pong->store_loss;
}

static bool cluster_up(const struct up_options *chosen)
{
    GError *error = NULL;
    g_autofree char *config = chosen->config ? path_make_absolute(chosen->config, &error) : NULL;
    if (error || (config && !config_check(config, &error)))
        return tool_failure(error);
    g_autoptr(LocalCluster) cluster = local_cluster_open(chosen->dir, true, &error);
    if (!cluster || !dir_prepare(cluster, config, &error))
        return tool_failure(error);

    bool may_have_jobs = !local_cluster_was_stopped(cluster);
    size_t nodes = 0;
    if (local_daemon_start(cluster, cluster->controller, &error) &&
        agents_start(cluster, &nodes, &error) && nodes_await(cluster, &error)) {
        success_print(cluster, nodes, !chosen->dir);
        return true;
    }
    tool_failure(error);
    if (may_have_jobs || store_has_loss(cluster))
        tool_note("its jobs and other daemons are left running; `drover down` ends them");
    else
        local_cluster_stop(cluster);
    return false;
}

int up_main(int argc, char **argv)
{
    struct up_options chosen = { 0 };
    options_parse_all(&table, argc, argv, &chosen);
    bool is_up = cluster_up(&chosen);
    /* What cannot be enforced is said even to a script. */
    tool_notes_show(true);
    return is_up ? EXIT_SUCCESS : EXIT_FAILURE;
}
