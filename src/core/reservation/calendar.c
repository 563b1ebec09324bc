/* Reservations over time: when each is in force, and what follows when one begins or ends. */
#include <time.h>

#include "base/hostlist.h"
#include "base/names.h"
#include "base/units.h"
#include "core/reservation/private.h"

enum { MINUTE = 60, HOUR = 3600, DAY = 24 * HOUR, WEEK = 7 * DAY };

struct calendar *calendar_new(void)
{
    return g_new0(struct calendar, 1);
}

void reservation_free(struct reservation *reservation)
{
    message_free(reservation->record);
    g_free(reservation->nodes);
    g_free(reservation);
}

void calendar_free(struct calendar *calendar)
{
    for (struct reservation *each = calendar->first, *next; each; each = next) {
        next = each->next;
        reservation_free(each);
    }
    g_free(calendar);
}

bool reservations_exist(const struct cluster *cluster)
{
    return cluster->calendar->first != NULL;
}

void calendar_review_want(struct calendar *calendar)
{
    calendar->due = 0;
}

void calendar_touch(struct cluster *cluster)
{
    cluster->calendar->unsaved = true;
    cluster->calendar->due = 0;
    schedule_want(cluster);
}

static struct reservation **link_to(struct calendar *calendar, const struct reservation *target)
{
    struct reservation **link = &calendar->first;
    while (*link != target)
        link = &(*link)->next;
    return link;
}

void calendar_add(struct cluster *cluster, struct reservation *reservation)
{
    *link_to(cluster->calendar, NULL) = reservation;
    calendar_touch(cluster);
}

struct reservation *reservation_find(const struct cluster *cluster, const char *name)
{
    RESERVATION_FOREACH(each, cluster)
        if (g_str_equal(each->record->name, name))
            return each;
    return NULL;
}

/* Days are those of the local calendar, so the hour stays put when the clocks change. */
static int64_t days_later(int64_t moment, int64_t days, bool *is_weekend)
{
    struct tm date;
    localtime_r(&(time_t){ moment }, &date);
    int weekday = (int)((date.tm_wday + days) % 7);
    *is_weekend = weekday == 0 || weekday == 6;
    date.tm_mday += (int)days;
    return date_from_local(date);
}

struct interval reservation_window(const struct reservation *reservation, int64_t moment)
{
    const Reservation *record = reservation->record;
    int64_t length = record->end_time - record->start_time, late = moment - record->end_time;
    if (late < 0)
        return (struct interval){ record->start_time, record->end_time };
    if (!(record->flags & RESERVATION_RECURS) || moment >= PLAN_HORIZON)
        return (struct interval){ NEVER, NEVER };
    if (RESERVATION_HAS(reservation, HOURLY)) {
        int64_t start = record->start_time + (late / HOUR + 1) * HOUR;
        return (struct interval){ start, start + length };
    }
    int64_t stride = RESERVATION_HAS(reservation, WEEKLY) ? 7 : 1;
    /* Not from the last start, which a change of summer time may have moved. */
    int64_t strides = (moment - length - record->first_start) / DAY / stride;
    for (int64_t days = MAX(strides, 1) * stride;; days += stride) {
        bool is_weekend;
        int64_t start = days_later(record->first_start, days, &is_weekend);
        bool is_skipped = is_weekend ? RESERVATION_HAS(reservation, WEEKDAY)
                                     : RESERVATION_HAS(reservation, WEEKEND);
        if (!is_skipped && start + length > moment)
            return (struct interval){ start, start + length };
    }
}

bool reservation_is_active(const struct cluster *cluster, const struct reservation *reservation)
{
    return reservation_window(reservation, cluster->now).from <= cluster->now;
}

bool reservations_coincide(const struct reservation *first, const struct reservation *second)
{
    int64_t from = MAX(first->record->start_time, second->record->start_time);
    /* Every pattern repeats within a week. */
    for (int64_t moment = from; moment <= from + WEEK + DAY;) {
        struct interval a = reservation_window(first, moment);
        struct interval b = reservation_window(second, moment);
        moment = MAX(a.from, b.from);
        if (moment < MIN(a.until, b.until))
            return true;
    }
    return false;
}

void reservation_nodes_set(const struct cluster *cluster, struct reservation *reservation,
                           const struct bitmap *nodes)
{
    struct bitmap *copy = bitmap_copy(nodes);
    g_free(reservation->nodes);
    reservation->nodes = copy;
    g_autoptr(GString) list = g_string_new(NULL);
    config_nodes_format(list, cluster->config, copy);
    message_text_set(&reservation->record->nodes, list->str);
    reservation->record->node_count = bitmap_count(copy);
}

