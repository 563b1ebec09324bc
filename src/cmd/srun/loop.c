/* srun's event loop: the step's stream, the controller's updates, signals, input and output. */
#include "cmd/srun/loop.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/hostlist.h"
#include "base/input_limits.h"
#include "cli/terminal.h"
#include "cli/tool.h"
#include "client/client.h"
#include "client/job_call.h"
#include "cmd/srun/task_input.h"
#include "model/file_pattern.h"
#include "model/job.h"
#include "model/mpi_kind.h"
#include "submit/allocation.h"

enum { POLL_SIGNALS, POLL_INPUT, POLL_OUTPUT, POLL_TUNNELS, POLL_COUNT };
enum { STALL_MS = 200 };

static void run_fail(struct step_run *run, const char *cause)
{
    task_output_say(run->output, "srun: error: %s", cause);
    run->failed = true;
    tasks_terminate(run);
}

static void fence_broadcast(void *context, const Fence *whole)
{
    struct step_run *run = context;
    run->join_deadline = 0;
    Downward message = DOWNWARD__INIT;
    message.body_case = DOWNWARD__BODY_FENCE;
    message.fence = (Fence *)whole;
    stream_client_send(run->stream, &message);
}

static void tunnel_message_send(void *context, const TunnelMessage *tunnel)
{
    const struct step_run *run = context;
    Downward message = DOWNWARD__INIT;
    message.body_case = DOWNWARD__BODY_TUNNEL;
    message.tunnel = (TunnelMessage *)tunnel;
    stream_client_send(run->stream, &message);
}

static int display_connect(void *context, GByteArray *greeting)
{
    const struct step_run *run = context;
    g_autoptr(GError) error = NULL;
    int socket = x11_display_connect(run->srun->display, greeting, &error);
    if (error)
        task_output_say(run->output, "srun: error: %s", error->message);
    return socket;
}

static void fences_check(struct step_run *run)
{
    int64_t node = fence_hub_missing_node(run->fences);
    if (node < 0 || run->ending)
        return;
    g_autofree char *cause =
        g_strdup_printf("the tasks on %s ended without joining the other MPI ranks",
                        (char *)run->node_names->pdata[node]);
    run_fail(run, cause);
    /* The deaths of the others must not hide why. */
    run->worst_status = run->worst_status ?: W_EXITCODE(1, 0);
    run->status_is_final = true;
}

static void fence_take(struct step_run *run, uint32_t node, const Fence *part)
{
    if (!run->has_fenced && run->step->mpi_is_guessed)
        run->join_deadline = g_get_monotonic_time() + MPI_JOIN_SECONDS * G_TIME_SPAN_SECOND;
    run->has_fenced = true;
    g_autoptr(GError) error = NULL;
    if (!fence_hub_add(run->fences, node, part, &error))
        run_fail(run, error->message);
    fences_check(run);
}

static void laggard_report(struct step_run *run)
{
    run->join_deadline = 0;
    int64_t node = fence_hub_laggard(run->fences);
    if (node >= 0 && !run->ending)
        task_output_say(
            run->output,
            "srun: MPI ranks are waiting for the tasks on %s to join them; " MPI_SEPARATE_HINT,
            (char *)run->node_names->pdata[node]);
}

/* Once srun is told to end, the tasks' exits matter more than output that nobody is reading. */
static void output_take(struct step_run *run, const Output *printed)
{
    if (!run->forced_by || !task_output_is_full(run->output))
        task_output_write(run->output, printed);
    if (!run->forced_by && task_output_is_full(run->output))
        stream_client_hold(run->stream, true);
}

static void upward_handle(void *context, uint32_t node, const Upward *message)
{
    struct step_run *run = context;
    run->last_message_time = g_get_monotonic_time();
    switch (message->body_case) {
    case UPWARD__BODY_OUTPUT:
        output_take(run, message->output);
        break;
    case UPWARD__BODY_EXIT:
        outcome_exit_add(run, node, message->exit);
        break;
    case UPWARD__BODY_EARLY_EXIT:
        outcome_early_exit_handle(run, node, message->early_exit);
        break;
    case UPWARD__BODY_ABORT:
        outcome_abort_add(run, node, message->abort);
        break;
    case UPWARD__BODY_NOTICE:
        task_output_say(run->output, "%s", message->notice);
        break;
    case UPWARD__BODY_DONE:
        node_finish(run, node, message->done);
        fence_hub_node_leave(run->fences, node);
        if (run->tunnels)
            tunnels_node_leave(run->tunnels, node);
        fences_check(run);
        break;
    case UPWARD__BODY_TUNNEL:
        if (run->tunnels)
            tunnels_receive(run->tunnels, node, message->tunnel);
        break;
    case UPWARD__BODY_FENCE:
        fence_take(run, node, message->fence);
        break;
    default:
        break;
    }
}

