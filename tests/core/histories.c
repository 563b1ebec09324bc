/*
 * Random requests and endings, among lost, late and repeated messages, silent partitions, reboots,
 * crashes of agents and of the controller, stale files, lost stores, pauses and steps of the clock.
 * Nothing acknowledged may be lost and nothing given out twice, the store must tell the same story
 * as the core, and in the end every job and step must end. $SEEDS says how many histories to try.
 */
#include <inttypes.h>
#include <math.h>

#include "harness/sim_steps.h"
#include "harness/sim_store.h"
#include "model/job.h"
#include "model/tasks/set.h"

enum { DEFAULT_SEEDS = 100, EVENTS = 500 };

/* Submitted tasks. A reply leaves only when its round is stored. */
struct receipts {
    unsigned acknowledged;
    unsigned unanswered;
    uint64_t last_job_id;
};

#define ONE_OF(random, choices) ((choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))])

static uint64_t any_id(const struct sim *sim, GRand *random)
{
    int64_t id = (int64_t)sim->last_job_id - g_rand_int_range(random, 0, 12);
    return MAX(id, 1);
}

static char *any_dependency(const struct sim *sim, GRand *random)
{
    static const char *const kinds[] = { "after", "afterany", "afterok", "afternotok",
                                         "aftercorr" };
    static const char *const endings[] = { "", "", "", "_2", "+1", ",singleton", "?singleton" };
    const char *kind = ONE_OF(random, kinds);
    uint64_t id = any_id(sim, random);
    return g_strdup_printf("terms.dependency=%s:%" PRIu64 "%s", kind, id, ONE_OF(random, endings));
}

static void submit_any(struct sim *sim, struct receipts *receipts, GRand *random)
{
    static const char *const shapes[] = {
        "",
        "shape.cpus_per_task=3",
        "shape.min_nodes=2 shape.tasks=5",
        "shape.min_nodes=3 details.no_kill=1",
        "shape.sharing=EXCLUSIVE_USER",
        "shape.memory_scope=PER_NODE shape.memory_mib=2500",
        "shape.partitions=short,main terms.time_limit=20",
    };
    static const char *const terms[] = { "",
                                         "terms.hold=BY_USER",
                                         "terms.requeue=NO",
                                         "terms.name=same",
                                         "terms.nice=3",
                                         "kind=ATTENDED" };
    static const char *const arrays[] = { "", "", "array=1-6", "array=1-6%2" };
    const char *shape = ONE_OF(random, shapes), *term = ONE_OF(random, terms);
    const char *array = ONE_OF(random, arrays);
    g_autofree char *dependency =
        g_rand_int_range(random, 0, 3) ? NULL : any_dependency(sim, random);
    g_autofree char *words = g_strjoin(" ", shape, term, array, dependency, NULL);
    uint64_t id = sim_try_submit(sim, g_rand_boolean(random) ? ADA : BOB, words);
    if (!id)
        return;
    g_assert_cmpuint(id, >, sim->last_job_id);
    receipts->last_job_id = id;
    receipts->unanswered += *array ? 6 : 1;
}

static void replies_release(const struct sim *sim, struct receipts *receipts)
{
    if (!receipts->unanswered || receipts->last_job_id > sim->last_job_id)
        return;
    g_assert_nonnull(sim_stored(sim, receipts->last_job_id, -1));
    receipts->acknowledged += receipts->unanswered;
    receipts->unanswered = 0;
}

static void act_any(struct sim *sim, GRand *random)
{
    static const char *const tasks[] = { "", "", "", "_2", "_[3-5]", ".0" };
    static const char *const updates[] = { "terms.name=same", "terms.nice=1", "shape.tasks=2",
                                           "set_throttle=1 throttle=1", "time_limit_change=-1" };
    JobAction__Kind kind = g_rand_int_range(random, 0, JOB_ACTION__KIND__UPDATE + 1);
    uint64_t id = any_id(sim, random);
    g_autofree char *jobs = g_strdup_printf("%" PRIu64 "%s", id, ONE_OF(random, tasks));
    sim->between_steps = g_rand_boolean(random) ? sim_round : NULL; /* As if it were large. */
    sim_try_act(sim, ROOT, kind, jobs,
                kind == JOB_ACTION__KIND__UPDATE ? ONE_OF(random, updates) : "");
}

