#include "agent/worker.h"

#include <inttypes.h>

#include "agent/attempt.h"
#include "agent/condition.h"
#include "agent/device_scan.h"
#include "agent/hooks.h"
#include "agent/host.h"
#include "agent/identity.h"
#include "agent/logins.h"
#include "agent/net/background.h"
#include "base/fault.h"
#include "ipc/local.h"
#include "node/cgroup/root.h"
#include "node/private_dirs.h"
#include "node/scratch.h"
#include "node/topology.h"

enum { PROBE_SECONDS = 60, QUIT_MARGIN_SECONDS = 30, SETTLE_US = 2000000, SETTLE_PAUSE_US = 1000 };

struct worker {
    struct runtime runtime;
    struct worker_options options;
    struct uplink *uplink;
    struct identity identity;
    char *shepherd_program;
    GPtrArray *mpi_kinds;
    Topology *probed; /* The runtime uses this one, or its `machine`. */
    char *trial_failure;
    struct condition *condition;
    struct logins *logins;
    struct device_scan *device_scan;
    uint64_t epoch;
    GHashTable *attempts;   /* By AttemptId. */
    GHashTable *unreported; /* Those that have ended since the last Registration, unsent. */
    GHashTable *leaving;    /* Those that quitting waits for. NULL until then. */
};

static guint id_hash(const void *key)
{
    const AttemptId *id = key;
    return (guint)id->job_id * 31 + id->attempt;
}

static gboolean id_equal(const void *first_key, const void *second_key)
{
    const AttemptId *first = first_key;
    const AttemptId *second = second_key;
    return first->job_id == second->job_id && first->attempt == second->attempt;
}

static struct attempt *attempt_add(struct worker *worker, const AttemptId *id)
{
    struct attempt *attempt = attempt_new(&worker->runtime, id);
    g_hash_table_insert(worker->attempts, attempt_id(attempt), attempt);
    worker->options.attempt_changed(id);
    return attempt;
}

static void quit_progress(struct worker *worker, struct attempt *gone)
{
    if (!worker->leaving)
        return;
    g_hash_table_remove(worker->leaving, gone);
    if (g_hash_table_size(worker->leaving) == 0)
        event_base_loopexit(worker->runtime.loop, NULL);
}

static void attempt_remove(struct worker *worker, struct attempt *attempt)
{
    g_hash_table_remove(worker->attempts, attempt_id(attempt));
    g_hash_table_remove(worker->unreported, attempt);
    quit_progress(worker, attempt);
    attempt_forget(attempt);
}

static gboolean ending_report(void *attempt, void *unused, void *context)
{
    struct worker *worker = context;
    return uplink_send(worker->uplink, FROM_AGENT_OF(ENDING, .ending = attempt_ending(attempt)));
}

static void leftovers_sweep(void *home)
{
    scratch_sweep();
    if (home)
        private_dirs_sweep(home);
}

/* Removes the temporary files of jobs whose shepherds died. */
static void leftovers_collect(const struct runtime *runtime)
{
    bool has_home = runtime->settings && *runtime->settings->private_dirs;
    char *home = has_home ? private_dirs_home(runtime->settings) : NULL;
    if (!background_run(runtime->loop, leftovers_sweep, g_free, home, NULL))
        g_free(home);
}

static void adoption_answered(void *context, const Adoption *adoption)
{
    struct worker *worker = context;
    logins_answer_take(worker->logins, adoption);
}

static void attempt_end_handle(void *context, struct attempt *attempt)
{
    struct worker *worker = context;
    /* The controller should know of a lost CPU or a memory error before it judges the job. */
    const Ending *ending = attempt_ending(attempt);
    if (ending->kind == ENDING__KIND__CPUS_LOST || ending->wait_status)
        condition_check(worker->condition);
    if (ending->kind == ENDING__KIND__SHEPHERD_LOST)
        leftovers_collect(&worker->runtime);
    if (!ending_report(attempt, NULL, worker))
        g_hash_table_add(worker->unreported, attempt);
    worker->options.attempt_changed(attempt_id(attempt));
    if (worker->leaving && attempt_shepherd_release(attempt))
        quit_progress(worker, attempt);
}

/* If the link is down, the report is repeated after the next Welcome. */
static void step_ending_report(void *context, const StepEnding *report)
{
    struct worker *worker = context;
    uplink_send(worker->uplink, FROM_AGENT_OF(STEP_ENDING, .step_ending = (StepEnding *)report));
}

