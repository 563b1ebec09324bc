#include "cmd/planned_time.h"

#include "base/order.h"

/* What changes in one second. */
struct moment {
    int64_t time;
    int64_t changes[]; /* By resource, and then by side. */
};

struct planned_time {
    size_t resources;
    GHashTable *moments; /* A set, by time. */
};

struct planned_time *planned_time_new(size_t resources)
{
    struct planned_time *planned = g_new(struct planned_time, 1);
    planned->resources = resources;
    planned->moments = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return planned;
}

void planned_time_free(struct planned_time *planned)
{
    g_hash_table_unref(planned->moments);
    g_free(planned);
}

static struct moment *moment_at(struct planned_time *planned, int64_t time)
{
    struct moment *moment = g_hash_table_lookup(planned->moments, &time);
    if (moment)
        return moment;
    moment = g_malloc0(sizeof(*moment) + planned->resources * PLANNED_SIDES * sizeof(int64_t));
    moment->time = time;
    g_hash_table_add(planned->moments, moment);
    return moment;
}

void planned_time_note(struct planned_time *planned, enum planned_side side, const int64_t *amounts,
                       int64_t since, int64_t until)
{
    if (since >= until)
        return;
    struct moment *first = moment_at(planned, since), *last = moment_at(planned, until);
    for (size_t i = 0; i < planned->resources; i++) {
        first->changes[i * PLANNED_SIDES + side] += amounts[i];
        last->changes[i * PLANNED_SIDES + side] -= amounts[i];
    }
}

static int moments_compare(const void *first, const void *second)
{
    const struct moment *a = first, *b = second;
    return ORDER_OF(a->time, b->time);
}

void planned_time_sum(const struct planned_time *planned, int64_t *totals)
{
    g_autoptr(GList) moments =
        g_list_sort(g_hash_table_get_keys(planned->moments), moments_compare);
    for (size_t i = 0; i < planned->resources; i++) {
        int64_t vacant = 0, wanted = 0;
        for (const GList *link = moments; link && link->next; link = link->next) {
            const struct moment *moment = link->data, *next = link->next->data;
            vacant += moment->changes[i * PLANNED_SIDES + PLANNED_FREE];
            wanted += moment->changes[i * PLANNED_SIDES + PLANNED_WANTED];
            totals[i] += MAX(MIN(vacant, wanted), 0) * (next->time - moment->time);
        }
    }
}
