#include "shepherd/task/output.h"

#include <string.h>

#include "base/fd.h"
#include "base/text.h"
#include "process/loop.h"
#include "shepherd/task/file_writer.h"

/* The most that a user can make a pipe hold. Any more is being written as it is read. */
#define CATCH_UP_BYTES (1U << 20)

struct output_pipe {
    struct output *output;
    uint32_t rank;
    bool is_error;
    bool whole_lines;
    bool mid_line; /* What was last passed on did not end its line. */
    int fd;
    struct file_writer *file_writer; /* NULL if it leads to srun. */
    GByteArray *rest;                /* The beginning of a line. */
    struct watch watch;
};

struct output {
    const struct step_plan *plan;
    struct stream *stream;
    void (*changed)(void *context);
    void *context;
    bool uses_writers[STREAM_ERROR + 1];
    GHashTable *file_writers; /* By path. */
    GPtrArray *output_pipes;
    GQueue waiting; /* Output pipes that found no room, in their turn. */
};

static void output_pipe_free(void *element)
{
    struct output_pipe *output_pipe = element;
    watch_cancel(&output_pipe->watch);
    fd_close(&output_pipe->fd);
    g_byte_array_unref(output_pipe->rest);
    g_free(output_pipe);
}

struct output *output_new(const struct step_plan *plan, struct stream *stream,
                          void (*changed)(void *context), void *context)
{
    struct output *output = g_new(struct output, 1);
    *output = (struct output){
        .plan = plan,
        .stream = stream,
        .changed = changed,
        .context = context,
        .file_writers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, file_writer_free),
        .output_pipes = g_ptr_array_new_with_free_func(output_pipe_free),
    };
    return output;
}

void output_free(struct output *output)
{
    g_queue_clear(&output->waiting);
    g_ptr_array_unref(output->output_pipes);
    g_hash_table_unref(output->file_writers);
    g_free(output);
}

static void bytes_send(struct stream *stream, uint32_t rank, bool is_error, const void *data,
                       size_t size)
{
    Output piece = OUTPUT__INIT;
    piece.task = rank;
    piece.is_error = is_error;
    piece.data = (ProtobufCBinaryData){ size, (uint8_t *)data };
    Upward message = UPWARD__INIT;
    message.body_case = UPWARD__BODY_OUTPUT;
    message.output = &piece;
    stream_send(stream, &message);
}

void output_line_send(struct stream *stream, uint32_t rank, const GString *line)
{
    bytes_send(stream, rank, true, line->str, line->len);
}

void output_notice_send(struct stream *stream, const char *text)
{
    Upward message = UPWARD__INIT;
    message.body_case = UPWARD__BODY_NOTICE;
    message.notice = (char *)text;
    stream_send(stream, &message);
}

static void labelled_write(struct output_pipe *output_pipe, const char *data, size_t size)
{
    char label[sizeof("4294967295: ")];
    int width =
        g_snprintf(label, sizeof(label), "%u", output_pipe->output->plan->layout->task_count - 1);
    g_snprintf(label, sizeof(label), "%*u: ", width, output_pipe->rank);
    g_autoptr(GString) text = g_string_sized_new(2 * size);
    for (const char *end = data + size, *next; data < end; data = next) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        next = newline ? newline + 1 : end;
        g_string_append_len(g_string_append(text, output_pipe->mid_line ? "" : label), data,
                            next - data);
        output_pipe->mid_line = !newline;
    }
    file_writer_write(output_pipe->file_writer, text->str, text->len);
}

static void output_pipe_pass(struct output_pipe *output_pipe, const void *data, size_t size)
{
    if (size == 0)
        return;
    if (!output_pipe->file_writer)
        bytes_send(output_pipe->output->stream, output_pipe->rank, output_pipe->is_error, data,
                   size);
    else if (output_pipe->output->plan->setup->label)
        labelled_write(output_pipe, data, size);
    else
        file_writer_write(output_pipe->file_writer, data, size);
}

static void output_pipe_close(struct output_pipe *output_pipe)
{
    watch_cancel(&output_pipe->watch);
    fd_close(&output_pipe->fd);
    output_pipe_pass(output_pipe, output_pipe->rest->data, output_pipe->rest->len);
    g_byte_array_set_size(output_pipe->rest, 0);
    if (output_pipe->mid_line)
        output_pipe_pass(output_pipe, "\n", 1);
}

/* Returns how much it found. A terminal's end is an error, and a pipe's is not. */
static size_t output_pipe_read(struct output_pipe *output_pipe)
{
    static uint8_t block[STREAM_OUTPUT_BYTES];
    size_t kept = output_pipe->rest->len;
    ssize_t size = read(output_pipe->fd, block + kept, sizeof(block) - kept);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        output_pipe_close(output_pipe);
    if (size <= 0)
        return 0;
    size_t total = kept + (size_t)size;
    const uint8_t *newline =
        output_pipe->whole_lines ? memrchr(block + kept, '\n', (size_t)size) : NULL;
    if (output_pipe->whole_lines && !newline && total < sizeof(block)) {
        g_byte_array_append(output_pipe->rest, block + kept, (guint)size);
        return (size_t)size;
    }
    if (kept)
        memcpy(block, output_pipe->rest->data, kept);
    size_t whole = newline ? (size_t)(newline + 1 - block) : total;
    g_byte_array_append(g_byte_array_set_size(output_pipe->rest, 0), block + whole,
                        (guint)(total - whole));
    output_pipe_pass(output_pipe, block, whole);
    return (size_t)size;
}

