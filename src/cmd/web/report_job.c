/* One job: what `drover why` says of it, and what `seff` does. */
#include <math.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "cmd/web/report.h"
#include "cmd/why/why.h"
#include "model/job.h"
#include "views/job_usage.h"

struct page {
    GString *report;
    GString *lines; /* These two are open arrays, since `why` gives their items mixed. */
    GString *timeline;
    uint64_t records;
};

static void line_take(void *context, const char *label, const char *text)
{
    GString *out = ((struct page *)context)->lines;
    json_open(out, NULL, '{');
    if (label)
        json_text_append(out, "label", label);
    else
        json_null_append(out, "label");
    json_text_append(out, "text", text);
    json_close(out, '}');
}

static void event_take(void *context, int64_t time, const char *text)
{
    GString *out = ((struct page *)context)->timeline;
    json_open(out, NULL, '{');
    json_integer_append(out, "time", time);
    json_text_append(out, "text", text);
    json_close(out, '}');
}

/* What is not known to have been used, or was not limited, is null. */
static void measure_append(GString *out, const char *key, bool is_known, double used,
                           double granted)
{
    json_open(out, key, '{');
    json_real_append(out, "used", is_known ? used : (double)NAN);
    json_real_append(out, "granted", granted > 0 ? granted : (double)NAN);
    json_close(out, '}');
}

static void use_append(GString *out, const struct job_row *row)
{
    const Job *job = row->job;
    struct job_usage use = job_usage_sum(row);
    double seconds = (double)job_run_seconds(job, row->view->now);
    uint32_t minutes = job->terms->time_limit;
    bool is_known = use.measured_steps && job_state_is_final(job->state);
    json_open(out, "use", '{');
    measure_append(out, "time", true, seconds, minutes == MINUTES_UNLIMITED ? 0 : 60.0 * minutes);
    measure_append(out, "cpus", is_known && seconds > 0,
                   (double)use.cpu_us / G_USEC_PER_SEC / MAX(seconds, 1), job->cpu_count);
    measure_append(out, "memory", is_known, (double)use.peak_bytes,
                   (double)job->run->memory_mib * (1 << 20));
    measure_append(out, "gpus", is_known && use.gpu_samples, use.gpu_percent / 100.0,
                   (double)job_gpu_count(job));
    json_close(out, '}');
}

static void step_append(GString *out, const Step *step)
{
    g_autoptr(GString) id = g_string_new(NULL);
    step_id_format(id, step->id);
    json_open(out, NULL, '{');
    json_text_append(out, "step", id->str);
    json_text_append(out, "name", step->name);
    json_text_append(out, "state", job_state_name(step->state));
    json_text_append(out, "nodes", step->nodes);
    json_integer_append(out, "start_time", step->start_time);
    json_integer_append(out, "end_time", step->end_time);
    json_close(out, '}');
}

static void record_take(const struct job_row *row, Job *job, void *context)
{
    enum { MAX_STEPS_SHOWN = 100 };
    struct page *page = context;
    if (page->records++)
        return;
    GString *out = page->report;
    json_open(out, "job", '{');
    job_summary_append(out, job);
    json_close(out, '}');
    if (job->run)
        use_append(out, row);
    else
        json_null_append(out, "use");
    json_open(out, "steps", '[');
    for (size_t i = 0; i < MIN(row->step_count, MAX_STEPS_SHOWN); i++)
        step_append(out, row->steps[i]);
    json_close(out, ']');
}

bool job_report(const char *argument, FILE *out, GError **error)
{
    AUTO_MESSAGE JobFilter *filter =
        job_selection_parse(&(struct job_selection){ .jobs = argument }, error);
    if (!filter)
        return false;
    if (filter->n_jobs != 1)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "name one job, such as 7 or 7_3");

    g_autoptr(GString) report = g_string_new("{");
    g_autoptr(GString) lines = g_string_new("[");
    g_autoptr(GString) timeline = g_string_new("[");
    struct page page = { report, lines, timeline };
    why_listener_set(&(struct why_listener){ line_take, event_take, &page });
    HistoryQuery query = HISTORY_QUERY__INIT;
    query.filter = filter;
    bool ok = why_job(filter->jobs[0], error) &&
              history_visit(&query, JOB_STEPS, record_take, &page, error);
    why_listener_set(NULL);
    if (!page.records)
        g_string_append(report, "\"job\":null,\"use\":null,\"steps\":[]");
    json_ready_append(report, "lines", g_string_append_c(lines, ']')->str);
    json_ready_append(report, "timeline", g_string_append_c(timeline, ']')->str);
    json_flag_append(report, "is_array", page.records > 1);
    return ok && report_finish(report, out);
}
