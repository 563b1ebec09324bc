/* The step's nodes as srun sees them: which have finished, which are unreachable, and timeouts. */
#include "base/fault.h"
#include "base/units.h"
#include "cli/tool.h"
#include "cmd/srun/loop.h"
#include "model/job.h"
#include "submit/allocation.h"

/*
 * How long an outage lasts before it is reported: at launch, and later, when it may be a restart.
 */
#define LAUNCH_QUIET_US (500 * G_TIME_SPAN_MILLISECOND)
#define RESTART_QUIET_US (5 * G_TIME_SPAN_SECOND)
#define OUTAGE_CHECK_US (250 * G_TIME_SPAN_MILLISECOND)
/* The shortest timeout for a node that has never answered. */
#define LAUNCH_TIMEOUT_SECONDS 10U
/* How long the nodes may be silent once the controller has said that the step is over. */
#define FINAL_OUTPUT_US (800 * G_TIME_SPAN_MILLISECOND)

static void outage_end(struct step_run *run, struct node_state *node)
{
    if (node->outage_cause)
        run->nodes_in_outage--;
    g_clear_pointer(&node->outage_cause, g_free);
}

/* A paused controller gives no error, and the script that ran srun would be charged for the wait.
 */
static void last_node_finish(struct step_run *run, const char *failure)
{
    enum { WORD_WAIT_US = 2 * G_USEC_PER_SEC };
    allocation_end_note();
    if (!run->srun->own_job && !*failure && !run->failed && !run->ending && !run->worst_status)
        run->leaving_time = g_get_monotonic_time() + WORD_WAIT_US;
}

void node_finish(struct step_run *run, uint32_t node, const char *failure)
{
    if (run->nodes[node].finished)
        return;
    run->nodes[node].finished = true;
    if (--run->unfinished_nodes == 0)
        last_node_finish(run, failure);
    outage_end(run, &run->nodes[node]);
    stream_client_node_give_up(run->stream, node);
    if (!*failure)
        return;
    task_output_say(run->output, "srun: error: %s: %s", (char *)run->node_names->pdata[node],
                    failure);
    run->failed = true;
    if (!run->srun->request->details.no_kill)
        tasks_terminate(run);
}

void node_outage_start(void *context, uint32_t node, const char *name, const char *cause,
                       bool was_reached)
{
    struct step_run *run = context;
    struct node_state *state = &run->nodes[node];
    outage_end(run, state);
    run->nodes_in_outage++;
    state->outage_cause = g_strdup(cause);
    state->outage_start = g_get_monotonic_time();
    state->outage_reported = false;
    state->was_reached = was_reached;
}

/* For INVALID_STEP nothing is printed here: the controller's next update gives the cause. */
void attach_refusal_handle(void *context, const GError *error)
{
    struct step_run *run = context;
    if (fault_code(error) != FAULT__CODE__INVALID_STEP) {
        task_output_say(run->output, "srun: error: cannot join step %s: %s", run->name,
                        error->message);
        run->abandoned = true;
    }
    for (uint32_t node = 0; node < run->layout->node_count; node++)
        node_finish(run, node, "");
}

/*
 * The timeout for an unreachable node in seconds, or 0 for none. A node that has answered before
 * has none, since its tasks may still run and the controller reports when it fails. One that never
 * has may be behind a firewall, which the controller cannot see.
 */
static uint32_t outage_timeout(const struct step_run *run, const struct node_state *node)
{
    uint32_t immediate = run->srun->request->immediate_seconds;
    if (node->was_reached)
        return 0;
    if (immediate || stream_client_lacks_agent(run->stream))
        return MAX(immediate, LAUNCH_TIMEOUT_SECONDS);
    return node_connect_timeout_seconds(run->srun->created);
}