/* A node that has left the configuration is passed over, and is reserved again if it returns. */
static void nodes_resolve(const struct cluster *cluster, struct reservation *reservation)
{
    g_free(reservation->nodes);
    reservation->nodes = bitmap_new(cluster->nodes->len);
    g_autoptr(GPtrArray) names = hostlist_parse(reservation->record->nodes, NULL);
    for (guint i = 0; names && i < names->len; i++) {
        int node = config_node_find(cluster->config, names->pdata[i]);
        if (node >= 0)
            bitmap_set(reservation->nodes, node);
    }
    bool follows =
        RESERVATION_HAS(reservation, PART_NODES) || RESERVATION_HAS(reservation, ALL_NODES);
    g_autoptr(Bitmap) scope = follows ? reservation_scope(cluster, reservation, NULL) : NULL;
    if (scope)
        reservation_nodes_set(cluster, reservation, scope);
}

void calendar_nodes_resolve(struct cluster *cluster)
{
    RESERVATION_FOREACH(each, cluster)
        nodes_resolve(cluster, each);
}

/* Its waiting jobs go on as if they had never named it. */
static void jobs_free_of(struct cluster *cluster, const char *name)
{
    JOB_FOREACH(job, cluster) {
        if (job->record.state != JOB__STATE__PENDING ||
            !names_contain(job->shape->request->reservation, name))
            continue;
        AUTO_MESSAGE Shape *request = message_copy(job->shape->request);
        names_remove(&request->reservation, name);
        g_autoptr(GBytes) packed = message_pack(request);
        g_autoptr(SharedShape) shape = shape_intern(cluster, packed);
        queue_leave(cluster, job);
        job_shape_set(job, shape);
        job_touch(cluster, job);
    }
}

void reservation_end(struct cluster *cluster, struct reservation *reservation)
{
    if (RESERVATION_HAS(reservation, NO_HOLD_JOBS_AFTER_END) || RESERVATION_HAS(reservation, FLEX))
        jobs_free_of(cluster, reservation->record->name);
    *link_to(cluster->calendar, reservation) = reservation->next;
    reservation_free(reservation);
    calendar_touch(cluster);
}

void reservation_skip(struct cluster *cluster, struct reservation *reservation)
{
    struct interval next = reservation_window(reservation, reservation->record->end_time);
    if (next.from == NEVER) {
        reservation_end(cluster, reservation);
        return;
    }
    reservation->record->skipped_until = reservation->record->end_time;
    reservation->record->start_time = next.from;
    reservation->record->end_time = next.until;
    calendar_touch(cluster);
}

struct job *reservation_job(const struct cluster *cluster, const struct reservation *reservation)
{
    const Reservation *record = reservation->record;
    JOB_FOREACH(job, cluster) {
        const Entitlements *entitlements =
            job_is_active(job) ? job->record.run->entitlements : NULL;
        if (entitlements ? entitlements->reservation_id == record->id
                         : job->record.state == JOB__STATE__PENDING &&
                               g_str_equal(job->shape->request->reservation, record->name))
            return job;
    }
    return NULL;
}

/* For one that is in force: when it will have gone unused for too long, as things stand. */
static int64_t purge_time(const struct cluster *cluster, struct reservation *reservation)
{
    const Reservation *record = reservation->record;
    if (!RESERVATION_HAS(reservation, PURGE_COMP))
        return NEVER;
    int64_t idle_seconds = 60 * (int64_t)record->purge_minutes;
    int64_t due = MAX(reservation->used_time, record->start_time) + idle_seconds;
    if (due > cluster->now || !reservation_job(cluster, reservation))
        return due;
    reservation->used_time = cluster->now;
    return cluster->now + idle_seconds;
}

/* Returns when it next begins or ends. It may be freed. */
static int64_t reservation_advance(struct cluster *cluster, struct reservation *reservation)
{
    Reservation *record = reservation->record;
    struct interval window = reservation_window(reservation, cluster->now);
    if (window.from == NEVER) {
        if (record->end_time > clock_safe_date(cluster))
            return cluster->now + MINUTE;
        reservation_end(cluster, reservation);
        return NEVER;
    }
    cluster->calendar->unsaved |= window.from != record->start_time;
    record->start_time = window.from;
    record->end_time = window.until;
    reservation_nodes_replace(cluster, reservation);
    if (window.from > cluster->now)
        return window.from;
    int64_t purge = purge_time(cluster, reservation);
    if (purge <= cluster->now)
        reservation_skip(cluster, reservation);
    return MIN(purge, window.until);
}

static void floats_move(struct cluster *cluster)
{
    RESERVATION_FOREACH(each, cluster) {
        Reservation *record = each->record;
        if (!RESERVATION_HAS(each, TIME_FLOAT))
            continue;
        record->end_time += cluster->now + record->lead_seconds - record->start_time;
        record->start_time = cluster->now + record->lead_seconds;
    }
}

