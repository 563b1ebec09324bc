/*
 * A whole cluster on this machine, kept in one directory:
 *
 *   cluster.ini, cluster.key, controller.log, run/, state/
 *   nodes/NAME/{agent.log, run/, spool/}
 *
 * A daemon's pid file stays until `drover down` has stopped it, so one with no holder marks a
 * death.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "proto/call.pb-c.h"

#define LOCAL_KEY_FILE "cluster.key"

struct local_daemon {
    char *node; /* NULL for the controller. */
    char *title;
    char *dir;
    char *run_dir;
    char *log;
    pid_t child;        /* Set while it lives, if this command started it. */
    off_t log_start;    /* Where this run's lines begin. */
    GError *exit_error; /* Why it ended, if this command started it. */
    bool signalled;
};

struct local_cluster {
    char *dir;
    char *config_path; /* This is NULL and the port 0 until it has first been started. */
    int port;
    struct local_daemon *controller;
    GPtrArray *daemons; /* The controller, then each agent that has a directory or is about to. */
    int child_signals;
};
typedef struct local_cluster LocalCluster;

/*
 * `dir` may be NULL for the default. Refuses a directory that another user could change, and keeps
 * a second `drover up` or `drover down` out of it until this process ends.
 */
struct local_cluster *local_cluster_open(const char *dir, bool create, GError **error);
bool local_cluster_save(const struct local_cluster *cluster, GError **error);
void local_cluster_free(struct local_cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LocalCluster, local_cluster_free)

/* Finds or adds that node's agent, which belongs to the cluster. */
struct local_daemon *local_agent_get(struct local_cluster *cluster, const char *node);

bool local_daemon_is_running(const struct local_daemon *daemon);
bool local_cluster_was_stopped(const struct local_cluster *cluster); /* Or has never run. */

/* Starts it in the background, unless it is running. */
bool local_daemon_start(struct local_cluster *cluster, struct local_daemon *daemon, GError **error);

/*
 * Waits for the controller's socket, and returns the first reply, which the caller frees. Its notes
 * are noted, and its fault is the error. Fails at once when the controller dies, or any daemon does
 * during a NodesWait.
 */
Reply *local_cluster_call(struct local_cluster *cluster, const Request *request, int seconds,
                          GError **error);

/* Ends the daemons and every job that still runs. Prints what goes wrong, and carries on. */
bool local_cluster_stop(struct local_cluster *cluster);
