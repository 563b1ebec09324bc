/*
 * Who may use a reservation. The core has no name service, so it learns the members of a group from
 * the credentials that come with their requests.
 */
#include "base/names.h"
#include "core/reservation/private.h"
#include "model/license.h"

struct digits {
    char text[sizeof("4294967295")];
};

static struct digits digits_of(uint32_t id)
{
    struct digits digits;
    g_snprintf(digits.text, sizeof(digits.text), "%u", id);
    return digits;
}

static bool ids_hold(const char *list, uint32_t id)
{
    return *list && names_contain(list, digits_of(id).text);
}

static bool user_is_admitted(const Reservation *record, struct user_id user)
{
    return !*record->users ||
           user_list_holds(reservation_users(record), user) != record->denies_users;
}

static bool account_is_admitted(const struct cluster *cluster, const Reservation *record,
                                const char *account)
{
    return !*record->accounts || registry_is_within(cluster->registry, account, record->accounts) !=
                                     record->denies_accounts;
}

bool reservation_admits(const struct cluster *cluster, const struct reservation *reservation,
                        struct user_id user, const char *account)
{
    const Reservation *record = reservation->record;
    return user_is_admitted(record, user) &&
           (!*record->groups || ids_hold(record->members, user.uid)) &&
           account_is_admitted(cluster, record, account);
}

static bool caller_is_member(const Reservation *record, const Caller *caller)
{
    bool is_member = ids_hold(record->groups, caller->gid);
    for (size_t i = 0; i < caller->n_groups && !is_member; i++)
        is_member = ids_hold(record->groups, caller->groups[i]);
    return is_member;
}

bool reservation_is_for(const struct cluster *cluster, const struct reservation *reservation,
                        const struct actor *actor)
{
    const Reservation *record = reservation->record;
    if (!user_is_admitted(record, actor_id(actor)) ||
        (*record->groups && !caller_is_member(record, actor->caller)))
        return false;
    const Entity *user = registry_user(cluster->registry, actor->caller->uid);
    if (!*record->accounts || !user)
        return !*record->accounts;
    g_autoptr(GPtrArray) accounts = registry_all(cluster->registry, ENTITY__KIND__ACCOUNT);
    for (guint i = 0; i < accounts->len; i++) {
        const char *account = ((const Entity *)accounts->pdata[i])->name;
        if (registry_association(cluster->registry, user->name, account, "") &&
            account_is_admitted(cluster, record, account))
            return true;
    }
    return false;
}

void reservation_members_seek(const struct cluster *cluster, struct reservation *reservation)
{
    Reservation *record = reservation->record;
    JOB_FOREACH(job, cluster)
        if (ids_hold(record->groups, job->record.gid) &&
            !ids_hold(record->members, job->record.uid))
            names_add(&record->members, digits_of(job->record.uid).text);
}

static void memberships_update(struct cluster *cluster, const Caller *caller)
{
    RESERVATION_FOREACH(each, cluster) {
        bool is_member = caller_is_member(each->record, caller);
        if (is_member == ids_hold(each->record->members, caller->uid))
            continue;
        (is_member ? names_add : names_remove)(&each->record->members, digits_of(caller->uid).text);
        calendar_touch(cluster);
    }
}

bool reservation_is_hidden(const struct cluster *cluster, const struct reservation *reservation,
                           const struct actor *actor)
{
    return cluster_hides(cluster, actor, PRIVATE_RESERVATIONS) &&
           !reservation_is_for(cluster, reservation, actor);
}

/*
 * NULL also for one that the job may not use and the actor may not see, so no guess is confirmed.
 */
static const struct reservation *reservation_find_for(const struct cluster *cluster,
                                                      const struct actor *actor, const char *name,
                                                      struct user_id user, const Terms *terms)
{
    const struct reservation *found = reservation_find(cluster, name);
    bool is_secret = found && reservation_is_hidden(cluster, found, actor) &&
                     !reservation_admits(cluster, found, user, terms->account);
    return is_secret ? NULL : found;
}