static void end_any(struct sim_agent *agent, GRand *random)
{
    if (!agent->attempts->len)
        return;
    struct sim_attempt *attempt =
        g_ptr_array_index(agent->attempts, g_rand_int_range(random, 0, (int)agent->attempts->len));
    Ending__Kind kind = g_rand_int_range(random, 0, 4)
                            ? ENDING__KIND__EXITED
                            : g_rand_int_range(random, 0, ENDING__KIND__SHEPHERD_LOST + 1);
    if (!attempt->ending)
        sim_attempt_end(agent, attempt, kind, g_rand_int_range(random, 0, 4) ? 0 : 1 << 8);
}

static void srun_any(struct sim *sim, struct sim_agent *agent, GRand *random)
{
    static const char *const steps[] = {
        "",
        "overlap=1",
        "kind=COPY",
        "shape.tasks=1 exact=1",
        "shape.tasks=2 exact=1 shape.memory_scope=PER_NODE shape.memory_mib=60",
    };
    if (sim->commands->len > 8)
        sim_leave(sim, sim->commands->pdata[g_rand_int_range(random, 0, 8)],
                  g_rand_boolean(random));
    if (!agent->attempts->len)
        return;
    struct sim_attempt *attempt =
        g_ptr_array_index(agent->attempts, g_rand_int_range(random, 0, (int)agent->attempts->len));
    sim_try_srun(sim, sim_stored(sim, attempt->job_id, -1)->uid, attempt->job_id,
                 ONE_OF(random, steps));
    struct sim_step *step = sim_step_find(attempt, g_rand_int_range(random, 0, 3));
    if (step && !step->ending && !attempt->ending)
        sim_step_end(agent, attempt, step, g_rand_int_range(random, 0, ENDING__KIND__NODE_FAULT),
                     0);
}

static void partition_change_any(struct sim *sim, GRand *random)
{
    static char *const settings[][2] = {
        { "State", "DOWN" }, { "State", "UP" }, { "MaxTime", "25" }, { "PriorityTier", "2" }
    };
    char *const *chosen = ONE_OF(random, settings);
    Setting setting = { PROTOBUF_C_MESSAGE_INIT(&setting__descriptor), chosen[0], chosen[1] };
    PartitionUpdate update = PARTITION_UPDATE__INIT;
    update.name = "short";
    update.settings = &(Setting *){ &setting };
    update.n_settings = 1;
    g_assert_true(cluster_partition_update(sim->cluster, &update, NULL));
}

static void weight_change(struct sim *sim, struct sim_agent *agent, GRand *random)
{
    ACTOR(actor, ROOT);
    NodeUpdate update = NODE_UPDATE__INIT;
    update.nodes = agent->name;
    update.set_weight = true;
    update.weight = (uint32_t)g_rand_int_range(random, 1, 4);
    g_assert_true(cluster_nodes_update(sim->cluster, &actor, &update, NULL));
}

/* What administrators have set. Caller frees. */
static char *settings_describe(const struct sim *sim)
{
    const struct config *config = cluster_config(sim->cluster);
    const PartitionInfo *info = config_partition(config, 1)->info;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%d %u %u", info->state, info->max_time, info->priority_tier);
    for (int i = 0; i < SIM_NODES; i++) {
        AUTO_MESSAGE NodeInfo *node = sim_node(sim, sim->agents[i].name);
        g_string_append_printf(text, " %u:%d", node->weight, node->record->drain);
    }
    return g_string_free(text, false);
}

