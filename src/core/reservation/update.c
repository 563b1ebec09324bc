/* Making, changing and deleting a reservation. A change is made on a copy, and checked whole. */
#include "base/names.h"
#include "core/audit.h"
#include "core/reservation/draft.h"
#include "model/license.h"

enum { MAX_RESERVATIONS = 1000, MAX_SECONDS_PAST = 600 };

static bool recurrence_check(const struct reservation *reservation, GError **error)
{
    const Reservation *record = reservation->record;
    uint32_t patterns = record->flags & (RESERVATION_RECURS | RESERVATION__FLAG__TIME_FLOAT);
    if (patterns & (patterns - 1))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "give only one of HOURLY, DAILY, WEEKDAY, WEEKEND, WEEKLY and TIME_FLOAT");
    int hours = RESERVATION_HAS(reservation, HOURLY)   ? 1
                : RESERVATION_HAS(reservation, WEEKLY) ? 7 * 24
                                                       : 24;
    return !(record->flags & RESERVATION_RECURS) ||
           record->end_time - record->start_time <= INT64_C(3600) * hours ||
           fault_set(error, FAULT__CODE__INVALID_TIME,
                     "it lasts longer than the %d h after which it recurs", hours);
}

static bool times_settle(const struct draft *draft, const struct reservation *before,
                         GError **error)
{
    Reservation *record = draft->record;
    int64_t now = draft->cluster->now;
    if (!before && (!draft->start || !(draft->end || draft->seconds)))
        return fault_set(error, FAULT__CODE__INVALID_TIME,
                         "give a StartTime, and a Duration or an EndTime");
    if (draft->start && draft->start != record->start_time) {
        if (before && reservation_is_active(draft->cluster, before))
            return fault_set(error, FAULT__CODE__INVALID_TIME,
                             "it has begun, so its StartTime cannot change");
        if (draft->start < now - MAX_SECONDS_PAST)
            return fault_set(error, FAULT__CODE__INVALID_TIME, "its StartTime is in the past");
        record->end_time += draft->start - record->start_time;
        record->start_time = draft->start;
    }
    const Reservation *old = before ? before->record : NULL;
    if (!old || old->start_time != record->start_time ||
        ((old->flags ^ record->flags) & RESERVATION_RECURS)) {
        record->first_start = record->start_time;
        record->skipped_until = 0;
    }
    if (draft->end || draft->seconds)
        record->end_time = draft->end ?: record->start_time + draft->seconds;
    record->lead_seconds = MAX(record->start_time - now, 0);
    if (record->end_time <= MAX(record->start_time, now) || record->end_time > LAST_MOMENT)
        return fault_set(error, FAULT__CODE__INVALID_TIME,
                         "it must end in the future, after its start and before the year 10000");
    return recurrence_check(draft->reservation, error);
}

static bool people_check(const Reservation *record, GError **error)
{
    if (*record->users && *record->groups)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "give Users or Groups, but not both");
    return *record->users || *record->groups || *record->accounts ||
           fault_set(error, FAULT__CODE__BAD_INPUT,
                     "say whom it is for, with Users, Groups or Accounts");
}

static bool nodes_settle(const struct draft *draft, GError **error)
{
    const struct cluster *cluster = draft->cluster;
    struct reservation *reservation = draft->reservation;
    Reservation *record = draft->record;
    size_t count = draft->node_count;
    if (!count && !draft->names_nodes && draft->rescopes &&
        !RESERVATION_HAS(reservation, SPEC_NODES))
        count = record->node_count;
    int fallback = config_partition_default(cluster->config);
    if (count && !draft->names_nodes && !record->node_count && !*record->partition && fallback >= 0)
        message_text_set(&record->partition, cluster_partition(cluster, fallback)->info->name);
    if (RESERVATION_HAS(reservation, PART_NODES) &&
        (!*record->partition || count || draft->names_nodes != draft->wants_all_nodes))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "PART_NODES goes with a PartitionName and Nodes=ALL");
    g_autoptr(Bitmap) scope = reservation_scope(cluster, reservation, error);
    if (!scope)
        return false;
    if (draft->names_nodes || count)
        record->flags &= ~FLAGS_OF_NODES;
    if (count) {
        if (draft->names_nodes) { /* They are those to choose from. */
            bitmap_and(scope, reservation->nodes);
            bitmap_and_not(reservation->nodes, reservation->nodes);
            record->flags |= RESERVATION__FLAG__SPEC_NODES;
        }
        return reservation_nodes_choose(cluster, reservation, scope, count, error);
    }
    bool takes_partition =
        !draft->names_nodes && !record->node_count && *record->partition && !*record->licenses;
    if (draft->wants_all_nodes || takes_partition || RESERVATION_HAS(reservation, PART_NODES) ||
        RESERVATION_HAS(reservation, ALL_NODES)) {
        record->flags |= *record->partition ? RESERVATION__FLAG__SPEC_NODES : FLAGS_OF_NODES;
        reservation_nodes_set(cluster, reservation, scope);
    } else if (draft->names_nodes) {
        if (!bitmap_contains(scope, reservation->nodes))
            return fault_set(error, FAULT__CODE__INVALID_NODE,
                             "not all of those nodes are in its partition and have its features");
        record->flags |= RESERVATION__FLAG__SPEC_NODES;
        reservation_nodes_set(cluster, reservation, reservation->nodes);
    }
    return record->node_count || *record->licenses ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "give Nodes, a NodeCnt or Licenses to reserve");
}

