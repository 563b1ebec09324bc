#include "views/step_row.h"

#include "base/hostlist.h"
#include "model/job.h"
#include "model/task_layout.h"

enum { US_PER_SECOND = 1000000, US_PER_MS = 1000, HOUR = 3600 };

Job__State step_state(const struct job_row *row)
{
    bool frozen =
        row->job->state == JOB__STATE__SUSPENDED && row->step->state == JOB__STATE__RUNNING;
    return frozen ? JOB__STATE__SUSPENDED : row->step->state;
}

/* Only the job records its suspensions, so a step's time is capped at the job's run time. */
uint64_t step_run_seconds(const struct job_row *row)
{
    const Step *step = row->step;
    int64_t until = step_state(row) == JOB__STATE__SUSPENDED && row->job->run
                        ? row->job->run->suspend_time
                        : step->end_time ?: row->view->now;
    uint64_t seconds = (uint64_t)MAX(until - step->start_time, 0);
    return MIN(seconds, job_run_seconds(row->job, row->view->now));
}

NodeAlloc step_total(const Step *step)
{
    NodeAlloc total = NODE_ALLOC__INIT;
    for (size_t i = 0; i < step->n_allocs; i++) {
        total.cpus += step->allocs[i]->cpus;
        total.tasks += step->allocs[i]->tasks;
        total.memory_mib += step->allocs[i]->memory_mib;
    }
    return total;
}

JOB_GETTER(step_cell_id_order, cell_hosts(job_cell_id(row).text));
JOB_GETTER(step_cell_time_limit,
           cell_minutes(row->step->time_limit ?: MINUTES_UNLIMITED, "UNLIMITED"));

struct cell step_cell_layout(const void *any)
{
    static const char *const names[] = {
        [SPREAD_BLOCK] = "Block",
        [SPREAD_CYCLIC] = "Cyclic",
        [SPREAD_PLANE] = "Plane",
        [SPREAD_ARBITRARY] = "Arbitrary",
    };
    const Step *step = ((const struct job_row *)any)->step;
    return cell_text(step->id == STEP_BATCH ? "Unknown"
                                            : names[spread_parse(step->distribution).kind]);
}

Usage usage_of(const struct job_row *row)
{
    Usage total = USAGE__INIT;
    if (row->step)
        return row->step->usage ? *row->step->usage : total;
    for (size_t i = 0; i < row->step_count; i++) {
        const Usage *usage = row->steps[i]->usage;
        total.user_cpu_us += usage ? usage->user_cpu_us : 0;
        total.system_cpu_us += usage ? usage->system_cpu_us : 0;
    }
    return total;
}

static uint64_t cpu_us(const struct job_row *row)
{
    Usage usage = usage_of(row);
    return usage.user_cpu_us + usage.system_cpu_us;
}

static uint64_t memory_bytes(const struct job_row *row)
{
    Usage usage = usage_of(row);
    return MAX(usage.total_peak_memory_bytes, usage.peak_memory_bytes);
}

static uint32_t task_count(const struct job_row *row)
{
    return step_total(row->step).tasks ?: 1;
}

static Meter meter_of(const struct job_row *row, Meter__Kind kind)
{
    const Meter *meter = row->step->usage ? usage_meter(row->step->usage, kind) : NULL;
    return meter ? *meter : (Meter)METER__INIT;
}

static const char *peak_node(const struct job_row *row)
{
    const char *node = usage_of(row).peak_memory_node;
    return *node ? node : row->step->n_allocs == 1 ? row->step->nodes : "";
}

/* Version 0.1.0 measured whole nodes. As in Slurm, -1 says that a figure is not one task's. */
static int64_t peak_task(const struct job_row *row)
{
    if (usage_of(row).peak_memory_task)
        return usage_of(row).peak_memory_task - 1;
    if (task_count(row) == 1)
        return 0;
    g_autoptr(GPtrArray) names = hostlist_parse(row->step->nodes, NULL);
    g_autoptr(TaskLayout) layout = task_layout_new(row->step, NULL);
    guint node;
    if (names && layout &&
        g_ptr_array_find_with_equal_func(names, peak_node(row), g_str_equal, &node) &&
        node < layout->node_count && task_layout_count(layout, node) == 1)
        return *task_layout_ranks(layout, node);
    return -1;
}