static void input_pass(struct step_run *run)
{
    uint8_t chunk[STREAM_INPUT_BYTES];
    ssize_t count = TEMP_FAILURE_RETRY(read(run->input, chunk, sizeof(chunk)));
    /* nohup leaves a standard input that is open only for writing. */
    if (count < 0 && errno != EBADF)
        task_output_say(run->output, "srun: error: cannot read the tasks' input: %s",
                        g_strerror(errno));
    Downward message = DOWNWARD__INIT;
    message.body_case = DOWNWARD__BODY_INPUT;
    message.input = (ProtobufCBinaryData){ (size_t)MAX(count, 0), chunk };
    stream_client_send(run->stream, &message);
    if (count <= 0)
        fd_close(&run->input);
    pty_raw_mode_update(run);
}

/* Tasks whose reader has gone get the signal that they would get in a local pipeline. */
static void write_failure_handle(struct step_run *run, int failure)
{
    if (failure == EPIPE) {
        run->reader_gone = true;
        tasks_signal(run, SIGPIPE);
    } else if (failure) {
        task_output_say(run->output, "srun: error: cannot write the tasks' output: %s",
                        g_strerror(failure));
        run->failed = true;
    }
}

static void loop_iterate(struct step_run *run)
{
    bool is_full = task_output_is_full(run->output);
    stream_client_hold(run->stream, is_full && !run->forced_by);
    bool wants_input = stream_client_has_room(run->stream) && run->unfinished_nodes > 0;
    struct pollfd entries[POLL_COUNT] = {
        [POLL_SIGNALS] = { .fd = run->signals.fd, .events = POLLIN },
        [POLL_INPUT] = { .fd = wants_input ? run->input : -1, .events = POLLIN },
        [POLL_TUNNELS] = { .fd = run->tunnels ? tunnels_fd(run->tunnels) : -1, .events = POLLIN },
    };
    task_output_prepare(run->output, &entries[POLL_OUTPUT]);
    struct client_poll wait = { run->client_session, run->srun->own_job, run->stream, entries,
                                POLL_COUNT };
    outcome_prepare(run, &wait);
    nodes_prepare(run, &wait);
    client_poll_limit(&wait, run->leaving_time);
    client_poll_limit(&wait, run->join_deadline);
    g_autoptr(GError) refusal = NULL;
    if (!client_poll_wait(&wait, &refusal))
        run_fail(run, refusal->message);

    for (int number; entries[POLL_SIGNALS].revents && (number = signal_queue_take(&run->signals));)
        signal_handle(run, number);
    if (entries[POLL_INPUT].revents)
        input_pass(run);
    if (entries[POLL_TUNNELS].revents)
        tunnels_serve(run->tunnels);
    write_failure_handle(run, task_output_advance(run->output, &entries[POLL_OUTPUT]));
    outcome_advance(run);
    nodes_advance(run);
    if (run->join_deadline && g_get_monotonic_time() >= run->join_deadline)
        laggard_report(run);
}

/*
 * Hanging up before the controller has heard of the step's end would cancel it. A controller that
 * is away sees no hang-up, and hears from the nodes when it is back.
 */
static bool run_is_over(const struct step_run *run)
{
    if (run->leaving_time && g_get_monotonic_time() >= run->leaving_time)
        return true;
    return run->abandoned ||
           (run->unfinished_nodes == 0 && (client_session_is_over(run->client_session) ||
                                           client_session_outage(run->client_session)));
}

static char *step_name(const Step *step)
{
    JobRef ref = JOB_REF__INIT;
    ref.id = step->job_id;
    ref.has_step = true;
    ref.step = step->id;
    GString *name = g_string_new(NULL);
    job_ref_format(name, &ref);
    return g_string_free(name, false);
}

static bool layout_init(struct step_run *run, GError **error)
{
    run->layout = task_layout_new(run->step, error);
    run->node_names = run->layout ? hostlist_parse(run->step->nodes, error) : NULL;
    if (!run->node_names)
        return false;
    if (run->node_names->len != run->layout->node_count)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the step's nodes and shares disagree");
    run->name = step_name(run->step);
    run->tasks = g_new0(struct task_state, run->layout->task_count);
    run->nodes = g_new0(struct node_state, run->layout->node_count);
    run->unfinished_nodes = run->layout->node_count;
    run->unreported = g_array_new(false, false, sizeof(uint32_t));
    run->fences = fence_hub_new(run->layout->node_count, fence_broadcast, run);
    return true;
}

