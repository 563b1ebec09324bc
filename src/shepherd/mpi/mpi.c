#include "shepherd/mpi/mpi.h"

#include <string.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "model/mpi_kind.h"
#include "node/scratch.h"
#include "process/loop.h"
#include "proto/message.h"
#include "shepherd/mpi/endpoint.h"
#include "shepherd/mpi/server.h"

enum progress { RANK_STARTING, RANK_JOINED, RANK_FINALIZED };

/* One kind of MPI that the tasks may use. */
struct offer {
    struct mpi *mpi;
    const struct mpi_kind *kind;
    const struct mpi_endpoint_type *type;
    void *endpoint;
    struct mpi_server *server; /* NULL until it is needed. */
    MpiReady *ready;
    bool is_awaited; /* The tasks start only when its server is ready. */
};

struct mpi {
    const struct step_host *host;
    GPtrArray *offers;
    bool is_stopped;
    GString *variables;      /* Of the last task, packed. */
    enum progress *progress; /* By local rank. */
    bool any_joined;
    int64_t unjoined_rank; /* A rank that ended before any had joined, or -1. */
    struct watch patience; /* With the ranks that have not joined. */
};

/* What tells a process of its server. A user's settings, such as PMI_DEBUG, are not here. */
static const char *const server_variables[] = {
    "PMI_FD=",         "PMI_ID=",
    "PMI_JOBID=",      "PMI_PORT=",
    "PMI_RANK=",       "PMI_SIZE=",
    "PMI_SPAWNED=",    "PMIX_BFROP_",
    "PMIX_DSTORE_",    "PMIX_GDS_MODULE=",
    "PMIX_HOSTNAME=",  "PMIX_ID=",
    "PMIX_NAMESPACE=", "PMIX_PTL_MODULE=",
    "PMIX_RANK=",      "PMIX_SECURITY_MODE=",
    "PMIX_SERVER_",    "PMIX_SYSTEM_TMPDIR=",
    "PMIX_VERSION=",   "PMIX_MCA_psec=none",
};

static struct offer *offer_at(const struct mpi *mpi, guint index)
{
    return mpi->offers->pdata[index];
}

/* Or -1. */
static int64_t local_rank_find(const struct mpi *mpi, uint32_t rank)
{
    const struct step_plan *tasks = mpi->host->plan;
    if (rank >= tasks->layout->task_count || tasks->layout->nodes[rank] != tasks->node_index)
        return -1;
    return tasks->layout->local_ranks[rank];
}

static bool ready_take(struct offer *offer, const MpiReady *ready)
{
    const struct step_host *host = offer->mpi->host;
    if (offer->ready || ready->n_tasks != host->plan->task_count)
        return false;
    offer->ready = message_copy(ready);
    if (offer->type->server_ready)
        offer->type->server_ready(offer->endpoint);
    if (offer->is_awaited)
        host->wake(host->step);
    return true;
}

static void fence_send(const struct mpi *mpi, Fence *part)
{
    Upward message = UPWARD__INIT;
    message.body_case = UPWARD__BODY_FENCE;
    message.fence = part;
    stream_send(mpi->host->stream, &message);
}

static void abort_send(const struct mpi *mpi, MpiAbort *report)
{
    mpi->host->status_fix(mpi->host->step, W_EXITCODE(mpi_abort_exit_code(report->code), 0));
    Upward message = UPWARD__INIT;
    message.body_case = UPWARD__BODY_ABORT;
    message.abort = report;
    stream_send(mpi->host->stream, &message);
}

/* The ranks that have joined would wait for that one for ever. */
static void unjoined_rank_report(const struct mpi *mpi, uint32_t rank)
{
    MpiAbort report = MPI_ABORT__INIT;
    report.task = rank;
    report.code = 1;
    report.message = mpi->host->plan->step->mpi_is_guessed
                         ? "it ended without joining the other ranks; " MPI_SEPARATE_HINT
                         : "it ended without joining the other ranks";
    abort_send(mpi, &report);
}

