/* The directory of a local cluster, and what is remembered in it. */
#include "cmd/up/local_cluster.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "cli/tool.h"
#include "ipc/local.h"
#include "process/pid_file.h"

#define SETTINGS_FILE "cluster.ini"
#define SETTINGS_GROUP "cluster"

/* Many systems give each user a group of the same name, and a umask that lets it write. */
static bool others_can_write(const struct stat *status)
{
    if (status->st_mode & S_IWOTH)
        return true;
    return status->st_mode & S_IWGRP &&
           strcmp(group_name(status->st_gid), user_name(status->st_uid)) != 0;
}

/* An ancestor may be root's, or sticky as /tmp is: nobody else can replace its files. */
static bool dir_check(const char *path, bool is_ancestor, GError **error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return fault_set_errno(error, "cannot look at %s", path);
    if (status.st_uid != geteuid() && !(is_ancestor && status.st_uid == 0))
        return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                         "%s belongs to %s, who could take over a cluster of yours in it", path,
                         user_name(status.st_uid));
    if (others_can_write(&status) && !(is_ancestor && status.st_mode & S_ISVTX))
        return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                         "other users can write to %s (mode %03o), and could take over a cluster "
                         "in it",
                         path, status.st_mode & ALLPERMS);
    g_autofree char *parent = g_path_get_dirname(path);
    return strcmp(path, "/") == 0 || dir_check(parent, true, error);
}

/* Returns the path with links resolved, so that it cannot be redirected later. Caller frees. */
static char *dir_open(const char *dir, bool create, GError **error)
{
    /* Root's cluster serves every user, and anyone else's only its owner. */
    if (create && g_mkdir_with_parents(dir, geteuid() == 0 ? 0755 : 0700) < 0) {
        fault_set_errno(error, "cannot make %s", dir);
        return NULL;
    }
    g_autofree char *path = realpath(dir, NULL);
    if (!path) {
        fault_set_errno(error, "there is no cluster in %s", dir);
        return NULL;
    }
    g_autofree char *settings = g_build_filename(path, SETTINGS_FILE, NULL);
    if (!dir_check(path, false, error))
        return NULL;
    if (!create && access(settings, F_OK) < 0) {
        fault_set(error, FAULT__CODE__BAD_INPUT, "there is no cluster in %s", path);
        return NULL;
    }
    return g_steal_pointer(&path);
}

static bool settings_load(struct local_cluster *cluster, GError **error)
{
    g_autofree char *path = g_build_filename(cluster->dir, SETTINGS_FILE, NULL);
    if (access(path, F_OK) < 0)
        return true;
    g_autoptr(GKeyFile) settings = g_key_file_new();
    if (g_key_file_load_from_file(settings, path, G_KEY_FILE_NONE, error)) {
        /* Escaped as in a URI, since a path need not be UTF-8. */
        g_autofree char *uri = g_key_file_get_value(settings, SETTINGS_GROUP, "config", error);
        cluster->config_path = uri ? g_uri_unescape_string(uri, NULL) : NULL;
        cluster->port = g_key_file_get_integer(settings, SETTINGS_GROUP, "port", NULL);
        if (uri)
            return true;
    }
    g_prefix_error(error, "%s: ", path);
    return false;
}

bool local_cluster_save(const struct local_cluster *cluster, GError **error)
{
    g_autofree char *path = g_build_filename(cluster->dir, SETTINGS_FILE, NULL);
    g_autofree char *uri = g_uri_escape_string(cluster->config_path, "/", true);
    g_autoptr(GKeyFile) settings = g_key_file_new();
    g_key_file_set_value(settings, SETTINGS_GROUP, "config", uri);
    g_key_file_set_integer(settings, SETTINGS_GROUP, "port", cluster->port);
    return g_key_file_save_to_file(settings, path, error);
}

static bool children_watch(struct local_cluster *cluster, GError **error)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    /* Where the caller ignores SIGCHLD, the kernel would reap the daemons unseen. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &child, NULL);
    cluster->child_signals = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    return cluster->child_signals >= 0 || fault_set_errno(error, "cannot watch the daemons");
}

static struct local_daemon *daemon_new(const char *cluster_dir, const char *node)
{
    struct local_daemon *daemon = g_new0(struct local_daemon, 1);
    daemon->node = g_strdup(node);
    daemon->title = node ? g_strconcat("the agent of ", node, NULL) : g_strdup("the controller");
    daemon->dir = node ? g_build_filename(cluster_dir, "nodes", node, NULL) : g_strdup(cluster_dir);
    daemon->run_dir = g_build_filename(daemon->dir, "run", NULL);
    daemon->log = g_build_filename(daemon->dir, node ? "agent.log" : "controller.log", NULL);
    return daemon;
}

static void daemon_free(void *pointer)
{
    struct local_daemon *daemon = pointer;
    g_free(daemon->node);
    g_free(daemon->title);
    g_free(daemon->dir);
    g_free(daemon->run_dir);
    g_free(daemon->log);
    g_clear_error(&daemon->exit_error);
    g_free(daemon);
}

struct local_daemon *local_agent_get(struct local_cluster *cluster, const char *node)
{
    for (guint i = 0; i < cluster->daemons->len; i++) {
        struct local_daemon *daemon = cluster->daemons->pdata[i];
        if (g_strcmp0(daemon->node, node) == 0)
            return daemon;
    }
    struct local_daemon *agent = daemon_new(cluster->dir, node);
    g_ptr_array_add(cluster->daemons, agent);
    return agent;
}

static void agents_discover(struct local_cluster *cluster)
{
    g_autofree char *path = g_build_filename(cluster->dir, "nodes", NULL);
    g_autoptr(GDir) nodes = g_dir_open(path, 0, NULL);
    for (const char *name; nodes && (name = g_dir_read_name(nodes));)
        local_agent_get(cluster, name);
}

struct local_cluster *local_cluster_open(const char *dir, bool create, GError **error)
{
    umask(022);
    g_autofree char *usual = local_cluster_dir(geteuid());
    char *path = dir_open(dir ?: usual, create, error);
    if (!path)
        return NULL;
    g_autoptr(LocalCluster) cluster = g_new(struct local_cluster, 1);
    *cluster = (struct local_cluster){
        .dir = path,
        .controller = daemon_new(path, NULL),
        .daemons = g_ptr_array_new_with_free_func(daemon_free),
        .child_signals = -1,
    };
    g_ptr_array_add(cluster->daemons, cluster->controller);
    if (!pid_file_claim(path, "command.lock", error) || !settings_load(cluster, error) ||
        !children_watch(cluster, error))
        return NULL;
    agents_discover(cluster);
    return g_steal_pointer(&cluster);
}

void local_cluster_free(struct local_cluster *cluster)
{
    fd_close(&cluster->child_signals);
    g_ptr_array_unref(cluster->daemons);
    g_free(cluster->config_path);
    g_free(cluster->dir);
    g_free(cluster);
}