static bool reserved_licenses_check(const struct cluster *cluster,
                                    const struct reservation *reservation, GError **error)
{
    const char *list = reservation->record->licenses;
    if (!licenses_known_check(cluster, list, error))
        return false;
    LICENSE_FOREACH(license, list) {
        uint64_t taken = 0, total = licenses_count(cluster->config->licenses, license.name);
        RESERVATION_FOREACH(other, cluster)
            if (other->record->id != reservation->record->id &&
                reservations_coincide(reservation, other))
                taken += licenses_count(other->record->licenses, license.name);
        if (taken + license.count > total)
            return fault_set(error, FAULT__CODE__INVALID_LICENSE,
                             "other reservations have %" PRIu64 " of the %" PRIu64
                             " licences of %s at that time",
                             taken, total, license.name);
    }
    return true;
}

static bool draft_make(struct cluster *cluster, struct reservation *reservation,
                       const struct reservation *before, const ReservationUpdate *update,
                       GError **error)
{
    struct draft draft = { cluster, reservation, reservation->record, update->user_names };
    for (size_t i = 0; i < update->n_settings; i++)
        if (!draft_setting_read(&draft, update->settings[i], error))
            return false;
    if (!times_settle(&draft, before, error) || !people_check(draft.record, error) ||
        !nodes_settle(&draft, error) || !reserved_licenses_check(cluster, reservation, error))
        return false;
    bool reaches_further = !before || draft.record->start_time < before->record->start_time ||
                           !bitmap_contains(before->nodes, reservation->nodes);
    return reservation_overlap_check(cluster, reservation, error) &&
           (!reaches_further || reservation_jobs_check(cluster, reservation, error));
}

static bool name_settle(const struct cluster *cluster, const ReservationUpdate *update,
                        Reservation *record, GError **error)
{
    size_t count = 0;
    RESERVATION_FOREACH(each, cluster)
        count++;
    if (count >= MAX_RESERVATIONS)
        return fault_set(error, FAULT__CODE__TOO_LARGE, "there are %zu reservations already",
                         count);
    g_autofree char *made = g_strdup_printf("%s_%u", update->name_stem, record->id);
    message_text_set(&record->name, *update->name ? update->name : made);
    if (!name_is_plain(record->name, "+:"))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%.80s\" is not a name: use letters, digits and _-.@+:", record->name);
    return !reservation_find(cluster, record->name) ||
           fault_set(error, FAULT__CODE__RESERVATION_EXISTS, "there is a reservation %s already",
                     record->name);
}

static char *reservation_create(struct cluster *cluster, const ReservationUpdate *update,
                                GError **error)
{
    g_autoptr(ReservationDraft) reservation = g_new(struct reservation, 1);
    *reservation = (struct reservation){ message_new(&reservation__descriptor),
                                         bitmap_new(cluster->nodes->len), cluster->now };
    Reservation *record = reservation->record;
    record->id = cluster->calendar->last_id + 1;
    if (!name_settle(cluster, update, record, error) ||
        !draft_make(cluster, reservation, NULL, update, error))
        return NULL;
    cluster->calendar->last_id = record->id;
    calendar_add(cluster, g_steal_pointer(&reservation));
    return g_strdup(record->name);
}

static bool reservation_change(struct cluster *cluster, struct reservation *reservation,
                               const ReservationUpdate *update, GError **error)
{
    g_autoptr(ReservationDraft) draft = g_new(struct reservation, 1);
    *draft =
        (struct reservation){ message_copy(reservation->record), bitmap_copy(reservation->nodes),
                              cluster->now, reservation->next };
    if (!draft_make(cluster, draft, reservation, update, error))
        return false;
    JOB_FOREACH(job, cluster) {
        Entitlements *entitlements = job_is_active(job) ? job->record.run->entitlements : NULL;
        if (entitlements && entitlements->reservation_id == draft->record->id &&
            entitlements->reservation_end > reservation->record->start_time) {
            entitlements->reservation_end =
                RESERVATION_HAS(draft, FLEX) ? 0 : draft->record->end_time;
            job_touch(cluster, job);
        }
    }
    struct reservation old = *reservation;
    *reservation = *draft;
    *draft = old;
    calendar_touch(cluster);
    reviews_run(cluster);
    return true;
}

