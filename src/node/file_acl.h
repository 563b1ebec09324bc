/*
 * Lets one user read and run a file through a POSIX ACL. An owner could make it writable, and grow
 * it until the disk is full for every job. Only where there are no ACLs is the user made its owner.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

bool file_acl_grant(int file, uid_t user); /* Fails with errno. */
uid_t file_acl_grantee(const char *path, const struct stat *status);
