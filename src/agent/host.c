#include "agent/host.h"

#include <glob.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "ipc/local.h"
#include "model/mpi_kind.h"
#include "process/probe.h"

NodeLoad host_load(void)
{
    struct sysinfo system;
    sysinfo(&system);
    NodeLoad load = NODE_LOAD__INIT;
    /* Slurm's CPULoad is the average over five minutes. */
    load.load_hundredths = (uint32_t)(system.loads[1] * 100 >> SI_LOAD_SHIFT);
    load.free_memory_mib = (uint64_t)system.freeram * system.mem_unit >> 20;
    load.time = g_get_real_time() / G_USEC_PER_SEC;
    load.uptime_seconds = (uint64_t)system.uptime;
    return load;
}

void host_describe(Registration *registration, struct arena *arena)
{
    struct sysinfo system;
    sysinfo(&system);
    registration->uptime_seconds = (uint64_t)system.uptime;

    struct utsname names;
    uname(&names);
    g_autofree char *kernel = g_strjoin(" ", names.sysname, names.release, names.version, NULL);
    registration->architecture = arena_strdup(arena, names.machine);
    registration->operating_system = arena_strdup(arena, kernel);

    registration->uid = geteuid();
    registration->single_user = registration->uid != 0;
}

char *host_short_name(void)
{
    const char *name = g_get_host_name();
    return g_strndup(name, strcspn(name, "."));
}

GPtrArray *host_mpi_kinds(uint32_t seconds)
{
    GPtrArray *names = g_ptr_array_new();
    for (const struct mpi_kind *kind = mpi_kinds; kind->name; kind++) {
        if (!kind->server)
            continue;
        g_autofree char *program = local_program_path(kind->server);
        g_autoptr(GByteArray) version = g_byte_array_new();
        g_autoptr(GError) error = NULL;
        if (probe_run((char *[]){ program, "--version", NULL }, seconds, version, &error))
            g_ptr_array_add(names, (char *)kind->name);
        else
            g_message("this node does not serve --mpi=%s: %s", kind->name, error->message);
    }
    return names;
}

uint64_t host_disk_mib(const char *path)
{
    struct statvfs disk;
    return statvfs(path, &disk) == 0 ? (uint64_t)disk.f_blocks * disk.f_frsize >> 20 : 0;
}

uint64_t host_memory_errors(const char *counter)
{
    g_autofree char *pattern = g_strconcat("/sys/devices/system/edac/mc/mc*/", counter, NULL);
    glob_t files;
    if (glob(pattern, GLOB_NOSORT, NULL, &files) != 0)
        return 0;
    uint64_t sum = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        g_autofree char *text = NULL;
        if (g_file_get_contents(files.gl_pathv[i], &text, NULL, NULL))
            sum += g_ascii_strtoull(text, NULL, 10);
    }
    globfree(&files);
    return sum;
}

char *host_trial_launch(const char *shepherd, const char *spool_dir, uint32_t seconds)
{
    g_autoptr(GByteArray) cause = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    if (probe_run((char *[]){ (char *)shepherd, "--trial", (char *)spool_dir, NULL }, seconds,
                  cause, &error))
        return NULL;
    return cause->len ? g_strndup((char *)cause->data, cause->len) : g_strdup(error->message);
}