/* "01:02:03", or below an hour "02:03.456". */
static struct cell cpu_time(uint64_t microseconds)
{
    uint64_t seconds = microseconds / US_PER_SECOND;
    unsigned milliseconds = microseconds % US_PER_SECOND / US_PER_MS;
    if (seconds >= HOUR || microseconds < US_PER_MS)
        return cell_duration(seconds);
    struct cell text =
        cell_printf("%02u:%02u.%03u", (unsigned)seconds / 60, (unsigned)seconds % 60, milliseconds);
    return cell_ranked((int64_t)microseconds, text.text);
}

static struct cell memory_after(GString *text, const struct job_row *row, uint64_t bytes)
{
    struct cell memory = cell_bytes(bytes);
    cell_format(g_string_append(text, "mem="), &memory, &row->view->style);
    return cell_text(text->str);
}

static void gpu_usage_append(GString *text, const struct job_row *row, uint64_t bytes,
                             uint32_t percent)
{
    if (!usage_of(row).gpu_samples)
        return;
    struct cell memory = cell_bytes(bytes);
    cell_format(g_string_append(text, "gres/gpumem="), &memory, &row->view->style);
    g_string_append_printf(text, ",gres/gpuutil=%u,", percent);
}

/* Appends the name of the node that ran the task, and returns the whole text. */
static const char *rank_node(const struct job_row *row, uint32_t rank, GString *name)
{
    g_autoptr(GPtrArray) names = hostlist_parse(row->step->nodes, NULL);
    g_autoptr(TaskLayout) layout =
        names && names->len > 1 ? task_layout_new(row->step, NULL) : NULL;
    uint32_t node = layout && rank < layout->task_count ? layout->nodes[rank] : 0;
    return g_string_append(name, names && node < names->len ? names->pdata[node] : "")->str;
}

enum meter_fact { TOTAL, MEAN, MOST, MOST_NODE, MOST_TASK };

/* "fs/disk=512," */
static GString *meter_append(GString *text, const struct job_row *row, Meter__Kind kind,
                             enum meter_fact fact)
{
    Meter meter = meter_of(row, kind);
    const uint64_t numbers[] = { [TOTAL] = meter.total,
                                 [MEAN] = meter.total / task_count(row),
                                 [MOST] = meter.most,
                                 [MOST_TASK] = meter.task };
    g_string_append_c(g_string_append(text, meter_resources[kind].name), '=');
    if (fact == MOST_NODE)
        rank_node(row, meter.task, text);
    else
        g_string_append_printf(text, "%" PRIu64, numbers[fact]);
    return g_string_append_c(text, ',');
}

static GString *traffic_append(GString *text, const struct job_row *row,
                               enum meter_direction direction, enum meter_fact fact)
{
    for (int kind = FIRST_TRAFFIC_METER; kind < METER_KINDS; kind++)
        if (meter_resources[kind].direction == direction && meter_of(row, kind).total)
            meter_append(text, row, kind, fact);
    return text;
}

/* The step's usage, as a TOTAL or a MEAN. */
static struct cell tres_part(const struct job_row *row, enum meter_fact fact)
{
    uint32_t parts = fact == MEAN ? task_count(row) : 1;
    GString *text = g_string_append(cell_buffer(), "cpu=");
    duration_format(text, cpu_us(row) / parts / US_PER_SECOND, DURATION_FULL);
    Usage usage = usage_of(row);
    meter_append(g_string_append_c(text, ','), row, METER__KIND__READ_BYTES, fact);
    traffic_append(text, row, INWARD, fact);
    gpu_usage_append(text, row, usage.gpu_memory_bytes / parts, usage.gpu_percent / parts);
    return memory_after(text, row, memory_bytes(row) / parts);
}

static struct cell tres_peak(const struct job_row *row)
{
    GString *text = traffic_append(cell_buffer(), row, INWARD, MOST);
    Usage usage = usage_of(row);
    gpu_usage_append(text, row, usage.task_gpu_memory_bytes, usage.task_gpu_percent);
    return memory_after(text, row, usage.peak_memory_bytes);
}

/* With MOST_NODE or MOST_TASK. */
static struct cell tres_peak_place(const struct job_row *row, enum meter_fact fact)
{
    g_autofree char *place =
        fact == MOST_NODE ? g_strdup(peak_node(row)) : g_strdup_printf("%" PRId64, peak_task(row));
    GString *text = cell_buffer();
    if (task_count(row) == 1)
        g_string_append_printf(text, "cpu=%s,", place);
    g_string_append_printf(traffic_append(text, row, INWARD, fact), "mem=%s", place);
    return cell_text(text->str);
}

