/*
 * Licences. Each that a job takes is counted in two pools: one for all of that name, and one for
 * its source, which is the job's reservation if that has any of the name, and otherwise the
 * unreserved ones.
 */
#include "core/reservation/private.h"
#include "model/license.h"

enum { UNRESERVED = 0, EVERY_SOURCE = -1 }; /* Any other source is a reservation's id. */
enum { MAX_STRETCHES = 16 };                /* The last has the rest of a long period. */

struct pool {
    uint32_t row;
    int64_t held; /* A plan forgets a job at its time limit, which the job may outlive. */
    uint64_t claimed_in_walk;
};

struct licenses {
    GHashTable *pools;          /* By name and source. */
    const struct plan *running; /* What the running jobs hold, with no bookings. */
};

struct licenses *licenses_new(void)
{
    struct licenses *licenses = g_new0(struct licenses, 1);
    licenses->pools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return licenses;
}

void licenses_free(struct licenses *licenses)
{
    g_hash_table_unref(licenses->pools);
    g_free(licenses);
}

void licenses_reset(struct licenses *licenses, const struct plan *running)
{
    g_hash_table_remove_all(licenses->pools);
    licenses->running = running;
}

static struct pool *pool_of(const struct cluster *cluster, const char *name, int64_t source)
{
    char key[MAX_LICENSE_NAME_BYTES + sizeof("/4294967295")];
    g_snprintf(key, sizeof(key), "%s/%" PRId64, name, source);
    struct pool *pool = g_hash_table_lookup(cluster->licenses->pools, key);
    if (!pool) {
        pool = g_new0(struct pool, 1);
        pool->row = cluster->nodes->len + g_hash_table_size(cluster->licenses->pools);
        g_hash_table_insert(cluster->licenses->pools, g_strdup(key), pool);
    }
    return pool;
}

static struct pool *source_of(const struct cluster *cluster, const Entitlements *entitlements,
                              const char *name)
{
    bool is_reserved = licenses_contain(entitlements->reserved_licenses, name);
    return pool_of(cluster, name, is_reserved ? entitlements->reservation_id : UNRESERVED);
}

bool licenses_known_check(const struct cluster *cluster, const char *list, GError **error)
{
    const char *known = cluster->config->licenses;
    if (!licenses_check(list, error))
        return false;
    LICENSE_FOREACH(license, list) {
        if (!licenses_contain(known, license.name))
            return fault_set(error, FAULT__CODE__INVALID_LICENSE,
                             "there is no licence \"%s\"; this cluster has %.200s", license.name,
                             known && *known ? known : "none");
        if (license.count > licenses_count(known, license.name))
            return fault_set(error, FAULT__CODE__INVALID_LICENSE,
                             "asks for %" PRIu64 " licences of %s; this cluster has %" PRIu64,
                             license.count, license.name, licenses_count(known, license.name));
    }
    return true;
}

GArray *license_draws(const struct cluster *cluster, const Entitlements *entitlements)
{
    if (!entitlements || !*entitlements->licenses)
        return NULL;
    GArray *draws = g_array_new(false, false, sizeof(struct draw));
    LICENSE_FOREACH(license, entitlements->licenses) {
        struct amounts amounts = { { (int64_t)license.count } };
        struct draw both[] = { { pool_of(cluster, license.name, EVERY_SOURCE)->row, amounts },
                               { source_of(cluster, entitlements, license.name)->row, amounts } };
        g_array_append_vals(draws, both, G_N_ELEMENTS(both));
    }
    return draws;
}

void licenses_hold(const struct cluster *cluster, const Entitlements *entitlements, int sign)
{
    LICENSE_FOREACH(license, entitlements->licenses) {
        pool_of(cluster, license.name, EVERY_SOURCE)->held += sign * (int64_t)license.count;
        source_of(cluster, entitlements, license.name)->held += sign * (int64_t)license.count;
    }
}

/*
 * 0 if no more than `most` are in use throughout the bounds' period. Otherwise as licenses_wait().
 */
static int64_t pool_wait(const struct cluster *cluster, const struct pool *pool, int64_t most,
                         const struct plan_bounds *bounds)
{
    if (most < 0)
        return NEVER;
    for (size_t i = 0; i < PLAN_BOUNDS_PLANS && (i == 0 || bounds->plans[i]); i++) {
        struct peak peak =
            plan_peak(bounds->plans[i] ?: cluster->licenses->running, pool->row, bounds->period);
        if (peak.used.of[0] > most)
            return peak.eases_at;
    }
    return bounds->period.from <= cluster->now && pool->held > most ? cluster->now + 1 : 0;
}

