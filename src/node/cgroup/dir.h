/* One cgroup's directory in one hierarchy, and its control files. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct cgroup_dir {
    int fd; /* -1 if the directory does not exist. */
    char *path;
    bool unified; /* cgroup v2 */
};
typedef struct cgroup_dir CgroupDir;

/* Either result is cleared by the caller, also when its fd is -1, which leaves errno set. */
struct cgroup_dir cgroup_dir_open(const char *path, bool unified);
struct cgroup_dir cgroup_dir_child(const struct cgroup_dir *parent, const char *name);
void cgroup_dir_clear(struct cgroup_dir *dir);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CgroupDir, cgroup_dir_clear)

bool cgroup_dir_has(const struct cgroup_dir *dir, const char *file);
char *cgroup_dir_read(const struct cgroup_dir *dir, const char *file,
                      GError **error); /* g_free() */

/* The number after `key` on a line, or with no key the file's only one. 0 if there is none. */
uint64_t cgroup_dir_number(const struct cgroup_dir *dir, const char *file, const char *key);
uint64_t cgroup_text_number(const char *text, const char *key); /* Accepts NULL text. */

/* These keep errno. With no GError, the first is async-signal-safe. */
bool cgroup_dir_write(const struct cgroup_dir *dir, const char *file, const char *value,
                      GError **error);
bool cgroup_dir_write_number(const struct cgroup_dir *dir, const char *file, uint64_t value,
                             GError **error);

/* Appends the directory's own processes. One in another pid namespace appears as 0. */
void cgroup_dir_list(const struct cgroup_dir *dir, GArray *pids);
bool cgroup_dir_migrate(const struct cgroup_dir *from,
                        const struct cgroup_dir *to); /* Moves them. */

GPtrArray *cgroup_dir_children(const struct cgroup_dir *dir); /* An array that owns the names. */

/* Visits every directory beneath this one, the deepest first, and then this one. */
typedef void cgroup_dir_visitor(const struct cgroup_dir *dir, void *context);
void cgroup_dir_walk(const struct cgroup_dir *dir, cgroup_dir_visitor *visit, void *context);

/* Removes a child and all beneath it. One that is already gone counts as removed. */
bool cgroup_dir_remove(const struct cgroup_dir *parent, const char *name, GError **error);