static bool stdio_start(struct step_run *run, GError **error)
{
    const struct stdio_stream *stdio = run->srun->stdio;
    if (!srun_stdio_open(run, error))
        return false;
    bool labels = run->choices->label && !run->choices->pty;
    run->output = task_output_new(stdio[STREAM_OUTPUT].fd, stdio[STREAM_ERROR].fd,
                                  labels ? run->layout->task_count : 0, error);
    if (!run->output)
        return false;
    pty_raw_mode_update(run);
    TaskStream__Mode mode = stdio[STREAM_INPUT].route.mode;
    if (mode == TASK_STREAM__MODE__NOWHERE || mode == TASK_STREAM__MODE__FILE)
        return true;
    run->input = task_input_open(stdio[STREAM_INPUT].fd, error);
    return run->input >= 0;
}

static bool run_start(struct step_run *run, GError **error)
{
    static const struct stream_client_handler handler = {
        .received = upward_handle,
        .unreachable = node_outage_start,
        .refused = attach_refusal_handle,
    };
    static const struct tunnels_handler forwarder = { tunnel_message_send, display_connect };
    if (run->srun->display && !(run->tunnels = tunnels_new(&forwarder, run, error)))
        return false;
    run->signals = signal_queue_open(srun_signals, error);
    run->client_session = g_steal_pointer(&run->srun->client_session);
    if (run->signals.fd < 0 || !layout_init(run, error))
        return false;
    if (run->srun->request->quiet)
        g_ptr_array_set_size(tool_notes(), 0);
    tool_notes_show(run->srun->request->verbose);
    run->stream = stream_client_new(tool_client(), run->step, STREAM_OWNER, &handler, run, error);
    return run->stream && stdio_start(run, error);
}

static void run_clear(struct step_run *run)
{
    for (uint32_t node = 0; run->nodes && node < run->layout->node_count; node++) {
        g_free(run->nodes[node].outage_cause);
        g_free(run->nodes[node].last_cause);
    }
    g_free(run->nodes);
    g_free(run->tasks);
    g_free(run->layout);
    g_free(run->name);
    g_clear_pointer(&run->node_names, g_ptr_array_unref);
    g_clear_pointer(&run->unreported, g_array_unref);
    fence_hub_free(run->fences);
    tunnels_free(run->tunnels);
    fd_close(&run->input);
}

static bool reader_is_stalled(const struct step_run *run)
{
    struct pollfd room = { .fd = run->srun->stdio[STREAM_OUTPUT].fd, .events = POLLOUT };
    return task_output_is_full(run->output) || poll(&room, 1, STALL_MS) == 0;
}

/* Told to end, srun does not wait for a reader that has stalled. */
static int output_finish(struct step_run *run)
{
    int failure = 0;
    if (run->output && run->forced_by && reader_is_stalled(run)) {
        /* Its threads use it until the process ends. */
        static __attribute__((used)) struct task_output *abandoned;
        abandoned = run->output;
    } else if (run->output) {
        failure = task_output_finish(run->output);
        task_output_free(run->output);
    }
    terminal_restore();
    if (failure && failure != EPIPE)
        tool_error("cannot write the tasks' output: %s", g_strerror(failure));
    return failure && failure != EPIPE ? failure_status() : EXIT_SUCCESS;
}

int srun_step_run(struct srun *srun)
{
    struct step_run run = {
        .srun = srun, .choices = &srun->request->step, .step = srun->created->step, .input = -1
    };
    g_autoptr(GError) error = NULL;
    uint32_t wait_status = W_EXITCODE(failure_status(), 0);
    if (run_start(&run, &error)) {
        while (!run_is_over(&run))
            loop_iterate(&run);
        outcome_failures_report(&run);
        wait_status = outcome_wait_status(&run);
    }
    stream_client_free(run.stream);
    client_session_free(run.client_session);
    signal_queue_close(&run.signals);

    /*
     * Without this report the job is recorded as cancelled, so wait out an outage unless signalled.
     */
    client_outage_wait_set(tool_client(), run.forced_by ? 0 : CLIENT_WAIT_FOR_EVER,
                           srun->request->quiet);
    /* The nodes are given back first, as a slow reader may take any time over the rest. */
    if (srun->own_job && run.forced_by == SIGINT)
        allocation_cancel(run.step->job_id);
    else if (srun->own_job && !client_session_is_over(srun->own_job))
        allocation_release(run.step->job_id, wait_status);
    int output_status = output_finish(&run);
    if (error)
        tool_error("%s", error->message);
    run_clear(&run);
    srun_epilog_run(srun);
    return wait_status_to_exit(wait_status) ?: output_status;
}
