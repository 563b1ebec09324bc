#include "controller/rpc/waits.h"

#include <inttypes.h>

#include "base/hostlist.h"
#include "controller/agents/agents.h"
#include "controller/rpc/outcome_fetch.h"
#include "controller/rpc/requests.h"
#include "controller/state/recovery.h"

struct waits {
    GHashTable *by_job; /* Sets of calls. */
    GHashTable *for_nodes;
};

struct waits *waits_new(void)
{
    struct waits *waits = g_new(struct waits, 1);
    *waits = (struct waits){
        .by_job = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
        .for_nodes = g_hash_table_new(NULL, NULL),
    };
    return waits;
}

static void job_wait_leave(struct call *call)
{
    GHashTable *by_job = call->controller->waits->by_job;
    void *key = GSIZE_TO_POINTER(call->request->job_wait->job_id);
    GHashTable *calls = g_hash_table_lookup(by_job, key);
    if (calls && g_hash_table_remove(calls, call) && g_hash_table_size(calls) == 0)
        g_hash_table_remove(by_job, key);
}

static void job_wait_join(struct call *call)
{
    GHashTable *by_job = call->controller->waits->by_job;
    void *key = GSIZE_TO_POINTER(call->request->job_wait->job_id);
    GHashTable *calls = g_hash_table_lookup(by_job, key);
    if (!calls) {
        calls = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(by_job, key, calls);
    }
    g_hash_table_add(calls, call);
    call->on_end = job_wait_leave;
    /* Drop any outcome fetched from the store: it will be stale when the job next leaves memory. */
    if (call->state)
        call->state_free(g_steal_pointer(&call->state));
}

void job_wait_serve(struct call *call)
{
    const JobWait *wait = call->request->job_wait;
    JobWaited answer = JOB_WAITED__INIT;
    struct cluster *cluster = rounds_core(call->controller);
    enum awaited awaited = cluster_job_await(cluster, &call->actor, wait, &answer);
    if (awaited == AWAITED_NOT_YET && wait->wants_progress &&
        cluster_array_count(cluster, wait->job_id, &answer) &&
        answer.tasks_over != wait->known_over)
        awaited = AWAITED_DONE;
    if (awaited == AWAITED_NOT_YET) {
        job_wait_join(call);
    } else if (awaited == AWAITED_DONE) {
        call->reply_need = NEEDS_COMMIT;
        call_reply(call, REPLY_OF(JOB_WAITED, .job_waited = &answer));
    } else {
        GArray *ids = g_array_new(false, false, sizeof(uint64_t));
        if (call_outcomes_fetch(call, g_array_append_val(ids, wait->job_id), job_wait_serve))
            call_refuse(call, FAULT__CODE__INVALID_JOB, "there is no %sjob %" PRIu64 "%s",
                        wait->has_task ? "such task in " : "", wait->job_id,
                        call_is_restricted(call, PRIVATE_JOBS) ? " that PrivateData lets you see"
                                                               : "");
    }
}

static void job_wait_wake(void *call, void *same, void *unused)
{
    call_after_pause(call, 0, job_wait_serve);
}

void waits_job_wake(struct waits *waits, uint64_t job_id)
{
    GHashTable *calls = g_hash_table_lookup(waits->by_job, GSIZE_TO_POINTER(job_id));
    if (!calls)
        return;
    g_hash_table_foreach(calls, job_wait_wake, NULL);
    g_hash_table_remove(waits->by_job, GSIZE_TO_POINTER(job_id));
}

static void nodes_wait_leave(struct call *call)
{
    g_hash_table_remove(call->controller->waits->for_nodes, call);
}

static void nodes_wait_answer(struct call *call)
{
    g_autoptr(GError) error = NULL;
    if (!recovery_request_check(call->controller, call->request, &error)) {
        call_fail(call, error);
        return;
    }
    const struct agents *agents = call->controller->agents;
    const GArray *nodes = rounds_config(call->controller)->nodes;
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    g_autoptr(GHashTable) noted = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < nodes->len; i++) {
        char *name = g_array_index(nodes, struct node_config, i).name;
        char **unenforced = agents_unenforced(agents, name);
        if (!unenforced)
            g_ptr_array_add(missing, name);
        for (; unenforced && *unenforced; unenforced++)
            if (g_hash_table_add(noted, *unenforced))
                g_ptr_array_add(call->notes, g_strdup(*unenforced));
    }
    if (missing->len == 0) {
        call_reply(call, NULL);
        return;
    }
    g_autofree char *names = hostlist_text(missing);
    call_refuse(call, FAULT__CODE__NODES_UNAVAILABLE, "no agent has registered for %s after %u s",
                call_is_restricted(call, PRIVATE_NODES) ? "some nodes" : names,
                call->request->nodes_wait->seconds);
}

static void nodes_wait_wake(void *data, void *same, void *unused)
{
    struct call *call = data;
    const struct controller *controller = call->controller;
    if (agents_node_count(controller->agents) == rounds_config(controller)->nodes->len ||
        recovery_refusal(controller))
        call_after_pause(call, 0, nodes_wait_answer);
}

void nodes_wait_serve(struct call *call)
{
    g_hash_table_add(call->controller->waits->for_nodes, call);
    call->on_end = nodes_wait_leave;
    call_after_pause(call, call->request->nodes_wait->seconds, nodes_wait_answer);
    nodes_wait_wake(call, call, NULL);
}

void waits_nodes_wake(struct controller *controller)
{
    g_hash_table_foreach(controller->waits->for_nodes, nodes_wait_wake, NULL);
}