static void output_pipe_serve(void *context)
{
    struct output_pipe *output_pipe = context;
    struct output *output = output_pipe->output;
    if (output_pipe->file_writer ? !file_writer_has_room(output_pipe->file_writer)
                                 : !stream_has_room(output->stream)) {
        g_queue_push_tail(&output->waiting, output_pipe);
        return;
    }
    output_pipe_read(output_pipe);
    if (output_pipe->fd >= 0)
        watch_input(&output_pipe->watch, output_pipe->fd, NEVER);
}

void output_resume(struct output *output)
{
    for (struct output_pipe *output_pipe; (output_pipe = g_queue_pop_head(&output->waiting));)
        if (output_pipe->fd >= 0)
            watch_soon(&output_pipe->watch);
}

struct output_pipe *output_pipe_add(struct output *output, uint32_t rank, enum job_stream stream,
                                    int fd)
{
    const struct step_plan *plan = output->plan;
    struct output_pipe *output_pipe = g_new(struct output_pipe, 1);
    *output_pipe = (struct output_pipe){
        .output = output,
        .rank = rank,
        .is_error = stream == STREAM_ERROR,
        .whole_lines = !plan->setup->unbuffered && !step_plan_has_terminal(plan, rank),
        .fd = fd,
        .rest = g_byte_array_new(),
        .watch = { output_pipe_serve, output_pipe },
    };
    if (step_plan_stream_mode(plan, stream, rank) == TASK_STREAM__MODE__FILE) {
        g_autofree char *path = step_plan_stream_path(plan, stream, rank);
        output_pipe->file_writer = g_hash_table_lookup(output->file_writers, path);
    }
    g_ptr_array_add(output->output_pipes, output_pipe);
    watch_input(&output_pipe->watch, fd, NEVER);
    return output_pipe;
}

void output_pipe_flush(struct output_pipe *output_pipe)
{
    for (size_t total = 0, size = 1;
         output_pipe && output_pipe->fd >= 0 && size && total < CATCH_UP_BYTES; total += size)
        size = output_pipe_read(output_pipe);
}

static void file_writer_changed(void *context, bool in_state)
{
    struct output *output = context;
    output_resume(output);
    if (in_state)
        output->changed(output->context);
}

/* Tasks that shared a file would truncate each other's output and mix their lines. */
static bool stream_needs_file_writers(const struct step_plan *plan, enum job_stream stream)
{
    if (plan->task_count == 0 ||
        step_plan_stream_mode(plan, stream, plan->ranks[plan->task_count - 1]) !=
            TASK_STREAM__MODE__FILE)
        return false;
    if (plan->setup->label || plan->setup->unbuffered)
        return true;
    g_autofree char *first = step_plan_stream_path(plan, stream, plan->ranks[0]);
    g_autofree char *last = step_plan_stream_path(plan, stream, plan->ranks[plan->task_count - 1]);
    return plan->task_count > 1 && strcmp(first, last) == 0;
}

static bool file_writers_start(struct output *output, enum job_stream stream, GError **error)
{
    const struct step_plan *plan = output->plan;
    output->uses_writers[stream] = stream_needs_file_writers(plan, stream);
    for (uint32_t i = 0; output->uses_writers[stream] && i < plan->task_count; i++) {
        g_autofree char *path = step_plan_stream_path(plan, stream, plan->ranks[i]);
        if (g_hash_table_contains(output->file_writers, path))
            continue;
        struct file_writer *file_writer =
            file_writer_start(plan, path, file_writer_changed, output, error);
        if (!file_writer)
            return false;
        g_hash_table_insert(output->file_writers, g_steal_pointer(&path), file_writer);
    }
    return true;
}

bool output_files_open(struct output *output, GError **error)
{
    return file_writers_start(output, STREAM_OUTPUT, error) &&
           file_writers_start(output, STREAM_ERROR, error);
}

void output_files_abandon(struct output *output)
{
    g_hash_table_remove_all(output->file_writers);
}

bool output_uses_writers(const struct output *output, enum job_stream stream)
{
    return output->uses_writers[stream];
}

static bool file_writers_have_reached(const struct output *output, enum file_writer_state state)
{
    g_autoptr(GList) file_writers = g_hash_table_get_values(output->file_writers);
    for (const GList *link = file_writers; link; link = link->next)
        if (file_writer_state(link->data) < state)
            return false;
    return true;
}

char *output_pending_action(const struct output *output)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, output->file_writers);
    for (void *path, *file_writer; g_hash_table_iter_next(&iterator, &path, &file_writer);) {
        if (file_writer_state(file_writer) != FILE_WRITER_OPENING)
            continue;
        GString *action = g_string_new("open the output file ");
        text_append_safe(action, path);
        return g_string_free(action, false);
    }
    return NULL;
}

bool output_is_ready(const struct output *output)
{
    return file_writers_have_reached(output, FILE_WRITER_WRITING);
}

bool output_is_written(const struct output *output)
{
    return file_writers_have_reached(output, FILE_WRITER_GONE);
}

const GError *output_failure(const struct output *output)
{
    g_autoptr(GList) file_writers = g_hash_table_get_values(output->file_writers);
    for (const GList *link = file_writers; link; link = link->next)
        if (file_writer_failure(link->data))
            return file_writer_failure(link->data);
    return NULL;
}

void output_finish(struct output *output)
{
    for (guint i = 0; i < output->output_pipes->len; i++) {
        output_pipe_flush(output->output_pipes->pdata[i]);
        output_pipe_close(output->output_pipes->pdata[i]);
    }
    g_autoptr(GList) file_writers = g_hash_table_get_values(output->file_writers);
    for (const GList *link = file_writers; link; link = link->next)
        file_writer_finish(link->data);
}
