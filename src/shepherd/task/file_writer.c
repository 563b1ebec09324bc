#include "shepherd/task/file_writer.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/text.h"
#include "node/launch.h"
#include "process/loop.h"
#include "shepherd/task/pipe.h"

struct file_writer {
    enum file_writer_state state;
    file_writer_callback *changed;
    void *context;
    char *path;
    struct launch *launch;
    struct watch process;
    struct watch ready; /* For the launch's outcome, and then for room in the pipe. */
    int pipe;
    GByteArray *unsent;
    size_t sent; /* Of those. */
    bool finishing;
    GError *failure;
};

void file_writer_free(void *element)
{
    struct file_writer *file_writer = element;
    if (watch_child_lives(&file_writer->process))
        kill(file_writer->process.child, SIGKILL);
    watch_cancel(&file_writer->process);
    watch_cancel(&file_writer->ready);
    launch_free(file_writer->launch);
    fd_close(&file_writer->pipe);
    g_byte_array_unref(file_writer->unsent);
    g_clear_error(&file_writer->failure);
    g_free(file_writer->path);
    g_free(file_writer);
}

static void unsent_flush(struct file_writer *file_writer)
{
    while (file_writer->pipe >= 0 && file_writer->sent < file_writer->unsent->len) {
        ssize_t size = write(file_writer->pipe, file_writer->unsent->data + file_writer->sent,
                             file_writer->unsent->len - file_writer->sent);
        if (size > 0) {
            file_writer->sent += (size_t)size;
        } else if (errno == EAGAIN) {
            watch_output(&file_writer->ready, file_writer->pipe, NEVER);
            return;
        } else {
            fd_close(&file_writer->pipe);
        }
    }
    g_byte_array_set_size(file_writer->unsent, 0);
    file_writer->sent = 0;
    if (file_writer->finishing)
        fd_close(&file_writer->pipe);
}

static void pipe_emptied(void *context)
{
    struct file_writer *file_writer = context;
    unsent_flush(file_writer);
    if (file_writer_has_room(file_writer))
        file_writer->changed(file_writer->context, false);
}

static void file_opened(void *context)
{
    struct file_writer *file_writer = context;
    /* If it has failed, its end follows. */
    if (launch_outcome(file_writer->launch, NULL) != LAUNCH_DONE)
        return;
    file_writer->state = FILE_WRITER_WRITING;
    file_writer->ready.wake = pipe_emptied;
    file_writer->changed(file_writer->context, true);
}

static void file_writer_reaped(void *context)
{
    struct file_writer *file_writer = context;
    int status = file_writer->process.wait_status;
    if (launch_outcome(file_writer->launch, &file_writer->failure) == LAUNCH_DONE && status != 0) {
        g_autoptr(GString) path = g_string_new(NULL);
        text_append_safe(path, file_writer->path);
        fault_set(
            &file_writer->failure, FAULT__CODE__SYSTEM, "cannot write all of %s: %s", path->str,
            WIFEXITED(status) ? g_strerror(WEXITSTATUS(status)) : g_strsignal(WTERMSIG(status)));
    }
    file_writer->state = FILE_WRITER_GONE;
    watch_cancel(&file_writer->ready);
    fd_close(&file_writer->pipe);
    unsent_flush(file_writer);
    file_writer->changed(file_writer->context, true);
}

struct file_writer *file_writer_start(const struct step_plan *plan, const char *path,
                                      file_writer_callback *changed, void *context, GError **error)
{
    const struct allocation *allocation = plan->allocation;
    struct task_pipe pipe;
    if (!task_pipe_open(&pipe, allocation->assignment->user, true, error))
        return NULL;
    AUTO_FD int theirs = pipe.theirs;
    struct file_writer *file_writer = g_new(struct file_writer, 1);
    *file_writer = (struct file_writer){
        .changed = changed,
        .context = context,
        .path = g_strdup(path),
        .process = { file_writer_reaped, file_writer },
        .ready = { file_opened, file_writer },
        .pipe = pipe.ours,
        .unsent = g_byte_array_new(),
    };
    char *environment[] = { NULL };
    const struct launch_plan launch = {
        .cgroup = allocation->cgroup,
        .user = allocation->assignment->user,
        .invocation = plan->invocation,
        .work_dir = "/",
        .streams = { { .fd = theirs }, { .path = file_writer->path }, { .path = "/dev/null" } },
        .append = allocation_appends(allocation, plan->setup->open_mode),
        .environment = environment,
    };
    file_writer->launch = launch_start(&launch, error);
    if (!file_writer->launch) {
        file_writer_free(file_writer);
        return NULL;
    }
    watch_child(&file_writer->process, launch_pid(file_writer->launch));
    watch_input(&file_writer->ready, launch_fd(file_writer->launch), NEVER);
    return file_writer;
}

void file_writer_write(struct file_writer *file_writer, const void *data, size_t size)
{
    bool idle = file_writer_has_room(file_writer);
    g_byte_array_append(file_writer->unsent, data, (guint)size);
    if (idle)
        unsent_flush(file_writer);
}

bool file_writer_has_room(const struct file_writer *file_writer)
{
    return file_writer->unsent->len == 0;
}

void file_writer_finish(struct file_writer *file_writer)
{
    file_writer->finishing = true;
    if (file_writer_has_room(file_writer))
        fd_close(&file_writer->pipe);
}

enum file_writer_state file_writer_state(const struct file_writer *file_writer)
{
    return file_writer->state;
}

const GError *file_writer_failure(const struct file_writer *file_writer)
{
    return file_writer->failure;
}
