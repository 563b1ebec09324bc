#include "node/cgroup/dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/units.h"

#define DIR_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define MOVE_ROUNDS 20  /* Processes fork while they are being moved. */
#define REMOVE_TRIES 10 /* With doubling pauses from a millisecond. */

struct cgroup_dir cgroup_dir_open(const char *path, bool unified)
{
    struct cgroup_dir dir = { .path = g_strdup(path), .unified = unified };
    dir.fd = open(path, DIR_FLAGS);
    return dir;
}

struct cgroup_dir cgroup_dir_child(const struct cgroup_dir *parent, const char *name)
{
    struct cgroup_dir dir = {
        .path = g_strconcat(parent->path, "/", name, NULL),
        .unified = parent->unified,
    };
    dir.fd = openat(parent->fd, name, DIR_FLAGS);
    return dir;
}

void cgroup_dir_clear(struct cgroup_dir *dir)
{
    fd_close(&dir->fd);
    g_clear_pointer(&dir->path, g_free);
}

bool cgroup_dir_has(const struct cgroup_dir *dir, const char *file)
{
    return faccessat(dir->fd, file, F_OK, 0) == 0;
}

char *cgroup_dir_read(const struct cgroup_dir *dir, const char *file, GError **error)
{
    AUTO_FD int fd = openat(dir->fd, file, O_RDONLY | O_CLOEXEC);
    GString *text = g_string_new(NULL);
    char block[1024];
    ssize_t size = -1;
    while (fd >= 0 && (size = read(fd, block, sizeof(block))) > 0)
        g_string_append_len(text, block, size);
    if (size < 0 && error)
        fault_set_errno(error, "cannot read %s/%s", dir->path, file);
    return g_string_free(text, size < 0);
}

uint64_t cgroup_text_number(const char *text, const char *key)
{
    const char *at = text;
    if (key) {
        size_t length = strlen(key);
        while (at && (strncmp(at, key, length) != 0 || at[length] != ' ')) {
            at = strchr(at, '\n');
            at = at ? at + 1 : NULL;
        }
        at = at ? at + length + 1 : NULL;
    }
    uint64_t number;
    return at && digits_read(&at, &number) ? number : 0;
}

uint64_t cgroup_dir_number(const struct cgroup_dir *dir, const char *file, const char *key)
{
    g_autofree char *text = cgroup_dir_read(dir, file, NULL);
    return cgroup_text_number(text, key);
}

bool cgroup_dir_write(const struct cgroup_dir *dir, const char *file, const char *value,
                      GError **error)
{
    AUTO_FD int fd = openat(dir->fd, file, O_WRONLY | O_CLOEXEC);
    if (fd >= 0 && write(fd, value, strlen(value)) >= 0)
        return true;
    if (error)
        fault_set_errno(error, "cannot write \"%s\" to %s/%s", value, dir->path, file);
    return false;
}

bool cgroup_dir_write_number(const struct cgroup_dir *dir, const char *file, uint64_t value,
                             GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    count_format(text, value);
    return cgroup_dir_write(dir, file, text->str, error);
}

void cgroup_dir_list(const struct cgroup_dir *dir, GArray *pids)
{
    g_autofree char *text = cgroup_dir_read(dir, "cgroup.procs", NULL);
    uint64_t number;
    for (const char *at = text; at && digits_read(&at, &number); at += *at == '\n') {
        pid_t pid = (pid_t)number;
        g_array_append_val(pids, pid);
    }
}

bool cgroup_dir_migrate(const struct cgroup_dir *from, const struct cgroup_dir *to)
{
    for (int round = 0; round < MOVE_ROUNDS; round++) {
        g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
        cgroup_dir_list(from, pids);
        if (pids->len == 0)
            return true;
        for (guint i = 0; i < pids->len; i++)
            cgroup_dir_write_number(to, "cgroup.procs", g_array_index(pids, pid_t, i), NULL);
    }
    return false;
}

GPtrArray *cgroup_dir_children(const struct cgroup_dir *dir)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    struct stat status;
    /* Two links means no directory inside, which is the usual case. */
    if (fstat(dir->fd, &status) < 0 || status.st_nlink == 2)
        return names;
    DIR *stream = opendir(dir->path);
    if (!stream)
        return names;
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            g_ptr_array_add(names, g_strdup(entry->d_name));
    closedir(stream);
    return names;
}

void cgroup_dir_walk(const struct cgroup_dir *dir, cgroup_dir_visitor *visit, void *context)
{
    if (dir->fd < 0)
        return;
    g_autoptr(GPtrArray) names = cgroup_dir_children(dir);
    for (guint i = 0; i < names->len; i++) {
        g_auto(CgroupDir) child = cgroup_dir_child(dir, names->pdata[i]);
        cgroup_dir_walk(&child, visit, context);
    }
    visit(dir, context);
}

static void remove_or_list(const struct cgroup_dir *dir, void *pids)
{
    if (rmdir(dir->path) < 0)
        cgroup_dir_list(dir, pids);
}

bool cgroup_dir_remove(const struct cgroup_dir *parent, const char *name, GError **error)
{
    for (int tries = 0; parent->fd >= 0; tries++) {
        if (unlinkat(parent->fd, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
            break;
        if (errno != EBUSY || tries == REMOVE_TRIES)
            return fault_set_errno(error, "cannot remove %s/%s", parent->path, name);
        g_auto(CgroupDir) dir = cgroup_dir_child(parent, name);
        g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
        cgroup_dir_walk(&dir, remove_or_list, pids);
        if (pids->len > 0)
            return fault_set(error, FAULT__CODE__SYSTEM, "cannot remove %s: process %d is in it",
                             dir.path, g_array_index(pids, pid_t, 0));
        /* A process leaves the list as it starts to exit, and the cgroup only as it finishes. */
        if (tries > 0)
            g_usleep(500UL << tries);
    }
    return true;
}
