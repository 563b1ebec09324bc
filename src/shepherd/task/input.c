#include "shepherd/task/input.h"

#include <termios.h>

#include "base/fd.h"
#include "process/loop.h"
#include "proto/message.h"
#include "shepherd/task/pipe.h"

struct input_pipe {
    struct input *input;
    int fd;
    size_t written;     /* Of the current piece. */
    struct watch watch; /* Set while it holds that piece up. */
};

struct input {
    struct stream *stream;
    GPtrArray *input_pipes;
    struct input_pipe *terminal;
    WindowSize *early_window; /* One that came before the terminal. */
    bool begun;
    size_t behind; /* How many input pipes hold the current piece up. */
};

static void input_pipe_free(void *element)
{
    struct input_pipe *input_pipe = element;
    watch_cancel(&input_pipe->watch);
    fd_close(&input_pipe->fd);
    g_free(input_pipe);
}

struct input *input_new(struct stream *stream)
{
    struct input *input = g_new(struct input, 1);
    *input = (struct input){ .stream = stream,
                             .input_pipes = g_ptr_array_new_with_free_func(input_pipe_free) };
    return input;
}

void input_free(struct input *input)
{
    g_ptr_array_unref(input->input_pipes);
    message_free(input->early_window);
    g_free(input);
}

/* A terminal cannot be half-closed, so it is sent its EOF character instead. */
static void input_pipe_end(struct input_pipe *input_pipe)
{
    struct termios modes;
    if (input_pipe != input_pipe->input->terminal) {
        fd_close(&input_pipe->fd);
    } else if (tcgetattr(input_pipe->fd, &modes) == 0) {
        G_GNUC_UNUSED ssize_t sent = write(input_pipe->fd, &modes.c_cc[VEOF], 1);
    }
}

/* Returns whether it is done with the piece. */
static bool input_pipe_write(struct input_pipe *input_pipe, const ProtobufCBinaryData *piece)
{
    if (input_pipe->fd >= 0 && piece->len == 0)
        input_pipe_end(input_pipe);
    while (input_pipe->fd >= 0 && input_pipe->written < piece->len) {
        ssize_t size = write(input_pipe->fd, piece->data + input_pipe->written,
                             piece->len - input_pipe->written);
        if (size > 0) {
            input_pipe->written += (size_t)size;
        } else if (errno == EAGAIN) {
            watch_output(&input_pipe->watch, input_pipe->fd, NEVER);
            return false;
        } else {
            fd_close(&input_pipe->fd);
        }
    }
    input_pipe->written = 0;
    return true;
}

void input_pass(struct input *input)
{
    const ProtobufCBinaryData *piece;
    while (input->begun && input->behind == 0 && (piece = stream_input_peek(input->stream))) {
        for (guint i = 0; i < input->input_pipes->len; i++)
            input->behind += !input_pipe_write(input->input_pipes->pdata[i], piece);
        if (input->behind == 0)
            stream_input_consume(input->stream);
    }
}

static void input_pipe_continue(void *context)
{
    struct input_pipe *input_pipe = context;
    struct input *input = input_pipe->input;
    const ProtobufCBinaryData *piece = stream_input_peek(input->stream);
    if (!input_pipe_write(input_pipe, piece) || --input->behind > 0)
        return;
    stream_input_consume(input->stream);
    input_pass(input);
}

struct input_pipe *input_pipe_add(struct input *input, int fd, bool is_terminal)
{
    struct input_pipe *input_pipe = g_new(struct input_pipe, 1);
    *input_pipe = (struct input_pipe){ .input = input,
                                       .fd = fd,
                                       .watch = { input_pipe_continue, input_pipe } };
    g_ptr_array_add(input->input_pipes, input_pipe);
    if (is_terminal)
        input->terminal = input_pipe;
    if (is_terminal && input->early_window)
        task_terminal_resize(fd, input->early_window);
    return input_pipe;
}

void input_pipe_close(struct input_pipe *input_pipe)
{
    if (!input_pipe)
        return;
    if (watch_is_set(&input_pipe->watch))
        watch_soon(&input_pipe->watch);
    fd_close(&input_pipe->fd);
}

void input_begin(struct input *input)
{
    input->begun = true;
    input_pass(input);
}

void input_window_set(struct input *input, const WindowSize *size)
{
    if (input->terminal && input->terminal->fd >= 0) {
        task_terminal_resize(input->terminal->fd, size);
    } else if (!input->begun) {
        message_free(input->early_window);
        input->early_window = message_copy(size);
    }
}
