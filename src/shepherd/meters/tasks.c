#include "shepherd/meters/tasks.h"

#include <unistd.h>

#include "process/process_file.h"
#include "shepherd/meters/traffic.h"

enum { RUSAGE_BLOCK_BYTES = 512 };

static void readings_add(struct readings *readings, uint32_t rank,
                         const uint64_t amounts[METER_KINDS])
{
    for (int kind = 0; kind < METER_KINDS; kind++)
        meter_add(&readings->all[kind],
                  &(Meter){ .total = amounts[kind], .most = amounts[kind], .task = rank });
}

static void readings_attach(struct readings *readings, Usage *usage)
{
    usage->meters = readings->listed;
    usage->n_meters = 0;
    for (int kind = 0; kind < METER_KINDS; kind++) {
        Meter *meter = &readings->all[kind];
        meter->base = ((Meter)METER__INIT).base;
        meter->kind = kind;
        if (meter->total)
            usage->meters[usage->n_meters++] = meter;
    }
}

/* As with an exit status, the counts include the children that it has waited for. */
static void process_measure(pid_t pid, uint64_t amounts[METER_KINDS])
{
    enum {
        STATE = 3,
        MAJOR_FAULTS = 12,
        CHILDRENS_MAJOR_FAULTS = 13,
        VIRTUAL_SIZE = 23
    }; /* proc(5) */
    g_autofree char *io = process_file_read(pid, "io", NULL);
    amounts[METER__KIND__READ_BYTES] += process_file_number(io, "\nread_bytes:");
    amounts[METER__KIND__WRITTEN_BYTES] += process_file_number(io, "\nwrite_bytes:");

    g_autofree char *stat = process_file_read(pid, "stat", NULL);
    const char *field =
        stat ? strrchr(stat, ')') : NULL; /* The name before it may hold anything. */
    for (int number = STATE; field && (field = strchr(field + 1, ' ')); number++) {
        if (number == MAJOR_FAULTS || number == CHILDRENS_MAJOR_FAULTS)
            amounts[METER__KIND__MAJOR_FAULTS] += g_ascii_strtoull(field, NULL, 10);
        if (number == VIRTUAL_SIZE)
            amounts[METER__KIND__VIRTUAL_BYTES] += g_ascii_strtoull(field, NULL, 10);
    }
}

static void running_add(const struct task_meters *meters, struct observation *observation)
{
    g_autoptr(GArray) processes = cgroup_processes(meters->cgroup);
    const pid_t *pids = (const pid_t *)processes->data;
    g_autofree pid_t *sessions = g_new(pid_t, processes->len);
    for (guint i = 0; i < processes->len; i++)
        sessions[i] = pids[i] > 0 ? getsid(pids[i]) : -1;
    for (const GList *link = meters->running.head; link; link = link->next) {
        const struct metered_task *task = link->data;
        uint64_t amounts[METER_KINDS] = { 0 };
        for (guint i = 0; i < processes->len; i++) {
            if (sessions[i] != task->session)
                continue;
            process_measure(pids[i], amounts);
            if (observation->pids)
                g_array_append_val(observation->pids, pids[i]);
        }
        readings_add(&observation->readings, task->rank, amounts);
    }
}

static void traffic_add(const struct task_meters *meters, struct readings *readings)
{
    if (!meters->cgroup || !meters->first_rank)
        return;
    uint64_t amounts[METER_KINDS] = { 0 };
    traffic_meter_read(amounts);
    for (int kind = FIRST_TRAFFIC_METER; kind < METER_KINDS; kind++)
        amounts[kind] -= MIN(amounts[kind], meters->traffic_before[kind]);
    readings_add(readings, meters->first_rank - 1, amounts);
}

void task_meters_observe(struct task_meters *meters, struct observation *observation)
{
    Meter *highest = &meters->past.all[METER__KIND__VIRTUAL_BYTES];
    Meter *present = &observation->readings.all[METER__KIND__VIRTUAL_BYTES];
    observation->readings = meters->past;
    *present = (Meter)METER__INIT;
    if (meters->cgroup && meters->running.head)
        running_add(meters, observation);
    traffic_add(meters, &observation->readings);
    uint64_t total = MAX(highest->total, present->total);
    meter_add(highest, present);
    highest->total = total;
    *present = *highest;
    readings_attach(&observation->readings, &observation->usage);
    if (meters->resident) {
        resident_sample();
        resident_set_read(meters->resident, &observation->usage);
    }
}

static void sample_take(void *context)
{
    struct task_meters *meters = context;
    task_meters_observe(meters, &(struct observation){ USAGE__INIT });
    watch_until(&meters->sampling, seconds_from_now(meters->sample_seconds));
}

void task_meters_open(struct task_meters *meters, const struct cgroup *cgroup, bool is_script,
                      const NodeSettings *settings)
{
    meters->cgroup = cgroup;
    meters->resident = resident_set_new(cgroup, is_script);
    traffic_meter_read(meters->traffic_before);
    meters->sample_seconds = settings->task_sample_seconds;
    meters->sampling = (struct watch){ sample_take, meters };
    if (meters->sample_seconds)
        watch_until(&meters->sampling, seconds_from_now(meters->sample_seconds));
}

void task_meters_close(struct task_meters *meters, Usage *usage)
{
    resident_set_read(meters->resident, usage);
    g_clear_pointer(&meters->resident, resident_set_free);
    watch_cancel(&meters->sampling);
    traffic_add(meters, &meters->past);
    meters->cgroup = NULL;
    readings_attach(&meters->past, usage);
}

void task_meters_begin(struct task_meters *meters, struct metered_task *task, pid_t pid,
                       uint32_t rank)
{
    *task = (struct metered_task){ .link.data = task, .session = pid, .rank = rank };
    meters->first_rank = meters->first_rank ?: rank + 1;
    g_queue_push_tail_link(&meters->running, &task->link);
    resident_task_begin(meters->resident, pid, rank);
}

void task_meters_end(struct task_meters *meters, struct metered_task *task,
                     const struct rusage *usage)
{
    if (!task->session)
        return;
    g_queue_unlink(&meters->running, &task->link);
    if (meters->resident) /* A script that outlived SIGKILL may end after its job. */
        resident_task_end(meters->resident, task->session, usage);
    const uint64_t amounts[METER_KINDS] = {
        [METER__KIND__READ_BYTES] = (uint64_t)usage->ru_inblock * RUSAGE_BLOCK_BYTES,
        [METER__KIND__WRITTEN_BYTES] = (uint64_t)usage->ru_oublock * RUSAGE_BLOCK_BYTES,
        [METER__KIND__MAJOR_FAULTS] = (uint64_t)usage->ru_majflt,
    };
    readings_add(&meters->past, task->rank, amounts);
}
