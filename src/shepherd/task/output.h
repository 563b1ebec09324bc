/*
 * Carries what a step's tasks write to srun or to files, in whole lines. A task's pipe is read only
 * while there is room where it leads, so a slow reader slows that task and nothing else.
 */
#pragma once

#include "shepherd/plan/step_plan.h"
#include "shepherd/task/stream.h"

struct output;
struct output_pipe; /* One stream of one task. It lasts as long as the output. */

/* `changed` is called when output_is_ready(), _is_written() or _failure() may have changed. */
struct output *output_new(const struct step_plan *plan, struct stream *stream,
                          void (*changed)(void *context), void *context);
void output_free(struct output *output);

/* Whether a stream's files are written from here. Otherwise each task opens its own. */
bool output_uses_writers(const struct output *output, enum job_stream stream);
bool output_files_open(struct output *output, GError **error); /* Only begins to. */
void output_files_abandon(struct output *output);

char *output_pending_action(const struct output *output);  /* Or NULL. See stall.h. */
bool output_is_ready(const struct output *output);         /* Every file is open. */
bool output_is_written(const struct output *output);       /* After output_finish(). */
const GError *output_failure(const struct output *output); /* Of any file. Borrowed, or NULL. */

/* Takes the descriptor. */
struct output_pipe *output_pipe_add(struct output *output, uint32_t rank, enum job_stream stream,
                                    int fd);
void output_pipe_flush(
    struct output_pipe *output_pipe); /* Empties its pipe, room or not. Accepts NULL. */

void output_resume(struct output *output); /* The stream has room again. */
void output_finish(struct output *output); /* No process is left to write. */

/* Drover's own messages: a notice for srun to print, or a line on a task's standard error. */
void output_notice_send(struct stream *stream, const char *text);
void output_line_send(struct stream *stream, uint32_t rank, const GString *line);
