#include "submit/allocation.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/fault.h"
#include "base/units.h"
#include "cli/tool.h"
#include "client/client_poll.h"
#include "client/job_call.h"
#include "model/job.h"
#include "process/signal_queue.h"
#include "submit/job_submission.h"

/* When this command's own job began, and its work ended, by boot_time_ms(). 0 until then. */
static struct {
    int64_t start_ms, end_ms;
} own_job;

/* Unlike the monotonic clock, it counts a suspension of this host. */
static int64_t boot_time_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int status_chosen_by(const char *variable, int usual)
{
    uint64_t status;
    return count_parse(getenv(variable) ?: "", 1, UINT8_MAX, &status, NULL) ? (int)status : usual;
}

int failure_status(void)
{
    return status_chosen_by("SLURM_EXIT_ERROR", EXIT_FAILURE);
}

int refusal_status(const GError *error)
{
    return fault_code(error) == FAULT__CODE__NODES_BUSY
               ? status_chosen_by("SLURM_EXIT_IMMEDIATE", EXIT_FAILURE)
               : failure_status();
}

char *ending_describe(Job__State state, uint32_t cancelled_by, const char *cause)
{
    GString *text = g_string_new(NULL);
    if (state == JOB__STATE__CANCELLED && cancelled_by)
        g_string_printf(text, "was cancelled by %s", user_name(cancelled_by - 1));
    else if (state == JOB__STATE__TIMEOUT)
        g_string_assign(text, "reached its time limit");
    else if (state == JOB__STATE__PENDING)
        g_string_assign(text, "was requeued");
    else
        g_string_printf(text, "ended as %s", job_state_name(state));
    if (*cause)
        g_string_append_printf(text, ": %s", cause);
    return g_string_free(text, false);
}

void allocation_end_note(void)
{
    own_job.end_ms = own_job.end_ms ?: boot_time_ms();
}

void allocation_release(uint64_t id, uint32_t wait_status)
{
    allocation_end_note();
    JobFinish finish = JOB_FINISH__INIT;
    if (own_job.start_ms)
        finish.milliseconds_since_start = (uint64_t)(own_job.end_ms - own_job.start_ms);
    finish.job_id = id;
    finish.wait_status = wait_status;
    g_autoptr(GError) error = NULL;
    if (!tool_call(&REQUEST(JOB_FINISH, job_finish, &finish), &error) &&
        fault_code(error) != FAULT__CODE__ALREADY_DONE)
        tool_error("cannot report the end of job %" PRIu64 ": %s", id, error->message);
}

/* Errors are ignored, since closing the job's session ends it too. */
void allocation_cancel(uint64_t id)
{
    JobRef ref = JOB_REF__INIT;
    ref.id = id;
    JobFilter filter = JOB_FILTER__INIT;
    filter.jobs = (JobRef *[]){ &ref };
    filter.n_jobs = 1;
    JobAction action = JOB_ACTION__INIT;
    action.filter = &filter;
    job_action_call(tool_client(), &action, tool_arena(), NULL);
}

static void queueing_announce(const struct job_request *request, const Job *job)
{
    if (request->quiet)
        return;
    if (request->tool == TOOL_SALLOC)
        tool_say("Pending job allocation %" PRIu64, job->id);
    tool_say("job %" PRIu64 " queued and waiting for resources", job->id);
    if (*job->cause)
        tool_note("%s", job->cause);
    tool_notes_show(request->verbose);
}

static bool job_must_wait(const Job *job)
{
    return job->state == JOB__STATE__PENDING || job_state_shown(job) == JOB__STATE__CONFIGURING;
}

static bool start_check(const SessionUpdate *latest, GError **error)
{
    const Job *job = latest->job;
    if (!job_state_is_final(job->state) && job->run && latest->shape && latest->details)
        return true;
    g_autofree char *ending = ending_describe(job->state, job->cancelled_by, job->cause);
    return fault_set(error, FAULT__CODE__ALREADY_DONE, "job %" PRIu64 " %s", job->id, ending);
}

/* Fails with no error when a signal ends the wait. */
static bool start_await(const struct job_request *request, struct client_session *client_session,
                        GError **error)
{
    static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, 0 };
    g_auto(SignalQueue) signals = signal_queue_open(endings, error);
    int64_t deadline =
        request->immediate_seconds > 1
            ? g_get_monotonic_time() + request->immediate_seconds * G_TIME_SPAN_SECOND
            : 0;
    for (bool queued = false; signals.fd >= 0;) {
        struct pollfd signalled = { .fd = signals.fd, .events = POLLIN };
        struct client_poll wait = { client_session, .others = &signalled, .other_count = 1,
                                    .deadline = deadline };
        if (!client_poll_wait(&wait, error) || signalled.revents)
            return false;

        const SessionUpdate *latest = client_session_latest(client_session);
        if (latest && (!job_must_wait(latest->job) || client_session_is_over(client_session))) {
            bool started = start_check(latest, error);
            own_job.start_ms = boot_time_ms() - 1000 * (int64_t)latest->seconds_since_start;
            if (started && queued && !request->quiet)
                tool_say("job %" PRIu64 " has been allocated resources", latest->job->id);
            return started;
        }
        if (latest && !queued && latest->job->state == JOB__STATE__PENDING) {
            queueing_announce(request, latest->job);
            queued = true;
        }
        if (deadline && g_get_monotonic_time() >= deadline)
            return fault_set(error, FAULT__CODE__NODES_BUSY,
                             "the job did not start within %u seconds", request->immediate_seconds);
    }
    return false;
}

static int refusal_report(const struct job_request *request, const GError *error)
{
    bool is_allocation = request->tool == TOOL_SRUN || fault_code(error) == FAULT__CODE__NODES_BUSY;
    g_autofree char *prefix = g_strdup_printf("%s: error: %s: ", tool_name(),
                                              is_allocation ? "Unable to allocate resources"
                                                            : "Job submit/allocate failed");
    tool_fault(prefix, error);
    return refusal_status(error);
}

struct client_session *allocation_obtain(struct job_request *request, int *status)
{
    g_autoptr(GError) error = NULL;
    Job__Kind kind = request->no_shell ? JOB__KIND__DETACHED : JOB__KIND__ATTENDED;
    const Reply *reply = job_submit(request, kind, NULL, &error);
    if (!reply) {
        *status = refusal_report(request, error);
        return NULL;
    }
    uint64_t id = reply->submitted->job_id;
    g_autoptr(ClientSession) client_session = client_session_new_submitter(tool_client(), reply);
    if (start_await(request, client_session, &error))
        return g_steal_pointer(&client_session);

    if (!client_session_is_over(client_session))
        allocation_cancel(id);
    tool_say("Job allocation %" PRIu64 " has been revoked%s", id,
             request->tool == TOOL_SALLOC ? "." : "");
    *status = error ? refusal_report(request, error) : failure_status();
    return NULL;
}
