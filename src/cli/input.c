#include "cli/input.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "cli/impersonation.h"
#include "cli/tool.h"

enum { FIRST_READ_BYTES = 4000 };

GString *input_read(int fd, const char *name, size_t limit, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (text->len <= limit) {
        size_t used = text->len;
        g_string_set_size(text, MIN(2 * used + FIRST_READ_BYTES, limit + 1));
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, text->str + used, text->len - used));
        if (count < 0) {
            fault_set_errno(error, "cannot read %s", name);
            return NULL;
        }
        g_string_truncate(text, used + (size_t)count);
        if (count == 0)
            return g_steal_pointer(&text);
    }
    fault_set(error, FAULT__CODE__TOO_LARGE, "%s is over the limit of %zu MiB", name, limit >> 20);
    return NULL;
}

GString *input_inherited_read(int fd, const char *name, size_t limit, GError **error)
{
    if (!user_is_switched())
        return input_read(fd, name, limit, error);
    fault_set(error, FAULT__CODE__BAD_INPUT,
              "with --uid, a script may not name a descriptor, as \"%s\" is", name);
    return NULL;
}

GString *input_file_read(const char *path, size_t limit, GError **error)
{
    /* Linux cannot open this path where it is a socket, or a pipe that another user made. */
    if (strcmp(path, "/dev/stdin") == 0)
        return input_inherited_read(STDIN_FILENO, path, limit, error);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return input_read(fd, path, limit, error);
    fault_set_errno(error, "Unable to open file %s", path);
    return NULL;
}

char *host_file_read(const char *path, GError **error)
{
    g_autoptr(GString) text = input_file_read(path, MAX_SCRIPT_BYTES, error);
    if (!text)
        return NULL;
    text_normalise(text);
    GString *hosts = g_string_new(NULL);
    for (char *rest = text->str, *line; (line = strsep(&rest, "\n"));) {
        *strchrnul(line, '#') = '\0';
        if (*g_strstrip(line))
            g_string_append(g_string_append(hosts, hosts->len ? "," : ""), line);
    }
    if (!hosts->len)
        fault_set(error, FAULT__CODE__BAD_INPUT, "%s names no hosts", path);
    return g_string_free(hosts, !hosts->len);
}

char *input_command_read(void)
{
    g_autofree char *line = NULL;
    for (size_t size = 0;;) {
        if (isatty(STDIN_FILENO))
            printf("%s: ", tool_name());
        fflush(stdout);
        if (getline(&line, &size, stdin) < 0)
            return NULL;
        if (*g_strstrip(line) && *line != '#')
            return g_steal_pointer(&line);
    }
}