/* A start on a file that lacks the last node, and then one on the right file. */
static void stale_file_try(struct sim *sim)
{
    sim_round(sim);
    sim_restart(sim);
    g_autofree char *before = settings_describe(sim);
    AUTO_MESSAGE NodeInfo *last = sim_node(sim, "n4");
    g_autoptr(GRegex) fourth = g_regex_new("-4]", 0, 0, NULL);
    g_autofree char *text = g_regex_replace(fourth, sim->config, -1, 0, "-3]", 0, NULL);
    struct config *stale = sim_config(text);
    if (cluster_config_merge(sim->cluster, stale, NULL)) {
        g_assert_cmpuint(last->allocated_memory_mib, ==, 0);
        g_assert_true(cluster_config_merge(sim->cluster, sim_config(sim->config), NULL));
    } else {
        config_free(stale);
    }
    g_autofree char *after = settings_describe(sim);
    g_assert_cmpstr(after, ==, before);
}

/* A node with anything in its spool must give an empty store away, even one of its generation. */
static void empty_store_try(const struct sim *sim, struct sim_agent *agent)
{
    g_autoptr(Cluster) empty = cluster_new(sim_config(sim->config), 0, sim->now);
    bool has_attempts = agent->attempts->len > 0;
    g_assert_cmpint(sim_proves_loss(sim, agent, empty, agent->generation), ==, has_attempts);
    g_assert_cmpint(sim_proves_loss(sim, agent, empty, agent->generation + 1), ==, has_attempts);
}

static void restart_and_compare(struct sim *sim)
{
    for (int i = 0; i < SIM_NODES; i++)
        sim_disconnect(sim, &sim->agents[i]);
    /* Which tasks a throttle lets into the queue first is not stored. */
    g_autoptr(GRegex) waits = g_regex_new(
        "JobArrayTaskLimit|Resources|ReqNodeNotAvail|TooFewNodesUp|Partition\\w+", 0, 0, NULL);
    g_autofree char *before = g_regex_replace(waits, sim_queue(sim, ""), -1, 0, "", 0, NULL);
    g_autofree char *settings_before = settings_describe(sim);
    sim_restart(sim);
    g_autofree char *after = g_regex_replace(waits, sim_queue(sim, ""), -1, 0, "", 0, NULL);
    g_autofree char *settings_after = settings_describe(sim);
    g_assert_cmpstr(after, ==, before);
    g_assert_cmpstr(settings_after, ==, settings_before);
    for (int i = 1; i < SIM_NODES; i++)
        sim_connect(sim, &sim->agents[i]);
}

static void order_repeat(struct sim_agent *agent)
{
    const Order *last = g_queue_peek_tail(&agent->orders);
    if (last)
        g_queue_push_tail(&agent->orders, message_copy(last));
}

/* What no fault of the controller's time may change, of each job that runs. */
static char *runs_describe(const struct sim *sim, int64_t seconds_ago)
{
    GString *text = g_string_new(NULL);
    for (uint64_t id = 1; id <= sim->last_job_id; id++) {
        const Job *job = sim_stored(sim, id, -1);
        if (job->state == JOB__STATE__RUNNING)
            g_string_append_printf(text, "%" PRIu64 ".%u:%" PRIu64 "s ", id, job->attempt,
                                   job_run_seconds(job, cluster_date(sim->cluster) - seconds_ago));
    }
    return g_string_free(text, false);
}

/* Others may have started, whose date has come. */
static void assert_runs_go_on(const char *before, const char *after)
{
    g_auto(GStrv) runs = g_strsplit(before, " ", -1);
    for (char **run = runs; *run; run++)
        assert_contains(after, *run);
}

static int64_t any_step(GRand *random)
{
    static const int64_t sizes[] = { 10, 3600, 30 * 86400, 10 * 365 * 86400 };
    return ONE_OF(random, sizes) * (g_rand_boolean(random) ? 1 : -1);
}

