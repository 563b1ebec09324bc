#include "cli/task_output.h"

#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/writer.h"

enum destination { TO_OUTPUT, TO_ERROR, TO_OWN_ERROR, DESTINATIONS };

/* One file or terminal, which several destinations may lead to. */
struct sink {
    struct writer *writer;
    struct stat file;
    bool in_line; /* The last labelled line has not ended. It is this task's: */
    uint32_t task;
};

struct task_output {
    struct sink sinks[DESTINATIONS];
    size_t sink_count;
    struct sink *sink_of[DESTINATIONS];
    int label_width;
    GString *labelled;
    int wake_fd;
    bool raw;
};

static struct sink *sink_get(struct task_output *output, int fd)
{
    struct stat file = { 0 };
    fstat(fd, &file);
    for (struct sink *sink = output->sinks; sink < output->sinks + output->sink_count; sink++)
        if (sink->file.st_dev == file.st_dev && sink->file.st_ino == file.st_ino)
            return sink;
    output->sinks[output->sink_count] = (struct sink){ writer_new(fd, output->wake_fd), file };
    return &output->sinks[output->sink_count++];
}

struct task_output *task_output_new(int output_fd, int error_fd, uint32_t labelled_tasks,
                                    GError **error)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        fault_set_errno(error, "cannot make an eventfd");
        return NULL;
    }
    struct task_output *output = g_new(struct task_output, 1);
    *output = (struct task_output){
        .label_width = labelled_tasks ? g_snprintf(NULL, 0, "%u", labelled_tasks - 1) : 0,
        .labelled = g_string_new(NULL),
        .wake_fd = wake_fd,
    };
    output->sink_of[TO_OUTPUT] = sink_get(output, output_fd);
    output->sink_of[TO_ERROR] = sink_get(output, error_fd);
    output->sink_of[TO_OWN_ERROR] = sink_get(output, STDERR_FILENO);
    return output;
}

static void line_end(struct sink *sink)
{
    if (sink->in_line)
        writer_append(sink->writer, "\n", 1);
    sink->in_line = false;
}

static int failure_take(struct task_output *output)
{
    int failure = 0;
    for (size_t i = 0; i < output->sink_count; i++)
        failure = writer_failure_take(output->sinks[i].writer) ?: failure;
    return failure;
}

int task_output_finish(struct task_output *output)
{
    for (size_t i = 0; i < output->sink_count; i++) {
        line_end(&output->sinks[i]);
        writer_drain(output->sinks[i].writer);
    }
    return failure_take(output);
}

void task_output_free(struct task_output *output)
{
    if (!output)
        return;
    task_output_finish(output);
    for (size_t i = 0; i < output->sink_count; i++)
        writer_free(output->sinks[i].writer);
    g_string_free(output->labelled, true);
    fd_close(&output->wake_fd);
    g_free(output);
}

static void labelled_write(struct task_output *output, struct sink *sink, const Output *printed)
{
    if (sink->task != printed->task)
        line_end(sink);
    sink->task = printed->task;
    char label[sizeof("4294967295: ")];
    int label_size = g_snprintf(label, sizeof(label), "%*u: ", output->label_width, printed->task);

    GString *text = g_string_truncate(output->labelled, 0);
    const char *next = (const char *)printed->data.data;
    for (size_t left = printed->data.len, size; left > 0; left -= size, next += size) {
        const char *newline = memchr(next, '\n', left);
        size = newline ? (size_t)(newline - next) + 1 : left;
        if (!sink->in_line)
            text_append_bytes(text, label, (size_t)label_size);
        text_append_bytes(text, next, size);
        sink->in_line = !newline;
    }
    writer_append(sink->writer, text->str, text->len);
}

void task_output_write(struct task_output *output, const Output *printed)
{
    struct sink *sink = output->sink_of[printed->is_error ? TO_ERROR : TO_OUTPUT];
    if (output->label_width)
        labelled_write(output, sink, printed);
    else
        writer_append(sink->writer, printed->data.data, printed->data.len);
}

void task_output_say(struct task_output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_safe(line, text);
    g_string_append(line, output->raw ? "\r\n" : "\n");
    line_end(output->sink_of[TO_OWN_ERROR]);
    writer_append(output->sink_of[TO_OWN_ERROR]->writer, line->str, line->len);
}

void task_output_raw_set(struct task_output *output, bool raw)
{
    output->raw = raw;
}

bool task_output_is_full(struct task_output *output)
{
    for (size_t i = 0; i < output->sink_count; i++)
        if (writer_is_full(output->sinks[i].writer))
            return true;
    return false;
}

void task_output_prepare(struct task_output *output, struct pollfd *entry)
{
    *entry = (struct pollfd){ .fd = output->wake_fd, .events = POLLIN };
}

int task_output_advance(struct task_output *output, const struct pollfd *entry)
{
    eventfd_t count;
    return entry->revents && eventfd_read(output->wake_fd, &count) == 0 ? failure_take(output) : 0;
}