int64_t calendar_advance(struct cluster *cluster)
{
    struct calendar *calendar = cluster->calendar;
    if (!calendar->first)
        return NEVER;
    floats_move(cluster);
    if (calendar->due > cluster->now)
        return calendar->due;
    int64_t due = NEVER;
    for (struct reservation *each = calendar->first, *next; each; each = next) {
        next = each->next;
        int64_t change = reservation_advance(cluster, each);
        due = MIN(due, change);
    }
    schedule_want(cluster);
    return calendar->due = due;
}

/* Back to its first time that is not over, and was not skipped. */
static void recurrence_rewind(struct reservation *reservation, int64_t moment)
{
    Reservation *record = reservation->record;
    record->end_time -= record->start_time - record->first_start;
    record->start_time = record->first_start;
    struct interval window = reservation_window(reservation, MAX(moment, record->skipped_until));
    record->start_time = window.from;
    record->end_time = window.until;
}

void calendar_dates_move(struct cluster *cluster, int64_t seconds)
{
    RESERVATION_FOREACH(each, cluster) {
        each->used_time += seconds;
        if (seconds < 0 && (each->record->flags & RESERVATION_RECURS))
            recurrence_rewind(each, cluster->now + seconds);
        calendar_touch(cluster);
    }
}

int64_t entitlements_end(const struct cluster *cluster, const Entitlements *entitlements)
{
    uint32_t overrun = cluster->config->reservation_overrun_minutes;
    if (!entitlements || !entitlements->reservation_end || overrun == MINUTES_UNLIMITED)
        return NEVER;
    return entitlements->reservation_end + 60 * (int64_t)overrun;
}

void job_reservation_use_note(const struct cluster *cluster, const struct job *job)
{
    const Entitlements *entitlements = job->record.run->entitlements;
    struct reservation *used =
        entitlements ? reservation_find(cluster, entitlements->reservation) : NULL;
    if (used)
        used->used_time = cluster->now;
}

int64_t job_reservation_review(struct cluster *cluster, struct job *job)
{
    const Entitlements *entitlements = job->record.run->entitlements;
    int64_t end = entitlements_end(cluster, entitlements);
    if (end > cluster->now)
        return end;
    g_autofree char *cause =
        g_strdup_printf("its reservation, %s, ended", entitlements->reservation);
    job_end(cluster, job,
            (struct job_result){ JOB__STATE__TIMEOUT, JOB__REASON__TimeLimit, cause });
    return NEVER;
}

static Reservation **records_copy(const struct cluster *cluster, size_t *count)
{
    GPtrArray *copies = g_ptr_array_new();
    RESERVATION_FOREACH(each, cluster)
        g_ptr_array_add(copies, message_copy(each->record));
    *count = copies->len;
    return (Reservation **)g_ptr_array_free(copies, false);
}

void calendar_take(struct cluster *cluster, const struct effect_sink *sink)
{
    if (!cluster->calendar->unsaved)
        return;
    cluster->calendar->unsaved = false;
    AUTO_MESSAGE Reservations *stored = message_new(&reservations__descriptor);
    stored->all = records_copy(cluster, &stored->n_all);
    stored->last_id = cluster->calendar->last_id;
    sink->reservations_save(sink->context, stored);
}

void cluster_reservations_restore(struct cluster *cluster, const Reservations *stored)
{
    for (size_t i = 0; i < stored->n_all; i++) {
        struct reservation *reservation = g_new0(struct reservation, 1);
        reservation->record = message_copy(stored->all[i]);
        if (!reservation->record->first_start) /* Version 0.1.0 stored none. */
            reservation->record->first_start = reservation->record->start_time;
        reservation->used_time = cluster->now;
        nodes_resolve(cluster, reservation);
        calendar_add(cluster, reservation);
    }
    cluster->calendar->last_id = stored->last_id;
    cluster->calendar->unsaved = false;
}

void calendar_describe(const struct cluster *cluster, ClusterInfo *info)
{
    Reservation **next = info->reservations = records_copy(cluster, &info->n_reservations);
    RESERVATION_FOREACH(each, cluster) {
        Reservation *copy = *next++;
        copy->is_active = reservation_is_active(cluster, each);
        BITMAP_FOREACH(node, each->nodes) {
            const Hardware *size = &cluster_node(cluster, node)->size;
            copy->cores += size->sockets * size->cores_per_socket;
            copy->cpus += size->cpus;
        }
    }
}

void node_reservation_describe(const struct cluster *cluster, size_t node, NodeInfo *info)
{
    RESERVATION_FOREACH(each, cluster) {
        if (!bitmap_test(each->nodes, node) || !reservation_is_active(cluster, each))
            continue;
        info->reservation = each->record->name;
        info->in_maintenance |= RESERVATION_HAS(each, MAINT);
    }
}
