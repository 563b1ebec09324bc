#include "model/job.h"

#include <sys/wait.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "base/units.h"
#include "model/tasks/set.h"

static const struct {
    const char *code;
    bool is_final;
} job_states[] = {
    [JOB__STATE__PENDING] = { "PD" },
    [JOB__STATE__RUNNING] = { "R" },
    [JOB__STATE__SUSPENDED] = { "S" },
    [JOB__STATE__COMPLETED] = { "CD", .is_final = true },
    [JOB__STATE__CANCELLED] = { "CA", .is_final = true },
    [JOB__STATE__FAILED] = { "F", .is_final = true },
    [JOB__STATE__TIMEOUT] = { "TO", .is_final = true },
    [JOB__STATE__NODE_FAIL] = { "NF", .is_final = true },
    [JOB__STATE__PREEMPTED] = { "PR", .is_final = true },
    [JOB__STATE__BOOT_FAIL] = { "BF", .is_final = true },
    [JOB__STATE__DEADLINE] = { "DL", .is_final = true },
    [JOB__STATE__OUT_OF_MEMORY] = { "OOM", .is_final = true },
    [JOB__STATE__REQUEUED] = { "RQ", .is_final = true },
    [JOB__STATE__COMPLETING] = { "CG" },
    [JOB__STATE__CONFIGURING] = { "CF" },
    [JOB__STATE__REQUEUE_HOLD] = { "RH" },
    [JOB__STATE__SPECIAL_EXIT] = { "SE" },
    [JOB__STATE__STOPPED] = { "ST" },
    [JOB__STATE__REQUEUE_FED] = { "RF" },
    [JOB__STATE__RESIZING] = { "RS" },
    [JOB__STATE__RESV_DEL_HOLD] = { "RD" },
    [JOB__STATE__REVOKED] = { "RV" },
    [JOB__STATE__SIGNALING] = { "SI" },
    [JOB__STATE__STAGE_OUT] = { "SO" },
};

bool job_state_is_final(Job__State state)
{
    return (size_t)state < G_N_ELEMENTS(job_states) && job_states[state].is_final;
}

Job__State job_state_shown(const Job *job)
{
    if (job->completing)
        return JOB__STATE__COMPLETING;
    if (job->state == JOB__STATE__RUNNING && job->run && job->run->owes_prolog)
        return JOB__STATE__CONFIGURING;
    return job->state == JOB__STATE__PENDING && job->special_exit ? JOB__STATE__SPECIAL_EXIT
                                                                  : job->state;
}

const char *job_state_name(Job__State state)
{
    return message_enum_name(&job__state__descriptor, (int)state);
}

const char *job_state_code(Job__State state)
{
    return (size_t)state < G_N_ELEMENTS(job_states) ? job_states[state].code : "?";
}

static bool state_parse(const char *word, Job__State *state, GError **error)
{
    for (*state = 0; (size_t)*state < G_N_ELEMENTS(job_states); ++*state)
        if (g_ascii_strcasecmp(word, job_state_code(*state)) == 0 ||
            g_ascii_strcasecmp(word, job_state_name(*state)) == 0)
            return true;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (Job__State each = 0; (size_t)each < G_N_ELEMENTS(job_states); each++)
        g_ptr_array_add(names, (char *)job_state_name(each));
    fault_set(error, FAULT__CODE__BAD_INPUT,
              "\"%s\" is not a job state, such as PENDING, RUNNING or PD", word);
    return fault_suggest(error, word, names);
}

bool job_states_parse(const char *text, GArray *states, bool *all, GError **error)
{
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    for (char **word = words; *word; word++) {
        Job__State state;
        if (!**word)
            continue;
        if (g_ascii_strcasecmp(*word, "all") == 0)
            *all = true;
        else if (state_parse(*word, &state, error))
            g_array_append_val(states, state);
        else
            return false;
    }
    return true;
}

