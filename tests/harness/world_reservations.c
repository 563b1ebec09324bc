/* Random reservations and licences, which are checked from outside. */
#include "harness/world.h"

static void booking_try(struct world *world)
{
    uint32_t first = between(world, 1, world->nodes), last = between(world, first, world->nodes);
    struct booking *booking = &world->bookings[world->booking_count];
    booking->nodes = (1U << last) - (1U << (first - 1));
    booking->uid = between(world, 1, USERS);
    booking->licenses = between(world, 0, 3);
    booking->start = SIM_EPOCH + HOUR * between(world, 0, 3);
    booking->start += between(world, 0, 900);
    booking->seconds = 60L * between(world, 1, 15);
    booking->is_hourly = between(world, 0, 2);
    g_snprintf(booking->name, sizeof(booking->name), "r%zu", world->booking_count);
    g_autofree char *text = g_strdup_printf("Users=%u Nodes=n[%u-%u] StartTime=%" PRId64
                                            " EndTime=%" PRId64 " Licenses=x:%u Flags=%s%s",
                                            booking->uid, first, last, booking->start,
                                            booking->start + booking->seconds, booking->licenses,
                                            booking->is_hourly ? "HOURLY" : "NO_HOLD_JOBS_AFTER",
                                            one_in(world, 3) ? ",MAGNETIC" : "");
    world->booking_count += sim_reserve(world->sim, booking->name, text);
}

void reservations_make(struct world *world)
{
    for (size_t i = 0; i < RESERVATIONS; i++)
        booking_try(world);
}

void reservations_ask(struct world *world, Shape *shape)
{
    static char *const licenses[] = { "", "", "x", "x:2", "x:5", "x,x" };
    shape->licenses = licenses[between(world, 0, G_N_ELEMENTS(licenses) - 1)];
    uint32_t choice = between(world, 0, 2 * RESERVATIONS);
    if (choice < world->booking_count)
        shape->reservation = world->bookings[choice].name;
}

static bool is_in_force(const struct world *world, const struct booking *booking)
{
    int64_t since = world->now - booking->start;
    return since >= 0 && (booking->is_hourly ? since % HOUR : since) < booking->seconds;
}

void reservations_check(struct world *world)
{
    uint64_t common_licenses = 0;
    HOLDER_FOREACH(job, world)
        common_licenses += job->booking ? 0 : job->licenses;
    for (size_t i = 0; i < world->booking_count; i++) {
        const struct booking *booking = &world->bookings[i];
        uint64_t licenses = 0;
        HOLDER_FOREACH(job, world) {
            uint32_t nodes = job->timed.nodes;
            if (job->booking != booking) {
                g_assert_false(is_in_force(world, booking) && nodes & booking->nodes);
                continue;
            }
            g_assert_true(is_in_force(world, booking));
            g_assert_cmpuint(job->timed.uid, ==, booking->uid);
            g_assert_cmphex(nodes & ~booking->nodes, ==, 0);
            licenses += job->licenses;
            world->seen |= SAW_INSIDER;
        }
        g_assert_cmpuint(licenses, <=, booking->licenses);
        common_licenses += is_in_force(world, booking) ? booking->licenses : 0;
    }
    g_assert_cmpuint(common_licenses, <=, LICENSES);
}
