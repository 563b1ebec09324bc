/* Reads what /proc says of a process. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <string.h>

/* NULL if the process has gone, or is not the caller's to see. `size` may be NULL. Caller frees. */
static inline char *process_file_read(int64_t pid, const char *name, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%" PRId64 "/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, size, NULL) ? text : NULL;
}

/* The number after a label such as "\nPPid:", or 0. Accepts NULL text. */
static inline uint64_t process_file_number(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : 0;
}
