/* srun: runs tasks as a step of the job that it is in, or of a job that it makes for them. */
#include "cmd/srun/srun.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/tool.h"
#include "client/client.h"
#include "cmd/commands.h"
#include "submit/allocation.h"
#include "submit/job_submission.h"

typedef struct srun Srun;

static void srun_clear(struct srun *srun)
{
    client_session_free(srun->client_session);
    client_session_free(srun->own_job);
    x11_display_free(srun->display);
    if (srun->environment)
        g_string_free(srun->environment, true);
    message_free(srun->created);
    message_free(srun->job);
    g_clear_pointer(&srun->programs, g_ptr_array_unref);
    job_request_free(srun->request);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Srun, srun_clear)

/* Otherwise a socket of srun's would take a closed stream's number, and be used as it. */
static void closed_streams_fill(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close(fd);
}

static int test_only_run(struct job_request *request)
{
    g_autoptr(GError) error = NULL;
    const Reply *reply = job_submit(request, JOB__KIND__ATTENDED, NULL, &error);
    if (reply)
        job_test_only_print(reply->submitted);
    else
        tool_fault("allocation failure: ", error);
    return reply ? EXIT_SUCCESS : failure_status();
}

int srun_main(int argc, char **argv)
{
    closed_streams_fill();
    g_autoptr(GArray) given = g_array_new(false, false, sizeof(struct option_use));
    int first_operand = options_scan(srun_options(), argc, argv, given);
    if (first_operand < 0)
        return srun_options()->usage_status;

    g_auto(Srun) srun = { .request = job_request_new(), .command = argv + first_operand };
    g_autoptr(GError) error = NULL;
    int status = srun_options_gather(&srun, given, &error);
    if (status || !job_origin_record(srun.request, argv, &error) ||
        (x11_nodes(srun.request->step.x11) && !(srun.display = x11_display_find(&error))) ||
        !srun_step_prepare(&srun, &error)) {
        tool_error("%s", error->message);
        return status ?: failure_status();
    }
    if (srun.request->test_only)
        return test_only_run(srun.request);
    if (!srun.job && !(srun.own_job = allocation_obtain(srun.request, &status)))
        return status;

    client_outage_wait_set(tool_client(), srun.request->immediate_seconds ?: CLIENT_WAIT_FOR_EVER,
                           srun.request->quiet);
    status = srun_step_create(&srun);
    if (status && srun.own_job)
        allocation_release(client_session_latest(srun.own_job)->job->id, W_EXITCODE(status, 0));
    return status ?: srun_step_run(&srun);
}
