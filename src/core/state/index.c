/* Ids only grow, so an array stays sorted. A removal leaves a hole, and holes go in batches. */
#include "core/state/state.h"

struct entry {
    uint64_t id;
    struct job *job;
};

struct job_index {
    GArray *entries;
    GArray *owners; /* The uids of the first entries, read only once some user's jobs are sought. */
    size_t holes;
    size_t finger; /* Where the last search ended, which makes a walk in order linear. */
    bool unsorted; /* Only while jobs are being restored. */
};

struct job_index *job_index_new(void)
{
    struct job_index *index = g_new0(struct job_index, 1);
    index->entries = g_array_new(false, false, sizeof(struct entry));
    index->owners = g_array_new(false, false, sizeof(uint32_t));
    return index;
}

void job_index_free(struct job_index *index)
{
    g_array_unref(index->entries);
    g_array_unref(index->owners);
    g_free(index);
}

static struct entry *entry_at(const struct job_index *index, size_t position)
{
    return &g_array_index(index->entries, struct entry, position);
}

static int entries_compare(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return ORDER_OF(a->id, b->id);
}

/* The position of the first entry whose id is greater. */
static size_t position_after(struct job_index *index, uint64_t id)
{
    if (index->unsorted) {
        g_array_sort(index->entries, entries_compare);
        g_array_set_size(index->owners, 0);
    }
    index->unsorted = false;
    size_t low = 0, high = index->entries->len;
    if (index->finger < high && entry_at(index, index->finger)->id == id)
        return index->finger + 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entry_at(index, middle)->id <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void job_index_add(struct job_index *index, struct job *job)
{
    struct entry entry = { job->record.id, job };
    if (index->entries->len && entry_at(index, index->entries->len - 1)->id > entry.id)
        index->unsorted = true;
    g_array_append_val(index->entries, entry);
}

void job_index_remove(struct job_index *index, const struct job *job)
{
    entry_at(index, position_after(index, job->record.id) - 1)->job = NULL;
    if (++index->holes <= index->entries->len / 4)
        return;
    guint kept = 0;
    for (size_t i = 0; i < index->entries->len; i++)
        if (entry_at(index, i)->job)
            *entry_at(index, kept++) = *entry_at(index, i);
    g_array_set_size(index->entries, kept);
    g_array_set_size(index->owners, 0);
    index->holes = 0;
}

struct job *job_find(const struct cluster *cluster, uint64_t id)
{
    size_t after = position_after(cluster->jobs, id);
    const struct entry *entry = after ? entry_at(cluster->jobs, after - 1) : NULL;
    return entry && entry->id == id ? entry->job : NULL;
}

struct job *job_index_after(struct job_index *index, uint64_t id)
{
    for (index->finger = position_after(index, id); index->finger < index->entries->len;
         index->finger++)
        if (entry_at(index, index->finger)->job)
            return entry_at(index, index->finger)->job;
    return NULL;
}

struct job *job_after(const struct cluster *cluster, uint64_t id)
{
    return job_index_after(cluster->jobs, id);
}

struct job *job_of_user_after(const struct cluster *cluster, uint32_t uid, uint64_t id)
{
    struct job_index *index = cluster->jobs;
    size_t position = position_after(index, id), count = index->entries->len;
    while (index->owners->len < count) {
        const struct job *job = entry_at(index, index->owners->len)->job;
        g_array_append_vals(index->owners, job ? &job->record.uid : &uid, 1);
    }
    const uint32_t *owners = (const void *)index->owners->data;
    while (position < count && (owners[position] != uid || !entry_at(index, position)->job))
        position++;
    index->finger = position;
    return position < count ? entry_at(index, position)->job : NULL;
}

static int jobs_compare(const void *first, const void *second)
{
    const struct job *const *a = first, *const *b = second;
    return ORDER_OF((*a)->record.id, (*b)->record.id);
}

void jobs_sort(GPtrArray *jobs)
{
    g_ptr_array_sort(jobs, jobs_compare);
}