static void clock_step_and_compare(struct sim *sim, GRand *random)
{
    sim_settle(sim);
    g_autofree char *before = runs_describe(sim, 0);
    double usage = sim_usage(sim);
    int64_t step = any_step(random);
    sim_clock_step(sim, cluster_date(sim->cluster) + step < 1000000000 ? -step : step);
    g_autofree char *after = runs_describe(sim, 0);
    assert_runs_go_on(before, after);
    g_assert_cmpfloat(fabs(sim_usage(sim) - usage), <, 0.01);
}

static void pause_and_compare(struct sim *sim, GRand *random)
{
    sim_settle(sim);
    g_autofree char *before = runs_describe(sim, 0);
    int seconds = g_rand_int_range(random, 1, 600);
    sim_pause(sim, seconds);
    g_autofree char *after = runs_describe(sim, seconds);
    assert_runs_go_on(before, after);
}

static void mishap_any(struct sim *sim, struct sim_agent *agent, struct receipts *receipts,
                       GRand *random)
{
    switch (g_rand_int_range(random, 0, 20)) {
    case 0:
        restart_and_compare(sim);
        break;
    case 1:
        sim_reboot(sim, agent);
        break;
    case 2:
        sim_disconnect(sim, agent);
        break;
    case 3:
        sim_node_set(sim, agent->name, g_rand_int_range(random, 0, NODE_UPDATE__STATE__IDLE + 1));
        break;
    case 4:
        g_assert_true(cluster_reconfigure(sim->cluster, sim_config(sim->config), NULL));
        break;
    case 5:
        agent->slow = !agent->slow;
        break;
    case 6: /* Within a round, which is lost. */
        receipts->unanswered = 0;
        sim_restart(sim);
        break;
    case 7:
        sim_agent_crash(sim, agent);
        break;
    case 8:
        sim_cut(agent);
        break;
    case 9:
        order_repeat(agent);
        break;
    case 10:
        partition_change_any(sim, random);
        break;
    case 11:
        weight_change(sim, agent, random);
        break;
    case 12:
        stale_file_try(sim);
        break;
    case 13:
        empty_store_try(sim, agent);
        break;
    case 14:
        clock_step_and_compare(sim, random);
        break;
    case 15:
        pause_and_compare(sim, random);
        break;
    case 16:
        receipts->unanswered = 0;
        sim_takeover(sim, g_rand_int_range(random, 0, 30), g_rand_int_range(random, -4000, 4000));
        sim_connect(sim, agent); /* It tells how long the gap was. */
        sim_round(sim);
        break;
    default:
        sim_sleep(sim, g_rand_int_range(random, 1, 80));
    }
}

static void assert_nothing_is_shared(const struct sim_agent *agent)
{
    bool is_up_to_date = agent->connected && !agent->is_arriving && !agent->orders.length;
    uint32_t cpus = 0;
    uint64_t memory_mib = 0;
    for (guint i = 0; i < agent->attempts->len; i++) {
        const struct sim_attempt *attempt = g_ptr_array_index(agent->attempts, i);
        if (attempt->ending)
            continue;
        memory_mib += attempt->memory_mib;
        /* A job that was suspended before its launch arrived runs until the next order does. */
        if (attempt->suspended || attempt->terminated || !is_up_to_date)
            continue;
        g_assert_cmphex(cpus & attempt->cpus, ==, 0);
        cpus |= attempt->cpus;
    }
    g_assert_cmpuint(memory_mib, <=, SIM_MEMORY);
}