static struct cell if_alone(const struct job_row *row, struct cell cell)
{
    return task_count(row) == 1 ? cell : cell_text("");
}

JOB_GETTER(usage_cell_total_cpu, cpu_time(cpu_us(row)));
JOB_GETTER(usage_cell_user_cpu, cpu_time(usage_of(row).user_cpu_us));
JOB_GETTER(usage_cell_system_cpu, cpu_time(usage_of(row).system_cpu_us));
JOB_GETTER(usage_cell_mean_cpu, cell_duration(cpu_us(row) / task_count(row) / US_PER_SECOND));
JOB_GETTER(usage_cell_mean_memory, cell_bytes(memory_bytes(row) / task_count(row)));
JOB_GETTER(usage_cell_peak_memory, cell_bytes(usage_of(row).peak_memory_bytes));
JOB_GETTER(usage_cell_peak_node, cell_hosts(peak_node(row)));
JOB_GETTER(usage_cell_peak_task, cell_printf("%" PRId64, peak_task(row)));
JOB_GETTER(usage_cell_tres_mean, tres_part(row, MEAN));
JOB_GETTER(usage_cell_tres_total, tres_part(row, TOTAL));
JOB_GETTER(usage_cell_tres_peak, task_count(row) == 1 ? tres_part(row, TOTAL) : tres_peak(row));
JOB_GETTER(usage_cell_tres_peak_node, tres_peak_place(row, MOST_NODE));
JOB_GETTER(usage_cell_tres_peak_task, tres_peak_place(row, MOST_TASK));

JOB_GETTER(usage_cell_least_cpu, if_alone(row, usage_cell_mean_cpu(row)));
JOB_GETTER(usage_cell_least_node, if_alone(row, usage_cell_peak_node(row)));
JOB_GETTER(usage_cell_least_task, if_alone(row, cell_count(0)));
JOB_GETTER(usage_cell_tres_least, if_alone(row, tres_part(row, TOTAL)));
JOB_GETTER(usage_cell_tres_least_node, if_alone(row, tres_peak_place(row, MOST_NODE)));
JOB_GETTER(usage_cell_tres_least_task, if_alone(row, tres_peak_place(row, MOST_TASK)));

static Meter__Kind field_kind(const struct field *field)
{
    return *(const Meter__Kind *)field->key;
}

/* A size that was never sampled is unknown, where a count would be 0. */
static struct cell if_metered(const struct field *field, const struct job_row *row,
                              struct cell cell)
{
    Meter__Kind kind = field_kind(field);
    return kind == METER__KIND__VIRTUAL_BYTES && !meter_of(row, kind).total ? cell_text("") : cell;
}

static struct cell amount_cell(const struct field *field, const struct job_row *row,
                               uint64_t amount)
{
    return if_metered(field, row,
                      field_kind(field) == METER__KIND__MAJOR_FAULTS ? cell_count((int64_t)amount)
                                                                     : cell_bytes(amount));
}

struct cell meter_cell_mean(const struct field *field, const void *row)
{
    return amount_cell(field, row, meter_of(row, field_kind(field)).total / task_count(row));
}

struct cell meter_cell_most(const struct field *field, const void *row)
{
    return amount_cell(field, row, meter_of(row, field_kind(field)).most);
}

struct cell meter_cell_node(const struct field *field, const void *row)
{
    uint32_t rank = meter_of(row, field_kind(field)).task;
    return if_metered(field, row, cell_hosts(rank_node(row, rank, cell_buffer())));
}

struct cell meter_cell_task(const struct field *field, const void *row)
{
    return if_metered(field, row, cell_count(meter_of(row, field_kind(field)).task));
}

static struct cell tres_out(const struct job_row *row, enum meter_fact fact)
{
    GString *text = meter_append(cell_buffer(), row, METER__KIND__WRITTEN_BYTES, fact);
    traffic_append(text, row, OUTWARD, fact);
    return cell_text(g_string_truncate(text, text->len - 1)->str);
}

JOB_GETTER(usage_cell_out_mean, tres_out(row, MEAN));
JOB_GETTER(usage_cell_out_total, tres_out(row, TOTAL));
JOB_GETTER(usage_cell_out_peak, tres_out(row, MOST));
JOB_GETTER(usage_cell_out_peak_node, tres_out(row, MOST_NODE));
JOB_GETTER(usage_cell_out_peak_task, tres_out(row, MOST_TASK));
