/* drover-pmix: hosts OpenPMIx's server for one step's ranks on one node. */
#include "base/hostlist.h"
#include "helpers/pmix/private.h"
#include "model/mpi_kind.h"
#include "proto/message.h"

static const struct mpi_host *host;

static pmix_status_t rank_joined(const pmix_proc_t *process, void *unused, pmix_op_cbfunc_t done,
                                 void *context)
{
    mpi_host_report(MPI_REPORT_OF(JOINED, .joined = process->rank));
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t rank_finalized(const pmix_proc_t *process, void *unused, pmix_op_cbfunc_t done,
                                    void *context)
{
    mpi_host_report(MPI_REPORT_OF(FINALIZED, .finalized = process->rank));
    return PMIX_OPERATION_SUCCEEDED;
}

/* The whole step ends, whichever ranks are named. */
static pmix_status_t rank_aborted(const pmix_proc_t *process, void *unused, int code,
                                  const char message[], pmix_proc_t targets[], size_t target_count,
                                  pmix_op_cbfunc_t done, void *context)
{
    MpiAbort report = MPI_ABORT__INIT;
    report.task = process->rank;
    report.code = code;
    /* Open MPI's words when it has none. */
    report.message = g_strcmp0(message, "N/A") == 0 ? NULL : (char *)message;
    mpi_host_report(MPI_REPORT_OF(ABORT, .abort = &report));
    done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
}

static void library_start(const char *node_name)
{
    static pmix_server_module_t module = {
        .client_connected = rank_joined,
        .client_finalized = rank_finalized,
        .abort = rank_aborted,
    };
    px_exchange_open(host, &module);
    g_autofree char *servers = g_strconcat(host->name, MPI_SERVERS_SUFFIX, NULL);
    g_autoptr(GArray) list = px_info_new();
    px_info_add(list, PMIX_SERVER_NSPACE, servers, PMIX_STRING);
    px_info_add(list, PMIX_SERVER_RANK, &host->setup->node, PMIX_PROC_RANK);
    px_info_add(list, PMIX_HOSTNAME, node_name, PMIX_STRING);
    px_info_add(list, PMIX_SERVER_TMPDIR, host->setup->dir, PMIX_STRING);
    px_info_add(list, PMIX_SYSTEM_TMPDIR, host->setup->dir, PMIX_STRING);
    /* Otherwise each rank would examine the hardware for itself. */
    px_info_add(list, PMIX_SERVER_SHARE_TOPOLOGY, &(bool){ true }, PMIX_BOOL);
    if (host->setup->passes_connections) {
        px_listener_replace();
        g_setenv("PMIX_MCA_psec", "native,none", true); /* The shepherd knows who a client is. */
    }
    px_check(PMIx_server_init(&module, (pmix_info_t *)list->data, list->len), "start");
    px_listener_check();
}

/* They name a port that the library has given up, and that anybody could take. */
static void addresses_drop(char **variables)
{
    char **kept = variables;
    for (; *variables; variables++)
        if (g_str_has_prefix(*variables, "PMIX_SERVER_URI"))
            g_free(*variables);
        else
            *kept++ = *variables;
    *kept = NULL;
}

static char **variables_make(uint32_t rank)
{
    pmix_proc_t process;
    PMIX_LOAD_PROCID(&process, host->name, rank);
    char **variables = NULL;
    px_check(PMIx_server_setup_fork(&process, &variables), "describe itself to a rank");
    if (host->setup->passes_connections)
        addresses_drop(variables);
    return variables;
}

int main(int count, char **words)
{
    host = mpi_host_open(count, words);
    g_autoptr(GPtrArray) node_names = hostlist_parse(host->setup->step->nodes, NULL);
    if (!node_names || node_names->len != host->layout->node_count)
        mpi_host_fail("the step's nodes do not match its layout");
    library_start(node_names->pdata[host->setup->node]);
    px_job_register(host, node_names);
    mpi_host_ready(variables_make);
    for (;;) {
        AUTO_MESSAGE Fence *whole = mpi_host_fence_await();
        px_exchange_fence_take(whole);
    }
}