void worker_state_report(struct worker *worker)
{
    condition_announce(worker->condition);
    health_check_first(worker->runtime.hooks);
    device_scan_begin(worker->device_scan);
    g_autoptr(GList) attempts = g_hash_table_get_values(worker->attempts);
    for (const GList *link = attempts; link; link = link->next)
        attempt_step_endings_repeat(link->data);
    g_hash_table_foreach_remove(worker->unreported, ending_report, worker);
}

/* Waits briefly for a launch that the last agent left unfinished to begin or fail. */
static void job_dir_await(const struct spool *spool, const AttemptId *id, int64_t deadline)
{
    while (!spool_job_dir_has_begun(spool, id) && spool_job_dir_is_locked(spool, id) &&
           g_get_monotonic_time() < deadline)
        g_usleep(SETTLE_PAUSE_US);
}

static bool job_dir_discard(struct worker *worker, const AttemptId *id)
{
    struct spool *spool = &worker->runtime.spool;
    /* A shepherd spools its Ending before it lets go of the lock. */
    bool is_locked = spool_job_dir_is_locked(spool, id);
    AUTO_MESSAGE Ending *ending = spool_ending_read(spool, id);
    enum job_dir_decision decision = job_dir_decision(
        (struct job_dir_state){ is_locked, ending != NULL, worker->identity.is_new });
    return (decision == JOB_DIR_REMOVE_UNSTARTED && spool_job_dir_remove_unstarted(spool, id)) ||
           (decision == JOB_DIR_REMOVE && spool_job_dir_remove(spool, id, NULL));
}

static bool attempts_recover(struct worker *worker, GError **error)
{
    g_autoptr(GArray) job_dirs = spool_job_dirs(&worker->runtime.spool, error);
    if (!job_dirs)
        return false;
    int64_t deadline = g_get_monotonic_time() + SETTLE_US;
    for (guint i = 0; i < job_dirs->len; i++) {
        const AttemptId *id = &g_array_index(job_dirs, AttemptId, i);
        job_dir_await(&worker->runtime.spool, id, deadline);
        if (!job_dir_discard(worker, id))
            attempt_recover(attempt_add(worker, id));
    }
    return true;
}

static bool runtime_prepare(struct worker *worker, GError **error)
{
    struct runtime *runtime = &worker->runtime;
    const char *spool_dir = worker->options.spool_dir;
    if (!spool_open(&runtime->spool, spool_dir, error) ||
        !identity_load(&worker->identity, &runtime->spool, error))
        return false;
    g_autofree char *probe = local_program_path("drover-probe");
    worker->shepherd_program = local_program_path("drover-shepherd");

    runtime->cgroups = cgroup_root_prepare(spool_dir, error);
    if (!runtime->cgroups)
        return false;
    runtime->topology = worker->probed = topology_probe(probe, PROBE_SECONDS, error);
    if (!runtime->topology)
        return false;
    worker->trial_failure = host_trial_launch(worker->shepherd_program, spool_dir, PROBE_SECONDS);
    if (worker->trial_failure)
        g_warning("the trial launch failed: %s", worker->trial_failure);
    worker->mpi_kinds = host_mpi_kinds(PROBE_SECONDS);
    runtime->fork_server =
        fork_server_new(runtime->loop, worker->shepherd_program, spool_dir, error);
    return runtime->fork_server != NULL;
}

struct worker *worker_new(struct event_base *loop, struct uplink *uplink,
                          const struct worker_options *options)
{
    struct worker *worker = g_new(struct worker, 1);
    *worker = (struct worker){
        .runtime = { .loop = loop,
                     .users = user_cache_new(loop),
                     .run_dir = options->run_dir,
                     .attempt_ended = attempt_end_handle,
                     .step_ended = step_ending_report,
                     .adoption_answered = adoption_answered,
                     .context = worker },
        .options = *options,
        .uplink = uplink,
        .attempts = g_hash_table_new(id_hash, id_equal),
        .unreported = g_hash_table_new(NULL, NULL),
    };
    worker->condition = condition_new(&worker->runtime, uplink);
    worker->runtime.hooks = node_hooks_new(&worker->runtime, uplink);
    worker->device_scan = device_scan_new(&worker->runtime, uplink);
    return worker;
}