/* Mends everything, and lets every job that can run do so. */
static void cluster_drain(struct sim *sim)
{
    for (int i = 0; i < SIM_NODES; i++)
        sim->agents[i].slow = false;
    g_assert_true(cluster_reconfigure(sim->cluster, sim_config(sim->config), NULL));
    sim_connect_all(sim);
    sim_node_set(sim, "ALL", NODE_UPDATE__STATE__IDLE);
    sim_act(sim, ROOT, JOB_ACTION__KIND__RELEASE, "", "");
    sim_act(sim, ROOT, JOB_ACTION__KIND__RESUME, "", "");
    for (int idle = 0; idle < 3; idle++) {
        for (struct sim_agent *agent = sim->agents; agent < sim->agents + SIM_NODES; agent++)
            for (guint i = 0; i < agent->attempts->len; i++) {
                struct sim_attempt *attempt = g_ptr_array_index(agent->attempts, i);
                idle = 0;
                if (!attempt->ending && (attempt->has_payload || attempt->terminated))
                    sim_attempt_end(agent, attempt, ENDING__KIND__EXITED, 0);
            }
        sim_sleep(sim, 61);
    }
}

static void assert_all_ended(struct sim *sim, unsigned tasks_submitted)
{
    assert_queue(sim, "", "");
    unsigned tasks = 0;
    for (uint64_t id = 1; id <= sim->last_job_id; id++) {
        const Job *job = sim_stored(sim, id, -1);
        g_assert_true(job_state_is_final(job->state) && !job->completing);
        g_autoptr(TaskSet) range =
            job->array ? task_set_parse(job->array->tasks, NULL, NULL) : NULL;
        tasks += range ? task_set_count(range) : 1;
    }
    g_assert_cmpuint(tasks, ==, tasks_submitted);
    for (guint i = 0; i < sim->stored_steps->len; i++)
        g_assert_true(job_state_is_final(((const Step *)sim->stored_steps->pdata[i])->state));
    for (guint i = 0; i < sim->commands->len; i++)
        g_assert_true(sim_step_of(sim, sim->commands->pdata[i]) || sim->fault);
    for (int i = 0; i < SIM_NODES; i++) {
        AUTO_MESSAGE NodeInfo *node = sim_node(sim, sim->agents[i].name);
        g_assert_cmpuint(node->allocated_cpus + node->allocated_memory_mib, ==, 0);
        g_assert_false(node->completing);
    }
}

static void test_seed(const void *seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    g_autoptr(Sim) sim = sim_new("SlurmdTimeout=60\nReturnToService=1\nMinJobAge=40\n"
                                 "PriorityType=priority/multifactor\nPriorityWeightAge=1\n"
                                 "DependencyParameters=kill_invalid_depend");
    struct receipts receipts = { 0 };
    for (int event = 0; event < EVENTS; event++) {
        struct sim_agent *agent = &sim->agents[g_rand_int_range(random, 0, SIM_NODES)];
        int roll = g_rand_int_range(random, 0, 140);
        if (roll < 12)
            submit_any(sim, &receipts, random);
        else if (roll < 35)
            act_any(sim, random);
        else if (roll < 60)
            end_any(agent, random);
        else if (roll < 72)
            mishap_any(sim, agent, &receipts, random);
        else if (roll >= 100)
            srun_any(sim, agent, random);
        else if (!agent->connected)
            sim_connect(sim, agent);
        else
            sim_strays_deliver(sim, agent);
        for (int left = g_rand_int_range(random, 0, 6); left; left--)
            sim_deliver(sim, agent);
        assert_nothing_is_shared(agent);
        if (g_rand_boolean(random))
            sim_round(sim);
        replies_release(sim, &receipts);
    }
    cluster_drain(sim);
    assert_all_ended(sim, receipts.acknowledged + receipts.unanswered);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    uint64_t seeds = g_ascii_strtoull(g_getenv("SEEDS") ?: "", NULL, 10) ?: DEFAULT_SEEDS;
    for (unsigned seed = 1; seed <= seeds; seed++) {
        g_autofree char *path = g_strdup_printf("/cluster/property/%u", seed);
        g_test_add_data_func(path, GUINT_TO_POINTER(seed), test_seed);
    }
    return g_test_run();
}