/* How many are reserved at some time in the period. Lowers `eases_at` to the first that ends. */
static int64_t reserved_count(const struct cluster *cluster, const char *name,
                              struct interval period, int64_t *eases_at)
{
    int64_t count = 0;
    RESERVATION_FOREACH(each, cluster) {
        if (!licenses_contain(each->record->licenses, name))
            continue;
        struct interval window = reservation_window(each, period.from);
        if (window.from < period.until) {
            count += (int64_t)licenses_count(each->record->licenses, name);
            *eases_at = MIN(*eases_at, window.until);
        }
    }
    return count;
}

/* The first moment after this one at which a reservation of the licence begins or ends. */
static int64_t next_reservation_change(const struct cluster *cluster, const char *name,
                                       int64_t moment)
{
    int64_t next = NEVER;
    RESERVATION_FOREACH(each, cluster)
        if (licenses_contain(each->record->licenses, name)) {
            struct interval window = reservation_window(each, moment);
            next = MIN(next, window.from > moment ? window.from : window.until);
        }
    return next;
}

/* As pool_wait() for the unreserved licences, whose number changes as reservations come and go. */
static int64_t common_wait(const struct cluster *cluster, const char *name, int64_t most,
                           struct plan_bounds bounds)
{
    const struct pool *pool = pool_of(cluster, name, UNRESERVED);
    struct interval *stretch = &bounds.period;
    int64_t end = stretch->until;
    for (int i = 1; stretch->from < end; i++, stretch->from = stretch->until) {
        int64_t eases_at = NEVER;
        stretch->until =
            i < MAX_STRETCHES ? next_reservation_change(cluster, name, stretch->from) : end;
        stretch->until = MIN(stretch->until, end);
        int64_t reserved = reserved_count(cluster, name, *stretch, &eases_at);
        int64_t wait = pool_wait(cluster, pool, most - reserved, &bounds);
        if (wait)
            return MIN(wait, eases_at);
    }
    return 0;
}

int64_t licenses_wait(const struct cluster *cluster, const char *list,
                      const struct reservation *within, const struct plan_bounds *bounds)
{
    LICENSE_FOREACH(license, list) {
        const char *name = license.name, *reserved = within ? within->record->licenses : "";
        int64_t count = (int64_t)license.count;
        int64_t spare = (int64_t)licenses_count(cluster->config->licenses, name) - count;
        int64_t wait = within && licenses_contain(reserved, name)
                           ? pool_wait(cluster, pool_of(cluster, name, within->record->id),
                                       (int64_t)licenses_count(reserved, name) - count, bounds)
                           : common_wait(cluster, name, spare, *bounds);
        wait = wait ?: pool_wait(cluster, pool_of(cluster, name, EVERY_SOURCE), spare, bounds);
        if (wait)
            return wait;
    }
    return 0;
}

void licenses_claim(const struct cluster *cluster, const Shape *shape, uint64_t walk)
{
    LICENSE_FOREACH(license, shape->licenses)
        /*
         * In strict order, a job that waits for its reservation's own licences would block all
         * others.
         */
        if (!*shape->reservation || !cluster->config->strict_order)
            pool_of(cluster, license.name, EVERY_SOURCE)->claimed_in_walk = walk;
}

bool licenses_are_claimed(const struct cluster *cluster, const Shape *shape, uint64_t walk)
{
    LICENSE_FOREACH(license, shape->licenses)
        if (pool_of(cluster, license.name, EVERY_SOURCE)->claimed_in_walk == walk)
            return true;
    return false;
}

void licenses_describe(const struct cluster *cluster, ClusterInfo *info)
{
    GPtrArray *all = g_ptr_array_new();
    LICENSE_FOREACH(license, cluster->config->licenses) {
        int64_t eases_at = NEVER;
        LicenseInfo *each = message_new(&license_info__descriptor);
        message_text_set(&each->name, license.name);
        each->total = MIN(license.count, UINT32_MAX);
        each->used = pool_of(cluster, license.name, EVERY_SOURCE)->held;
        each->reserved = reserved_count(
            cluster, license.name, (struct interval){ cluster->now, cluster->now + 1 }, &eases_at);
        g_ptr_array_add(all, each);
    }
    info->n_licenses = all->len;
    info->licenses = (LicenseInfo **)g_ptr_array_free(all, false);
}
