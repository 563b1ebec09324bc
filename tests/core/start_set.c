/* Sets of several jobs, which start together or not at all. */
#include "core/placement/start_set.h"

#include "harness/sim_jobs.h"

enum { USER = 1 };

/* Jobs 1 and 2 want 2 and 3 of the one node's CPUs, and 2 licences each, for 10 minutes. */
static const struct scenario {
    const char *path;
    uint32_t cpus, licenses;
    const char *account;
    const char *alone; /* The queue when job 1 has started alone. NULL if both fit. */
} scenarios[] = {
    { "/start-set/together", 5, 4, "Name=a GrpTRES=cpu=5,node=1 MaxJobs=2" },
    { "/start-set/cpus", 4, 4, "Name=a", "1:R@n 2:PD(Resources)" },
    { "/start-set/grp-tres", 5, 4, "Name=a GrpTRES=cpu=4", "1:R@n 2:PD(AssocGrpCpuLimit)" },
    { "/start-set/max-jobs", 5, 4, "Name=a MaxJobs=1", "1:R@n 2:PD(AssocMaxJobsLimit)" },
    { "/start-set/run-minutes", 5, 4, "Name=a GrpTRESRunMins=cpu=49",
      "1:R@n 2:PD(AssocGrpCPURunMinutesLimit)" },
    { "/start-set/licenses", 5, 3, "Name=a", "1:R@n 2:PD(Licenses)" },
};

/* The user is paused, so that the scheduler does not start the jobs itself. */
static struct sim *site_new(const struct scenario *scenario, GHashTable *paused)
{
    g_autofree char *text =
        g_strdup_printf("DefMemPerCPU=1\nAccountingStorageEnforce=limits\nLicenses=x:%u\n"
                        "NodeName=n CPUs=%u RealMemory=100\nPartitionName=p Nodes=n Default=YES\n",
                        scenario->licenses, scenario->cpus);
    struct sim *sim = sim_site_new(text, 0);
    sim_entity_load(sim, SELECTOR__SUBJECT__ACCOUNT, "%s", scenario->account);
    sim_entity_load(sim, SELECTOR__SUBJECT__USER, "Name=u1 Account=a");
    g_hash_table_add(paused, GUINT_TO_POINTER(USER));
    queue_pause_add(sim->cluster->queue, paused);
    for (int cpus = 2; cpus <= 3; cpus++)
        sim_submit(sim, USER, "shape.cpus_per_task=%d shape.licenses=x:2 terms.time_limit=10",
                   cpus);
    return sim;
}

static const struct queue_entry *entry_of(const struct cluster *cluster, uint64_t id)
{
    return job_find(cluster, id)->group->entries;
}

static bool job_add(struct start_set *set, uint64_t id)
{
    g_autoptr(Bitmap) allowed = bitmap_copy(inventory_vacant(set->cluster->inventory));
    return start_set_add(set, entry_of(set->cluster, id), allowed, NULL, 0);
}

static uint8_t stored_cpus(const struct sim *sim, uint64_t id)
{
    return sim_stored(sim, id, -1)->run->allocs[0]->cpu_ids.data[0];
}

/* Tries both jobs in a set, abandons it, and checks that nothing came of it. */
static void abandonment_check(struct sim *sim, bool both_fit)
{
    unsigned saves = sim->saves;
    g_hash_table_remove_all(sim->stored_usage);
    struct start_set set = { sim->cluster };
    g_assert_true(job_add(&set, 1));
    g_assert_cmpint(job_add(&set, 2), ==, both_fit);
    start_set_abandon(&set);

    g_assert_false(sim->cluster->pass_wanted);
    sim_round(sim);
    g_assert_cmpuint(sim->saves, ==, saves);
    g_assert_cmpuint(g_hash_table_size(sim->stored_usage), ==, 0);
    g_assert_true(g_queue_is_empty(&sim->agents[0].orders));
    g_assert_cmpuint(inventory_cpus_used(sim->cluster->inventory, 0), ==, 0);
    g_assert_cmpuint(inventory_memory_used(sim->cluster->inventory, 0), ==, 0);
}

static void scenario_run(const void *data)
{
    const struct scenario *scenario = data;
    g_autoptr(GHashTable) paused = g_hash_table_new(NULL, NULL);
    g_autoptr(Sim) sim = site_new(scenario, paused);
    abandonment_check(sim, !scenario->alone);
    queue_pause_remove(sim->cluster->queue, paused);
    for (uint64_t id = 1; id <= 2; id++)
        g_assert_true(queue_entry_is_runnable(sim->cluster, entry_of(sim->cluster, id)));

    struct start_set set = { sim->cluster };
    g_assert_true(job_add(&set, 1));
    g_assert_true(scenario->alone || job_add(&set, 2));
    g_assert_cmpuint(start_set_commit(&set)->record.id, ==, 1);
    g_assert_cmpuint(inventory_cpus_used(sim->cluster->inventory, 0), ==, scenario->alone ? 2 : 5);
    sim_round(sim);
    assert_queue(sim, "", scenario->alone ?: "1:R@n 2:R@n");
    if (!scenario->alone)
        g_assert_cmpuint(stored_cpus(sim, 1) & stored_cpus(sim, 2), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++)
        g_test_add_data_func(scenarios[i].path, &scenarios[i], scenario_run);
    return g_test_run();
}
