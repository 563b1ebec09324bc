/* seff: how much of the CPU time and memory that a job was given it used. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/tool.h"
#include "cmd/commands.h"
#include "model/job.h"
#include "views/job_listing.h"
#include "views/job_usage.h"

enum { EXIT_NOT_FOUND = 2 };

static const struct option_def options[] = {
    { "clusters", 'M', .argument = "NAME", .set = option_set_cluster,
      .help = "Refuse to go on unless this is the cluster's name." },
    { "debug", 'd', .support = SUPPORT_UNSUPPORTED, .help = "sacct --long has the raw figures" },
};

const struct option_table seff_options = {
    .command = "seff",
    .synopsis = "[OPTION...] JOB...\n\nShows how much of its CPUs and memory each job used.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 1,
    .has_short_help = true,
};

static void duration_print(const char *before, uint64_t seconds, const char *after)
{
    g_autoptr(GString) text = g_string_new(before);
    duration_format(text, seconds, DURATION_FULL);
    printf("%s%s\n", text->str, after);
}

static void size_print(const char *before, double mib, const char *after)
{
    const char *unit = "MGTPE";
    for (; mib >= 1024 && unit[1]; unit++)
        mib /= 1024;
    printf("%s%.2f %cB%s", before, mib, *unit, after);
}

static double percent_of(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

static void identity_print(const struct job_row *row)
{
    const Job *job = row->job;
    printf("Job ID: %" PRIu64 "\n", job->id);
    if (job->array) {
        g_autoptr(GString) id = g_string_new(NULL);
        job_id_format(id, job);
        printf("Array Job ID: %s\n", id->str);
    }
    printf("Cluster: %s\n", row->view->cluster);
    printf("User/Group: %s/%s\n", job_user_name(job), group_name(job->gid));
    printf("State: %s", job_state_name(job->state));
    if (job_state_is_final(job->state))
        printf(" (exit code %u)", WEXITSTATUS(job_wait_status(job)));
    if (job->cpu_count == 1)
        puts("\nCores: 1");
    else
        printf("\nNodes: %u\nCores per node: %g\n", job->node_count,
               (double)job->cpu_count / MAX(job->node_count, 1));
}

static void efficiency_print(const struct job_row *row)
{
    const Job *job = row->job;
    struct job_usage use = job_usage_sum(row);
    uint64_t elapsed = job_run_seconds(job, row->view->now), granted = elapsed * job->cpu_count;
    uint64_t used = (use.cpu_us + G_USEC_PER_SEC / 2) / G_USEC_PER_SEC;
    duration_print("CPU Utilized: ", used, "");
    printf("CPU Efficiency: %.2f%%", percent_of((double)used, (double)granted));
    duration_print(" of ", granted, " core-walltime");
    duration_print("Job Wall-clock time: ", elapsed, "");

    double peak = (double)use.peak_bytes / (1 << 20);
    double memory = job->run ? (double)job->run->memory_mib : 0;
    size_print("Memory Utilized: ", peak, "\n");
    printf("Memory Efficiency: %.2f%%", percent_of(peak, memory));
    size_print(" of ", memory, "");
    if (job_memory_is_per_cpu(row))
        size_print(" (", memory / MAX(job->cpu_count, 1), "/core)\n");
    else
        size_print(" (", memory / MAX(job->node_count, 1), "/node)\n");
}

static void job_print(const struct job_row *row, Job *job, void *context)
{
    size_t *printed = context;
    if ((*printed)++)
        putchar('\n');
    identity_print(row);
    if (job->state == JOB__STATE__PENDING) {
        puts("Efficiency not available for jobs in the PENDING state.");
        return;
    }
    efficiency_print(row);
    if (!job_state_is_final(job->state))
        puts("WARNING: Only steps that have ended are counted. sstat shows the others.");
}

static int jobs_print(const char *jobs, size_t *printed)
{
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE JobFilter *filter =
        job_selection_parse(&(struct job_selection){ .jobs = jobs }, &error);
    HistoryQuery history = HISTORY_QUERY__INIT;
    history.filter = filter;
    struct job_listing listing = { JOB_STEPS | JOB_SHAPE, NULL, job_print, printed };
    size_t before = *printed;
    if (!filter ||
        (filter->n_jobs && !job_history_list(tool_client(), &history, &listing, &error))) {
        tool_error("%s", error->message);
        return EXIT_FAILURE;
    }
    if (*printed > before)
        return EXIT_SUCCESS;
    fputs("Job not found.\n", stderr);
    return EXIT_NOT_FOUND;
}

int seff_main(int argc, char **argv)
{
    int first = options_parse(&seff_options, argc, argv, NULL);
    if (first == argc) {
        tool_error("name a job");
        return seff_options.usage_status;
    }
    int status = EXIT_SUCCESS;
    size_t printed = 0;
    for (int i = first; i < argc; i++)
        status = jobs_print(argv[i], &printed) ?: status;
    return status;
}
