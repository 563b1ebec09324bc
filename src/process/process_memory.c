#include "process/process_memory.h"

#include <unistd.h>

#include "process/process_file.h"

/* Once the main thread has exited, only the others show the memory. */
static char *living_thread_status(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
    for (const char *name; threads && (name = g_dir_read_name(threads));) {
        int64_t thread = g_ascii_strtoll(name, NULL, 10);
        if (thread != pid)
            return process_file_read(thread, "status", NULL);
    }
    return NULL;
}

static uint64_t status_bytes(const char *status, const char *label)
{
    return process_file_number(status, label) * 1024;
}

bool process_memory_read(pid_t pid, struct process_memory *memory)
{
    g_autofree char *status = process_file_read(pid, "status", NULL);
    if (status && !strstr(status, "\nVmHWM:")) {
        g_free(status);
        status = living_thread_status(pid);
    }
    *memory = (struct process_memory){
        .pid = pid,
        .parent = (pid_t)process_file_number(status, "\nPPid:"),
        .session = getsid(pid),
        .resident = { .anonymous = status_bytes(status, "\nRssAnon:"),
                      .shared = status_bytes(status, "\nRssShmem:"),
                      .files = status_bytes(status, "\nRssFile:") },
        .peak_bytes = status_bytes(status, "\nVmHWM:"),
    };
    return status && memory->session >= 0;
}
