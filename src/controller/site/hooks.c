#include "controller/site/hooks.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "controller/state/rounds.h"
#include "controller/support/log_ratelimit.h"
#include "controller/support/nss.h"
#include "controller/support/workers.h"
#include "ipc/local.h"
#include "model/hook_environment.h"
#include "process/hook.h"

enum { HOOKS_AT_ONCE = 64 };

/* Each hook has a thread while it runs, since looking up the job's user may hang. */
struct hook_task {
    struct controller *controller;
    AttemptId id;
    enum owed_hook kind;
    Job *job;
    Shape *shape;
    Details *details;
    char *cluster;
    char *programs;
    uint32_t seconds;
    HookReport *report;

    GMutex mutex; /* For the next three. */
    struct hook hook;
    bool is_running;
    bool is_cancelled;
};

/* There is one controller. */
static struct {
    struct workers *workers;
    GHashTable *tasks; /* By job id. */
    char *run_dir;
} hooks;

bool hooks_start(struct controller *controller, const char *run_dir, GError **error)
{
    hooks.tasks = g_hash_table_new(g_int64_hash, g_int64_equal);
    hooks.run_dir = realpath(run_dir, NULL) ?: g_strdup(run_dir);
    hooks.workers = workers_new(controller->loop, HOOKS_AT_ONCE, NULL, error);
    return hooks.workers;
}

GString *hooks_environment_make(const struct job_facts *known, const char *context)
{
    const Job *job = known->job;
    GString *packed = g_string_new(NULL);
    g_autofree char *group = group_name_find(job->gid);
    if (group)
        environment_add(packed, "SLURM_JOB_GROUP", group);
    g_autofree char *user = user_name_find(job->uid);
    struct job_facts facts = *known;
    facts.user = user ?: "nobody";
    hook_environment_add(packed, &facts, context);
    environment_add(packed, RUN_DIR_VARIABLE, hooks.run_dir);
    return packed;
}

static GString *environment_make(const struct hook_task *hook_task)
{
    const Job *job = hook_task->job;
    GString *packed = hooks_environment_make(
        &(struct job_facts){ job, hook_task->shape, hook_task->details, hook_task->cluster },
        hook_task->kind == OWES_PROLOG ? "prolog_slurmctld" : "epilog_slurmctld");
    if (hook_task->kind == OWES_EPILOG)
        hook_outcome_add(packed, job->wait_status, job->run->derived_wait_status);
    return packed;
}

static bool hook_task_begin(struct hook_task *hook_task, const HookOrder *order)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hook_task->mutex);
    if (!hook_task->is_cancelled)
        hook_task->report = hook_start(&hook_task->hook, order);
    hook_task->is_running = !hook_task->is_cancelled && !hook_task->report;
    return hook_task->is_running;
}

static bool hook_task_work(void *data, struct store *unused, GError **error)
{
    struct hook_task *hook_task = data;
    const char *name = hook_task->kind == OWES_PROLOG ? "PrologSlurmctld" : "EpilogSlurmctld";
    g_autoptr(GString) environment = environment_make(hook_task);
    HookOrder order = hook_order(name, hook_task->programs, environment, hook_task->seconds);
    order.is_list = true;
    if (!hook_task_begin(hook_task, &order))
        return true;
    TEMP_FAILURE_RETRY(
        poll(&(struct pollfd){ .fd = hook_task->hook.socket, .events = POLLIN }, 1, -1));
    g_mutex_lock(&hook_task->mutex);
    hook_task->is_running = false;
    g_mutex_unlock(&hook_task->mutex);
    hook_task->report = hook_finish(&hook_task->hook, name);
    return true;
}

static void hook_task_cancel(struct hook_task *hook_task)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hook_task->mutex);
    hook_task->is_cancelled = true;
    if (hook_task->is_running)
        hook_cancel(&hook_task->hook);
}

static void hook_task_free(struct hook_task *hook_task)
{
    g_hash_table_remove(hooks.tasks, &hook_task->id.job_id);
    g_mutex_clear(&hook_task->mutex);
    message_free(hook_task->job);
    message_free(hook_task->shape);
    message_free(hook_task->details);
    message_free(hook_task->report);
    g_free(hook_task->cluster);
    g_free(hook_task->programs);
    g_free(hook_task);
}

static void hook_task_done(void *data, const GError *unused)
{
    struct hook_task *hook_task = data;
    struct controller *controller = hook_task->controller;
    struct cluster *cluster = rounds_core(controller);
    uint64_t job_id = hook_task->id.job_id;
    const HookReport *report = hook_task->is_cancelled ? NULL : hook_task->report;
    if (report && *report->failure)
        log_ratelimited("%s failed for job %" PRIu64 ": %s", report->name, job_id, report->failure);
    if (report)
        cluster_hook_end(cluster, &hook_task->id, hook_task->kind, report);
    hook_task_free(hook_task);
    job_hook_reconcile(controller, cluster, job_id);
}

/* The core that is restored after a lost commit asks again for what is still owed. */
static void hook_task_release(void *hook_task, bool lost)
{
    if (lost)
        hook_task_free(hook_task);
    else
        workers_run(hooks.workers, hook_task_work, hook_task_done, hook_task);
}

static void hook_task_plan(struct controller *controller, enum owed_hook kind,
                           const struct job_record *record)
{
    const struct config *config = rounds_config(controller);
    const HookSettings *site = config->hooks;
    struct hook_task *hook_task = g_new(struct hook_task, 1);
    *hook_task = (struct hook_task){
        .controller = controller,
        .id = ATTEMPT_ID__INIT,
        .kind = kind,
        .job = message_copy(record->job),
        .shape = message_unpack_bytes(&shape__descriptor, record->shape, NULL),
        .details = message_unpack_bytes(&details__descriptor, record->details, NULL),
        .cluster = g_strdup(config->cluster_name),
        .programs =
            g_strdup(kind == OWES_PROLOG ? site->controller_prolog : site->controller_epilog),
        .seconds = kind == OWES_PROLOG ? site->prolog_seconds : site->epilog_seconds,
    };
    hook_task->id.job_id = record->job->id;
    hook_task->id.attempt = record->job->attempt;
    g_mutex_init(&hook_task->mutex);
    g_hash_table_insert(hooks.tasks, &hook_task->id.job_id, hook_task);
    rounds_defer(controller, NEEDS_COMMIT, hook_task_release, hook_task);
}

void job_hook_reconcile(struct controller *controller, struct cluster *cluster, uint64_t job_id)
{
    struct job_record record = { 0 };
    enum owed_hook owed = cluster_hook_owed(cluster, job_id, &record);
    g_autoptr(GBytes) details = record.details;
    struct hook_task *hook_task = g_hash_table_lookup(hooks.tasks, &job_id);
    if (!hook_task && owed)
        hook_task_plan(controller, owed, &record);
    else if (hook_task && (hook_task->kind != owed || hook_task->id.attempt != record.job->attempt))
        hook_task_cancel(hook_task);
}
