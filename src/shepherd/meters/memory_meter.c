#include "shepherd/meters/memory_meter.h"

#include <time.h>
#include <unistd.h>

#include "process/loop.h"
#include "process/process_memory.h"

enum {
    FIRST_SAMPLE_US = 250000,
    SAMPLE_US = 500000,
    PAUSE_PER_CPU_TIME = 10, /* So that thousands of processes cannot keep the shepherd busy. */
};

/* The RSS of some processes. Each counts a shared page, so the sum is only an upper bound. */
struct rss_totals {
    struct resident sum;
    struct resident largest;
};

struct resident_task {
    pid_t session;
    uint32_t rank;
    uint64_t peak_bytes;
    struct rss_totals now;
};

struct resident_set {
    const struct cgroup *cgroup;
    GArray *tasks;
    GHashTable *owners; /* By session: an index in `tasks`. */
    guint orphans;      /* Sessions assigned round-robin, since their parent is unknown. */
};

static void sample_due(void *unused);

static struct {
    GQueue steps;
    struct resident_set *script;
    struct watch timer;
    int64_t next_sample_at; /* No sample is taken before then. */
    uint64_t peak_bytes;
} job = { .timer = { sample_due } };

struct resident_set *resident_set_new(const struct cgroup *cgroup, bool is_script)
{
    struct resident_set *set = g_new(struct resident_set, 1);
    *set = (struct resident_set){ cgroup, g_array_new(false, false, sizeof(struct resident_task)),
                                  g_hash_table_new(NULL, NULL) };
    if (is_script)
        job.script = set;
    else
        g_queue_push_tail(&job.steps, set);
    if (!watch_is_set(&job.timer))
        watch_until(&job.timer, g_get_monotonic_time() + FIRST_SAMPLE_US);
    return set;
}

void resident_set_free(struct resident_set *set)
{
    if (!set)
        return;
    if (!g_queue_remove(&job.steps, set))
        job.script = NULL;
    if (!job.script && g_queue_is_empty(&job.steps))
        watch_cancel(&job.timer);
    g_array_unref(set->tasks);
    g_hash_table_unref(set->owners);
    g_free(set);
}

static struct resident_task *task_at(const struct resident_set *set, guint index)
{
    return &g_array_index(set->tasks, struct resident_task, index);
}

static struct resident_task *session_owner(const struct resident_set *set, pid_t session)
{
    void *index;
    return g_hash_table_lookup_extended(set->owners, GINT_TO_POINTER(session), NULL, &index)
               ? task_at(set, GPOINTER_TO_UINT(index))
               : NULL;
}

static void session_assign(struct resident_set *set, pid_t session,
                           const struct resident_task *task)
{
    g_hash_table_insert(set->owners, GINT_TO_POINTER(session),
                        GUINT_TO_POINTER(task - task_at(set, 0)));
}

static void peak_raise(struct resident_task *task, uint64_t bytes)
{
    task->peak_bytes = MAX(task->peak_bytes, bytes);
    job.peak_bytes = MAX(job.peak_bytes, bytes);
}

void resident_task_begin(struct resident_set *set, pid_t pid, uint32_t rank)
{
    struct resident_task task = { pid, rank };
    g_array_append_val(set->tasks, task);
    session_assign(set, pid, task_at(set, set->tasks->len - 1));
}

void resident_task_end(struct resident_set *set, pid_t pid, const struct rusage *usage)
{
    struct resident_task *task = session_owner(set, pid);
    if (task)
        peak_raise(task, (uint64_t)usage->ru_maxrss * 1024);
}

/*
 * A process belongs to the task whose session it or an ancestor is in. Nothing says which task
 * started a daemon that was orphaned unseen, so those are assigned round-robin. Returns NULL
 * for the shepherd's own helpers.
 */
static struct resident_task *owner_find(struct resident_set *set, GHashTable *processes,
                                        const struct process_memory *process)
{
    const struct process_memory *ancestor = process;
    struct resident_task *task = NULL;
    /* The table was not read in one instant, so a reused pid could make a cycle. */
    for (guint steps = g_hash_table_size(processes); steps > 0; steps--) {
        task = session_owner(set, ancestor->session) ?: session_owner(set, ancestor->pid);
        const struct process_memory *parent =
            g_hash_table_lookup(processes, GINT_TO_POINTER(ancestor->parent));
        if (task || !parent)
            break;
        ancestor = parent;
    }
    if (!task && loop_child_is_watched(ancestor->pid))
        return NULL;
    task = task ?: task_at(set, set->orphans++ % set->tasks->len);
    /* One that has only just been forked is still in the shepherd's session. */
    if (process->session != getsid(0))
        session_assign(set, process->session, task);
    return task;
}

static void rss_totals_add(struct rss_totals *rss_totals, struct resident part)
{
    rss_totals->sum.anonymous += part.anonymous;
    rss_totals->sum.shared += part.shared;
    rss_totals->largest.anonymous = MAX(rss_totals->largest.anonymous, part.anonymous);
    rss_totals->largest.shared = MAX(rss_totals->largest.shared, part.shared);
    rss_totals->largest.files = MAX(rss_totals->largest.files, part.files);
}

/* Keeps the table of owners from growing with each session that a long job has had. */
static gboolean session_is_over(void *session, void *index, void *context)
{
    const struct resident_set *set = context;
    pid_t leader = GPOINTER_TO_INT(session);
    return task_at(set, GPOINTER_TO_UINT(index))->session != leader && getsid(leader) != leader;
}

