#include "controller/state/recovery.h"

#include <inttypes.h>

#include "base/fault.h"
#include "controller/state/rounds.h"
#include "controller/state/store_marks.h"
#include "core/audit.h"
#include "core/loss.h"
#include "core/node/duplicate_agent.h"
#include "daemon/awake_clock.h"
#include "ipc/request_table.h"
#include "store/document.h"

/* How long an unverified store waits for the nodes, whose agents reconnect each second. */
enum { NODE_WAIT_US = 5 * G_USEC_PER_SEC };

/* What a node reported when its registration was last refused. */
struct node_report {
    uint64_t generation;
    size_t running_jobs;
};

struct recovery {
    const StoreMark *stored;
    uint64_t first_commits; /* As the store had them when this controller opened it. */
    GHashTable *admitted;   /* The set of nodes that may have had a mark from this controller. */

    bool began_blank;
    int64_t node_wait_end_us;

    StoreLoss *loss; /* Empty unless there is a refusal. */
    char *refusal;
    GHashTable *node_reports; /* By node. */
    bool is_decided;          /* The decision is on its way to the store. */
};

struct recovery *recovery_new(const struct store_marks *marks)
{
    struct recovery *recovery = g_new(struct recovery, 1);
    *recovery = (struct recovery){
        .stored = store_marks_latest(marks),
        .admitted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .loss = message_new(&store_loss__descriptor),
        .node_reports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    return recovery;
}

static void refusal_make(struct controller *controller)
{
    struct recovery *recovery = controller->recovery;
    rounds_halt(controller);
    recovery->refusal = g_strdup_printf(
        "the controller serves nothing, as its store has lost jobs or changes: %s. Running "
        "jobs go on. An administrator must run `drover recover` on %s",
        recovery->loss->evidence, g_get_host_name());
    g_warning("%s", recovery->refusal);
}

bool recovery_restore(struct controller *controller, struct store *store,
                      const struct store_identity *identity, struct cluster *cluster,
                      GError **error)
{
    struct recovery *recovery = controller->recovery;
    const StoreMark before = *recovery->stored;
    StoreMark found = STORE_MARK__INIT;
    AUTO_MESSAGE Lineage *lineage = store_document_read(store, &lineage__descriptor, error);
    if (!lineage || !store_commits_read(store, &found.commits, error))
        return false;
    /* Evidence that a full disk kept out of the store still counts. */
    if (lineage->loss && !recovery->refusal) {
        message_free(recovery->loss);
        recovery->loss = g_steal_pointer(&lineage->loss);
        refusal_make(controller);
    }
    recovery->is_decided = false;
    found.generation = identity->generation;
    found.era = lineage->era;
    found.last_job_id = identity->last_job_id;
    store_marks_set(controller->marks, found);
    cluster_era_set(cluster, lineage->era);
    /* A database that comes back from an outage may be a replica that lagged. */
    if (!recovery->refusal &&
        loss_find_in_mark(recovery->stored, &before, "this controller", recovery->loss))
        refusal_make(controller);
    return true;
}

/* After more evidence has been added. */
static void loss_declare(struct controller *controller)
{
    struct recovery *recovery = controller->recovery;
    Lineage lineage = LINEAGE__INIT;
    lineage.era = recovery->stored->era;
    lineage.loss = recovery->loss;
    batch_document_put(rounds_batch(controller), &lineage);
    if (recovery->refusal)
        return;
    refusal_make(controller);
    controller->events->store_lost(controller);
}

/*
 * Going back to 0.1.0 leaves the mark files behind, and its restore begins no era. Such a store has
 * counted no commit, and its ids skip ahead. The nodes still tell if it is another cluster's.
 */
static bool store_was_restored_by_0_1(const StoreMark *own, const StoreMark *file)
{
    return own->commits == 0 && own->generation != file->generation &&
           own->last_job_id > file->last_job_id;
}

static void mark_file_check(void *context, const StoreMark *mark, const char *path)
{
    struct controller *controller = context;
    struct recovery *recovery = controller->recovery;
    if (!store_was_restored_by_0_1(recovery->stored, mark) &&
        loss_find_in_mark(recovery->stored, mark, path, recovery->loss))
        loss_declare(controller);
}

void recovery_start(struct controller *controller, bool is_takeover)
{
    struct recovery *recovery = controller->recovery;
    recovery->first_commits = recovery->stored->commits;
    recovery->began_blank = recovery->stored->last_job_id == 0;
    /* A reboot clears the run directory, and a snapshot rolls back the file beside the store. */
    bool is_checked = store_marks_files_read(controller->marks, mark_file_check, controller);
    if (!is_checked)
        cluster_roll_call_begin(rounds_core(controller), NODE_WAIT_US);
    if (recovery->began_blank || !(is_checked || is_takeover))
        recovery->node_wait_end_us = awake_now_us() + NODE_WAIT_US;
}

const char *recovery_refusal(const struct controller *controller)
{
    return controller->recovery->refusal;
}

/*
 * This controller's own commits soon make up the number of those that were lost. So an agent that
 * has heard only from earlier controllers is held against the store as they left it.
 */
static StoreMark mark_for_node(struct controller *controller, const Registration *registration)
{
    const struct recovery *recovery = controller->recovery;
    const char *node = cluster_node_resumed(rounds_core(controller), registration);
    StoreMark own = *recovery->stored;
    if (node && !g_hash_table_contains(recovery->admitted, node))
        own.commits = recovery->first_commits;
    return own;
}

static void node_admit(struct controller *controller, const Registration *registration)
{
    const char *node = cluster_node_claimed(rounds_core(controller), registration);
    if (node)
        g_hash_table_add(controller->recovery->admitted, g_strdup(node));
}

static void node_evidence_take(struct controller *controller, const Registration *registration)
{
    struct recovery *recovery = controller->recovery;
    g_autoptr(GBytes) before = message_pack(recovery->loss);
    StoreMark own = mark_for_node(controller, registration);
    if (!loss_find_in_node(rounds_core(controller), &own, recovery->began_blank, registration,
                           recovery->loss))
        return;
    g_autoptr(GBytes) after = message_pack(recovery->loss);
    if (!g_bytes_equal(before, after))
        loss_declare(controller);
}

bool recovery_node_check(struct controller *controller, const Registration *registration,
                         GError **error)
{
    struct recovery *recovery = controller->recovery;
    if (!recovery->is_decided)
        node_evidence_take(controller, registration);
    if (!recovery->refusal) {
        node_admit(controller, registration);
        return true;
    }
    struct node_report *node_report = g_new(struct node_report, 1);
    *node_report = (struct node_report){ registration->generation, registration->n_running };
    g_hash_table_replace(recovery->node_reports, g_strdup(registration->node), node_report);
    return fault_set(error, FAULT__CODE__UNREACHABLE, "%s", recovery->refusal);
}

bool recovery_request_check(const struct controller *controller, const Request *request,
                            GError **error)
{
    const char *refusal = recovery_refusal(controller);
    /* With this code, commands that wait for a job go on waiting. */
    return !refusal || request_rules_find(request->body_case)->flags & REQUEST_AFTER_LOSS ||
           fault_set(error, FAULT__CODE__UNREACHABLE, "%s", refusal);
}

/* Only the nodes can tell a store that is new or whole from one that is not mounted, or old. */
bool recovery_request_must_wait(struct controller *controller, const Request *request,
                                unsigned registered_nodes)
{
    struct recovery *recovery = controller->recovery;
    if (!recovery->node_wait_end_us)
        return false;
    if (recovery->began_blank
            ? !(request_rules_find(request->body_case)->flags & REQUEST_ABOUT_JOBS)
            : request->body_case != REQUEST__BODY_SUBMIT)
        return false;
    if (awake_now_us() >= recovery->node_wait_end_us ||
        (2 * registered_nodes > rounds_config(controller)->nodes->len &&
         !cluster_roll_call_check(rounds_core(controller))))
        recovery->node_wait_end_us = 0;
    return recovery->node_wait_end_us != 0;
}

/* An empty store can take the place of the one whose jobs the nodes run. */
static uint64_t generation_to_resume(const struct recovery *recovery)
{
    return recovery->stored->last_job_id ? recovery->stored->generation
                                         : recovery->loss->latest->generation;
}

Recovery recovery_describe(const struct recovery *recovery)
{
    Recovery answer = RECOVERY__INIT;
    if (!recovery->refusal)
        return answer;
    answer.evidence = recovery->loss->evidence;
    answer.stored_job_id = recovery->stored->last_job_id;
    answer.known_job_id = MAX(answer.stored_job_id, recovery->loss->latest->last_job_id);
    answer.nodes = g_hash_table_size(recovery->node_reports);
    answer.jobs_can_run_on = true;
    GHashTableIter each;
    void *value;
    g_hash_table_iter_init(&each, recovery->node_reports);
    while (g_hash_table_iter_next(&each, NULL, &value)) {
        const struct node_report *node_report = value;
        answer.running_jobs += node_report->running_jobs;
        answer.jobs_can_run_on &=
            !node_report->running_jobs || node_report->generation == generation_to_resume(recovery);
    }
    return answer;
}

static bool decision_check(const struct recovery *recovery, const Recover *decision,
                           const Recovery *facts, GError **error)
{
    if (!recovery->refusal || recovery->is_decided)
        return fault_set(error, FAULT__CODE__ALREADY_DONE,
                         "the store has lost nothing that the controller knows of");
    if (decision->choice != RECOVER__CHOICE__AFRESH && decision->last_job_id < facts->known_job_id)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "job %" PRIu64 " is known to exist, so the last id was not %" PRIu64,
                         facts->known_job_id, decision->last_job_id);
    return true;
}