uint64_t job_run_seconds(const Job *job, int64_t now)
{
    const Run *run = job->run;
    if (!run || job->state == JOB__STATE__PENDING)
        return 0;
    int64_t until = job->state == JOB__STATE__RUNNING     ? now
                    : job->state == JOB__STATE__SUSPENDED ? run->suspend_time
                                                          : job->end_time;
    return (uint64_t)MAX(until - run->start_time - run->suspended_seconds, 0);
}

const struct meter_resource meter_resources[METER_KINDS] = {
    [METER__KIND__READ_BYTES] = { "fs/disk", INWARD },
    [METER__KIND__WRITTEN_BYTES] = { "fs/disk", OUTWARD },
    [METER__KIND__MAJOR_FAULTS] = { "pages", INWARD },
    [METER__KIND__VIRTUAL_BYTES] = { "vmem", INWARD },
    [METER__KIND__LUSTRE_READ_BYTES] = { "fs/lustre", INWARD },
    [METER__KIND__LUSTRE_WRITTEN_BYTES] = { "fs/lustre", OUTWARD },
    [METER__KIND__OFED_RECEIVED_BYTES] = { "ic/ofed", INWARD },
    [METER__KIND__OFED_SENT_BYTES] = { "ic/ofed", OUTWARD },
    [METER__KIND__SYSFS_RECEIVED_BYTES] = { "ic/sysfs", INWARD },
    [METER__KIND__SYSFS_SENT_BYTES] = { "ic/sysfs", OUTWARD },
};

const Meter *usage_meter(const Usage *usage, Meter__Kind kind)
{
    for (size_t i = 0; i < usage->n_meters; i++)
        if (usage->meters[i]->kind == kind)
            return usage->meters[i];
    return NULL;
}

void meter_add(Meter *sum, const Meter *part)
{
    sum->total += part->total;
    if (part->most > sum->most || (part->most == sum->most && part->task < sum->task)) {
        sum->most = part->most;
        sum->task = part->task;
    }
}

static void usage_meter_add(Usage *sum, const Meter *part)
{
    Meter *known = (Meter *)usage_meter(sum, part->kind);
    if (known) {
        meter_add(known, part);
        return;
    }
    sum->meters = g_renew(Meter *, sum->meters, sum->n_meters + 1);
    sum->meters[sum->n_meters++] = message_copy(part);
}

void usage_add(Usage **total, const Usage *part, const char *node)
{
    if (!part)
        return;
    Usage *sum = *total = *total ?: message_new(&usage__descriptor);
    sum->user_cpu_us += part->user_cpu_us;
    sum->system_cpu_us += part->system_cpu_us;
    sum->gpu_percent += part->gpu_percent;
    sum->gpu_memory_bytes += part->gpu_memory_bytes;
    sum->task_gpu_percent = MAX(sum->task_gpu_percent, part->task_gpu_percent);
    sum->task_gpu_memory_bytes = MAX(sum->task_gpu_memory_bytes, part->task_gpu_memory_bytes);
    sum->gpu_samples += part->gpu_samples;
    sum->energy_joules += part->energy_joules;
    for (size_t i = 0; i < part->n_meters; i++)
        usage_meter_add(sum, part->meters[i]);
    sum->total_peak_memory_bytes += MAX(part->total_peak_memory_bytes, part->peak_memory_bytes);
    if (part->peak_memory_bytes > sum->peak_memory_bytes) {
        sum->peak_memory_bytes = part->peak_memory_bytes;
        sum->peak_memory_task = part->peak_memory_task;
        message_text_set(&sum->peak_memory_node, node);
    }
}

void job_batch_step_fill(const Job *job, Step *step, struct arena *arena)
{
    const Run *run = job->run;
    step->job_id = job->id;
    step->attempt = job->attempt;
    step->name = "batch";
    step->start_time = run->start_time;
    step->end_time = job->end_time;
    step->nodes = run->nodes;
    if (strpbrk(run->nodes, ",[")) {
        g_autofree char *first = hostlist_first(run->nodes);
        step->nodes = arena_strdup(arena, first);
    }
    NodeAlloc *alloc = arena_alloc(arena, sizeof(*alloc));
    *alloc = run->n_allocs ? *run->allocs[0] : (NodeAlloc)NODE_ALLOC__INIT;
    alloc->tasks = 1;
    step->allocs = arena_alloc(arena, sizeof(NodeAlloc *));
    step->allocs[0] = alloc;
    step->n_allocs = 1;
}

