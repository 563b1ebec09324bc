/* A user's temporary directory in shared memory, which the node removes whatever its user does. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define SCRATCH_PREFIX "/dev/shm/drover-step."

/* Its path, for the caller to free. It is safe from scratch_sweep() until `lock` is closed. */
char *scratch_create(uid_t owner, gid_t group, int *lock, GError **error);
void scratch_sweep(void); /* Removes those that dead shepherds have left. This may take long. */
/* Removes only what the owner could, and enters no link or mount. Fails with errno. */
bool scratch_remove(const char *path, uid_t owner);
/* The same for any directory, with the caller's own rights. One that is missing counts as removed.
 */
bool scratch_tree_remove(int parent, const char *name);
