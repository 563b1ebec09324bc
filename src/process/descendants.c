#include "process/descendants.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "process/process_file.h"

/* The parent of a process that still has a thread running, or else 0. */
static pid_t living_parent(pid_t pid, pid_t *session)
{
    g_autofree char *text = process_file_read(pid, "stat", NULL);
    /* The name, in brackets, may itself hold brackets and spaces. */
    const char *rest = text ? strrchr(text, ')') : NULL;
    char state;
    int parent;
    int threads;
    if (!rest ||
        sscanf(rest, ") %c %d %*s %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %d",
               &state, &parent, session, &threads) != 4)
        return 0;
    return (state == 'Z' || state == 'X') && threads <= 1 ? 0 : parent;
}

/* Whether the process or one of its ancestors is among the roots. */
static bool descends_from(GHashTable *parents, void *pid, GHashTable *roots)
{
    /* The table was not read in one instant, so a reused pid could make a cycle. */
    for (guint steps = g_hash_table_size(parents); pid && steps > 0; steps--) {
        if (g_hash_table_contains(roots, pid))
            return true;
        pid = g_hash_table_lookup(parents, pid);
    }
    return false;
}

void descendants_list(GArray *pids, GHashTable *sessions)
{
    siginfo_t child;
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
        return; /* No child, so no need to read all of /proc. */

    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) children = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    pid_t self = getpid();
    uint64_t number;
    for (const char *name; proc && (name = g_dir_read_name(proc));) {
        pid_t session;
        pid_t parent = digits_read(&name, &number) ? living_parent((pid_t)number, &session) : 0;
        if (!parent)
            continue;
        void *key = GINT_TO_POINTER(number);
        g_hash_table_insert(parents, key, GINT_TO_POINTER(parent));
        if (parent == self)
            g_hash_table_add(children, key);
        if (!sessions || g_hash_table_contains(sessions, key) ||
            g_hash_table_contains(sessions, GINT_TO_POINTER(session)))
            g_hash_table_add(members, key);
    }

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, parents);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        pid_t pid = GPOINTER_TO_INT(key);
        if (descends_from(parents, key, children) && descends_from(parents, key, members))
            g_array_append_val(pids, pid);
    }
}
