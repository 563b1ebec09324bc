#include "shepherd/task_output.h"

#include <string.h>

#include "model/fd.h"
#include "model/text.h"
#include "shepherd/loop.h"
#include "shepherd/scribe.h"

/* The most that a user can make a pipe hold. Any more is being written as it is read. */
#define CATCH_UP_BYTES (1U << 20)

struct outlet {
    struct output *output;
    uint32_t rank;
    bool is_error;
    bool whole_lines;
    bool mid_line; /* What was last passed on did not end its line. */
    int fd;
    struct scribe *scribe; /* NULL if it leads to srun. */
    GByteArray *rest;      /* The beginning of a line. */
    struct watch watch;
};

struct output {
    const struct step_plan *plan;
    struct stream *stream;
    void (*changed)(void *context);
    void *context;
    bool scribed[STREAM_ERROR + 1];
    GHashTable *scribes; /* By path. */
    GPtrArray *outlets;
    GQueue waiting; /* Outlets that found no room, in their turn. */
};

static void outlet_free(void *element)
{
    struct outlet *outlet = element;
    watch_cancel(&outlet->watch);
    fd_close(&outlet->fd);
    g_byte_array_unref(outlet->rest);
    g_free(outlet);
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
        .scribes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, scribe_free),
        .outlets = g_ptr_array_new_with_free_func(outlet_free),
    };
    return output;
}

void output_free(struct output *output)
{
    g_queue_clear(&output->waiting);
    g_ptr_array_unref(output->outlets);
    g_hash_table_unref(output->scribes);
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

static void labelled_write(struct outlet *outlet, const char *data, size_t size)
{
    char label[sizeof("4294967295: ")];
    int width =
        g_snprintf(label, sizeof(label), "%u", outlet->output->plan->layout->task_count - 1);
    g_snprintf(label, sizeof(label), "%*u: ", width, outlet->rank);
    g_autoptr(GString) text = g_string_sized_new(2 * size);
    for (const char *end = data + size, *next; data < end; data = next) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        next = newline ? newline + 1 : end;
        g_string_append_len(g_string_append(text, outlet->mid_line ? "" : label), data,
                            next - data);
        outlet->mid_line = !newline;
    }
    scribe_write(outlet->scribe, text->str, text->len);
}

static void outlet_pass(struct outlet *outlet, const void *data, size_t size)
{
    if (size == 0)
        return;
    if (!outlet->scribe)
        bytes_send(outlet->output->stream, outlet->rank, outlet->is_error, data, size);
    else if (outlet->output->plan->setup->label)
        labelled_write(outlet, data, size);
    else
        scribe_write(outlet->scribe, data, size);
}

static void outlet_close(struct outlet *outlet)
{
    watch_cancel(&outlet->watch);
    fd_close(&outlet->fd);
    outlet_pass(outlet, outlet->rest->data, outlet->rest->len);
    g_byte_array_set_size(outlet->rest, 0);
    if (outlet->mid_line)
        outlet_pass(outlet, "\n", 1);
}

/* Returns how much it found. A terminal's end is an error, and a pipe's is not. */
static size_t outlet_read(struct outlet *outlet)
{
    static uint8_t block[STREAM_OUTPUT_BYTES];
    size_t kept = outlet->rest->len;
    ssize_t size = read(outlet->fd, block + kept, sizeof(block) - kept);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        outlet_close(outlet);
    if (size <= 0)
        return 0;
    size_t total = kept + (size_t)size;
    const uint8_t *newline = outlet->whole_lines ? memrchr(block + kept, '\n', (size_t)size) : NULL;
    if (outlet->whole_lines && !newline && total < sizeof(block)) {
        g_byte_array_append(outlet->rest, block + kept, (guint)size);
        return (size_t)size;
    }
    if (kept)
        memcpy(block, outlet->rest->data, kept);
    size_t whole = newline ? (size_t)(newline + 1 - block) : total;
    g_byte_array_append(g_byte_array_set_size(outlet->rest, 0), block + whole,
                        (guint)(total - whole));
    outlet_pass(outlet, block, whole);
    return (size_t)size;
}

static void outlet_serve(void *context)
{
    struct outlet *outlet = context;
    struct output *output = outlet->output;
    if (outlet->scribe ? !scribe_has_room(outlet->scribe) : !stream_has_room(output->stream)) {
        g_queue_push_tail(&output->waiting, outlet);
        return;
    }
    outlet_read(outlet);
    if (outlet->fd >= 0)
        watch_input(&outlet->watch, outlet->fd, NEVER);
}

