/* Files that users name to a command. Each may be a pipe or a device that never ends. */
#pragma once

#include <glib.h>

/* Each reads to the end, but fails as soon as it has more than `limit` bytes. Caller frees. */
GString *input_read(int fd, const char *name, size_t limit, GError **error);
/* A descriptor that was named as a file. It is refused while the command acts for another user. */
GString *input_inherited_read(int fd, const char *name, size_t limit, GError **error);
GString *input_file_read(const char *path, size_t limit, GError **error);

/* The host lists in a file, without its comments, as one list. Caller frees. */
char *host_file_read(const char *path, GError **error);

/* The next line of standard input that is not blank or a comment, or NULL. Caller frees. */
char *input_command_read(void);
