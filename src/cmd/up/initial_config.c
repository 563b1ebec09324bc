#include "cmd/up/initial_config.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/fault.h"
#include "base/fd.h"
#include "ipc/local.h"
#include "node/topology.h"
#include "proto/message.h"

enum { PROBE_SECONDS = 30, SYSTEM_MEMORY_PERCENT = 10 };

static void site_lines_append(GString *text, const char *host)
{
    g_string_append_printf(text,
                           "ClusterName=cluster\n"
                           "SlurmctldHost=%s\n"
                           "#SlurmctldPort=6817\n"
                           "#StateSaveLocation=/var/lib/drover\n",
                           host);
}

static void site_nodes_append(GString *text, const char *host, const Hardware *size)
{
    g_string_append_printf(text,
                           "# A node with less than its line says is drained. A line with no "
                           "figures takes the node's own.\n"
                           "#NodeName=node[01-16] Features=fast\n"
                           "NodeName=%s Sockets=%u CoresPerSocket=%u ThreadsPerCore=%u "
                           "RealMemory=%" PRIu64 "\n",
                           host, size->sockets, size->cores_per_socket, size->threads_per_core,
                           size->memory_mib);
}

static GString *text_make(enum initial_config_kind kind, const Hardware *size)
{
    const char *full_name = g_get_host_name();
    g_autofree char *host = g_strndup(full_name, strcspn(full_name, "."));
    GString *text = g_string_new("# After a change, run `scontrol reconfigure`. `drover "
                                 "compatibility` lists the keys.\n");
    if (kind == INITIAL_CONFIG_SITE)
        site_lines_append(text, host);
    else
        g_string_append(text, "ClusterName=local\n");

    uint64_t for_jobs = size->memory_mib * (100 - SYSTEM_MEMORY_PERCENT) / 100;
    g_string_append_printf(text,
                           "\n# Jobs are given cores and memory, and are confined to them.\n"
                           "SelectTypeParameters=CR_Core_Memory\n"
                           "# In MiB, for a job that does not say how much it needs.\n"
                           "DefMemPerCPU=%" PRIu64 "\n\n",
                           MAX(for_jobs / MAX(size->cpus, 1), 1));
    if (kind == INITIAL_CONFIG_SITE)
        site_nodes_append(text, host, size);
    else
        g_string_append_printf(
            text, "# With no figures, a node takes this machine's own.\nNodeName=%s\n", host);
    return g_string_append(text, "\nPartitionName=main Nodes=ALL Default=YES MaxTime=UNLIMITED\n");
}

bool initial_config_write(const char *path, enum initial_config_kind kind, GError **error)
{
    g_autofree char *probe = local_program_path("drover-probe");
    AUTO_MESSAGE Topology *topology = topology_probe(probe, PROBE_SECONDS, error);
    if (!topology)
        return false;
    g_autoptr(GString) text = text_make(kind, topology->hardware);

    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return fault_set_errno(error, "cannot create %s", path);
    if (write(fd, text->str, text->len) == (ssize_t)text->len && fsync(fd) == 0)
        return true;
    fault_set_errno(error, "cannot write %s", path);
    unlink(path);
    return false;
}
