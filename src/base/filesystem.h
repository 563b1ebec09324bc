/* What matters about the file system that a path is on. */
#pragma once

/* As in "NFS", for one that other hosts may share. NULL for a local one, or a missing path. */
const char *filesystem_network_name(const char *path);

/* The mount option or type because of which other hosts do not see its locks, or NULL. */
const char *filesystem_lock_problem(const char *path);
