/*
 * --dependency=singleton. Such a job waits for its user's earlier jobs of the same name, so those
 * are kept in one queue. Most users never ask for it, so a user's jobs are tracked only from the
 * first that does.
 */
#include "core/job/private.h"

struct singleton_queue {
    const char *name;
    uint32_t uid;
    uint32_t members;
    uint32_t started;         /* Those that hold nodes. */
    struct job *first, *last; /* Those that are pending, in order of submission. */
    struct job *recent;       /* Where to start looking for a place in that line. */
    uint64_t woken;           /* The submission that was last told that its turn had come. */
};

struct singleton_link {
    struct singleton_queue *line;
    struct job *older, *younger; /* While it is pending. */
};

static guint singleton_queue_hash(const void *key)
{
    const struct singleton_queue *singleton_queue = key;
    return g_str_hash(singleton_queue->name) ^ singleton_queue->uid;
}

static gboolean singleton_queue_equal(const void *first, const void *second)
{
    const struct singleton_queue *a = first, *b = second;
    return a->uid == b->uid && g_str_equal(a->name, b->name);
}

GHashTable *singleton_queues_new(void)
{
    return g_hash_table_new_full(singleton_queue_hash, singleton_queue_equal, g_free, NULL);
}

static struct singleton_queue *singleton_queue_obtain(struct cluster *cluster, uint32_t uid,
                                                      const char *name)
{
    struct singleton_queue key = { .name = name, .uid = uid };
    struct singleton_queue *singleton_queue =
        g_hash_table_lookup(cluster->job_table->singleton_queues, &key);
    if (!singleton_queue) {
        size_t size = strlen(name) + 1;
        singleton_queue = g_malloc(sizeof(*singleton_queue) + size);
        *singleton_queue =
            (struct singleton_queue){ .name = memcpy(singleton_queue + 1, name, size), .uid = uid };
        g_hash_table_add(cluster->job_table->singleton_queues, singleton_queue);
    }
    singleton_queue->members++;
    return singleton_queue;
}

static uint64_t submission_order(const struct job *job)
{
    return job_submission_id(&job->record);
}

/* The job to stand behind. Jobs come in order, so it is the last or close to the latest to join. */
static struct job *place_find(const struct singleton_queue *line, uint64_t id)
{
    if (!line->last || submission_order(line->last) <= id)
        return line->last;
    struct job *place = line->recent ? line->recent : line->first;
    while (submission_order(place) < id)
        place = place->singleton_link->younger;
    while (place && submission_order(place) > id)
        place = place->singleton_link->older;
    return place;
}

static void line_join(struct job *job)
{
    struct singleton_link *at = job->singleton_link;
    struct singleton_queue *line = at->line;
    at->older = place_find(line, submission_order(job));
    at->younger = at->older ? at->older->singleton_link->younger : line->first;
    *(at->older ? &at->older->singleton_link->younger : &line->first) = job;
    *(at->younger ? &at->younger->singleton_link->older : &line->last) = job;
    line->recent = job;
}

static void line_leave(struct job *job)
{
    struct singleton_link *at = job->singleton_link;
    struct singleton_queue *line = at->line;
    *(at->older ? &at->older->singleton_link->younger : &line->first) = at->younger;
    *(at->younger ? &at->younger->singleton_link->older : &line->last) = at->older;
    if (line->recent == job)
        line->recent = at->older;
}

static void line_wake(struct cluster *cluster, struct singleton_queue *line)
{
    if (line->started || !line->first || line->woken == submission_order(line->first))
        return;
    line->woken = submission_order(line->first);
    for (struct job *job = line->first; job && submission_order(job) == line->woken;
         job = job->singleton_link->younger)
        if (*job_terms(job)->dependency)
            job_review_want(cluster, job);
}

void singleton_queue_count_out(struct job *job)
{
    if (job->singleton_link && job_is_waiting(job))
        line_leave(job);
    else if (job->singleton_link && !job_is_over(job))
        job->singleton_link->line->started--;
}

void singleton_queue_count_in(struct cluster *cluster, struct job *job)
{
    if (!job->singleton_link)
        return;
    if (job_is_waiting(job))
        line_join(job);
    else if (!job_is_over(job))
        job->singleton_link->line->started++;
    line_wake(cluster, job->singleton_link->line);
}

void singleton_queue_join(struct cluster *cluster, struct job *job)
{
    if (!g_hash_table_contains(cluster->job_table->singleton_users,
                               GUINT_TO_POINTER(job->record.uid)))
        return;
    job->singleton_link = g_new(struct singleton_link, 1);
    job->singleton_link->line = singleton_queue_obtain(cluster, job->record.uid, job->name);
    singleton_queue_count_in(cluster, job);
}

void singleton_queue_leave(struct cluster *cluster, struct job *job)
{
    if (!job->singleton_link)
        return;
    struct singleton_queue *line = job->singleton_link->line;
    singleton_queue_count_out(job);
    g_clear_pointer(&job->singleton_link, g_free);
    line_wake(cluster, line);
    if (--line->members == 0)
        g_hash_table_remove(cluster->job_table->singleton_queues, line);
}

void singleton_queue_expect_beside(struct job *job)
{
    if (job->singleton_link && job_is_waiting(job))
        job->singleton_link->line->recent = job;
}

static void user_tracking_begin(struct cluster *cluster, uint32_t uid)
{
    g_hash_table_add(cluster->job_table->singleton_users, GUINT_TO_POINTER(uid));
    JOB_FOREACH(job, cluster)
        if (job->record.uid == uid)
            singleton_queue_join(cluster, job);
}

bool singleton_may_start(struct cluster *cluster, const struct job *job)
{
    if (!job->singleton_link)
        user_tracking_begin(cluster, job->record.uid);
    g_assert(job->singleton_link);
    struct singleton_queue *line = job->singleton_link->line;
    if (!line->started && submission_order(line->first) == submission_order(job))
        return true;
    if (line->woken == submission_order(job))
        line->woken = 0;
    return false;
}
