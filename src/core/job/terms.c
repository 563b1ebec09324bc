/* Jobs with the same terms share one copy. Names differ too often, so each keeps its own. */
#include "core/job/private.h"

static guint terms_hash(const void *key)
{
    const Terms *terms = key;
    guint hash =
        g_str_hash(terms->dependency) ^ g_str_hash(terms->account) ^ g_str_hash(terms->qos);
    const int64_t numbers[] = { terms->time_limit, terms->time_min,   terms->begin_time,
                                terms->deadline,   terms->nice,       terms->fixed_priority,
                                terms->hold,       terms->site_factor };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        hash = hash * 1000003 + (guint)numbers[i];
    return hash;
}

static gboolean terms_equal(const void *first, const void *second)
{
    return first == second || messages_are_equal(first, second);
}

/* Maps each to the number of jobs that have it. */
GHashTable *terms_table_new(void)
{
    return g_hash_table_new(terms_hash, terms_equal);
}

static Terms *terms_obtain(GHashTable *table, const Terms *terms)
{
    Terms nameless = *terms;
    nameless.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&terms__descriptor);
    nameless.name = NULL;
    void *shared, *refs = NULL;
    if (!g_hash_table_lookup_extended(table, &nameless, &shared, &refs)) {
        shared = message_copy(&nameless);
        ((Terms *)shared)->name = NULL;
    }
    g_hash_table_insert(table, shared, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(refs) + 1));
    return shared;
}

static void terms_release(GHashTable *table, Terms *shared)
{
    size_t refs = GPOINTER_TO_SIZE(g_hash_table_lookup(table, shared)) - 1;
    if (refs) {
        g_hash_table_insert(table, shared, GSIZE_TO_POINTER(refs));
        return;
    }
    g_hash_table_remove(table, shared);
    message_free(shared);
}

void job_terms_intern(struct cluster *cluster, struct job *job, const Terms *terms)
{
    Terms *before = job->record.terms;
    job->record.terms = terms ? terms_obtain(cluster->job_table->terms, terms) : NULL;
    if (before)
        terms_release(cluster->job_table->terms, before);
}

void job_time_limit_settle(struct cluster *cluster, struct job *job, uint32_t minutes)
{
    if (minutes == job_terms(job)->time_limit)
        return;
    Terms terms = *job_terms(job);
    terms.time_limit = minutes;
    job_terms_intern(cluster, job, &terms);
}

int64_t terms_too_late_time(const Terms *terms)
{
    if (!terms->deadline)
        return NEVER;
    uint32_t minutes = terms_least_minutes(terms);
    return terms->deadline - (minutes == MINUTES_UNLIMITED ? 0 : 60 * (int64_t)minutes) + 1;
}

uint32_t partition_default_minutes(const PartitionInfo *partition)
{
    return partition->default_time ? partition->default_time : partition->max_time;
}