bool worker_start(struct worker *worker, GError **error)
{
    if (!runtime_prepare(worker, error) || !attempts_recover(worker, error))
        return false;
    worker->logins = logins_new(&worker->runtime, worker->attempts, error);
    return worker->logins != NULL;
}

static void attempts_list(struct worker *worker, Registration *registration, struct arena *arena)
{
    size_t room = g_hash_table_size(worker->attempts) * sizeof(void *);
    registration->running = arena_alloc(arena, room);
    registration->ended = arena_alloc(arena, room);
    g_autoptr(GList) attempts = g_hash_table_get_values(worker->attempts);
    for (const GList *link = attempts; link; link = link->next) {
        Ending *ending = attempt_ending(link->data);
        if (ending)
            registration->ended[registration->n_ended++] = ending;
        else
            registration->running[registration->n_running++] = attempt_id(link->data);
    }
    g_hash_table_remove_all(worker->unreported);
}

/* An old failure must not drain a node again that has since been mended and resumed. */
static void trial_repeat(struct worker *worker)
{
    enum { RETRIAL_SECONDS = 5 }; /* The loop waits for it. */
    g_free(worker->trial_failure);
    worker->trial_failure =
        host_trial_launch(worker->shepherd_program, worker->options.spool_dir, RETRIAL_SECONDS);
}

void worker_registration_fill(struct worker *worker, Registration *registration,
                              struct arena *arena)
{
    if (worker->trial_failure)
        trial_repeat(worker);
    registration->node = (char *)worker->options.node;
    registration->emulated = worker->options.emulated;
    registration->incarnation = worker->identity.incarnation;
    registration->generation = worker->identity.mark.generation;
    registration->mark = &worker->identity.mark;
    registration->boot_id = worker->identity.boot_id;
    registration->trial_failure = worker->trial_failure ?: "";
    registration->hardware = worker->probed->hardware;
    registration->machine = worker->probed->machine ? worker->probed->machine->hardware : NULL;
    registration->devices = device_scan_report(worker->device_scan);
    registration->n_mpi_kinds = worker->mpi_kinds->len;
    registration->mpi_kinds = (char **)worker->mpi_kinds->pdata;
    attempts_list(worker, registration, arena);

    g_autoptr(GPtrArray) unenforced = cgroup_root_unenforced(worker->runtime.cgroups);
    registration->n_unenforced = unenforced->len;
    registration->unenforced = arena_alloc(arena, unenforced->len * sizeof(char *));
    for (guint i = 0; i < unenforced->len; i++)
        registration->unenforced[i] = arena_strdup(arena, unenforced->pdata[i]);
}

static struct fencing_token fencing_token_of(const struct worker *worker)
{
    const struct identity *identity = &worker->identity;
    return (struct fencing_token){ identity->mark.generation, worker->epoch, identity->incarnation,
                                   identity->mark.era };
}

static bool attempts_purge(struct worker *worker, GError **error)
{
    g_autoptr(GList) attempts = g_hash_table_get_values(worker->attempts);
    for (const GList *link = attempts; link; link = link->next) {
        attempt_kill(link->data);
        if (attempt_ending(link->data))
            attempt_remove(worker, link->data);
    }
    return g_hash_table_size(worker->attempts) == 0 ||
           fault_set(error, FAULT__CODE__DISABLED,
                     "it has a new store, and the jobs of the old one are being killed first");
}

static bool welcome_mark_take(struct worker *worker, const Welcome *welcome, GError **error)
{
    const StoreMark *own = &worker->identity.mark;
    StoreMark mark = welcome->mark ? *welcome->mark : (StoreMark)STORE_MARK__INIT;
    mark.generation = welcome->generation;
    if (mark.generation != own->generation || mark.era > own->era)
        return identity_mark_replace(&worker->identity, &mark, error);
    worker_mark_take(worker, &mark);
    return true;
}

void worker_mark_take(struct worker *worker, const StoreMark *mark)
{
    identity_mark_raise(&worker->identity, mark, true);
}

/* An order is sent only after its commit, so it also raises the store's high-water mark. */
static void order_mark_take(struct worker *worker, const Order *order)
{
    StoreMark mark = worker->identity.mark;
    mark.commits = order->commits;
    mark.last_job_id = order->id->job_id;
    identity_mark_raise(&worker->identity, &mark, false);
}