static void outage_check(struct step_run *run, uint32_t node, int64_t now, bool *reported)
{
    struct node_state *state = &run->nodes[node];
    int64_t length = now - state->outage_start;
    if (stream_client_node_is_reached(run->stream, node)) {
        outage_end(run, state);
        return;
    }
    int64_t quiet = state->was_reached ? RESTART_QUIET_US : LAUNCH_QUIET_US;
    /* An outage of this host's agent is one of every node, so one line has to do. */
    if (length >= quiet && !state->outage_reported) {
        if (!*reported)
            task_output_say(run->output, "srun: %s cannot be reached, and is being tried again: %s",
                            (char *)run->node_names->pdata[node], state->outage_cause);
        *reported = state->outage_reported = true;
    }
    /* No node can be joined without the controller, so that time is not held against it. */
    if (state->outage_reported && client_session_outage(run->client_session) &&
        !run->srun->request->immediate_seconds)
        state->outage_start = now;
    uint32_t timeout = outage_timeout(run, state);
    if (!timeout || length < timeout * G_TIME_SPAN_SECOND)
        return;
    g_autofree char *failure =
        g_strdup_printf("given up after %u seconds: %s", timeout, state->outage_cause);
    node_finish(run, node, failure);
    run->abandoned |= run->unfinished_nodes == 0;
}

/* Why the step was aborted, or NULL if its tasks ended by themselves. Caller frees. */
static char *abort_describe(const struct step_run *run, const SessionUpdate *latest)
{
    const Job *job = latest->job;
    const Step *step = latest->step;
    if (step->state == JOB__STATE__COMPLETED)
        return NULL;
    if (step->stopping && (job_state_is_final(job->state) || job->state == JOB__STATE__PENDING)) {
        g_autofree char *ending = ending_describe(job->state, job->cancelled_by, job->cause);
        return g_strdup_printf("job %" PRIu64 " %s", job->id, ending);
    }
    bool is_unexplained = job_state_is_final(step->state) && run->unfinished_nodes == 0 &&
                          run->ended_tasks < run->layout->task_count;
    if (!step->stopping && step->state != JOB__STATE__TIMEOUT && !is_unexplained)
        return NULL;
    Job__State state =
        job_state_is_final(step->state) ? step->state : step->outcome ?: JOB__STATE__CANCELLED;
    g_autofree char *ending = ending_describe(state, step->cancelled_by, step->cause);
    return g_strdup_printf("step %s %s", run->name, ending);
}

static void abort_report(struct step_run *run)
{
    const SessionUpdate *latest = client_session_latest(run->client_session);
    g_autofree char *reason = latest && !run->abort_reported ? abort_describe(run, latest) : NULL;
    if (!reason)
        return;
    task_output_say(run->output, "srun: Job step aborted: %s", reason);
    /* The deaths that follow are the controller's doing, and no rank is to be blamed for them. */
    run->abort_reported = run->ending = true;
}

static bool final_output_is_awaited(const struct step_run *run)
{
    return client_session_is_over(run->client_session) && run->unfinished_nodes > 0 &&
           (run->forced_by || !task_output_is_full(run->output));
}

void nodes_prepare(const struct step_run *run, struct client_poll *wait)
{
    if (run->nodes_in_outage)
        client_poll_limit(wait, run->outage_check_time);
    if (final_output_is_awaited(run))
        client_poll_limit(wait, run->last_message_time + FINAL_OUTPUT_US);
}

void nodes_advance(struct step_run *run)
{
    int64_t now = g_get_monotonic_time();
    if (run->nodes_in_outage && now >= run->outage_check_time) {
        run->outage_check_time = now + OUTAGE_CHECK_US;
        bool reported = false;
        for (uint32_t node = 0; node < run->layout->node_count; node++)
            if (run->nodes[node].outage_cause)
                outage_check(run, node, now, &reported);
    }
    if (!final_output_is_awaited(run))
        run->last_message_time = now;
    else if (now >= run->last_message_time + FINAL_OUTPUT_US)
        for (uint32_t node = 0; node < run->layout->node_count; node++)
            node_finish(run, node,
                        "the step is over, and this node has not said how its tasks ended");
    abort_report(run);
}