/* Leaves out the processes in `seen`, and adds the others to it. */
static void rss_totals_read(struct resident_set *set, const GArray *pids, GHashTable *seen)
{
    g_autofree struct process_memory *list = g_new(struct process_memory, pids->len);
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    guint count = 0;
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        if (g_hash_table_add(seen, GINT_TO_POINTER(pid)) && process_memory_read(pid, &list[count]))
            g_hash_table_insert(processes, GINT_TO_POINTER(pid), &list[count++]);
    }
    for (guint i = 0; i < set->tasks->len; i++)
        task_at(set, i)->now = (struct rss_totals){ 0 };
    for (guint i = 0; i < count; i++) {
        struct resident_task *task = owner_find(set, processes, &list[i]);
        if (task) {
            rss_totals_add(&task->now, list[i].resident);
            peak_raise(task, list[i].peak_bytes);
        }
    }
    if (g_hash_table_size(set->owners) > 2 * (set->tasks->len + count))
        g_hash_table_foreach_remove(set->owners, session_is_over, set);
}

/* Where `actual` lies between two bounds, from 0 to 1. */
static double fraction_between(uint64_t least, uint64_t most, uint64_t actual)
{
    return most > least ? (double)(CLAMP(actual, least, most) - least) / (double)(most - least) : 0;
}

static uint64_t interpolate(uint64_t least, uint64_t most, double part)
{
    return least + (uint64_t)((double)(most - least) * part);
}

/*
 * A task holds at least as much as its largest process, and at most the sum of them all. The
 * cgroup counts each page once, which says how far between the two its tasks lie. `charged` is
 * NULL where there is no such count. Returns what the set holds.
 */
static struct resident set_sample(struct resident_set *set, const GArray *pids,
                                  const struct resident *charged, GHashTable *seen)
{
    if (set->tasks->len == 0)
        return (struct resident){ 0 };
    rss_totals_read(set, pids, seen);
    struct rss_totals least = { 0 }, most = { 0 };
    for (guint i = 0; i < set->tasks->len; i++) {
        rss_totals_add(&least, task_at(set, i)->now.largest);
        rss_totals_add(&most, task_at(set, i)->now.sum);
    }
    struct resident held = {
        .anonymous = charged ? CLAMP(charged->anonymous, least.sum.anonymous, most.sum.anonymous)
                             : most.sum.anonymous,
        .shared = CLAMP(charged ? charged->shared : 0, least.largest.shared, most.sum.shared),
        .files = least.largest.files,
    };
    double anonymous = fraction_between(least.sum.anonymous, most.sum.anonymous, held.anonymous);
    double shared = fraction_between(least.sum.shared, most.sum.shared, held.shared);
    for (guint i = 0; i < set->tasks->len; i++) {
        const struct rss_totals *now = &task_at(set, i)->now;
        peak_raise(task_at(set, i),
                   interpolate(now->largest.anonymous, now->sum.anonymous, anonymous) +
                       interpolate(now->largest.shared, now->sum.shared, shared) +
                       now->largest.files);
    }
    return held;
}

/*
 * The script's cgroup is the job's, so it has whatever the steps do not. It is listed before them,
 * or what a step forked in between would count as the script's.
 */
static void job_sample(void)
{
    g_autoptr(GArray) all = job.script ? cgroup_processes(job.script->cgroup) : NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct rss_totals held = { 0 }, in_steps = { 0 };
    for (const GList *link = job.steps.head; link; link = link->next) {
        struct resident_set *set = link->data;
        g_autoptr(GArray) pids = cgroup_processes(set->cgroup);
        struct resident charged = { 0 };
        bool is_counted = cgroup_resident_read(set->cgroup, &charged);
        rss_totals_add(&in_steps, charged);
        rss_totals_add(&held, set_sample(set, pids, is_counted ? &charged : NULL, seen));
    }
    if (all) {
        struct resident charged = { 0 };
        bool is_counted = cgroup_resident_read(job.script->cgroup, &charged);
        charged.anonymous -= MIN(charged.anonymous, in_steps.sum.anonymous);
        charged.shared -= MIN(charged.shared, in_steps.sum.shared);
        rss_totals_add(&held, set_sample(job.script, all, is_counted ? &charged : NULL, seen));
    }
    job.peak_bytes = MAX(job.peak_bytes, held.sum.anonymous + held.sum.shared + held.largest.files);
}

static int64_t cpu_time_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

void resident_sample(void)
{
    if (g_get_monotonic_time() < job.next_sample_at)
        return;
    int64_t before = cpu_time_us();
    job_sample();
    job.next_sample_at = g_get_monotonic_time() + (cpu_time_us() - before) * PAUSE_PER_CPU_TIME;
}

static void sample_due(void *unused)
{
    resident_sample();
    watch_until(&job.timer, MAX(g_get_monotonic_time() + SAMPLE_US, job.next_sample_at));
}

void resident_set_read(const struct resident_set *set, Usage *usage)
{
    usage->peak_memory_bytes = usage->total_peak_memory_bytes = 0;
    for (guint i = 0; set && i < set->tasks->len; i++) {
        const struct resident_task *task = task_at(set, i);
        usage->total_peak_memory_bytes += task->peak_bytes;
        if (i == 0 || task->peak_bytes > usage->peak_memory_bytes) {
            usage->peak_memory_bytes = task->peak_bytes;
            usage->peak_memory_task = task->rank + 1;
        }
    }
}

uint64_t resident_job_peak(void)
{
    return job.peak_bytes;
}