static void laggard_tell(void *context)
{
    const struct mpi *mpi = context;
    for (uint32_t rank = 0; rank < mpi->host->plan->layout->task_count && !mpi->is_stopped;
         rank++) {
        int64_t local = local_rank_find(mpi, rank);
        if (local < 0 || mpi->progress[local] != RANK_STARTING)
            continue;
        g_autofree char *text = g_strdup_printf(
            "MPI ranks are waiting for task %u to join them; " MPI_SEPARATE_HINT, rank);
        step_host_notice_send(mpi->host, text);
        return;
    }
}

static bool progress_take(struct mpi *mpi, uint32_t rank, enum progress progress)
{
    int64_t local = local_rank_find(mpi, rank);
    if (local < 0)
        return false;
    mpi->progress[local] = progress;
    bool is_first = !mpi->any_joined;
    mpi->any_joined = true;
    /* Only now is it clear that this is an MPI program. */
    if (is_first && mpi->unjoined_rank >= 0)
        unjoined_rank_report(mpi, (uint32_t)mpi->unjoined_rank);
    else if (is_first && mpi->host->plan->step->mpi_is_guessed)
        watch_until(&mpi->patience, seconds_from_now(MPI_JOIN_SECONDS));
    return true;
}

static bool server_reported(void *context, const MpiReport *report)
{
    struct offer *offer = context;
    struct mpi *mpi = offer->mpi;
    switch (report->body_case) {
    case MPI_REPORT__BODY_READY:
        return ready_take(offer, report->ready);
    case MPI_REPORT__BODY_FENCE:
        fence_send(mpi, report->fence);
        return true;
    case MPI_REPORT__BODY_ABORT:
        if (local_rank_find(mpi, report->abort->task) < 0)
            return false;
        abort_send(mpi, report->abort);
        return true;
    case MPI_REPORT__BODY_JOINED:
        return progress_take(mpi, report->joined, RANK_JOINED);
    case MPI_REPORT__BODY_FINALIZED:
        return progress_take(mpi, report->finalized, RANK_FINALIZED);
    default:
        return false;
    }
}

static void server_lost(void *context, const GError *cause)
{
    const struct offer *offer = context;
    offer->mpi->host->fail(offer->mpi->host->step, cause->message);
}

static bool server_start(struct offer *offer, GError **error)
{
    static const struct mpi_server_events events = { server_reported, server_lost };
    const struct step_host *host = offer->mpi->host;
    MpiSetup setup = MPI_SETUP__INIT;
    setup.step = (Step *)host->plan->step;
    setup.node = host->plan->node_index;
    AUTO_FD int extra_fd = offer->type->server_prepare(offer->endpoint, &setup, error);
    if (extra_fd < 0)
        return false;
    offer->server = mpi_server_start(host, offer->kind->server, extra_fd, &events, offer, error);
    if (offer->server)
        mpi_server_send(offer->server, &setup);
    return offer->server != NULL;
}

/* The servers would keep the cgroup from emptying. */
static void mpi_stop(void *state)
{
    struct mpi *mpi = state;
    mpi->is_stopped = true;
    for (guint i = 0; i < mpi->offers->len; i++) {
        const struct offer *offer = offer_at(mpi, i);
        if (offer->type->stop)
            offer->type->stop(offer->endpoint);
        if (offer->server)
            mpi_server_stop(offer->server);
    }
}

static void offer_used(void *context)
{
    struct offer *offer = context;
    g_autoptr(GError) error = NULL;
    if (offer->server || offer->mpi->is_stopped || server_start(offer, &error))
        return;
    mpi_stop(offer->mpi);
    server_lost(offer, error);
}

