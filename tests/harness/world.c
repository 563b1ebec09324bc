#include "harness/world.h"

#include "model/job.h"
#include "model/license.h"

static void class_make(struct world *world, uint32_t index, GString *text)
{
    static const char *const modes[] = { "CANCEL", "REQUEUE", "SUSPEND", "SUSPEND" };
    struct class *class = &world->classes[index];
    class->nodes = one_in(world, 3) ? between(world, 1, world->nodes) : world->nodes;
    class->sharers = world->features & WITH_SHARING && one_in(world, 3) ? between(world, 2, 3) : 1;
    class->preempt_mode = modes[between(world, 0, G_N_ELEMENTS(modes) - 1)];
    g_string_append_printf(text, "PartitionName=p%u Nodes=n[1-%u]", index, class->nodes);
    if (class->sharers > 1)
        g_string_append_printf(text, " OverSubscribe=FORCE:%u", class->sharers);
    if (world->features & WITH_PARTITION_PREEMPTION)
        g_string_append_printf(text, " PriorityTier=%u PreemptMode=%s GraceTime=%u", index + 1,
                               class->preempt_mode, 50 * between(world, 0, 1));
    g_string_append_c(text, '\n');
}

static void accounts_make(struct world *world)
{
    static const char *const lower[CLASSES] = { "", " Preempt=q0", " Preempt=q0,q1" };
    struct sim *sim = world->sim;
    for (uint32_t i = 0; i < CLASSES; i++)
        sim_entity_load(sim, SELECTOR__SUBJECT__QOS,
                        "Name=q%u Priority=%u PreemptMode=%s GraceTime=%u%s", i, i,
                        world->classes[i].preempt_mode, 50 * between(world, 0, 1), lower[i]);
    sim_entity_load(sim, SELECTOR__SUBJECT__ACCOUNT, "Name=all QOS=normal,q0,q1,q2");
    for (uint32_t i = 0; i < ACCOUNTS; i++)
        sim_entity_load(sim, SELECTOR__SUBJECT__ACCOUNT, "Name=a%u Parent=all", i);
    for (uint32_t uid = 1; uid <= USERS; uid++)
        sim_entity_load(sim, SELECTOR__SUBJECT__USER, "Name=u%u Account=a%u", uid, uid % ACCOUNTS);
}

struct world *world_new(uint32_t seed, unsigned features, const char *settings)
{
    struct world *world = g_new(struct world, 1);
    *world = (struct world){ features, .random = g_rand_new_with_seed(seed), .now = SIM_EPOCH };
    world->nodes = between(world, 1, MAX_NODES);
    world->node_cpus = between(world, 1, MAX_CPUS);
    g_autoptr(GString) text = g_string_new(settings);
    g_string_append_printf(text, "\nLicenses=x:%d\nNodeName=n[1-%u] CPUs=%u RealMemory=%d\n",
                           LICENSES, world->nodes, world->node_cpus, NODE_MEMORY);
    if (features & WITH_LIMITS)
        g_string_append(text,
                        "AccountingStorageEnforce=limits\nPartitionName=DEFAULT QOS=normal\n");
    if (features & WITH_PARTITION_PREEMPTION)
        g_string_append(text, "PreemptType=preempt/partition_prio\n");
    if (features & WITH_QOS_PREEMPTION)
        g_string_append(text, "PreemptType=preempt/qos\nPreemptMode=CANCEL\n");
    for (uint32_t i = 0; i < CLASSES; i++)
        class_make(world, i, text);
    world->sim = sim_site_new(text->str, features & WITH_SWITCHES ? world->nodes : 0);
    accounts_make(world);
    if (features & WITH_LIMITS)
        limits_make(world);
    if (features & WITH_RESERVATIONS)
        reservations_make(world);
    return world;
}

void world_free(struct world *world)
{
    sim_free(world->sim);
    g_rand_free(world->random);
    g_free(world);
}

