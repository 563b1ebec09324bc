/*
 * Carries ranks' data between nodes. A PMIx fence is a Fence of its ranks' nodes. A rank's data can
 * also be asked for without one ("direct modex"): the request and the reply are each a Fence of
 * one node, which srun sends to all.
 */
#include <string.h>

#include "helpers/pmix/private.h"
#include "model/mpi_kind.h"

#define FENCE_PREFIX "fence "
#define ANSWER_PREFIX "answer "

/* A callback of the library's that waits for the data of the next Fence of some name. */
struct waiter {
    pmix_modex_cbfunc_t deliver;
    void *context;
};

static const struct mpi_host *host;
/* The library calls from its own thread, and fences come on the main one. */
static GMutex waiters_lock;
static GHashTable *waiters; /* From a Fence's name to a GSList of them. */

static void waiter_add(const char *name, pmix_modex_cbfunc_t deliver, void *context)
{
    struct waiter *waiter = g_new(struct waiter, 1);
    *waiter = (struct waiter){ deliver, context };
    g_mutex_lock(&waiters_lock);
    g_hash_table_insert(waiters, g_strdup(name),
                        g_slist_prepend(g_hash_table_lookup(waiters, name), waiter));
    g_mutex_unlock(&waiters_lock);
}

static void data_release(void *bytes)
{
    g_bytes_unref(bytes);
}

static void waiters_complete(const Fence *whole, pmix_status_t status)
{
    g_mutex_lock(&waiters_lock);
    GSList *completed = g_hash_table_lookup(waiters, whole->name);
    g_hash_table_remove(waiters, whole->name);
    g_mutex_unlock(&waiters_lock);
    for (const GSList *link = completed; link; link = link->next) {
        const struct waiter *waiter = link->data;
        GBytes *copy = g_bytes_new(whole->data.data, whole->data.len);
        waiter->deliver(status, g_bytes_get_data(copy, NULL), whole->data.len, waiter->context,
                        data_release, copy);
    }
    g_slist_free_full(completed, g_free);
}

static void part_send(const char *name, uint32_t *nodes, size_t node_count, char *data, size_t size)
{
    Fence part = FENCE__INIT;
    part.name = (char *)name;
    part.nodes = nodes;
    part.n_nodes = node_count;
    part.data = (ProtobufCBinaryData){ size, (uint8_t *)data };
    mpi_host_report(MPI_REPORT_OF(FENCE, .fence = &part));
}

static void broadcast(const char *prefix, uint32_t rank, char *data, size_t size)
{
    g_autofree char *name = g_strdup_printf("%s%u", prefix, rank);
    part_send(name, &(uint32_t){ host->setup->node }, 1, data, size);
}

/* A byte for each rank, set if it is listed. NULL if one of another step is. Caller frees. */
static uint8_t *ranks_mark(const pmix_proc_t processes[], size_t count)
{
    uint32_t task_count = host->layout->task_count;
    g_autofree uint8_t *marks = g_malloc0(task_count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(processes[i].nspace, host->name) != 0)
            return NULL;
        if (processes[i].rank == PMIX_RANK_WILDCARD)
            memset(marks, true, task_count);
        else if (processes[i].rank < task_count)
            marks[processes[i].rank] = true;
        else
            return NULL;
    }
    return g_steal_pointer(&marks);
}

/* In a Fence's form, where none stands for all. */
static GArray *nodes_list(const uint8_t *rank_marks)
{
    const struct task_layout *layout = host->layout;
    GArray *nodes = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t node = 0; node < layout->node_count; node++) {
        bool takes_part = false;
        for (uint32_t i = 0; i < task_layout_count(layout, node) && !takes_part; i++)
            takes_part = rank_marks[task_layout_ranks(layout, node)[i]];
        if (takes_part)
            g_array_append_val(nodes, node);
    }
    return nodes->len == layout->node_count ? g_array_set_size(nodes, 0) : nodes;
}

static pmix_status_t fence_enter(const pmix_proc_t processes[], size_t count,
                                 const pmix_info_t info[], size_t info_count, char *data,
                                 size_t size, pmix_modex_cbfunc_t deliver, void *context)
{
    g_autofree uint8_t *marks = ranks_mark(processes, count);
    if (!marks)
        return PMIX_ERR_BAD_PARAM;
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_SHA1, marks, host->layout->task_count);
    g_autofree char *name = g_strconcat(FENCE_PREFIX, digest, NULL);
    g_autoptr(GArray) nodes = nodes_list(marks);
    waiter_add(name, deliver, context);
    part_send(name, (uint32_t *)nodes->data, nodes->len, data, size);
    return PMIX_SUCCESS;
}

static pmix_status_t modex_request_send(const pmix_proc_t *process, const pmix_info_t info[],
                                        size_t info_count, pmix_modex_cbfunc_t deliver,
                                        void *context)
{
    if (strcmp(process->nspace, host->name) != 0 || process->rank >= host->layout->task_count)
        return PMIX_ERR_NOT_FOUND;
    g_autofree char *name = g_strdup_printf(ANSWER_PREFIX "%u", process->rank);
    waiter_add(name, deliver, context);
    broadcast(MPI_QUESTION_PREFIX, process->rank, NULL, 0);
    return PMIX_SUCCESS;
}

static void modex_reply_send(pmix_status_t status, char *data, size_t size, void *rank)
{
    broadcast(ANSWER_PREFIX, GPOINTER_TO_UINT(rank), data, status == PMIX_SUCCESS ? size : 0);
}

static void modex_request_answer(const char *digits)
{
    guint64 rank;
    if (!g_ascii_string_to_unsigned(digits, 10, 0, host->layout->task_count - 1, &rank, NULL) ||
        host->layout->nodes[rank] != host->setup->node)
        return;
    pmix_proc_t process;
    PMIX_LOAD_PROCID(&process, host->name, (pmix_rank_t)rank);
    pmix_status_t status =
        PMIx_server_dmodex_request(&process, modex_reply_send, GUINT_TO_POINTER(rank));
    if (status != PMIX_SUCCESS)
        modex_reply_send(status, NULL, 0, GUINT_TO_POINTER(rank));
}

void px_exchange_fence_take(const Fence *whole)
{
    if (g_str_has_prefix(whole->name, MPI_QUESTION_PREFIX))
        modex_request_answer(whole->name + strlen(MPI_QUESTION_PREFIX));
    else if (g_str_has_prefix(whole->name, ANSWER_PREFIX) && whole->data.len == 0)
        waiters_complete(whole, PMIX_ERR_NOT_FOUND);
    else
        waiters_complete(whole, PMIX_SUCCESS);
}

void px_exchange_open(const struct mpi_host *step_host, pmix_server_module_t *module)
{
    host = step_host;
    waiters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    module->fence_nb = fence_enter;
    module->direct_modex = modex_request_send;
}
