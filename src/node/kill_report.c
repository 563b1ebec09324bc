#include "node/kill_report.h"

#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/text.h"
#include "process/process_file.h"

enum { MAX_SURVIVORS_NAMED = 4, MAX_LOG_RECORD_BYTES = 8192, MAX_LOG_RECORDS = 1 << 20 };

/* The line ends as in "task_memcg=/a/job7.0/batch,task=dd,pid=7,uid=0". */
static char *victim_parse(const char *record, const char *path)
{
    const char *line = strchr(record, ';');
    if (!line || !g_str_has_prefix(line, ";oom-kill:"))
        return NULL;
    const char *group = strstr(line, ",task_memcg=");
    const char *name = group ? strstr(group, ",task=") : NULL;
    const char *pid = name ? g_strrstr(name, ",pid=") : NULL;
    const char *match = pid ? g_strstr_len(group, name - group, path) : NULL;
    if (!match || !strchr("/,", match[strlen(path)]))
        return NULL;
    name += strlen(",task=");
    /* The kernel has escaped whatever cannot be printed. */
    return g_strdup_printf("%.*s (pid %" G_GUINT64_FORMAT ")", (int)(pid - name), name,
                           g_ascii_strtoull(pid + strlen(",pid="), NULL, 10));
}

char *oom_victim_describe(const struct cgroup *cgroup)
{
    const char *path = cgroup_memory_path(cgroup);
    AUTO_FD int log = path ? open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    char *last = NULL;
    char record[MAX_LOG_RECORD_BYTES];
    for (int i = 0; log >= 0 && i < MAX_LOG_RECORDS; i++) {
        ssize_t size = read(log, record, sizeof(record) - 1);
        if (size < 0 && errno == EPIPE) /* The next record has been overwritten. */
            continue;
        if (size <= 0)
            break;
        record[size] = '\0';
        char *victim = victim_parse(record, path);
        if (victim) {
            g_free(last);
            last = victim;
        }
    }
    return last;
}

/* Its command line is left alone, since reading that waits for the process's memory. */
static void process_describe(GString *out, pid_t pid)
{
    static const char state_key[] = "\nState:\t";
    g_autofree char *name = process_file_read(pid, "comm", NULL);
    g_autofree char *status = process_file_read(pid, "status", NULL);
    g_autofree char *wchan = process_file_read(pid, "wchan", NULL);
    const char *state = status ? strstr(status, state_key) : NULL;
    text_append_safe(out, name ? g_strchomp(name) : "a process");
    g_string_append_printf(out, " (pid %d", (int)pid);
    if (state)
        g_string_append_printf(out, ", state %.1s", state + strlen(state_key));
    if (wchan && *wchan && strcmp(wchan, "0") != 0)
        g_string_append_printf(out, ", in %s", wchan);
    g_string_append_c(out, ')');
}

char *unkillable_describe(const struct cgroup *cgroup)
{
    g_autoptr(GArray) pids = cgroup_processes(cgroup);
    if (pids->len == 0)
        return NULL;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(pids->len, MAX_SURVIVORS_NAMED); i++)
        process_describe(g_string_append(text, i ? ", " : ""), g_array_index(pids, pid_t, i));
    if (pids->len > MAX_SURVIVORS_NAMED)
        g_string_append_printf(text, " and %u more", pids->len - MAX_SURVIVORS_NAMED);
    return g_string_free(text, FALSE);
}