static void decision_record(struct controller *controller, const struct actor *actor,
                            bool is_afresh, const Recovery *facts, uint64_t last_job_id)
{
    g_autofree char *info = g_strdup_printf(
        "Recovered=%s, LastJobId=%" PRIu64 "->%" PRIu64 ", Evidence=%s",
        is_afresh ? "afresh" : "going on", facts->stored_job_id, last_job_id, facts->evidence);
    g_message("by order of uid %u: %s", actor->caller->uid, info);
    audit_record(rounds_core(controller), actor, TRANSACTION_OF(MODIFY, CLUSTER, "store", info));
}

/*
 * Restarts the controller, since the core was paused and its deadlines are stale. The delay lets
 * the reply go out.
 */
static void service_resume(void *context, bool lost)
{
    struct controller *controller = context;
    if (lost)
        return;
    controller->must_restart = true;
    event_base_loopexit(controller->loop, &(struct timeval){ .tv_usec = 100000 });
}

bool recovery_decide(struct controller *controller, const struct actor *actor,
                     const Recover *decision, const Recovery *facts, GError **error)
{
    struct recovery *recovery = controller->recovery;
    if (!decision_check(recovery, decision, facts, error) ||
        !rounds_writable_check(controller, error))
        return false;
    bool is_afresh = decision->choice == RECOVER__CHOICE__AFRESH;
    uint64_t last_job_id = !is_afresh             ? decision->last_job_id
                           : facts->stored_job_id ? facts->known_job_id
                                                  : 0;
    cluster_loss_accept(rounds_core(controller), recovery->loss, last_job_id);
    decision_record(controller, actor, is_afresh, facts, last_job_id);

    Lineage lineage = LINEAGE__INIT;
    lineage.era = store_era_next(MAX(recovery->stored->era, recovery->loss->latest->era));
    batch_document_put(rounds_batch(controller), &lineage);
    batch_generation_put(rounds_batch(controller),
                         is_afresh ? store_generation_make() : generation_to_resume(recovery));
    recovery->is_decided = true;
    rounds_defer(controller, NEEDS_COMMIT, service_resume, controller);
    return true;
}
