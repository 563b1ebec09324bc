/* What a rank may ask its PMIx server about the step, its nodes and the other ranks. */
#include <stdlib.h>

#include "helpers/pmix/private.h"

void px_check(pmix_status_t status, const char *action)
{
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        mpi_host_fail("OpenPMIx cannot %s: %s", action, PMIx_Error_string(status));
}

static void info_clear(void *pointer)
{
    pmix_info_t *info = pointer;
    PMIX_INFO_DESTRUCT(info);
}

GArray *px_info_new(void)
{
    GArray *list = g_array_new(false, true, sizeof(pmix_info_t));
    g_array_set_clear_func(list, info_clear);
    return list;
}

void px_info_add(GArray *list, const char *key, const void *value, pmix_data_type_t type)
{
    g_array_set_size(list, list->len + 1);
    px_check(PMIx_Info_load(&g_array_index(list, pmix_info_t, list->len - 1), key, value, type),
             "hold a value");
}

static void number_add(GArray *list, const char *key, uint32_t number)
{
    px_info_add(list, key, &number, PMIX_UINT32);
}

static void rank_add(GArray *list, const char *key, pmix_rank_t rank)
{
    px_info_add(list, key, &rank, PMIX_PROC_RANK);
}

static void ranks_append(GString *out, const struct task_layout *layout, uint32_t node)
{
    for (uint32_t i = 0; i < task_layout_count(layout, node); i++)
        g_string_append_printf(out, i ? ",%u" : "%u", task_layout_ranks(layout, node)[i]);
}

static void maps_add(GArray *list, const struct task_layout *layout, const GPtrArray *node_names)
{
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) ranks = g_string_new(NULL);
    for (uint32_t node = 0; node < layout->node_count; node++) {
        g_string_append_printf(names, node ? ",%s" : "%s", (char *)node_names->pdata[node]);
        ranks_append(g_string_append(ranks, node ? ";" : ""), layout, node);
    }
    g_autofree char *node_map = NULL;
    g_autofree char *rank_map = NULL;
    px_check(PMIx_generate_regex(names->str, &node_map), "map the nodes");
    px_check(PMIx_generate_ppn(ranks->str, &rank_map), "map the ranks");
    px_info_add(list, PMIX_NODE_MAP, node_map, PMIX_REGEX);
    px_info_add(list, PMIX_PROC_MAP, rank_map, PMIX_REGEX);
}

static void step_add(GArray *list, const struct mpi_host *host)
{
    const struct task_layout *layout = host->layout;
    px_info_add(list, PMIX_JOBID, host->name, PMIX_STRING);
    number_add(list, PMIX_UNIV_SIZE, layout->task_count);
    number_add(list, PMIX_JOB_SIZE, layout->task_count);
    number_add(list, PMIX_APP_SIZE, layout->task_count);
    number_add(list, PMIX_MAX_PROCS, layout->task_count);
    number_add(list, PMIX_NUM_NODES, layout->node_count);
    number_add(list, PMIX_JOB_NUM_APPS, 1);
    number_add(list, PMIX_APPNUM, 0);
    rank_add(list, PMIX_APPLDR, 0);
    rank_add(list, PMIX_NPROC_OFFSET, 0);
}

static void node_add(GArray *list, const struct mpi_host *host)
{
    uint32_t node = host->setup->node;
    g_autoptr(GString) peers = g_string_new(NULL);
    ranks_append(peers, host->layout, node);
    px_info_add(list, PMIX_LOCAL_PEERS, peers->str, PMIX_STRING);
    number_add(list, PMIX_LOCAL_SIZE, task_layout_count(host->layout, node));
    number_add(list, PMIX_NODE_SIZE, task_layout_count(host->layout, node));
    rank_add(list, PMIX_LOCALLDR, task_layout_ranks(host->layout, node)[0]);
    px_info_add(list, PMIX_TMPDIR, host->setup->dir, PMIX_STRING);
    px_info_add(list, PMIX_NSDIR, host->setup->dir, PMIX_STRING);
    px_info_add(list, PMIX_TDIR_RMCLEAN, &(bool){ true }, PMIX_BOOL);
}

static void process_add(GArray *list, const struct task_layout *layout, const GPtrArray *node_names,
                        uint32_t rank)
{
    uint16_t local_rank = (uint16_t)layout->local_ranks[rank];
    g_autoptr(GArray) facts = px_info_new();
    rank_add(facts, PMIX_RANK, rank); /* This one must come first. */
    rank_add(facts, PMIX_GLOBAL_RANK, rank);
    rank_add(facts, PMIX_APP_RANK, rank);
    number_add(facts, PMIX_APPNUM, 0);
    number_add(facts, PMIX_NODEID, layout->nodes[rank]);
    px_info_add(facts, PMIX_LOCAL_RANK, &local_rank, PMIX_UINT16);
    px_info_add(facts, PMIX_NODE_RANK, &local_rank, PMIX_UINT16);
    px_info_add(facts, PMIX_HOSTNAME, node_names->pdata[layout->nodes[rank]], PMIX_STRING);
    const pmix_data_array_t array = { .type = PMIX_INFO, .size = facts->len, .array = facts->data };
    px_info_add(list, PMIX_PROC_DATA, &array, PMIX_DATA_ARRAY);
}

void px_job_register(const struct mpi_host *host, const GPtrArray *node_names)
{
    const struct task_layout *layout = host->layout;
    g_autoptr(GArray) list = px_info_new();
    step_add(list, host);
    maps_add(list, layout, node_names);
    node_add(list, host);
    for (uint32_t rank = 0; rank < layout->task_count; rank++)
        process_add(list, layout, node_names, rank);

    /* With no callback, these calls wait. */
    uint32_t count = task_layout_count(layout, host->setup->node);
    pmix_proc_t process;
    PMIX_LOAD_PROCID(&process, host->name, PMIX_RANK_WILDCARD);
    px_check(PMIx_server_register_nspace(process.nspace, (int)count, (pmix_info_t *)list->data,
                                         list->len, NULL, NULL),
             "register the step");
    for (uint32_t i = 0; i < count; i++) {
        process.rank = task_layout_ranks(layout, host->setup->node)[i];
        px_check(PMIx_server_register_client(&process, getuid(), getgid(), NULL, NULL, NULL),
                 "register a rank");
    }
}
