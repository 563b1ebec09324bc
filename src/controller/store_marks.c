#include "controller/store_marks.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "model/store_mark.h"

#define MARK_FILE "store.mark"

struct mark_file {
    char *path;
    int fd;
};

struct mark_files {
    size_t count;
    struct mark_file all[];
};

struct mark_files *mark_files_open(const char *const *dirs)
{
    size_t count = g_strv_length((char **)dirs);
    struct mark_files *files = g_malloc(sizeof(*files) + count * sizeof(*files->all));
    for (files->count = 0; files->count < count; files->count++) {
        struct mark_file *file = &files->all[files->count];
        file->path = g_build_filename(dirs[files->count], MARK_FILE, NULL);
        file->fd = open(file->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    }
    return files;
}

bool mark_files_read(const struct mark_files *files, mark_visitor *visit, void *context)
{
    bool all_hold_one = true;
    for (const struct mark_file *file = files->all; file < files->all + files->count; file++) {
        char text[STORE_MARK_TEXT_SIZE] = "";
        StoreMark mark = STORE_MARK__INIT;
        if (pread(file->fd, text, sizeof(text) - 1, 0) > 0 && store_mark_parse(text, &mark))
            visit(context, &mark, file->path);
        else
            all_hold_one = false;
    }
    return all_hold_one;
}

void mark_files_write(const struct mark_files *files, const StoreMark *mark)
{
    char text[STORE_MARK_TEXT_SIZE];
    store_mark_format(text, mark);
    for (size_t i = 0; i < files->count; i++)
        if (pwrite(files->all[i].fd, text, strlen(text), 0) < 0)
            g_debug("cannot write %s: %s", files->all[i].path, g_strerror(errno));
}
