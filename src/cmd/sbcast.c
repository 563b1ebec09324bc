/* sbcast: copies a file to each node of a job. */
#include <stdlib.h>

#include "cli/tool.h"
#include "client/client.h"
#include "client/job_call.h"
#include "cmd/commands.h"
#include "model/job.h"
#include "proto/message.h"
#include "submit/broadcast.h"
#include "views/job_listing.h"

struct choices {
    const char *job;
    struct broadcast copy;
};

#define AT(member) offsetof(struct choices, member)

static const struct option_def options[] = {
    { "compress", 'C', "[LIBRARY]", "SBCAST_COMPRESS", .support = SUPPORT_NOT_NEEDED,
      .help = "The file is sent as it is, once down each branch of a tree of nodes." },
    { "exclude", 0, "PATHS", "SBCAST_EXCLUDE", option_set_text, AT(copy.excluded),
      .help = "Send no libraries from these directories, in place of BcastExclude, or none." },
    { "fanout", 0, "COUNT", "SBCAST_FANOUT", .support = SUPPORT_NOT_NEEDED,
      .help = "The agents choose the tree." },
    { "force", 'f', NULL, "SBCAST_FORCE", option_set_flag, AT(copy.force),
      .help = "Replace a file that exists." },
    { "jobid", 'j', "JOB[.STEP]", "SLURM_JOB_ID", option_set_text, AT(job),
      .help = "Copy to the nodes of this job, or of this step." },
    { "no-allocation", 'Z', .support = SUPPORT_UNSUPPORTED,
      .help = "A file goes only to the nodes of a job." },
    { "nodelist", 'w', "HOSTS", NULL, option_set_text, AT(copy.nodes),
      .help = "Copy only to these of the job's nodes." },
    { "preserve", 'p', NULL, "SBCAST_PRESERVE", option_set_flag, AT(copy.preserve),
      .help = "Keep the file's times. Its mode is always kept." },
    { "send-libs", 0, "[yes|no]", "SBCAST_SEND_LIBS", broadcast_set_libraries,
      AT(copy.sends_libraries),
      .help = "Also copy a program's shared libraries, into DESTINATION_libs." },
    { "size", 's', "BYTES", "SBCAST_SIZE", .support = SUPPORT_NOT_NEEDED,
      .help = "The file is streamed in small blocks, with bounded memory." },
    { "timeout", 't', "SECONDS", "SBCAST_TIMEOUT", option_set_count, AT(copy.timeout),
      .help =
          "Give up when nothing has moved for this long: usually a little over SlurmdTimeout." },
    { "treewidth", 'F', "COUNT", "SBCAST_TREE_WIDTH", .support = SUPPORT_NOT_NEEDED,
      .help = "The agents choose the tree." },
    { "verbose", 'v', NULL, NULL, option_set_flag, AT(copy.verbose),
      .help = "Name each node as its copy is complete." },
};

const struct option_table sbcast_options = {
    .command = "sbcast",
    .synopsis = "[OPTION...] SOURCE DESTINATION\n\n"
                "Copies a file to each node of a job. DESTINATION may be a directory.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
    .has_short_help = true,
};

int sbcast_main(int argc, char **argv)
{
    struct choices chosen = { 0 };
    int first = options_parse(&sbcast_options, argc, argv, &chosen);
    client_outage_wait_set(tool_client(), chosen.copy.timeout ?: CLIENT_WAIT_FOR_EVER, false);
    g_autoptr(GPtrArray) refs = messages_new();
    g_autoptr(GError) error = NULL;
    if (argc - first != 2 || !*argv[first + 1])
        tool_error("name a source and a destination");
    else if (!job_refs_parse(chosen.job ?: "", refs, &error))
        tool_error("%s", error->message);
    else if (refs->len != 1)
        tool_error("run this within a job, or name one with --jobid");
    else
        return broadcast_run(&chosen.copy, refs->pdata[0], argv[first], argv[first + 1]);
    return EXIT_FAILURE;
}
