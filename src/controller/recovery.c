#include "controller/recovery.h"

#include <inttypes.h>

#include "base/fault.h"
#include "controller/agents/agents.h"
#include "controller/rpc/requests.h"
#include "controller/rpc/waits.h"
#include "controller/store_marks.h"
#include "core/audit.h"
#include "core/loss.h"
#include "core/node/duplicate_agent.h"
#include "daemon/awake_clock.h"
#include "ipc/request_table.h"
#include "store/document.h"

/* How long a store that nothing vouches for waits for the nodes, whose agents call again each
 * second. */
enum { NODE_WAIT_US = 5 * G_USEC_PER_SEC };

/* What a node reported when its registration was last refused. */
struct node_report {
    uint64_t generation;
    size_t running_jobs;
};

struct recovery {
    struct mark_files *files;
    StoreMark stored;
    StoreMark in_flight; /* The writer's while a commit is in flight. */
    bool updates_files;

    uint64_t first_commits; /* As the store had them when this controller opened it. */
    GHashTable *admitted;   /* The set of nodes that may have had a mark from this controller. */

    bool began_blank;
    int64_t node_wait_end_us;

    StoreLoss *loss; /* Empty unless there is a refusal. */
    char *refusal;
    GHashTable *node_reports; /* By node. */
    bool is_decided;          /* The decision is on its way to the store. */
};

