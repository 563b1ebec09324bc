#include "cmd/simulate/report.h"

#include <stdio.h>

#include "base/order.h"
#include "base/units.h"

/* Shorter jobs count as this long, so that very short ones do not dominate the mean. */
enum { SLOWDOWN_BOUND_SECONDS = 10 };

static int64_t percentile(const GArray *sorted, size_t percent)
{
    return g_array_index(sorted, int64_t, (sorted->len * percent + 99) / 100 - 1);
}

struct report report_make(const struct trace *trace, const char *policy, uint64_t cpus)
{
    struct report report = { policy, cpus, .incomplete = trace->incomplete,
                             .cut_to_limit = trace->cut_to_limit };
    g_autoptr(GArray) waits = g_array_new(false, false, sizeof(int64_t));
    double cpu_seconds = 0, slowdowns = 0, waited = 0;
    for (guint i = 0; i < trace->jobs->len; i++) {
        const struct trace_job *job = &g_array_index(trace->jobs, struct trace_job, i);
        if (!job->testbed_job.start_time)
            continue;
        int64_t wait = job->testbed_job.start_time - job->submit_time,
                run = job->testbed_job.run_seconds;
        g_array_append_val(waits, wait);
        waited += (double)wait;
        slowdowns += MAX(1, (double)(wait + run) / (double)MAX(run, SLOWDOWN_BOUND_SECONDS));
        cpu_seconds += (double)run * job->testbed_job.cpus;
        report.seconds = MAX(report.seconds, job->testbed_job.start_time + run - TESTBED_EPOCH);
    }
    report.jobs = waits->len;
    report.never_started = trace->jobs->len - waits->len;
    if (report.jobs == 0)
        return report;
    g_array_sort(waits, int64_compare);
    report.utilisation = cpu_seconds / (double)cpus / (double)report.seconds;
    report.mean_bounded_slowdown = slowdowns / waits->len;
    report.mean_wait = waited / waits->len;
    report.median_wait = percentile(waits, 50);
    report.wait_90 = percentile(waits, 90);
    report.wait_99 = percentile(waits, 99);
    report.longest_wait = percentile(waits, 100);
    return report;
}

enum unit { COUNT, SECONDS, FRACTION, RATIO };

struct figure {
    const char *key;
    const char *label;
    enum unit unit;
    double value;
};

static void figures_visit(const struct report *report, void (*visit)(const struct figure *))
{
    const struct figure figures[] = {
        { "cpus", "CPUs", COUNT, (double)report->cpus },
        { "jobs", "Jobs run", COUNT, (double)report->jobs },
        { "jobs_cut_to_limit", "Cut to their time limit", COUNT, (double)report->cut_to_limit },
        { "jobs_incomplete", "Left out: fields missing", COUNT, (double)report->incomplete },
        { "jobs_unrunnable", "Left out: could not run", COUNT, (double)report->never_started },
        { "span_seconds", "Time span", SECONDS, (double)report->seconds },
        { "utilisation", "Utilisation", FRACTION, report->utilisation },
        { "mean_bounded_slowdown", "Mean bounded slowdown", RATIO, report->mean_bounded_slowdown },
        { "mean_wait_seconds", "Mean wait", SECONDS, report->mean_wait },
        { "median_wait_seconds", "Median wait", SECONDS, (double)report->median_wait },
        { "p90_wait_seconds", "90th percentile wait", SECONDS, (double)report->wait_90 },
        { "p99_wait_seconds", "99th percentile wait", SECONDS, (double)report->wait_99 },
        { "max_wait_seconds", "Longest wait", SECONDS, (double)report->longest_wait },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        visit(&figures[i]);
}

static void figure_text_print(const struct figure *figure)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (figure->unit == SECONDS)
        duration_format(text, (uint64_t)figure->value, DURATION_FULL);
    else if (figure->unit == FRACTION)
        g_string_printf(text, "%.1f%%", 100 * figure->value);
    else
        g_string_printf(text, figure->unit == RATIO ? "%.1f" : "%.0f", figure->value);
    printf("%-26s%13s\n", figure->label, text->str);
}

void report_text_print(const struct report *report)
{
    printf("%-26s%13s\n", "Policy", report->policy);
    figures_visit(report, figure_text_print);
}

static void figure_json_print(const struct figure *figure)
{
    printf(",\n  \"%s\": %.10g", figure->key, figure->value);
}

void report_json_print(const struct report *report)
{
    printf("{\n  \"policy\": \"%s\"", report->policy);
    figures_visit(report, figure_json_print);
    printf("\n}\n");
}