static void job_submit(struct world *world)
{
    static char *const partitions[CLASSES] = { "p0", "p1", "p2" };
    static char *const qualities[CLASSES] = { "q0", "q1", "q2" };
    uint32_t class = between(world, 0, CLASSES - 1), nodes = world->classes[class].nodes;
    Shape shape = SHAPE__INIT;
    shape.partitions = partitions[class];
    shape.min_nodes = one_in(world, 2) ? 1 : between(world, 1, nodes);
    shape.max_nodes = one_in(world, 4) ? nodes : shape.min_nodes;
    shape.cpus_per_task = between(world, 1, world->node_cpus);
    shape.memory_scope = SHAPE__MEMORY_SCOPE__PER_NODE;
    shape.memory_mib = between(world, 1, 5) * NODE_MEMORY / 8;
    shape.sharing = one_in(world, 6) ? SHAPE__SHARING__EXCLUSIVE : SHAPE__SHARING__DEFAULT;
    shape.switches = world->features & WITH_SWITCHES && one_in(world, 4);
    if (world->features & WITH_RESERVATIONS)
        reservations_ask(world, &shape);
    Terms terms = TERMS__INIT;
    terms.qos = qualities[class];
    terms.time_limit = between(world, 1, 25); /* So that it fits between reservations. */
    terms.time_min = one_in(world, 4) ? between(world, 1, terms.time_limit) : 0;

    uint64_t cpus = shape.sharing ? world->node_cpus : shape.cpus_per_task;
    cpus *= shape.min_nodes;
    struct specimen *job = &world->jobs[world->count];
    *job =
        (struct specimen){ .class = class,
                           .names_reservation = *shape.reservation,
                           .least = { 1, cpus, shape.min_nodes, licenses_count(shape.licenses, "x"),
                                      cpus * (terms.time_min ?: terms.time_limit) } };
    job->timed.uid = between(world, 1, USERS);
    job->timed.run_seconds = between(world, 1, 90 * terms.time_limit);
    bool is_taken = sim_job_submit(world->sim, &job->timed, &shape, &terms);
    g_assert_true(is_taken || *shape.reservation);
    world->count += is_taken;
}

static void run_note(const struct world *world, struct specimen *job, const Job *listed)
{
    const Run *run = listed->run;
    const Entitlements *entitlements = run->entitlements ?: &(Entitlements)ENTITLEMENTS__INIT;
    job->preemptor = run->preemptor;
    job->seconds_left =
        60 * (int64_t)job->timed.minutes - (int64_t)job_run_seconds(listed, world->now);
    job->licenses = licenses_count(entitlements->licenses, "x");
    job->booking =
        *entitlements->reservation ? &world->bookings[entitlements->reservation[1] - '0'] : NULL;
}

static void jobs_list(struct world *world)
{
    for (size_t i = 0; i < world->count; i++)
        world->jobs[i].is_waiting = false;
    Caller root = CALLER__INIT;
    QueueQuery query = QUEUE_QUERY__INIT;
    query.unfinished_only = true;
    struct queue_cursor *cursor =
        queue_cursor_new(world->sim->cluster, &(struct actor){ &root, true }, &query, NULL);
    for (struct job_record record; queue_cursor_next(cursor, &record) == CURSOR_RECORD;) {
        struct specimen *job = &world->jobs[record.job->id - 1];
        job->is_waiting = record.job->state == JOB__STATE__PENDING;
        job->is_suspended = record.job->state == JOB__STATE__SUSPENDED;
        if (job->names_reservation) { /* It loses one that ends. */
            AUTO_MESSAGE Shape *shape =
                message_unpack_bytes(&shape__descriptor, record.shape, NULL);
            job->names_reservation = *shape->reservation;
        }
        job->reason = record.job->reason;
        job->priority = record.job->priority;
        job->expected_start = job_outlook(record.job)->expected_start;
        if (!job->is_waiting)
            run_note(world, job, record.job);
    }
    queue_cursor_free(cursor);
}

static bool world_is_done(const struct world *world)
{
    SPECIMEN_FOREACH(job, world)
        if (job->timed.nodes || (job->is_waiting && limits_allow_alone(world, job)))
            return false;
    return world->count == JOBS;
}

/* Time moves only to what the core asks to be woken for, or to what happens outside it. */
static int64_t next_event(const struct world *world)
{
    int64_t wait_us = cluster_advance(world->sim->cluster);
    int64_t next = world->count < JOBS ? world->now + between(world, 1, 400) : INT64_MAX;
    next = MIN(next, wait_us < 0 ? INT64_MAX : world->now + wait_us / G_USEC_PER_SEC);
    return MIN(next, sim_next_end(world->sim));
}

bool world_step(struct world *world)
{
    if (world_is_done(world))
        return false;
    world->now = next_event(world);
    g_assert_cmpint(world->now, <, SIM_EPOCH + 3L * JOBS * HOUR); /* Or a job is starving. */
    sim_date_set(world->sim, world->now);
    for (uint32_t n = between(world, 0, 2); n && world->count < JOBS; n--)
        job_submit(world);
    if (one_in(world, 40)) /* Any change has every job counted afresh. */
        sim_entity_load(world->sim, SELECTOR__SUBJECT__ACCOUNT, "Name=all Fairshare=%u",
                        between(world, 1, 99));
    sim_settle(world->sim);
    jobs_list(world);
    return true;
}
