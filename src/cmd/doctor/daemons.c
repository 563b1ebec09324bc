/* Finds this host's daemons by their sockets, and their files by their command lines. */
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "cmd/doctor/doctor.h"
#include "ipc/local.h"
#include "process/pid_file.h"
#include "process/process_file.h"

static void daemon_free(void *data)
{
    struct host_daemon *daemon = data;
    g_free(daemon->run_dir);
    g_strfreev(daemon->words);
    g_free(daemon);
}

static GStrv command_line_read(pid_t pid)
{
    size_t size;
    g_autofree char *line = process_file_read(pid, "cmdline", &size);
    if (!line || size == 0)
        return NULL;
    GPtrArray *words = g_ptr_array_new();
    for (const char *word = line; word < line + size; word += strlen(word) + 1)
        g_ptr_array_add(words, g_strdup(word));
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, false);
}

static void daemon_add(GPtrArray *daemons, const char *run_dir, bool is_agent)
{
    g_autofree char *pid_file =
        g_build_filename(run_dir, is_agent ? AGENT_PID_FILE : CONTROLLER_PID_FILE, NULL);
    if (access(pid_file, F_OK) < 0)
        return;
    struct host_daemon *daemon = g_new(struct host_daemon, 1);
    *daemon = (struct host_daemon){ is_agent, g_strdup(run_dir) };
    g_ptr_array_add(daemons, daemon);

    /* Only its own user may read the pid file, but anyone may ask who listens. */
    AUTO_FD int socket = local_connect(run_dir, is_agent ? AGENT_SOCKET : CONTROLLER_SOCKET, NULL);
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (socket < 0 || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return;
    daemon->pid = peer.pid ?: -1; /* It is in another pid namespace. */
    daemon->words = command_line_read(daemon->pid);
}

GPtrArray *daemons_find(const char *run_dir)
{
    GPtrArray *daemons = g_ptr_array_new_with_free_func(daemon_free);
    daemon_add(daemons, run_dir, false);
    daemon_add(daemons, run_dir, true);

    /* A cluster from `drover up` has a directory for each agent. */
    g_autofree char *parent = g_path_get_dirname(run_dir);
    g_autofree char *nodes = g_build_filename(parent, "nodes", NULL);
    g_autoptr(GDir) dir = g_dir_open(nodes, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *own = g_build_filename(nodes, name, "run", NULL);
        daemon_add(daemons, own, true);
    }
    return daemons;
}

const char *daemon_program(const struct host_daemon *daemon)
{
    return daemon->is_agent ? "drover-agent" : "drover-controller";
}

const char *daemon_option(const struct host_daemon *daemon, const char *name)
{
    size_t length = strlen(name);
    for (char **word = daemon->words; word && *word; word++) {
        if (g_str_equal(*word, name))
            return word[1] ?: "";
        if (g_str_has_prefix(*word, name) && (*word)[length] == '=')
            return *word + length + 1;
    }
    return NULL;
}

char *daemon_path(const struct host_daemon *daemon, const char *option, const char *usual)
{
    const char *path = daemon_option(daemon, option) ?: usual;
    return *path == '/' ? g_strdup(path) : g_strdup_printf("/proc/%d/cwd/%s", daemon->pid, path);
}

char *daemon_log_path(const struct host_daemon *daemon)
{
    g_autofree char *parent = g_path_get_dirname(daemon->run_dir);
    g_autofree char *local =
        g_build_filename(parent, daemon->is_agent ? "agent.log" : "controller.log", NULL);
    g_autofree char *stream = g_strdup_printf("/proc/%d/fd/2", daemon->pid);
    if (g_file_test(stream, G_FILE_TEST_IS_REGULAR))
        return g_file_read_link(stream, NULL);
    return g_file_test(local, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&local) : NULL;
}