struct recovery *recovery_new(const char *const *mark_dirs)
{
    struct recovery *recovery = g_new(struct recovery, 1);
    *recovery = (struct recovery){
        .files = mark_files_open(mark_dirs),
        .stored = STORE_MARK__INIT,
        .admitted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .loss = message_new(&store_loss__descriptor),
        .node_reports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    return recovery;
}

static void refusal_make(struct recovery *recovery)
{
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
    const StoreMark before = recovery->stored;
    AUTO_MESSAGE Lineage *lineage = store_document_read(store, &lineage__descriptor, error);
    if (!lineage || !store_commits_read(store, &recovery->stored.commits, error))
        return false;
    /* Evidence that a full disk kept out of the store still counts. */
    if (lineage->loss && !recovery->refusal) {
        message_free(recovery->loss);
        recovery->loss = g_steal_pointer(&lineage->loss);
        refusal_make(recovery);
    }
    recovery->is_decided = false;
    recovery->stored.generation = identity->generation;
    recovery->stored.era = lineage->era;
    recovery->stored.last_job_id = identity->last_job_id;
    cluster_era_set(cluster, lineage->era);
    /* A database that comes back from an outage may be a replica that lagged. */
    if (!recovery->refusal &&
        loss_find_in_mark(&recovery->stored, &before, "this controller", recovery->loss))
        refusal_make(recovery);
    return true;
}

/* After more evidence has been added. */
static void loss_declare(struct controller *controller)
{
    struct recovery *recovery = controller->recovery;
    Lineage lineage = LINEAGE__INIT;
    lineage.era = recovery->stored.era;
    lineage.loss = recovery->loss;
    batch_document_put(rounds_batch(controller), &lineage);
    if (recovery->refusal)
        return;
    refusal_make(recovery);
    agents_disconnect(controller->agents);
    waits_nodes_wake(controller->waits);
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
    if (!store_was_restored_by_0_1(&recovery->stored, mark) &&
        loss_find_in_mark(&recovery->stored, mark, path, recovery->loss))
        loss_declare(controller);
}

void recovery_start(struct controller *controller, bool is_takeover)
{
    struct recovery *recovery = controller->recovery;
    recovery->first_commits = recovery->stored.commits;
    recovery->began_blank = recovery->stored.last_job_id == 0;
    /* A reboot clears the run directory, and a snapshot rolls the other file back with the store.
     */
    bool is_checked = mark_files_read(recovery->files, mark_file_check, controller) || is_takeover;
    if (recovery->began_blank || !is_checked)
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
    StoreMark own = recovery->stored;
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

/* Only the nodes can tell a store that is new or whole from one that is not mounted, or old. */
static bool nodes_are_awaited(struct controller *controller)
{
    struct recovery *recovery = controller->recovery;
    if (recovery->node_wait_end_us &&
        (awake_now_us() >= recovery->node_wait_end_us ||
         2 * agents_node_count(controller->agents) > rounds_config(controller)->nodes->len))
        recovery->node_wait_end_us = 0;
    return recovery->node_wait_end_us != 0;
}

bool recovery_call_check(const struct call *call, GError **error)
{
    const char *refusal = recovery_refusal(call->controller);
    /* With this code, commands that wait for a job go on waiting. */
    return !refusal || request_rules_find(call->request->body_case)->flags & REQUEST_AFTER_LOSS ||
           fault_set(error, FAULT__CODE__UNREACHABLE, "%s", refusal);
}

bool recovery_call_must_wait(const struct call *call)
{
    Request__BodyCase request = call->request->body_case;
    bool needs_witnesses = call->controller->recovery->began_blank
                               ? request_rules_find(request)->flags & REQUEST_ABOUT_JOBS
                               : request == REQUEST__BODY_SUBMIT;
    return needs_witnesses && nodes_are_awaited(call->controller);
}

/* An empty store can take the place of the one whose jobs the nodes run. */
static uint64_t generation_to_resume(const struct recovery *recovery)
{
    return recovery->stored.last_job_id ? recovery->stored.generation
                                        : recovery->loss->latest->generation;
}

static Recovery recovery_describe(const struct recovery *recovery)
{
    Recovery answer = RECOVERY__INIT;
    if (!recovery->refusal)
        return answer;
    answer.evidence = recovery->loss->evidence;
    answer.stored_job_id = recovery->stored.last_job_id;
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

static bool decision_check(const struct call *call, const Recovery *facts, GError **error)
{
    const Recover *decision = call->request->recover;
    if (!call->controller->recovery->refusal || call->controller->recovery->is_decided)
        return fault_set(error, FAULT__CODE__ALREADY_DONE,
                         "the store has lost nothing that the controller knows of");
    if (decision->choice != RECOVER__CHOICE__AFRESH && decision->last_job_id < facts->known_job_id)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "job %" PRIu64 " is known to exist, so the last id was not %" PRIu64,
                         facts->known_job_id, decision->last_job_id);
    return store_check(call, error);
}

static void decision_record(const struct call *call, const Recovery *facts, uint64_t last_job_id)
{
    bool is_afresh = call->request->recover->choice == RECOVER__CHOICE__AFRESH;
    g_autofree char *info = g_strdup_printf(
        "Recovered=%s, LastJobId=%" PRIu64 "->%" PRIu64 ", Evidence=%s",
        is_afresh ? "afresh" : "going on", facts->stored_job_id, last_job_id, facts->evidence);
    g_message("by order of uid %u: %s", call->actor.caller->uid, info);
    audit_record(rounds_core(call->controller), &call->actor,
                 TRANSACTION_OF(MODIFY, CLUSTER, "store", info));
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

static void decision_store(struct call *call, const Recovery *facts)
{
    struct controller *controller = call->controller;
    struct recovery *recovery = controller->recovery;
    bool is_afresh = call->request->recover->choice == RECOVER__CHOICE__AFRESH;
    uint64_t last_job_id = !is_afresh             ? call->request->recover->last_job_id
                           : facts->stored_job_id ? facts->known_job_id
                                                  : 0;
    cluster_loss_accept(rounds_core(controller), recovery->loss, last_job_id);
    decision_record(call, facts, last_job_id);

    Lineage lineage = LINEAGE__INIT;
    lineage.era = store_era_next(MAX(recovery->stored.era, recovery->loss->latest->era));
    batch_document_put(rounds_batch(controller), &lineage);
    batch_generation_put(rounds_batch(controller),
                         is_afresh ? store_generation_make() : generation_to_resume(recovery));
    recovery->is_decided = true;
}

void recover_serve(struct call *call)
{
    struct controller *controller = call->controller;
    Recovery facts = recovery_describe(controller->recovery);
    g_autoptr(GError) error = NULL;
    bool is_decision = call->request->recover->choice != RECOVER__CHOICE__UNDECIDED &&
                       decision_check(call, &facts, &error);
    if (is_decision)
        decision_store(call, &facts);
    call_answer(call, REPLY_OF(RECOVERY, .recovery = &facts), error);
    if (is_decision)
        rounds_defer(controller, NEEDS_COMMIT, service_resume, controller);
}

const StoreMark *recovery_mark(const struct controller *controller)
{
    return &controller->recovery->stored;
}

void recovery_commit_begin(struct controller *controller, uint64_t last_job_id)
{
    struct recovery *recovery = controller->recovery;
    recovery->in_flight = recovery->stored;
    recovery->in_flight.commits++;
    recovery->in_flight.last_job_id = MAX(recovery->stored.last_job_id, last_job_id);
    /* After a loss the mark files are the evidence, so they are not overwritten. */
    recovery->updates_files = !recovery->refusal;
}

void recovery_commit_stored(const struct controller *controller)
{
    const struct recovery *recovery = controller->recovery;
    if (recovery->updates_files)
        mark_files_write(recovery->files, &recovery->in_flight);
}

void recovery_commit_end(struct controller *controller)
{
    controller->recovery->stored = controller->recovery->in_flight;
}
