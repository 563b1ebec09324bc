/* Utilisation over time. It is worked out from history, so it needs no samples and loses none. */
#include <time.h>

#include "base/units.h"
#include "cmd/web/report.h"
#include "model/job.h"

enum { BUCKETS = 180, MIN_SPAN_SECONDS = 60, MAX_SPAN_SECONDS = 31 * 24 * 3600 };

enum series { SERIES_CPUS, SERIES_GPUS, SERIES_WAITING, SERIES };
static const char *const series_names[] = { "cpus", "gpus", "waiting" };

struct chart {
    int64_t begin;
    int64_t end;
    int64_t step;
    double sums[SERIES][BUCKETS]; /* Amounts times seconds. */
};

/* A span that has not ended has `to` 0. */
static void span_add(struct chart *chart, enum series series, int64_t from, int64_t to,
                     uint64_t amount)
{
    from = MAX(from, chart->begin);
    to = to ? MIN(to, chart->end) : chart->end;
    while (amount && from < to) {
        int64_t bucket = (from - chart->begin) / chart->step;
        int64_t until = MIN(to, chart->begin + (bucket + 1) * chart->step);
        chart->sums[series][bucket] += (double)amount * (double)(until - from);
        from = until;
    }
}

static void job_add(const struct job_row *row, Job *job, void *chart)
{
    if (job->eligible_time)
        span_add(chart, SERIES_WAITING, job->eligible_time,
                 job->run ? job->run->start_time : job->end_time, job_task_count(job));
    if (!job->run)
        return;
    /* When a job was suspended is not kept, so its CPUs count as if that came last. */
    int64_t start = job->run->start_time;
    span_add(chart, SERIES_CPUS, start, start + (int64_t)job_run_seconds(job, row->view->now),
             job->cpu_count);
    span_add(chart, SERIES_GPUS, start, job->end_time, job_gpu_count(job));
}

bool usage_report(const char *argument, FILE *out, GError **error)
{
    uint64_t seconds;
    if (!count_parse(argument, MIN_SPAN_SECONDS, MAX_SPAN_SECONDS, &seconds, error))
        return false;
    struct chart chart = { .step = (int64_t)(seconds + BUCKETS - 1) / BUCKETS, .end = time(NULL) };
    int buckets = (int)((int64_t)seconds / chart.step);
    chart.begin = chart.end - buckets * chart.step;
    HistoryQuery query = HISTORY_QUERY__INIT;
    query.since = chart.begin;
    query.every_attempt = true;
    query.is_for_report = true;
    if (!history_visit(&query, 0, job_add, &chart, error))
        return false;

    g_autoptr(GString) report = g_string_new("{");
    json_integer_append(report, "begin", chart.begin);
    json_integer_append(report, "step", chart.step);
    for (int series = 0; series < SERIES; series++) {
        json_open(report, series_names[series], '[');
        for (int i = 0; i < buckets; i++)
            json_real_append(report, NULL, chart.sums[series][i] / (double)chart.step);
        json_close(report, ']');
    }
    return report_finish(report, out);
}
