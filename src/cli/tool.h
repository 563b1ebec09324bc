/* What every command shares: its name, its messages, its client and the names of users. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "client/client.h"

#define SLURM_VERSION "26.05.0"

const char *tool_name(void);

/* Prints "sbatch: error: ..." on standard error. Control characters in it are escaped. */
void tool_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

void tool_say(const char *format, ...) G_GNUC_PRINTF(1, 2); /* The same without "error: ". */

/*
 * Keeps "sbatch: note: ..." for the end of the command. It is printed if the command fails or
 * standard error is a terminal, since tools that merge the streams parse what a success prints.
 */
void tool_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
void tool_suggest(const char *typed, const GPtrArray *words); /* Notes "did you mean ...". */
GPtrArray *tool_notes(void);                                  /* Borrowed. */
void tool_notes_show(bool failed); /* For a command that is about to wait. main() also calls it. */

/* Prints `prefix` and the line that tools match for this error, and notes its cause. */
void tool_fault(const char *prefix, const GError *error);
/* The same, but off a terminal the notes come first, for scripts that keep only the last line. */
void tool_fault_last(const char *prefix, const GError *error);

/* Prints each line of the error as tool_error() does, and frees it. Returns false. */
bool tool_failure(GError *error);

void tool_version_print(void);

/* Standard output, in large blocks. Each empties `out` when it writes, and exits if it cannot. */
void output_flush_if_full(GString *out); /* Writes only once a block has gathered. */
void output_flush(GString *out);

/* Writes in place and never renames, since a user may name a link, a pipe or a device. */
bool output_file_write(const char *path, const void *bytes, size_t size, GError **error);

/* The command's one client. Its notes become the command's, or are printed at once. */
struct client *tool_client(void);
struct arena *tool_arena(void); /* For replies that are kept until the command ends. */
Reply *tool_call(Request *request, GError **error); /* client_call() with those two. */
/* For step_create(): prints why the step waits, unless the bool at `quiet` is set. */
void tool_step_wait_report(void *quiet);

/* Cached, and borrowed. A number when there is no such name. */
const char *user_name(uid_t uid);
const char *job_user_name(const Job *job); /* The name that its owner had when it was submitted. */
const char *group_name(gid_t gid);
/* Each takes a name or a number. */
bool user_parse(const char *text, uint32_t *uid, GError **error);
bool group_parse(const char *text, uint32_t *gid, GError **error);
