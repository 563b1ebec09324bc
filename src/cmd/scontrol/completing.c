/* scontrol completing: the jobs that have ended, and that some node has not yet cleaned up. */
#include "cli/tool.h"
#include "cmd/scontrol/scontrol.h"
#include "cmd/squeue/squeue.h"
#include "format/table.h"
#include "views/job_listing.h"

static void pair_append(GString *out, const char *key, struct cell cell,
                        const struct job_view *view)
{
    cell_format(g_string_append(out, key), &cell, &view->style);
    g_string_append_c(out, ' ');
}

static void job_show(const struct job_row *row, Job *job, void *out)
{
    /* One that has been requeued has no end. */
    int64_t seconds = job->end_time ? MAX(row->view->now - job->end_time, 0) : 0;
    pair_append(out, "JobId=", job_cell_raw_id(row), row->view);
    pair_append(out, "EndTime=", cell_date(job->end_time, "Unknown"), row->view);
    pair_append(out, "CompletingTime=", cell_duration((uint64_t)seconds), row->view);
    pair_append(out, "Nodes(COMPLETING)=", squeue_cell_nodes(row), row->view);
    output_flush_if_full(g_string_append_c(out, '\n'));
}

bool scontrol_completing_show(const struct scontrol *scontrol, char **words)
{
    AUTO_MESSAGE JobFilter *filter =
        job_selection_parse(&(struct job_selection){ .states = "COMPLETING" }, NULL);
    struct job_view view = { .style.durations = DURATION_FULL };
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    bool received = queue_query_run(tool_client(), filter, &view, job_show, out, &error);
    output_flush(out);
    if (!received)
        tool_fault("slurm_load_jobs error: ", error);
    return received;
}
