#include "views/job_usage.h"

#include "base/input_limits.h"
#include "base/order.h"

/* A step's memory is added to the total at its start, and taken off at its end. */
struct change {
    int64_t moment;
    int64_t bytes;
};

/* Within one second, ends sort before starts. */
static int change_compare(const void *first_key, const void *second_key)
{
    const struct change *first = first_key, *second = second_key;
    return ORDER_OF(first->moment, second->moment) ?: ORDER_OF(first->bytes, second->bytes);
}

static uint64_t step_peak(const Usage *usage)
{
    return MAX(usage->total_peak_memory_bytes, usage->peak_memory_bytes);
}

/* The highest sum of the peaks of steps that ran at once. */
static uint64_t overlap_peak(const struct job_row *row)
{
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(struct change));
    uint64_t script = 0, brief = 0;
    for (size_t i = 0; i < row->step_count; i++) {
        const Step *step = row->steps[i];
        uint64_t bytes = step->usage ? step_peak(step->usage) : 0;
        const struct change pair[] = { { step->start_time, (int64_t)bytes },
                                       { step->end_time ?: INT64_MAX, -(int64_t)bytes } };
        if (step->id == STEP_BATCH)
            script = bytes;
        else if (pair[1].moment > pair[0].moment)
            g_array_append_vals(changes, pair, G_N_ELEMENTS(pair));
        else /* Times are in seconds, so what it overlapped is unknown. */
            brief = MAX(brief, bytes);
    }
    g_array_sort(changes, change_compare);
    int64_t held = 0, most = 0;
    for (guint i = 0; i < changes->len; i++) {
        held += g_array_index(changes, struct change, i).bytes;
        most = MAX(most, held);
    }
    return script + MAX((uint64_t)most, brief);
}

/*
 * The lower of two upper bounds: the sum over overlapping steps, and the sum over nodes, each of
 * which measures the whole job. Neither steps nor nodes need peak at the same time.
 */
static uint64_t job_peak(const struct job_row *row)
{
    const Run *run = row->job->run;
    uint64_t by_steps = overlap_peak(row);
    bool is_measured = run && run->measured_nodes >= MAX(row->job->node_count, 1);
    return is_measured ? MIN(by_steps, run->peak_memory_bytes) : by_steps;
}

struct job_usage job_usage_sum(const struct job_row *row)
{
    struct job_usage use = { .peak_bytes = job_peak(row) };
    for (size_t i = 0; i < row->step_count; i++) {
        const Usage *usage = row->steps[i]->usage;
        if (!usage)
            continue;
        use.measured_steps++;
        use.cpu_us += usage->user_cpu_us + usage->system_cpu_us;
        use.gpu_percent = MAX(use.gpu_percent, usage->gpu_percent);
        use.gpu_samples += usage->gpu_samples;
    }
    return use;
}
