#include "agent/worker.h"

#include <inttypes.h>

#include "agent/attempt.h"
#include "agent/background.h"
#include "agent/condition.h"
#include "agent/hooks.h"
#include "agent/host.h"
#include "agent/identity.h"
#include "agent/logins.h"
#include "agent/survey.h"
#include "link/local.h"
#include "model/fault.h"
#include "node/cgroup_root.h"
#include "node/private_dirs.h"
#include "node/scratch.h"
#include "node/topology.h"

enum { PROBE_SECONDS = 60, QUIT_MARGIN_SECONDS = 30, SETTLE_US = 2000000, SETTLE_PAUSE_US = 1000 };

struct worker {
    struct site site;
    struct worker_options options;
    struct uplink *uplink;
    struct identity identity;
    char *shepherd_program;
    GPtrArray *mpi_kinds;
    Topology *probed; /* The site has this one, or its machine. */
    char *trial_failure;
    struct condition *condition;
    struct logins *logins;
    struct survey *survey;
    uint64_t epoch;
    GHashTable *attempts;   /* By AttemptId. */
    GHashTable *unreported; /* Those that have ended since the last Registration, unheard. */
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
    struct attempt *attempt = attempt_new(&worker->site, id);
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
        event_base_loopexit(worker->site.loop, NULL);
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
static void leftovers_collect(const struct site *site)
{
    bool has_home = site->settings && *site->settings->private_dirs;
    char *home = has_home ? private_dirs_home(site->settings) : NULL;
    if (!background_run(site->loop, leftovers_sweep, g_free, home, NULL))
        g_free(home);
}

static void adoption_answered(void *context, const Adoption *adoption)
{
    struct worker *worker = context;
    logins_answer_take(worker->logins, adoption);
}

static void attempt_settled(void *context, struct attempt *attempt)
{
    struct worker *worker = context;
    /* The controller should know of a lost CPU or a memory error before it judges the job. */
    const Ending *ending = attempt_ending(attempt);
    if (ending->kind == ENDING__KIND__CPUS_LOST || ending->wait_status)
        condition_check(worker->condition);
    if (ending->kind == ENDING__KIND__SHEPHERD_LOST)
        leftovers_collect(&worker->site);
    if (!ending_report(attempt, NULL, worker))
        g_hash_table_add(worker->unreported, attempt);
    worker->options.attempt_changed(attempt_id(attempt));
    if (worker->leaving && attempt_dismiss(attempt))
        quit_progress(worker, attempt);
}

/* One that finds no link is repeated to the next. */
static void step_ending_report(void *context, const StepEnding *report)
{
    struct worker *worker = context;
    uplink_send(worker->uplink, FROM_AGENT_OF(STEP_ENDING, .step_ending = (StepEnding *)report));
}

void worker_news_report(struct worker *worker)
{
    condition_announce(worker->condition);
    health_check_first(worker->site.hooks);
    survey_begin(worker->survey);
    g_autoptr(GList) attempts = g_hash_table_get_values(worker->attempts);
    for (const GList *link = attempts; link; link = link->next)
        attempt_step_endings_repeat(link->data);
    g_hash_table_foreach_remove(worker->unreported, ending_report, worker);
}

/* A launch that the last agent left under way soon either begins or is given up. */
static void mark_settle(const struct spool *spool, const AttemptId *id, int64_t deadline)
{
    while (!spool_mark_has_begun(spool, id) && spool_mark_is_locked(spool, id) &&
           g_get_monotonic_time() < deadline)
        g_usleep(SETTLE_PAUSE_US);
}

static bool mark_discard(struct worker *worker, const AttemptId *id)
{
    struct spool *spool = &worker->site.spool;
    /* A shepherd spools its Ending before it lets go of the lock. */
    bool is_locked = spool_mark_is_locked(spool, id);
    AUTO_MESSAGE Ending *ending = spool_ending_read(spool, id);
    enum mark_duty duty =
        mark_duty((struct mark_state){ is_locked, ending != NULL, worker->identity.is_new });
    return (duty == MARK_WITHDRAW && spool_mark_withdraw(spool, id)) ||
           (duty == MARK_REMOVE && spool_mark_remove(spool, id, NULL));
}

static bool attempts_recover(struct worker *worker, GError **error)
{
    g_autoptr(GArray) marks = spool_marks(&worker->site.spool, error);
    if (!marks)
        return false;
    int64_t deadline = g_get_monotonic_time() + SETTLE_US;
    for (guint i = 0; i < marks->len; i++) {
        const AttemptId *id = &g_array_index(marks, AttemptId, i);
        mark_settle(&worker->site.spool, id, deadline);
        if (!mark_discard(worker, id))
            attempt_recover(attempt_add(worker, id));
    }
    return true;
}

static bool site_prepare(struct worker *worker, GError **error)
{
    struct site *site = &worker->site;
    const char *spool_dir = worker->options.spool_dir;
    if (!spool_open(&site->spool, spool_dir, error) ||
        !identity_load(&worker->identity, &site->spool, error))
        return false;
    g_autofree char *probe = local_program_path("drover-probe");
    worker->shepherd_program = local_program_path("drover-shepherd");

    site->cgroups = cgroup_root_prepare(spool_dir, error);
    if (!site->cgroups)
        return false;
    site->topology = worker->probed = topology_probe(probe, PROBE_SECONDS, error);
    if (!site->topology)
        return false;
    worker->trial_failure = host_trial_launch(worker->shepherd_program, spool_dir, PROBE_SECONDS);
    if (worker->trial_failure)
        g_warning("the trial launch failed: %s", worker->trial_failure);
    worker->mpi_kinds = host_mpi_kinds(PROBE_SECONDS);
    site->fork_server = fork_server_new(site->loop, worker->shepherd_program, spool_dir, error);
    return site->fork_server != NULL;
}

struct worker *worker_new(struct event_base *loop, struct uplink *uplink,
                          const struct worker_options *options)
{
    struct worker *worker = g_new(struct worker, 1);
    *worker = (struct worker){
        .site = { .loop = loop,
                  .users = user_cache_new(loop),
                  .run_dir = options->run_dir,
                  .settled = attempt_settled,
                  .step_ended = step_ending_report,
                  .adoption_answered = adoption_answered,
                  .context = worker },
        .options = *options,
        .uplink = uplink,
        .attempts = g_hash_table_new(id_hash, id_equal),
        .unreported = g_hash_table_new(NULL, NULL),
    };
    worker->condition = condition_new(&worker->site, uplink);
    worker->site.hooks = node_hooks_new(&worker->site, uplink);
    worker->survey = survey_new(&worker->site, uplink);
    return worker;
}

bool worker_start(struct worker *worker, GError **error)
{
    if (!site_prepare(worker, error) || !attempts_recover(worker, error))
        return false;
    worker->logins = logins_new(&worker->site, worker->attempts, error);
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

void worker_introduce(struct worker *worker, Registration *registration, struct arena *arena)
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
    registration->devices = survey_report(worker->survey);
    registration->n_mpi_kinds = worker->mpi_kinds->len;
    registration->mpi_kinds = (char **)worker->mpi_kinds->pdata;
    attempts_list(worker, registration, arena);

    g_autoptr(GPtrArray) unenforced = cgroup_root_unenforced(worker->site.cgroups);
    registration->n_unenforced = unenforced->len;
    registration->unenforced = arena_alloc(arena, unenforced->len * sizeof(char *));
    for (guint i = 0; i < unenforced->len; i++)
        registration->unenforced[i] = arena_strdup(arena, unenforced->pdata[i]);
}

static struct allegiance allegiance_of(const struct worker *worker)
{
    const struct identity *identity = &worker->identity;
    return (struct allegiance){ identity->mark.generation, worker->epoch, identity->incarnation,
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

/* An order leaves only once it is stored, so it too shows how far the store has come. */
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
    enum welcome_duty duty = welcome_duty(allegiance_of(worker), welcome);
    if (duty == WELCOME_PURGE && !attempts_purge(worker, error))
        return false;
    if (duty == WELCOME_REFUSE)
        return fault_set(error, FAULT__CODE__DISABLED,
                         "its epoch is %" PRIu64 ", and %" PRIu64 " has replaced it",
                         welcome->epoch, worker->epoch);
    if (!welcome_mark_take(worker, welcome, error))
        return false;
    worker->epoch = welcome->epoch;
    message_free(worker->site.settings);
    worker->site.settings = message_copy(welcome->settings);
    leftovers_collect(&worker->site);
    Topology *machine = welcome->settings->whole_machine ? worker->probed->machine : NULL;
    worker->site.topology = machine ?: worker->probed;
    g_autoptr(GError) failure = NULL;
    if (!cgroup_root_configure(worker->site.cgroups, welcome->settings, &failure))
        g_warning("%s", failure->message);
    return true;
}

void worker_order_take(struct worker *worker, const Order *order)
{
    struct attempt *attempt = order->id ? g_hash_table_lookup(worker->attempts, order->id) : NULL;
    enum duty duty =
        order_duty(allegiance_of(worker), order, attempt_phase(attempt), worker->leaving);
    if (duty == DUTY_LAUNCH || duty == DUTY_FORGET)
        order_mark_take(worker, order);
    switch (duty) {
    case DUTY_NONE:
        break;
    case DUTY_DISOWN:
        g_warning("ignoring an order for another generation, epoch or incarnation");
        break;
    case DUTY_LAUNCH:
        attempt_launch(attempt_add(worker, order->id), order->launch);
        break;
    case DUTY_PRECLUDE:
        attempt_preclude(attempt_add(worker, order->id));
        break;
    case DUTY_PASS_ON:
        attempt_order(attempt, order);
        break;
    case DUTY_FORGET:
        attempt_remove(worker, attempt);
        break;
    case DUTY_STEP:
        attempt_step_order(&worker->site, attempt, order);
        break;
    case DUTY_REBOOT:
        condition_reboot(worker->condition);
        break;
    case DUTY_HEALTH_CHECK:
        health_check_run(worker->site.hooks);
    }
}

enum summoned worker_summon(struct worker *worker, const Summons *summons)
{
    AttemptId id = ATTEMPT_ID__INIT;
    id.job_id = summons->attach->job_id;
    id.attempt = summons->attach->attempt;
    struct attempt *attempt = g_hash_table_lookup(worker->attempts, &id);
    if (!attempt)
        return SUMMONED_TOO_SOON;
    attempt_summon(attempt, summons);
    return attempt_ending(attempt) ? SUMMONED_TOO_LATE : SUMMONED;
}

const struct spool *worker_spool(const struct worker *worker)
{
    return &worker->site.spool;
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
        if (!attempt_dismiss(link->data))
            g_hash_table_add(leaving, link->data);
    }
    worker->leaving = leaving;
    quit_progress(worker, NULL);

    const NodeSettings *settings = worker->site.settings;
    time_t kill_wait = settings ? settings->kill_wait_seconds : 0;
    event_base_loopexit(worker->site.loop,
                        &(struct timeval){ .tv_sec = kill_wait + QUIT_MARGIN_SECONDS });
}

bool worker_finish(struct worker *worker, GError **error)
{
    if (!worker->leaving)
        return true;
    fork_server_stop(worker->site.fork_server);
    return cgroup_root_remove(worker->site.cgroups, error);
}
