/*
 * What a node remembers of its attempts while its agent restarts.
 *
 *   job7.0/              Job 7's first attempt's job directory, made before any fork and locked
 * from then until its shepherd is gone. job7.0/slurm_script  Written before anything runs, and
 * empty on all nodes but the first. job7.0/ending        Written only when no shepherd stays to
 * hold the Ending for an agent. job7.0/cpufreq       How to put back the CPUs that the shepherd has
 * set: see cpufreq.h. spare12/             A job directory kept for reuse: rename() costs far less
 * than mkdir(). sockets/job7.0       Where a shepherd that has lost its agent waits for the next.
 *   sockets/streams      Where a shepherd calls the agent, once for each attached command.
 *   sockets/logins       Where pam_drover calls the agent.
 *
 * Nothing is synced: a reboot ends every attempt, and changes the node's incarnation.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "proto/agent.pb-c.h"

struct spool {
    const char *path; /* Absolute. */
    int fd;
    unsigned spares_made; /* The spares are a ring, taken oldest first. */
    unsigned spares_taken;
};

/* Names an attempt's job directory, socket and cgroup. */
struct attempt_name {
    char text[sizeof("job18446744073709551615.4294967295")];
};
struct attempt_name attempt_name(const AttemptId *id);

bool spool_open(struct spool *spool, const char *path, GError **error); /* Borrows the path. */
GArray *spool_job_dirs(const struct spool *spool, GError **error); /* Of AttemptId. Caller frees. */

/* Returns a descriptor, or -1. The directory is locked until every copy of that is closed. */
int spool_job_dir_create(struct spool *spool, const AttemptId *id, GError **error);
bool spool_job_dir_is_locked(const struct spool *spool, const AttemptId *id);
/* Takes a record lock, so that any agent can learn the caller's pid. With no holder, that is 0. */
void spool_job_dir_claim(int job_dir);
pid_t spool_job_dir_holder(const struct spool *spool, const AttemptId *id);
bool spool_job_dir_has_begun(const struct spool *spool, const AttemptId *id);
/* Succeeds only if the attempt never began, so that it may still be launched. */
bool spool_job_dir_remove_unstarted(const struct spool *spool, const AttemptId *id);
bool spool_job_dir_remove(struct spool *spool, const AttemptId *id, GError **error);

/* Returns the path of a script that only that user can read and run: see file_acl.h. Caller frees.
 */
char *spool_script_write(const struct spool *spool, const AttemptId *id, ProtobufCBinaryData text,
                         uid_t owner, GError **error);

/* Whose job it is, and since when it has been here, in microseconds. Fails until it has begun. */
bool spool_owner_read(const struct spool *spool, const AttemptId *id, uid_t *owner, int64_t *since);

/* Succeeds, doing nothing, once the job directory has been removed. */
bool spool_ending_write(const struct spool *spool, const Ending *ending, GError **error);
/* NULL if there is none. Its age includes the time in the spool. Caller calls message_free(). */
Ending *spool_ending_read(const struct spool *spool, const AttemptId *id);

/* As local_listen() and local_connect(). */
int spool_socket_listen(const struct spool *spool, const AttemptId *id, GError **error);
int spool_socket_connect(const struct spool *spool, const AttemptId *id);
int spool_streams_listen(const struct spool *spool, GError **error);
int spool_streams_connect(const struct spool *spool);