void output_resume(struct output *output)
{
    for (struct outlet *outlet; (outlet = g_queue_pop_head(&output->waiting));)
        if (outlet->fd >= 0)
            watch_soon(&outlet->watch);
}

struct outlet *outlet_add(struct output *output, uint32_t rank, enum job_stream stream, int fd)
{
    const struct step_plan *plan = output->plan;
    struct outlet *outlet = g_new(struct outlet, 1);
    *outlet = (struct outlet){
        .output = output,
        .rank = rank,
        .is_error = stream == STREAM_ERROR,
        .whole_lines = !plan->setup->unbuffered && !step_plan_has_terminal(plan, rank),
        .fd = fd,
        .rest = g_byte_array_new(),
        .watch = { outlet_serve, outlet },
    };
    if (step_plan_stream_mode(plan, stream, rank) == TASK_STREAM__MODE__FILE) {
        g_autofree char *path = step_plan_stream_path(plan, stream, rank);
        outlet->scribe = g_hash_table_lookup(output->scribes, path);
    }
    g_ptr_array_add(output->outlets, outlet);
    watch_input(&outlet->watch, fd, NEVER);
    return outlet;
}

void outlet_catch_up(struct outlet *outlet)
{
    for (size_t total = 0, size = 1; outlet && outlet->fd >= 0 && size && total < CATCH_UP_BYTES;
         total += size)
        size = outlet_read(outlet);
}

static void scribe_changed(void *context, bool in_state)
{
    struct output *output = context;
    output_resume(output);
    if (in_state)
        output->changed(output->context);
}

/* Tasks that shared a file would truncate each other's output and mix their lines. */
static bool stream_needs_scribes(const struct step_plan *plan, enum job_stream stream)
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

static bool scribes_start(struct output *output, enum job_stream stream, GError **error)
{
    const struct step_plan *plan = output->plan;
    output->scribed[stream] = stream_needs_scribes(plan, stream);
    for (uint32_t i = 0; output->scribed[stream] && i < plan->task_count; i++) {
        g_autofree char *path = step_plan_stream_path(plan, stream, plan->ranks[i]);
        if (g_hash_table_contains(output->scribes, path))
            continue;
        struct scribe *scribe = scribe_start(plan, path, scribe_changed, output, error);
        if (!scribe)
            return false;
        g_hash_table_insert(output->scribes, g_steal_pointer(&path), scribe);
    }
    return true;
}

bool output_files_open(struct output *output, GError **error)
{
    return scribes_start(output, STREAM_OUTPUT, error) &&
           scribes_start(output, STREAM_ERROR, error);
}

void output_files_abandon(struct output *output)
{
    g_hash_table_remove_all(output->scribes);
}

bool output_is_scribed(const struct output *output, enum job_stream stream)
{
    return output->scribed[stream];
}

static bool scribes_have_reached(const struct output *output, enum scribe_state state)
{
    g_autoptr(GList) scribes = g_hash_table_get_values(output->scribes);
    for (const GList *link = scribes; link; link = link->next)
        if (scribe_state(link->data) < state)
            return false;
    return true;
}

char *output_pending_action(const struct output *output)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, output->scribes);
    for (void *path, *scribe; g_hash_table_iter_next(&iterator, &path, &scribe);) {
        if (scribe_state(scribe) != SCRIBE_OPENING)
            continue;
        GString *action = g_string_new("open the output file ");
        text_append_safe(action, path);
        return g_string_free(action, false);
    }
    return NULL;
}

bool output_is_ready(const struct output *output)
{
    return scribes_have_reached(output, SCRIBE_WRITING);
}

bool output_is_written(const struct output *output)
{
    return scribes_have_reached(output, SCRIBE_GONE);
}

const GError *output_failure(const struct output *output)
{
    g_autoptr(GList) scribes = g_hash_table_get_values(output->scribes);
    for (const GList *link = scribes; link; link = link->next)
        if (scribe_failure(link->data))
            return scribe_failure(link->data);
    return NULL;
}

void output_finish(struct output *output)
{
    for (guint i = 0; i < output->outlets->len; i++) {
        outlet_catch_up(output->outlets->pdata[i]);
        outlet_close(output->outlets->pdata[i]);
    }
    g_autoptr(GList) scribes = g_hash_table_get_values(output->scribes);
    for (const GList *link = scribes; link; link = link->next)
        scribe_finish(link->data);
}
