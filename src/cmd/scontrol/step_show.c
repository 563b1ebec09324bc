/* scontrol show step: the steps that run, as KEY=value words. */
#include <stdio.h>

#include "cli/json_document.h"
#include "cli/tool.h"
#include "cmd/scontrol/scontrol.h"
#include "format/record.h"
#include "format/table.h"
#include "proto/message.h"
#include "views/job_json.h"
#include "views/job_listing.h"
#include "views/step_row.h"

static JOB_GETTER(layout, row->step->id == STEP_BATCH ? cell_absent() : step_cell_layout(row));
static JOB_GETTER(
    submit_place,
    cell_free_text(
        cell_printf("%s:0", *row->step->submit_host ? row->step->submit_host : "(null)").text,
        NULL));

#define END .ends_line = true

static const struct record_key keys[] = {
    { "StepId", job_cell_id },
    { "UserId", job_cell_uid },
    { "StartTime", job_cell_start_time },
    { "TimeLimit", step_cell_time_limit, END },
    { "State", job_cell_state },
    { "Partition", job_cell_partition },
    { "NodeList", job_cell_nodes, END },
    { "Nodes", job_cell_node_count },
    { "CPUs", job_cell_cpu_count },
    { "Tasks", job_cell_task_count },
    { "Name", job_cell_name },
    { "Network", .fixed = "(null)", END },
    { "TRES", job_cell_tres_allocated, END },
    { "ResvPorts", .fixed = "(null)", END },
    { "CPUFreqReq", .fixed = "Default" },
    { "Dist", layout, END },
    { "SrunHost:Pid", submit_place, END },
};

struct show {
    const struct scontrol *scontrol;
    GString *out;
};

static void step_show(const struct job_row *row, void *context)
{
    const struct show *show = context;
    if (show->scontrol->json)
        json_record_append(show->out, running_step_members, row);
    else
        record_append(show->out, keys, G_N_ELEMENTS(keys), row, show->scontrol->oneliner);
}

bool scontrol_step_show(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    struct show show = { scontrol, out };
    struct job_view view = {
        .style.durations = DURATION_FULL,
        .no_text = "(null)",
        .no_date = "Unknown",
    };
    AUTO_MESSAGE JobFilter *filter = job_selection_parse(
        &(struct job_selection){ .jobs = *words, .states = STATES_WITH_STEPS }, &error);
    if (!filter || !running_steps_query(tool_client(), filter, scontrol->all, &view, step_show,
                                        &show, &error)) {
        tool_fault("slurm_get_job_steps error: ", error);
        return false;
    }
    bool found = out->len > 0;
    output_flush(out);
    if (!found && !scontrol->quiet && filter->n_jobs)
        printf("Job step %s not found\n", *words);
    else if (!found && !scontrol->quiet)
        puts("No job steps in the system");
    return found || filter->n_jobs == 0;
}