static void offer_free(void *pointer)
{
    struct offer *offer = pointer;
    if (offer->server)
        mpi_server_free(offer->server);
    if (offer->endpoint)
        offer->type->close(offer->endpoint);
    message_free(offer->ready);
    g_free(offer);
}

static bool offer_add(struct mpi *mpi, const struct mpi_kind *kind, bool is_awaited, GError **error)
{
    struct offer *offer = g_new(struct offer, 1);
    *offer = (struct offer){
        .mpi = mpi,
        .kind = kind,
        .type = !kind->uses_fd ? &mpi_pmix_port
                : is_awaited   ? &mpi_pmi_sockets
                               : &mpi_pmi_port,
        .is_awaited = is_awaited,
    };
    g_ptr_array_add(mpi->offers, offer);
    offer->endpoint = offer->type->open(mpi->host, offer_used, offer, error);
    return offer->endpoint && (!is_awaited || server_start(offer, error));
}

/*
 * A single task needs no server, and may run any number of MPI programs at once. So may a shell on
 * a terminal, whose sibling tasks would never join them.
 */
static bool offers_every_kind(const struct step_plan *tasks)
{
    return tasks->step->mpi_is_guessed && tasks->layout->task_count > 1 && !tasks->setup->terminal;
}

/* Every step takes part, since even one with no server must not see an outer step's. */
static void *mpi_open(const struct step_host *host, GError **error)
{
    struct mpi *mpi = g_new(struct mpi, 1);
    *mpi = (struct mpi){
        .host = host,
        .offers = g_ptr_array_new_with_free_func(offer_free),
        .variables = g_string_new(NULL),
        .progress = g_new0(enum progress, host->plan->task_count),
        .unjoined_rank = -1,
        .patience = { laggard_tell, mpi },
    };
    return mpi;
}

static bool offers_make(void *state, GError **error)
{
    struct mpi *mpi = state;
    const struct step_plan *plan = mpi->host->plan;
    if (!mpi_is_wanted(plan->step->mpi) && !offers_every_kind(plan))
        return true;
    const struct mpi_kind *own = mpi_kind_find(plan->step->mpi);
    if (!own)
        return fault_set(error, FAULT__CODE__INVALID_MPI,
                         "this node does not serve the MPI kind %s", plan->step->mpi);
    for (const struct mpi_kind *kind = mpi_kinds; kind->name; kind++) {
        if (kind->server && (kind == own || offers_every_kind(plan)) &&
            !offer_add(mpi, kind, kind == own, error)) {
            g_ptr_array_set_size(mpi->offers, 0);
            return false;
        }
    }
    return true;
}

static bool mpi_is_ready(const void *state)
{
    const struct mpi *mpi = state;
    for (guint i = 0; i < mpi->offers->len; i++)
        if (offer_at(mpi, i)->is_awaited && !offer_at(mpi, i)->ready)
            return false;
    return true;
}