bool worker_welcome_take(struct worker *worker, const Welcome *welcome, GError **error)
{
    if (!welcome->settings || !welcome->settings->size)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "it sent no settings for this node");
    enum welcome_decision decision = welcome_decision(fencing_token_of(worker), welcome);
    if (decision == WELCOME_PURGE && !attempts_purge(worker, error))
        return false;
    if (decision == WELCOME_REFUSE)
        return fault_set(error, FAULT__CODE__DISABLED,
                         "its epoch is %" PRIu64 ", and %" PRIu64 " has replaced it",
                         welcome->epoch, worker->epoch);
    if (!welcome_mark_take(worker, welcome, error))
        return false;
    worker->epoch = welcome->epoch;
    message_free(worker->runtime.settings);
    worker->runtime.settings = message_copy(welcome->settings);
    leftovers_collect(&worker->runtime);
    Topology *machine = welcome->settings->whole_machine ? worker->probed->machine : NULL;
    worker->runtime.topology = machine ?: worker->probed;
    g_autoptr(GError) failure = NULL;
    if (!cgroup_root_configure(worker->runtime.cgroups, welcome->settings, &failure))
        g_warning("%s", failure->message);
    return true;
}

void worker_order_take(struct worker *worker, const Order *order)
{
    struct attempt *attempt = order->id ? g_hash_table_lookup(worker->attempts, order->id) : NULL;
    enum decision decision =
        order_decision(fencing_token_of(worker), order, attempt_phase(attempt), worker->leaving);
    if (order->id && (decision == DECISION_LAUNCH || decision == DECISION_FORGET))
        order_mark_take(worker, order);
    switch (decision) {
    case DECISION_NONE:
        break;
    case DECISION_REJECT:
        g_warning("ignoring an order for another generation, epoch or incarnation");
        break;
    case DECISION_LAUNCH:
        attempt_launch(attempt_add(worker, order->id), order->launch);
        break;
    case DECISION_CANCEL_EARLY:
        attempt_cancel_early(attempt_add(worker, order->id));
        break;
    case DECISION_FORWARD:
        attempt_order(attempt, order);
        break;
    case DECISION_FORGET:
        attempt_remove(worker, attempt);
        break;
    case DECISION_STEP:
        attempt_step_order(&worker->runtime, attempt, order);
        break;
    case DECISION_REBOOT:
        condition_reboot(worker->condition);
        break;
    case DECISION_HEALTH_CHECK:
        health_check_run(worker->runtime.hooks);
    }
}

enum connect_result worker_connect_request(struct worker *worker, const ConnectRequest *request)
{
    AttemptId id = ATTEMPT_ID__INIT;
    id.job_id = request->attach->job_id;
    id.attempt = request->attach->attempt;
    struct attempt *attempt = g_hash_table_lookup(worker->attempts, &id);
    if (!attempt)
        return CONNECT_TOO_SOON;
    attempt_connect_request(attempt, request);
    return attempt_ending(attempt) ? CONNECT_TOO_LATE : CONNECT_SENT;
}

const struct spool *worker_spool(const struct worker *worker)
{
    return &worker->runtime.spool;
}

void worker_quit_begin(struct worker *worker)
{
    if (worker->leaving)
        return;
    Terminate terminate = TERMINATE__INIT;
    terminate.why = TERMINATE__WHY__NODE_FAILURE;
    Order order = ORDER__INIT;
    order.body_case = ORDER__BODY_TERMINATE;
    order.terminate = &terminate;

    GHashTable *leaving = g_hash_table_new(NULL, NULL);
    g_autoptr(GList) attempts = g_hash_table_get_values(worker->attempts);
    for (const GList *link = attempts; link; link = link->next) {
        attempt_order(link->data, &order);
        if (!attempt_shepherd_release(link->data))
            g_hash_table_add(leaving, link->data);
    }
    worker->leaving = leaving;
    quit_progress(worker, NULL);

    const NodeSettings *settings = worker->runtime.settings;
    time_t kill_wait = settings ? settings->kill_wait_seconds : 0;
    event_base_loopexit(worker->runtime.loop,
                        &(struct timeval){ .tv_sec = kill_wait + QUIT_MARGIN_SECONDS });
}

bool worker_finish(struct worker *worker, GError **error)
{
    if (!worker->leaving)
        return true;
    fork_server_stop(worker->runtime.fork_server);
    return cgroup_root_remove(worker->runtime.cgroups, error);
}
