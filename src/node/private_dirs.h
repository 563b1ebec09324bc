/*
 * A job's own /tmp and the like, in a mount namespace that its shepherd enters and all that it
 * starts inherit. /dev/shm is a fresh tmpfs. The others are kept on disk:
 *
 *   BASE/drover.CLUSTER.NODE/job7.0/    Locked while its shepherd lives.
 *   BASE/drover.CLUSTER.NODE/job7.0/0   What the job sees as the first of its private directories.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/agent.pb-c.h"

struct private_dirs;

/*
 * The caller must have one thread. `needed` ends in NULL, and has the paths that no private
 * directory may hide. A failure is the node's fault, and leaves nothing behind.
 */
struct private_dirs *private_dirs_enter(const NodeSettings *settings, const char *name,
                                        const char *const *needed, GError **error);
/* Calls `work` in the host's mount namespace, which what it starts inherits. Accepts NULL. */
void private_dirs_call_outside(const struct private_dirs *dirs, void (*work)(void *context),
                               void *context);
/* Returns to the host's mounts, removes the job's files, and frees. Accepts NULL. */
void private_dirs_leave(struct private_dirs *dirs);

char *private_dirs_home(const NodeSettings *settings); /* The node's directory. Caller frees. */
/* Removes from there what dead shepherds have left. This may take long. */
void private_dirs_sweep(const char *home);