static bool variable_is_stale(const char *entry)
{
    const char *value = strchr(entry, '=');
    if (value && g_str_has_prefix(value + 1, SCRATCH_PREFIX))
        return true;
    if (!g_str_has_prefix(entry, "PMI"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(server_variables); i++)
        if (g_str_has_prefix(entry, server_variables[i]))
            return true;
    return false;
}

char **mpi_environment_clean(char **environment)
{
    char **kept = environment;
    for (char **entry = environment; *entry; entry++)
        if (!variable_is_stale(*entry))
            *kept++ = *entry;
    *kept = NULL;
    return environment;
}

static gboolean names_equal(const void *first, const void *second)
{
    return strncmp(first, second, strcspn(second, "=") + 1) == 0;
}

/* One that is there already is a setting of the user's, or a better one of the server's. */
static void default_add(GPtrArray *entries, char *variable)
{
    if (!g_ptr_array_find_with_equal_func(entries, variable, names_equal, NULL))
        g_ptr_array_add(entries, variable);
}

static void offers_variables_add(struct mpi *mpi, uint32_t local_rank, GPtrArray *entries)
{
    uint32_t rank = mpi->host->plan->ranks[local_rank];
    GString *packed = g_string_truncate(mpi->variables, 0);
    for (guint i = 0; i < mpi->offers->len; i++) {
        const struct offer *offer = offer_at(mpi, i);
        const MpiTask *task = offer->is_awaited ? offer->ready->tasks[local_rank] : NULL;
        for (size_t k = 0; task && k < task->n_variables; k++)
            default_add(entries, task->variables[k]);
        if (offer->type->variables_add)
            offer->type->variables_add(offer->endpoint, rank, packed);
    }
    for (size_t at = 0; at < packed->len; at += strlen(packed->str + at) + 1)
        default_add(entries, packed->str + at);
}

static int rank_fd_take(struct mpi *mpi, uint32_t local_rank)
{
    for (guint i = 0; i < mpi->offers->len; i++)
        if (offer_at(mpi, i)->type->rank_fd_take)
            return offer_at(mpi, i)->type->rank_fd_take(offer_at(mpi, i)->endpoint, local_rank);
    return 0;
}

static void rank_prepare(void *state, uint32_t local_rank, char ***environment,
                         struct launch_plan *launch)
{
    struct mpi *mpi = state;
    mpi_environment_clean(*environment);
    if (mpi->offers->len == 0)
        return;
    GPtrArray *entries = g_ptr_array_sized_new(g_strv_length(*environment) + 1);
    for (char **entry = *environment; *entry; entry++)
        g_ptr_array_add(entries, *entry);
    offers_variables_add(mpi, local_rank, entries);
    g_ptr_array_add(entries, NULL);
    g_free(*environment);
    *environment = (char **)g_ptr_array_free(entries, false);
    launch->extra_fd = rank_fd_take(mpi, local_rank);
}

static void rank_ended(void *state, uint32_t local_rank, const struct rusage *usage,
                       TaskExit *ended)
{
    struct mpi *mpi = state;
    for (guint i = 0; i < mpi->offers->len; i++)
        if (offer_at(mpi, i)->server)
            mpi_server_poll(offer_at(mpi, i)->server);
    enum progress progress = mpi->progress[local_rank];
    if (!mpi->any_joined && mpi->unjoined_rank < 0)
        mpi->unjoined_rank = ended->task;
    /* srun ends the step for a rank that has failed, and gives that rank's own status. */
    if (mpi->any_joined && progress == RANK_STARTING && !ended->wait_status)
        unjoined_rank_report(mpi, ended->task);
    ended->left_mpi_unfinished = mpi->any_joined && progress != RANK_FINALIZED;
}

/*
 * Each server picks out its own fences by name. Only a direct modex request can arrive before a
 * local rank has started the server.
 */
static void fence_deliver(void *state, const Downward *message)
{
    if (message->body_case != DOWNWARD__BODY_FENCE)
        return;
    struct mpi *mpi = state;
    const Fence *whole = message->fence;
    for (guint i = 0; i < mpi->offers->len; i++) {
        struct offer *offer = offer_at(mpi, i);
        if (offer->type == &mpi_pmix_port && g_str_has_prefix(whole->name, MPI_QUESTION_PREFIX))
            offer_used(offer);
        if (offer->server)
            mpi_server_send(offer->server, whole);
    }
}

static void mpi_close(void *state)
{
    struct mpi *mpi = state;
    watch_cancel(&mpi->patience);
    g_ptr_array_unref(mpi->offers);
    g_string_free(mpi->variables, true);
    g_free(mpi->progress);
    g_free(mpi);
}

const struct step_hooks mpi_step_hooks = {
    .open = mpi_open,
    .prepare = offers_make,
    .is_ready = mpi_is_ready,
    .task_prepare = rank_prepare,
    .task_ended = rank_ended,
    .received = fence_deliver,
    .stop = mpi_stop,
    .close = mpi_close,
};
