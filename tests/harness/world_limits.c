/* Random limits on the accounts and on the partitions' QOS, which are checked from outside. */
#include "harness/world.h"

enum { NONE = 1000000 };

static uint32_t perhaps(const struct world *world, uint32_t least, uint32_t most)
{
    return one_in(world, 3) ? between(world, least, most) : NONE;
}

/* `keys` name the limits on jobs, on resources and on their minutes. */
static struct load bounds_make(struct world *world, Selector__Subject subject, const char *name,
                               const char *const keys[3])
{
    uint32_t cpus = world->nodes * world->node_cpus;
    struct load bounds;
    bounds.jobs = perhaps(world, 1, 5);
    bounds.cpus = perhaps(world, (cpus + 2) / 3, cpus);
    bounds.nodes = perhaps(world, 1, world->nodes);
    bounds.licenses = perhaps(world, 2, LICENSES);
    bounds.run_minutes = perhaps(world, 5 * cpus, 20 * cpus);
    sim_entity_load(world->sim, subject,
                    "Name=%s %s=%" PRIu64 " %s=cpu=%" PRIu64 ",node=%" PRIu64 ",license/x=%" PRIu64
                    " %s=cpu=%" PRIu64,
                    name, keys[0], bounds.jobs, keys[1], bounds.cpus, bounds.nodes, bounds.licenses,
                    keys[2], bounds.run_minutes);
    return bounds;
}

void limits_make(struct world *world)
{
    static const char *const of_group[] = { "GrpJobs", "GrpTRES", "GrpTRESRunMins" };
    static const char *const of_user[] = { "MaxJobsPU", "MaxTRESPU", "MaxTRESRunMinsPU" };
    world->all = bounds_make(world, SELECTOR__SUBJECT__ACCOUNT, "all", of_group);
    world->accounts[0] = bounds_make(world, SELECTOR__SUBJECT__ACCOUNT, "a0", of_group);
    world->accounts[1] = bounds_make(world, SELECTOR__SUBJECT__ACCOUNT, "a1", of_group);
    world->each_user = bounds_make(world, SELECTOR__SUBJECT__QOS, "normal", of_user);
    world->most_minutes = perhaps(world, 10, 25);
    sim_entity_load(world->sim, SELECTOR__SUBJECT__QOS, "Name=normal MaxWall=%" PRIu64,
                    world->most_minutes);
}

/* Of the jobs whose uid leaves the same remainder as this one. */
static struct load load_of(const struct world *world, uint32_t uid, uint32_t divisor)
{
    struct load load = { 0 };
    uint64_t nodes = 0, seconds = 0;
    HOLDER_FOREACH(job, world) {
        if (job->timed.uid % divisor != uid % divisor)
            continue;
        load.jobs++;
        load.cpus += job->timed.cpus;
        load.licenses += job->licenses;
        seconds += job->timed.cpus * job->seconds_left;
        nodes |= job->timed.nodes;
    }
    load.nodes = (uint64_t)__builtin_popcountll(nodes);
    load.run_minutes = (seconds + 59) / 60;
    return load;
}

static bool is_within(struct load load, struct load bounds)
{
    return load.jobs <= bounds.jobs && load.cpus <= bounds.cpus && load.nodes <= bounds.nodes &&
           load.licenses <= bounds.licenses && load.run_minutes <= bounds.run_minutes;
}

bool limits_allow_alone(const struct world *world, const struct specimen *job)
{
    struct load least = job->least;
    return !(world->features & WITH_LIMITS) ||
           (is_within(least, world->all) && is_within(least, world->each_user) &&
            is_within(least, world->accounts[job->timed.uid % ACCOUNTS]) &&
            least.run_minutes <= least.cpus * world->most_minutes);
}

void limits_check(struct world *world)
{
    struct load all = load_of(world, 0, 1);
    g_assert_true(is_within(all, world->all));
    for (uint32_t account = 0; account < ACCOUNTS; account++)
        g_assert_true(is_within(load_of(world, account, ACCOUNTS), world->accounts[account]));
    for (uint32_t uid = 1; uid <= USERS; uid++)
        g_assert_true(is_within(load_of(world, uid, USERS), world->each_user));
    bool could_start = !all.jobs && !(world->features & (WITH_RESERVATIONS | WITH_SWITCHES));
    SPECIMEN_FOREACH(job, world) {
        g_assert_cmpuint(job->timed.minutes, <=, world->most_minutes);
        g_assert_false(could_start && job->is_waiting && limits_allow_alone(world, job));
        world->seen |=
            job->is_waiting && job->reason > JOB__REASON__QOSUsageThreshold ? SAW_LIMIT : 0;
    }
}
