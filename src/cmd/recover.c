/* drover recover: decides how to go on when the store has lost what was acknowledged. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "cmd/commands.h"

struct recover_options {
    bool afresh;
    const char *last_job_id;
};

static const struct option_def options[] = {
    { "afresh", .set = option_set_flag, .offset = offsetof(struct recover_options, afresh),
      .help = "Kill every job on the nodes. An empty store starts its ids again." },
    { "last-job-id", .argument = "ID", .set = option_set_text,
      .offset = offsetof(struct recover_options, last_job_id),
      .help = "Let running jobs finish, and give new jobs ids after this one." },
};

static const struct option_table table = {
    .command = "drover recover",
    .synopsis =
        "[--afresh | --last-job-id ID]\n\nLets the controller serve a store that has lost "
        "jobs or changes. With no option, it\nshows the evidence and the choices, and exits "
        "1 if there is a loss.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

static void choices_print(const Recovery *recovery)
{
    printf("The store has lost jobs or changes: %s.\n"
           "Nothing is served, and no job is ended. Nodes that have called: %u, with running jobs: "
           "%" PRIu64 ".\n"
           "The store ends at job %" PRIu64 ", and the highest id known to be given is %" PRIu64
           ".\n\n",
           recovery->evidence, recovery->nodes, recovery->running_jobs, recovery->stored_job_id,
           recovery->known_job_id);
    printf("If the right store is elsewhere, as after a missing mount, restart the controller on "
           "it.\nOtherwise give up what is lost. Its cancellations, drains and changes to accounts "
           "are "
           "undone,\nand a job that it has as pending runs, even if it has run or been cancelled "
           "since. To review\nthose first, close the partitions now. Then run one of:\n\n"
           "  drover recover --last-job-id ID   %s. Ids go on after ID, which must\n"
           "                                    be at least %" PRIu64 ". Choose high: later ones "
           "may have been given.\n"
           "  drover recover --afresh           Every running job is killed.%s\n",
           recovery->jobs_can_run_on ? "Running jobs finish" : "Another store's jobs are killed",
           recovery->known_job_id, recovery->stored_job_id ? "" : " Ids start again.");
}

static bool choice_read(const struct recover_options *chosen, Recover *recover)
{
    GError *error = NULL;
    if (chosen->afresh && chosen->last_job_id) {
        tool_error("give --afresh or --last-job-id, and not both");
        return false;
    }
    recover->choice = chosen->afresh        ? RECOVER__CHOICE__AFRESH
                      : chosen->last_job_id ? RECOVER__CHOICE__GO_ON
                                            : RECOVER__CHOICE__UNDECIDED;
    if (!chosen->last_job_id ||
        count_parse(chosen->last_job_id, 0, INT64_MAX / 2, &recover->last_job_id, &error))
        return true;
    g_prefix_error(&error, "--last-job-id: ");
    return tool_failure(error);
}

int recover_main(int argc, char **argv)
{
    struct recover_options chosen = { 0 };
    options_parse_all(&table, argc, argv, &chosen);
    Request request = REQUEST(RECOVER, recover, &(Recover)RECOVER__INIT);
    if (!choice_read(&chosen, request.recover))
        return table.usage_status;

    GError *error = NULL;
    const Reply *reply = tool_call(&request, &error);
    if (!reply) {
        tool_failure(error);
        return EXIT_FAILURE;
    }
    if (request.recover->choice != RECOVER__CHOICE__UNDECIDED) {
        puts("The controller serves again.");
    } else if (*reply->recovery->evidence) {
        choices_print(reply->recovery);
        return EXIT_FAILURE;
    } else {
        puts("The store has lost nothing that the controller knows of.");
    }
    return EXIT_SUCCESS;
}
