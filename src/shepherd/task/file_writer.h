/*
 * A process that writes one of a step's files as the user, since the file may hang or be a link to
 * anything. It runs in the job's cgroup, so as to outlast the step's processes.
 */
#pragma once

#include "shepherd/plan/step_plan.h"

enum file_writer_state { FILE_WRITER_OPENING, FILE_WRITER_WRITING, FILE_WRITER_GONE };

struct file_writer;

/* Called from the loop when its state has changed (`in_state`), or when it has room again. */
typedef void file_writer_callback(void *context, bool in_state);

struct file_writer *file_writer_start(const struct step_plan *plan, const char *path,
                                      file_writer_callback *changed, void *context, GError **error);
void file_writer_free(void *element); /* Kills it, if it is still there. */

/* Never refuses, so ask for room first. What cannot be written is dropped. */
void file_writer_write(struct file_writer *file_writer, const void *data, size_t size);
bool file_writer_has_room(const struct file_writer *file_writer);
void file_writer_finish(
    struct file_writer *file_writer); /* It goes once it has written everything. */

enum file_writer_state file_writer_state(const struct file_writer *file_writer);
const GError *file_writer_failure(const struct file_writer *file_writer); /* Borrowed, or NULL. */
