/* The tables that all jobs share. */
#include "core/job/private.h"

struct job_table *job_table_new(void)
{
    struct job_table *table = g_new(struct job_table, 1);
    *table = (struct job_table){
        .arrays = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, array_free),
        .shapes = g_hash_table_new(g_bytes_hash, g_bytes_equal),
        .terms = terms_table_new(),
        .singleton_queues = singleton_queues_new(),
        .singleton_users = g_hash_table_new(NULL, NULL),
        .assoc_qos_table = assoc_qos_table_new(),
        .unreviewed = g_ptr_array_new(),
        .timers = timers_new(),
        .watches = watches_new(),
        .outcome_cache = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
    };
    return table;
}

void job_table_free(struct cluster *cluster)
{
    for (struct job *job = job_after(cluster, 0), *next; job; job = next) {
        next = job_after(cluster, job->record.id);
        job_destroy(cluster, job);
    }
    struct job_table *table = cluster->job_table;
    g_hash_table_unref(table->arrays);
    g_hash_table_unref(table->shapes);
    g_hash_table_unref(table->terms);
    g_hash_table_unref(table->singleton_queues);
    g_hash_table_unref(table->singleton_users);
    g_hash_table_unref(table->assoc_qos_table);
    g_ptr_array_unref(table->unreviewed);
    g_queue_clear(&table->backlog);
    heap_clear(&table->timers);
    g_hash_table_unref(table->watches);
    g_hash_table_unref(table->outcome_cache);
    g_queue_clear(&table->outcome_cache_order);
    g_free(table);
}