const char *request_partitions(const struct cluster *cluster, const struct actor *actor,
                               const Shape *request, const Terms *terms)
{
    if (*request->partitions)
        return request->partitions;
    const struct reservation *reservation =
        reservation_find_for(cluster, actor, request->reservation, actor_id(actor), terms);
    return reservation ? reservation->record->partition : "";
}

static bool room_check(const struct reservation *reservation, struct shape *shape, GError **error)
{
    const Reservation *record = reservation->record;
    LICENSE_FOREACH(reserved, record->licenses)
        if (licenses_count(shape->request->licenses, reserved.name) > reserved.count)
            return fault_set(error, FAULT__CODE__INVALID_LICENSE,
                             "reservation %s has only %" PRIu64 " licences of %s", record->name,
                             reserved.count, reserved.name);
    if (!record->node_count || RESERVATION_HAS(reservation, ANY_NODES))
        return true;
    SHAPE_PART_FOREACH(shape_part, shape) {
        const struct demand *demand = shape_part_demand(shape, shape_part);
        g_autoptr(Bitmap) nodes = bitmap_copy(demand->candidates);
        bitmap_and(nodes, reservation->nodes);
        if (demand_nodes_suffice(demand, nodes))
            return true;
    }
    return fault_set(error, FAULT__CODE__NODE_CONFIG,
                     "too few nodes of reservation %s (%.200s) suit the job in partition %s",
                     record->name, record->nodes, shape->request->partitions);
}

/* For a job that names no reservation. */
static bool exemption_check(struct cluster *cluster, struct shape *shape, const Terms *terms,
                            GError **error)
{
    SHAPE_PART_FOREACH(shape_part, shape) {
        const PartitionInfo *partition = shape_part_info(cluster, shape_part);
        if (partition->requires_reservation)
            return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                             "partition %s takes only jobs with --reservation", partition->name);
    }
    const Entity *qos =
        registry_find(cluster->registry, ENTITY__KIND__QOS, qos_name_shown(terms->qos));
    return !qos_has_flag(qos, "RequiresReservation") ||
           fault_set(error, FAULT__CODE__INVALID_QOS, "QOS %s takes only jobs with --reservation",
                     qos->name);
}

bool entitlements_check(struct cluster *cluster, const struct actor *actor, struct user_id user,
                        struct shape *shape, const Terms *terms, GError **error)
{
    memberships_update(cluster, actor->caller);
    if (!licenses_known_check(cluster, shape->request->licenses, error))
        return false;
    if (!*shape->request->reservation)
        return exemption_check(cluster, shape, terms, error);
    g_auto(GStrv) names = g_strsplit(shape->request->reservation, ",", -1);
    for (char **name = names; *name; name++) {
        const struct reservation *reservation =
            reservation_find_for(cluster, actor, *name, user, terms);
        if (!reservation)
            return fault_set(error, FAULT__CODE__INVALID_RESERVATION,
                             "there is no reservation \"%.80s\"", *name);
        if (RESERVATION_HAS(reservation, TIME_FLOAT))
            return fault_set(error, FAULT__CODE__INVALID_RESERVATION,
                             "reservation %s floats ahead of the clock, so it never begins", *name);
        if (user.uid != 0 && !reservation_admits(cluster, reservation, user, terms->account))
            return fault_set(error, FAULT__CODE__RESERVATION_DENIED,
                             "reservation %s is not for uid %u%s%s", *name, user.uid,
                             *terms->account ? " in account " : "", terms->account);
        if (!RESERVATION_HAS(reservation, FLEX) && !room_check(reservation, shape, error))
            return false;
    }
    return true;
}

void cluster_reservations_confine(const struct cluster *cluster, const struct actor *actor,
                                  ClusterInfo *info)
{
    size_t kept = 0;
    for (size_t i = 0; i < info->n_reservations; i++) {
        Reservation *listed = info->reservations[i];
        if (reservation_is_for(cluster, reservation_find(cluster, listed->name), actor))
            info->reservations[kept++] = listed;
        else
            message_free(listed);
    }
    info->n_reservations = kept;
}
