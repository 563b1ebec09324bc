/* sbatch: submits a script, and with --wait stays until it has ended. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "cli/impersonation.h"
#include "cli/input.h"
#include "cli/tool.h"
#include "client/client.h"
#include "client/job_call.h"
#include "cmd/commands.h"
#include "submit/job_request.h"
#include "submit/job_submission.h"
#include "submit/propagate.h"
#include "submit/script.h"

/* Slurm's own lines, so that a script's errors have the same line numbers. */
#define WRAP_HEADER "#!/bin/sh\n# This script was created by sbatch --wrap.\n\n"

struct submission {
    struct job_request *request;
    char **operands; /* The script and its arguments. */
    GString *script;
    GString *environment;
    bool withholds_variables; /* Those of the command itself. */
};
typedef struct submission Submission;

static void submission_clear(struct submission *submission)
{
    job_request_free(submission->request);
    if (submission->script)
        g_string_free(submission->script, true);
    if (submission->environment)
        g_string_free(submission->environment, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Submission, submission_clear)

static const char *use_find(const GArray *uses, const char *name)
{
    const struct option_use *use = option_use_find(uses, name);
    return use ? use->value : NULL;
}

/* A script is looked for here, then in the directory of --chdir, and then on the PATH. */
static char *script_locate(const char *name, const char *work_dir)
{
    if (*name == '/' || access(name, F_OK) == 0)
        return g_strdup(name);
    const char *search_path = strchr(name, '/') ? NULL : getenv("PATH");
    g_autofree char *list = g_strconcat(work_dir ?: "", ":", search_path, NULL);
    for (char *rest = list, *dir; (dir = strsep(&rest, ":"));) {
        g_autofree char *path = g_build_filename(dir, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return g_strdup(name);
}

static GString *script_get(struct submission *submission, const GArray *given, GError **error)
{
    struct job_request *request = submission->request;
    const char *name = submission->operands[0];
    const char *wrap = use_find(given, "wrap");
    if (name && strcmp(name, ":") == 0) {
        fault_set(error, FAULT__CODE__UNSUPPORTED, "heterogeneous jobs are not supported");
        return NULL;
    }
    if (name && wrap) {
        fault_set(error, FAULT__CODE__BAD_INPUT,
                  "--wrap takes no script or arguments, but \"%s\" follows: put quotes around the "
                  "whole command",
                  name);
        return NULL;
    }
    request->terms.name = wrap ? "wrap" : name ? basename(name) : "sbatch";
    if (wrap)
        return g_string_append_c(g_string_append(g_string_new(WRAP_HEADER), wrap), '\n');
    if (!name)
        return input_read(STDIN_FILENO, "standard input", MAX_SCRIPT_BYTES, error);
    g_autofree char *path = script_locate(name, use_find(given, "chdir"));
    request->details.command = arena_strdup(request->arena, path);
    return input_file_read(path, MAX_SCRIPT_BYTES, error);
}

/*
 * With --uid the script belongs to that user, so its directives are applied with that user's
 * rights.
 */
static bool script_user_switch(const GArray *given, GError **error)
{
    const char *user = use_find(given, "uid");
    return !user || user_switch_begin(user, use_find(given, "gid"), error);
}

static int directives_apply(struct submission *submission, const GArray *inherited,
                            const GArray *given, GError **error)
{
    struct job_request *request = submission->request;
    if (!script_prepare(submission->script, error) || !script_user_switch(given, error))
        return EXIT_FAILURE;
    int status = script_directives_apply(submission->script, request, error);
    if (!status && !request->ignore_pbs && !option_use_find(inherited, "ignore-pbs") &&
        !option_use_find(given, "ignore-pbs"))
        status = script_foreign_apply(submission->script, request, error);
    if (!status && user_is_switched() && request->group && !use_find(given, "gid")) {
        fault_set(error, FAULT__CODE__BAD_INPUT,
                  "with --uid, --gid belongs on the command line, and not in the script");
        status = EXIT_FAILURE;
    }
    user_switch_end();
    return status;
}

static int options_gather(struct submission *submission, const GArray *given, GError **error)
{
    struct job_request *request = submission->request;
    g_autoptr(GArray) inherited = g_array_new(false, false, sizeof(struct option_use));
    options_scan_environment(sbatch_options(), inherited);
    int status =
        use_find(given, "wrap") ? 0 : directives_apply(submission, inherited, given, error);
    /* The script's --export must not bring back the variables that root's file has replaced. */
    submission->withholds_variables = use_find(given, "uid") && use_find(given, "export-file") &&
                                      request->export && !use_find(inherited, "export") &&
                                      !use_find(given, "export");
    status = status ?: job_request_apply_outer(request, sbatch_options(), inherited, given, error);
    if (status)
        return status;
    return job_request_finalize(request, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static GString *environment_get(const struct submission *submission, const GArray *given,
                                GError **error)
{
    const struct job_request *request = submission->request;
    bool script_names_file = request->export_file && !use_find(given, "export-file");
    if (script_names_file && !script_user_switch(given, error))
        return NULL;
    GString *environment = environment_export(
        request, submission->withholds_variables ? (char *[]){ NULL } : environ, error);
    user_switch_end();
    return environment;
}

static int submission_prepare(struct submission *submission, char **argv, const GArray *given,
                              GError **error)
{
    submission->script = script_get(submission, given, error);
    if (!submission->script)
        return EXIT_FAILURE;
    int status = options_gather(submission, given, error);
    if (status)
        return status;
    if (!job_origin_record(submission->request, argv, error))
        return EXIT_FAILURE;
    submission->environment = environment_get(submission, given, error);
    const struct job_request *request = submission->request;
    return submission->environment && user_become(request->user, request->group, error)
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static const Reply *submission_send(const struct submission *submission, GError **error)
{
    struct job_request *request = submission->request;
    Payload payload = PAYLOAD__INIT;
    payload.script =
        (ProtobufCBinaryData){ submission->script->len, (uint8_t *)submission->script->str };
    payload.environment = (ProtobufCBinaryData){ submission->environment->len,
                                                 (uint8_t *)submission->environment->str };
    payload.invocation = invocation_pack(request, submission->operands + !!submission->operands[0]);

    return job_submit(request, JOB__KIND__BATCH, &payload, error);
}

static void submitted_print(const struct job_request *request, const Reply *reply)
{
    printf("%s%" PRIu64, request->parsable ? "" : "Submitted batch job ", reply->submitted->job_id);
    if (request->cluster)
        printf("%s%s", request->parsable ? ";" : " on cluster ", reply->cluster);
    putchar('\n');
}

/* As in Slurm, a signal gives 1. So does any other bad end that left no exit code. */
static int job_await(uint64_t id)
{
    fflush(stdout);
    tool_notes_show(false);
    g_autoptr(GError) error = NULL;
    client_outage_wait_set(tool_client(), CLIENT_WAIT_FOR_EVER, true);
    const JobWaited *end = job_wait_call(tool_client(), id, false, tool_arena(), &error);
    if (!end) {
        tool_fault("sbatch: error: Waiting for the job failed: ", error);
        return EXIT_FAILURE;
    }
    if (WIFEXITED(end->wait_status) && WEXITSTATUS(end->wait_status))
        return WEXITSTATUS(end->wait_status);
    return end->state == JOB__STATE__COMPLETED ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const char *refusal_prefix(const struct job_request *request, const GError *error)
{
    if (fault_code(error) == FAULT__CODE__INVALID_GRES)
        return "sbatch: error: ";
    return request->test_only ? "allocation failure: "
                              : "sbatch: error: Batch job submission failed: ";
}

int sbatch_main(int argc, char **argv)
{
    g_autoptr(GArray) given = g_array_new(false, false, sizeof(struct option_use));
    int first_operand = options_scan(sbatch_options(), argc, argv, given);
    if (first_operand < 0)
        return sbatch_options()->usage_status;

    g_auto(Submission) submission = { job_request_new(), argv + first_operand };
    const struct job_request *request = submission.request;
    g_autoptr(GError) error = NULL;
    int status = submission_prepare(&submission, argv, given, &error);
    if (status) {
        tool_error("%s", error->message);
        return status;
    }
    const Reply *reply = submission_send(&submission, &error);
    if (!reply) {
        tool_fault_last(refusal_prefix(request, error), error);
        return EXIT_FAILURE;
    }
    if (request->test_only)
        job_test_only_print(reply->submitted);
    else if (!request->quiet)
        submitted_print(request, reply);
    if (request->verbose)
        tool_notes_show(true);
    else if (request->quiet)
        g_ptr_array_set_size(tool_notes(), 0);
    return request->wait && !request->test_only ? job_await(reply->submitted->job_id)
                                                : EXIT_SUCCESS;
}
