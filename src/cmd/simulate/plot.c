/* drover simulate --plot: the CPUs in use and the jobs waiting, over time, as SVG. */
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/fault.h"
#include "cmd/simulate/report.h"

enum { BINS = 400, BIN_WIDTH = 2, LEFT = 60, WIDTH = BINS * BIN_WIDTH, HEIGHT = 160, TICKS = 4 };

struct panel {
    const char *title;
    const char *colour;
    int top;
    double ceiling;
    double means[BINS];
};

/* Adds `amount` to the bins between two moments, and a part of it to those that they cut. */
static void panel_add(struct panel *panel, const struct report *report, int64_t from, int64_t until,
                      double amount)
{
    double scale = BINS / (double)report->seconds;
    double first = (double)(from - TESTBED_EPOCH) * scale;
    double end = (double)(until - TESTBED_EPOCH) * scale;
    for (int bin = (int)first; bin < BINS && bin < end; bin++)
        panel->means[bin] += amount * (MIN(end, bin + 1) - MAX(first, bin));
}

/* The least of 1, 2, 5, 10, 20 and so on that is at least this. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void label_draw(FILE *svg, double x, double y, const char *anchor, const char *text)
{
    fprintf(svg, "<text x='%.0f' y='%.0f' text-anchor='%s'>%s</text>\n", x, y, anchor, text);
}

static void panel_draw(FILE *svg, const struct panel *panel)
{
    int bottom = panel->top + HEIGHT;
    label_draw(svg, LEFT, panel->top - 10, "start", panel->title);
    for (int tick = 0; tick <= TICKS; tick++) {
        int y = bottom - tick * HEIGHT / TICKS;
        g_autofree char *value = g_strdup_printf("%g", panel->ceiling * tick / TICKS);
        fprintf(svg, "<rect x='%d' y='%d' width='%d' height='1' fill='#ddd'/>\n", LEFT, y, WIDTH);
        label_draw(svg, LEFT - 8, y + 4, "end", value);
    }
    fprintf(svg, "<path fill='%s' d='M%d %d", panel->colour, LEFT, bottom);
    for (int bin = 0; bin < BINS; bin++)
        fprintf(svg, "V%.1fh%d", bottom - HEIGHT * panel->means[bin] / panel->ceiling, BIN_WIDTH);
    fprintf(svg, "V%dz'/>\n", bottom);
}

static void time_axis_draw(FILE *svg, int64_t seconds, int y)
{
    bool in_days = seconds > INT64_C(3) * 24 * 3600;
    double span = (double)seconds / (in_days ? 24 * 3600 : 3600), step = round_step(span / 10);
    for (int tick = 0; tick * step <= span; tick++) {
        g_autofree char *value = g_strdup_printf("%g", tick * step);
        label_draw(svg, LEFT + WIDTH * tick * step / span, y, "middle", value);
    }
    label_draw(svg, LEFT + WIDTH / 2.0, y + 20, "middle", in_days ? "Days" : "Hours");
}

bool plot_write(const struct trace *trace, const struct report *report, const char *path,
                GError **error)
{
    struct panel use = { "CPUs in use (%)", "#3b6ea5", 70, 100 };
    struct panel queue = { "Jobs waiting", "#c8553d", 280, TICKS };
    for (guint i = 0; i < trace->jobs->len; i++) {
        const struct trace_job *job = &g_array_index(trace->jobs, struct trace_job, i);
        int64_t start = job->testbed_job.start_time;
        if (!start)
            continue;
        panel_add(&use, report, start, start + job->testbed_job.run_seconds,
                  100.0 * job->testbed_job.cpus / (double)report->cpus);
        panel_add(&queue, report, job->submit_time, start, 1);
    }
    for (int bin = 0; bin < BINS; bin++)
        if (queue.means[bin] > queue.ceiling)
            queue.ceiling = TICKS * round_step(queue.means[bin] / TICKS);

    FILE *svg = fopen(path, "we");
    if (!svg)
        return fault_set_errno(error, "cannot write %s", path);
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='890' height='495' "
            "font-family='sans-serif' font-size='13'>\n"
            "<rect width='890' height='495' fill='white'/>\n"
            "<text x='%d' y='28' font-size='16'>%s: %zu jobs, utilisation %.1f%%, "
            "mean bounded slowdown %.1f</text>\n",
            LEFT, report->policy, report->jobs, 100 * report->utilisation,
            report->mean_bounded_slowdown);
    panel_draw(svg, &use);
    panel_draw(svg, &queue);
    time_axis_draw(svg, report->seconds, queue.top + HEIGHT + 20);
    fputs("</svg>\n", svg);
    bool failed = ferror(svg);
    return (fclose(svg) == 0 && !failed) || fault_set_errno(error, "cannot write %s", path);
}
