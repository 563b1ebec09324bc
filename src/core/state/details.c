/*
 * The packed Details of jobs in memory. Submissions from a loop differ in a few bytes at most, such
 * as a number in a name. So a job refers to a recent base of the same size, and keeps only a patch.
 */
#include "core/state/state.h"

enum { MAX_PATCH_BYTES = 96 };

struct details_patch {
    uint32_t offset;
    uint8_t size;
    uint8_t bytes[];
};

static struct details_patch *patch_new(size_t offset, const uint8_t *bytes, size_t size)
{
    struct details_patch *patch = g_malloc(offsetof(struct details_patch, bytes) + size);
    patch->offset = (uint32_t)offset;
    patch->size = (uint8_t)size;
    memcpy(patch->bytes, bytes, size);
    return patch;
}

/* False if they differ too much. The patch stays NULL if they do not differ at all. */
static bool patch_find(GBytes *base, GBytes *packed, struct details_patch **patch)
{
    size_t start = 0, end;
    const uint8_t *wanted = g_bytes_get_data(packed, &end);
    if (!base || g_bytes_get_size(base) != end)
        return false;
    const uint8_t *shared = g_bytes_get_data(base, NULL);
    while (start < end && shared[start] == wanted[start])
        start++;
    while (start < end && shared[end - 1] == wanted[end - 1])
        end--;
    if (end - start > MAX_PATCH_BYTES)
        return false;
    if (start < end)
        *patch = patch_new(start, wanted + start, end - start);
    return true;
}

void job_details_drop(struct job *job)
{
    g_clear_pointer(&job->details_base, g_bytes_unref);
    g_clear_pointer(&job->details_patch, g_free);
}

void job_details_set(struct cluster *cluster, struct job *job, GBytes *packed, uint32_t mail_types)
{
    size_t slot = (g_bytes_get_size(packed) + (size_t)job->record.uid * 31) %
                  G_N_ELEMENTS(cluster->details_bases);
    GBytes **base = &cluster->details_bases[slot];
    job_details_drop(job);
    if (!patch_find(*base, packed, &job->details_patch)) {
        g_bytes_unref(*base);
        *base = bytes_copy(packed);
    }
    job->details_base = g_bytes_ref(*base);
    job->mail_types = (uint16_t)mail_types;
}

void job_details_inherit(struct job *job, const struct job *from)
{
    const struct details_patch *patch = from->details_patch;
    job->details_base = g_bytes_ref(from->details_base);
    job->details_patch = patch ? patch_new(patch->offset, patch->bytes, patch->size) : NULL;
    job->mail_types = from->mail_types;
}

GBytes *job_details_pack(const struct job *job)
{
    const struct details_patch *patch = job->details_patch;
    if (!patch)
        return g_bytes_ref(job->details_base);
    size_t size;
    const void *base = g_bytes_get_data(job->details_base, &size);
    uint8_t *packed = memcpy(g_malloc(size), base, size);
    memcpy(packed + patch->offset, patch->bytes, patch->size);
    return g_bytes_new_take(packed, size);
}

Details *job_details_unpack(const struct job *job)
{
    g_autoptr(GBytes) packed = job_details_pack(job);
    return message_unpack_bytes(&details__descriptor, packed, NULL);
}
