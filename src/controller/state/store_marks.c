#include "controller/state/store_marks.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "model/store_mark.h"

#define MARK_FILE "store.mark"

struct mark_file {
    char *path;
    int fd;
};

struct store_marks {
    StoreMark stored;
    StoreMark in_flight; /* The writer's while a commit is in flight. */
    bool writes_files;
    size_t count;
    struct mark_file files[];
};

struct store_marks *store_marks_open(const char *const *dirs)
{
    size_t count = g_strv_length((char **)dirs);
    struct store_marks *marks = g_malloc(sizeof(*marks) + count * sizeof(*marks->files));
    marks->stored = (StoreMark)STORE_MARK__INIT;
    for (marks->count = 0; marks->count < count; marks->count++) {
        struct mark_file *file = &marks->files[marks->count];
        file->path = g_build_filename(dirs[marks->count], MARK_FILE, NULL);
        file->fd = open(file->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    }
    return marks;
}

const StoreMark *store_marks_latest(const struct store_marks *marks)
{
    return &marks->stored;
}

void store_marks_set(struct store_marks *marks, StoreMark stored)
{
    marks->stored = stored;
}

bool store_marks_files_read(const struct store_marks *marks, mark_visitor *visit, void *context)
{
    bool all_hold_one = true;
    for (const struct mark_file *file = marks->files; file < marks->files + marks->count; file++) {
        char text[STORE_MARK_TEXT_SIZE] = "";
        StoreMark mark = STORE_MARK__INIT;
        if (pread(file->fd, text, sizeof(text) - 1, 0) > 0 && store_mark_parse(text, &mark))
            visit(context, &mark, file->path);
        else
            all_hold_one = false;
    }
    return all_hold_one;
}

void store_marks_commit_begin(struct store_marks *marks, uint64_t last_job_id, bool writes_files)
{
    marks->in_flight = marks->stored;
    marks->in_flight.commits++;
    marks->in_flight.last_job_id = MAX(marks->stored.last_job_id, last_job_id);
    marks->writes_files = writes_files;
}

void store_marks_commit_stored(const struct store_marks *marks)
{
    char text[STORE_MARK_TEXT_SIZE];
    store_mark_format(text, &marks->in_flight);
    for (size_t i = 0; marks->writes_files && i < marks->count; i++)
        if (pwrite(marks->files[i].fd, text, strlen(text), 0) < 0)
            g_debug("cannot write %s: %s", marks->files[i].path, g_strerror(errno));
}

void store_marks_commit_end(struct store_marks *marks)
{
    marks->stored = marks->in_flight;
}
