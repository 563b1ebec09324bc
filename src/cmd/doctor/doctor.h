/* What the parts of `drover doctor` share. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* A daemon of this host that runs, or that has left its pid file behind. */
struct host_daemon {
    bool is_agent;
    char *run_dir;
    pid_t pid;   /* 0 if it does not answer. */
    GStrv words; /* Its command line, or NULL where that cannot be read. */
};

/* doctor.c. Each prints a finding about a topic, and any problem makes the command fail. */
void doctor_ok(const char *topic, const char *format, ...) G_GNUC_PRINTF(2, 3);
void doctor_note(const char *topic, const char *format, ...) G_GNUC_PRINTF(2, 3);
void doctor_problem(const char *topic, const char *format, ...) G_GNUC_PRINTF(2, 3);
void doctor_advise(const char *format, ...) G_GNUC_PRINTF(1, 2); /* On the last finding. */

/* Returns all that the command printed on either stream, even if it failed. Caller frees. */
char *doctor_command_run(const char *const *words, GError **error);

/* daemons.c */
GPtrArray *daemons_find(const char *run_dir); /* An array that owns them. */
const char *daemon_program(const struct host_daemon *daemon);
/* An option's value, "" for one that has none, or NULL if it was not given. */
const char *daemon_option(const struct host_daemon *daemon, const char *name);
char *daemon_path(const struct host_daemon *daemon, const char *option, const char *usual);
/* NULL unless the log is a file. The caller frees this result, and daemon_path()'s. */
char *daemon_log_path(const struct host_daemon *daemon);

/* host.c */
void doctor_host_check(const GPtrArray *daemons, const char *run_dir);

/* cluster.c */
void doctor_cluster_check(const GPtrArray *daemons, bool may_run_jobs);

/* bundle.c. Never replaces a file. */
bool doctor_bundle_write(const char *path, const char *report, const GPtrArray *daemons,
                         GError **error);