static bool reservation_cancel(struct cluster *cluster, struct reservation *reservation,
                               bool only_once, GError **error)
{
    if (only_once && !(reservation->record->flags & RESERVATION_RECURS))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "Skip is for a reservation that recurs");
    bool spares_jobs = only_once && !reservation_is_active(cluster, reservation);
    struct job *job = spares_jobs ? NULL : reservation_job(cluster, reservation);
    g_autofree char *label = job ? job_label(job) : NULL;
    if (job)
        return fault_set(error, FAULT__CODE__RESERVATION_BUSY, "it still has jobs, such as %s",
                         label);
    (only_once ? reservation_skip : reservation_end)(cluster, reservation);
    reviews_run(cluster);
    return true;
}

static bool rights_check(const struct cluster *cluster, const struct actor *actor,
                         const struct reservation *to_delete, GError **error)
{
    return actor_is_operator(actor) ||
           (to_delete &&
            (cluster->config->users_delete_reservations ||
             RESERVATION_HAS(to_delete, USER_DELETE)) &&
            reservation_is_for(cluster, to_delete, actor)) ||
           fault_set(error, FAULT__CODE__INVALID_USER,
                     "only operators and administrators may change reservations");
}

static char *update_make(struct cluster *cluster, const struct actor *actor,
                         const ReservationUpdate *update, GError **error)
{
    bool deletes = update->action == PARTITION_UPDATE__ACTION__DELETE;
    struct reservation *reservation = reservation_find(cluster, update->name);
    if (!rights_check(cluster, actor, deletes ? reservation : NULL, error))
        return NULL;
    if (update->action == PARTITION_UPDATE__ACTION__CREATE)
        return reservation_create(cluster, update, error);
    if (!reservation) {
        fault_set(error, FAULT__CODE__INVALID_RESERVATION, "there is no reservation \"%.80s\"",
                  update->name);
        return NULL;
    }
    bool skips = update->n_settings == 1 && g_str_equal(update->settings[0]->key, "Skip");
    bool done = deletes || skips ? reservation_cancel(cluster, reservation, !deletes, error)
                                 : reservation_change(cluster, reservation, update, error);
    return done ? g_strdup(update->name) : NULL;
}

/*
 * What a transaction shows of a reservation, with its flags apart. Both are NULL if there is none.
 */
struct shown {
    Reservation *record;
    char *flags;
};

static struct shown shown_take(const struct cluster *cluster, const char *name)
{
    const struct reservation *reservation = reservation_find(cluster, name);
    if (!reservation)
        return (struct shown){ 0 };
    Reservation *record = message_copy(reservation->record);
    GString *flags = g_string_new(NULL);
    message_flags_format(flags, &reservation__flag__descriptor, record->flags);
    record->id = record->flags = 0;
    record->lead_seconds = 0;
    message_text_set(&record->name, NULL);
    message_text_set(&record->members, NULL);
    return (struct shown){ record, g_string_free(flags, false) };
}

static void shown_clear(struct shown *shown)
{
    message_free(shown->record);
    g_free(shown->flags);
}

static void update_record(struct cluster *cluster, const struct actor *actor, const char *name,
                          const struct shown *before)
{
    __attribute__((cleanup(shown_clear))) struct shown after = shown_take(cluster, name);
    g_autoptr(GString) info = g_string_new(NULL);
    if (before->record || after.record)
        transaction_fields_append(info, before->record, after.record);
    transaction_info_append(info, "Flags", before->flags, after.flags);
    Transaction__Verb verb = !before->record ? TRANSACTION__VERB__ADD
                             : after.record  ? TRANSACTION__VERB__MODIFY
                                             : TRANSACTION__VERB__REMOVE;
    if (info->len)
        audit_record(cluster, actor,
                     transaction_make(verb, TRANSACTION__TOPIC__RESERVATIONS, name, info->str));
}

char *cluster_reservation_update(struct cluster *cluster, const struct actor *actor,
                                 const ReservationUpdate *update, GError **error)
{
    calendar_advance(cluster);
    __attribute__((cleanup(shown_clear))) struct shown before = shown_take(cluster, update->name);
    char *name = update_make(cluster, actor, update, error);
    if (name)
        update_record(cluster, actor, name, &before);
    return name;
}