int64_t job_accrue_time(const Job *job)
{
    bool accrues = job->eligible_time && job->accrue_delay != NOT_ACCRUING;
    return accrues ? job->eligible_time + job->accrue_delay : 0;
}

const char *job_partition(const Job *job)
{
    return job->run ? job->run->partition : job->partitions;
}

uint64_t job_submission_id(const Job *job)
{
    return job->array ? job->array->job_id : job->id;
}

void job_id_format(GString *out, const Job *job)
{
    count_format(out, job_submission_id(job));
    const ArrayPart *array = job->array;
    if (!array)
        return;
    if (!*array->tasks) {
        count_format(g_string_append_c(out, '_'), array->task);
        return;
    }
    g_string_append_len(g_string_append(out, "_["), array->tasks,
                        (gssize)task_text_readable_length(array->tasks));
    if (array->throttle)
        count_format(g_string_append_c(out, '%'), array->throttle);
    g_string_append_c(out, ']');
}

/* Reads the "3", "[1-4%2]" or "*" after an underscore. */
static bool ref_tasks_read(const char **text, JobRef *ref)
{
    if (**text == '*') {
        ++*text;
        return true;
    }
    bool bracketed = **text == '[';
    *text += bracketed;
    size_t length = strspn(*text, bracketed ? "0123456789-:," : "0123456789-:");
    if (length == 0)
        return false;
    ref->tasks = g_strndup(*text, length);
    *text += length;
    *text += bracketed ? strspn(*text, "%0123456789") : 0;
    return !bracketed || *(*text)++ == ']';
}

static const struct {
    const char *name;
    uint32_t id;
} named_steps[] = { { "batch", STEP_BATCH }, { "interactive", STEP_INTERACTIVE } };

void step_id_format(GString *out, uint32_t step)
{
    for (size_t i = 0; i < G_N_ELEMENTS(named_steps); i++) {
        if (named_steps[i].id == step) {
            g_string_append(out, named_steps[i].name);
            return;
        }
    }
    count_format(out, step);
}

static bool ref_step_read(const char **text, JobRef *ref)
{
    ref->has_step = true;
    for (size_t i = 0; i < G_N_ELEMENTS(named_steps); i++) {
        if (g_str_has_prefix(*text, named_steps[i].name)) {
            *text += strlen(named_steps[i].name);
            ref->step = named_steps[i].id;
            return true;
        }
    }
    uint64_t number;
    if (!digits_read(text, &number) || number >= FIRST_COPY_STEP)
        return false;
    ref->step = (uint32_t)number;
    return true;
}

static bool ref_read(const char **text, JobRef *ref)
{
    if (!digits_read(text, &ref->id) || ref->id == 0 || ref->id > INT64_MAX)
        return false;
    if (**text == '_' && (++*text, !ref_tasks_read(text, ref)))
        return false;
    if (**text == '.' && (++*text, !ref_step_read(text, ref)))
        return false;
    return strchr(", \n", **text);
}

bool job_refs_parse(const char *text, GPtrArray *refs, GError **error)
{
    while (*(text += strspn(text, ", \n"))) {
        const char *start = text;
        AUTO_MESSAGE JobRef *ref = message_new(&job_ref__descriptor);
        if (!ref_read(&text, ref))
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "Invalid job id \"%.80s\": write 7, 7_3, 7_[1-4] or 7.0", start);
        g_ptr_array_add(refs, g_steal_pointer(&ref));
    }
    return true;
}

int wait_status_to_exit(uint32_t wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void wait_status_format(GString *out, uint32_t wait_status)
{
    bool signalled = WIFSIGNALED(wait_status);
    count_format(out, signalled ? 0 : WEXITSTATUS(wait_status));
    count_format(g_string_append_c(out, ':'), signalled ? WTERMSIG(wait_status) : 0);
}
