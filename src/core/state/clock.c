/*
 * The core's time, which must not follow its host's into error.
 *
 * Dates are those of the wall clock. Where that moves and the clock since boot does not, somebody
 * has set it and no time has passed. Every date that a length of time is counted from then moves by
 * the same step, so that no such length changes. Dates that people gave stay, and so does history.
 *
 * The store holds a reading of both clocks, so a step between two controllers is found in the same
 * way. On another host or after a reboot, the nodes' uptime says how long the gap was. Until the
 * first of them has registered, time goes on from the stored reading.
 */
#include "core/state/private.h"

enum {
    LEAST_PAUSE_US = 500000,
    ABSENCES_APART_US = 30000000,
    LEAST_STEP_US = 1500000, /* Smaller ones add up until they count. */
    SAVE_PERIOD_US = 1000000,
    MAX_FORWARD_STEPS = 16,
    STEP_SETTLING_SECONDS = 3600,
    FIRST_NODE_TIMEOUT_SECONDS = 300,
    UPTIME_ERROR_SECONDS = 3, /* Two roundings, and the way to the controller. */
    MAX_DRIFT_SECONDS = 6,    /* From one heartbeat to the next, that error included. */
};

struct clock_state {
    struct instant host;  /* As the driver last gave it. */
    int64_t boot_date_us; /* The wall clock less the clock since boot, which only a step changes. */
    const char *boot_id;  /* Interned. */
    int64_t stepped;
    GArray *forward_steps; /* ClockRecord__Step */
    int64_t saved_us;
    bool step_is_unsaved;
    bool was_absent;
    int64_t absence_start_us, absence_end_us; /* By the clock since boot. */

    /* While the gap since the last controller is not known. */
    bool awaits_first_node;
    int64_t first_node_deadline_us;
    uint64_t last_restored_job;
};

struct clock_state *clock_state_new(struct instant now)
{
    struct clock_state *clock_state = g_new(struct clock_state, 1);
    *clock_state = (struct clock_state){
        .host = now,
        .boot_date_us = now.wall_us - now.boot_us,
        .forward_steps = g_array_new(false, false, sizeof(ClockRecord__Step)),
        .saved_us = now.boot_us - SAVE_PERIOD_US,
    };
    return clock_state;
}

void clock_state_free(struct clock_state *clock_state)
{
    g_array_unref(clock_state->forward_steps);
    g_free(clock_state);
}

static void wall_set(struct cluster *cluster, int64_t wall_us)
{
    cluster->clock.wall_us = wall_us;
    cluster->now = wall_us / G_USEC_PER_SEC;
    ledger_time_set(cluster->ledger, cluster->now);
}

/* The wall clock as it would be if nobody had set it. */
static int64_t unstepped_wall_us(const struct clock_state *clock_state)
{
    return clock_state->boot_date_us + clock_state->host.boot_us;
}

static void step_note(struct clock_state *clock_state, int64_t date, int64_t seconds)
{
    GArray *list = clock_state->forward_steps;
    if (seconds > 0)
        g_array_append_val(list, ((ClockRecord__Step){ .time = date, .seconds = seconds }));
    ClockRecord__Step *steps = &g_array_index(list, ClockRecord__Step, 0);
    for (guint i = 0; i < list->len; i++)
        steps[i].time += seconds;
    if (list->len > MAX_FORWARD_STEPS) {
        steps[1].seconds += steps[0].seconds;
        g_array_remove_index(list, 0);
    }
    clock_state->stepped += seconds;
    clock_state->step_is_unsaved = true;
}

static void host_follow(struct cluster *cluster)
{
    struct clock_state *clock_state = cluster->clock_state;
    struct instant host = clock_state->host;
    int64_t expected_us = unstepped_wall_us(clock_state);
    if (ABS(host.wall_us - expected_us) >= LEAST_STEP_US) {
        wall_set(cluster, expected_us);
        int64_t seconds = host.wall_us / G_USEC_PER_SEC - cluster->now;
        step_note(clock_state, cluster->now, seconds);
        cluster->events->clock_stepped(cluster, seconds);
        clock_state->boot_date_us = host.wall_us - host.boot_us;
    }
    wall_set(cluster, host.wall_us);
}

/*
 * Ends the wait after a restart: `date` is the true present. Any difference from the host's clock
 * is a step.
 */
static void gap_settle(struct cluster *cluster, int64_t date)
{
    struct clock_state *clock_state = cluster->clock_state;
    int64_t gap = MAX(date - cluster->now, 0);
    clock_state->awaits_first_node = false;
    clock_state->step_is_unsaved = true;
    clock_state->boot_date_us += gap * G_USEC_PER_SEC;
    cluster->events->clock_gap_found(cluster, clock_state->last_restored_job, gap);
    host_follow(cluster);
}

static int64_t host_date(const struct clock_state *clock_state)
{
    return clock_state->host.wall_us / G_USEC_PER_SEC;
}

static void absence_note(struct clock_state *clock_state, int64_t start_us, int64_t end_us)
{
    if (!clock_state->was_absent || start_us - clock_state->absence_end_us > ABSENCES_APART_US)
        clock_state->absence_start_us = start_us;
    clock_state->absence_end_us = end_us;
    clock_state->was_absent = true;
}

struct absence clock_last_absence(const struct cluster *cluster)
{
    const struct clock_state *clock_state = cluster->clock_state;
    int64_t now_us = clock_state->host.boot_us;
    if (!clock_state->was_absent)
        return (struct absence){ 0, INT64_MAX };
    return (struct absence){ (now_us - clock_state->absence_start_us) / G_USEC_PER_SEC + 1,
                             (now_us - clock_state->absence_end_us) / G_USEC_PER_SEC };
}

void cluster_time_set(struct cluster *cluster, struct instant now)
{
    struct clock_state *clock_state = cluster->clock_state;
    struct instant last = clock_state->host;
    /* The steady clock leaves pauses out. */
    if ((now.boot_us - last.boot_us) - (now.steady_us - last.steady_us) >= LEAST_PAUSE_US)
        absence_note(clock_state, last.boot_us, now.boot_us);
    clock_state->host = now;
    cluster->clock.steady_us = isolation_clock_adjust(cluster, now.steady_us);
    if (!clock_state->awaits_first_node) {
        host_follow(cluster);
        return;
    }
    wall_set(cluster, unstepped_wall_us(clock_state));
    if (now.boot_us >= clock_state->first_node_deadline_us)
        gap_settle(cluster, host_date(clock_state));
}

void cluster_clock_restore(struct cluster *cluster, const ClockRecord *stored, const char *boot_id)
{
    struct clock_state *clock_state = cluster->clock_state;
    clock_state->boot_id = g_intern_string(boot_id);
    if (!stored->wall_us)
        return;
    int64_t boot_us = clock_state->host.boot_us;
    bool same_boot =
        *boot_id && g_str_equal(stored->boot_id, boot_id) && stored->boot_us <= boot_us;
    clock_state->boot_date_us = stored->wall_us - (same_boot ? stored->boot_us : boot_us);
    clock_state->awaits_first_node = !same_boot;
    int64_t gap_us =
        same_boot ? boot_us - stored->boot_us : MAX(clock_state->host.wall_us - stored->wall_us, 0);
    absence_note(clock_state, boot_us - gap_us, boot_us);
    clock_state->first_node_deadline_us = boot_us + FIRST_NODE_TIMEOUT_SECONDS * G_TIME_SPAN_SECOND;
    clock_state->last_restored_job = cluster->last_job_id;
    clock_state->stepped = stored->stepped;
    for (size_t i = 0; i < stored->n_forward_steps; i++)
        g_array_append_vals(clock_state->forward_steps, stored->forward_steps[i], 1);
    wall_set(cluster, unstepped_wall_us(clock_state));
}

void clock_take(struct cluster *cluster, const struct effect_sink *sink)
{
    struct clock_state *clock_state = cluster->clock_state;
    bool is_due = clock_state->host.boot_us - clock_state->saved_us >= SAVE_PERIOD_US;
    if (!clock_state->step_is_unsaved &&
        !(is_due && (!sink->has_changes || sink->has_changes(sink->context))))
        return;
    clock_state->step_is_unsaved = false;
    clock_state->saved_us = clock_state->host.boot_us;

    AUTO_MESSAGE ClockRecord *record = message_new(&clock_record__descriptor);
    record->wall_us = unstepped_wall_us(clock_state);
    record->boot_us = clock_state->host.boot_us;
    message_text_set(&record->boot_id,
                     clock_state->awaits_first_node ? NULL : clock_state->boot_id);
    record->stepped = clock_state->stepped;
    record->n_forward_steps = clock_state->forward_steps->len;
    record->forward_steps = g_new(ClockRecord__Step *, record->n_forward_steps);
    for (size_t i = 0; i < record->n_forward_steps; i++) {
        const ClockRecord__Step *step =
            &g_array_index(clock_state->forward_steps, ClockRecord__Step, i);
        record->forward_steps[i] = message_new(&clock_record__step__descriptor);
        record->forward_steps[i]->time = step->time;
        record->forward_steps[i]->seconds = step->seconds;
    }
    sink->clock_save(sink->context, record);
}

int64_t cluster_date(const struct cluster *cluster)
{
    return cluster->now;
}

int64_t cluster_date_before(const struct cluster *cluster, int64_t seconds)
{
    const GArray *steps = cluster->clock_state->forward_steps;
    int64_t date = cluster->now - seconds;
    for (guint i = 0; i < steps->len; i++) {
        const ClockRecord__Step *step = &g_array_index(steps, ClockRecord__Step, i);
        if (step->time >= cluster->now - seconds)
            date -= step->seconds;
    }
    return date;
}

int64_t clock_safe_date(const struct cluster *cluster)
{
    return cluster_date_before(cluster, STEP_SETTLING_SECONDS) + STEP_SETTLING_SECONDS;
}

/* The date at which the node had been up for that long, or 0 if either is unknown. */
static int64_t uptime_date(const struct cluster *cluster, const struct node *node, uint64_t uptime)
{
    if (!node->record->boot_time || !uptime || uptime > UINT32_MAX)
        return 0;
    return node->record->boot_time + cluster->clock_state->stepped + (int64_t)uptime;
}

static void boot_time_set(const struct cluster *cluster, struct node *node, uint64_t uptime)
{
    bool is_known = uptime && uptime <= UINT32_MAX;
    node->record->boot_time =
        is_known ? cluster->now - cluster->clock_state->stepped - (int64_t)uptime : 0;
}

void clock_node_register(struct cluster *cluster, struct node *node)
{
    const Registration *agent = node->agent;
    uint64_t uptime = agent->load ? agent->load->uptime_seconds : 0;
    if (cluster->clock_state->awaits_first_node) {
        bool same_boot = *agent->boot_id && g_str_equal(agent->boot_id, node->record->boot_id);
        int64_t date = same_boot ? uptime_date(cluster, node, uptime) : 0;
        int64_t own = host_date(cluster->clock_state);
        gap_settle(cluster, date && ABS(date - own) > MAX_DRIFT_SECONDS ? date : own);
    }
    boot_time_set(cluster, node, uptime);
}

/* A heartbeat that seems later than drift explains has only waited to be read. */
void clock_node_follow(struct cluster *cluster, struct node *node, const NodeLoad *load)
{
    int64_t date = load ? uptime_date(cluster, node, load->uptime_seconds) : 0;
    int64_t lag = cluster->now - date;
    if (!date || ABS(lag) < UPTIME_ERROR_SECONDS || lag > MAX_DRIFT_SECONDS)
        return;
    boot_time_set(cluster, node, load->uptime_seconds);
    effect_node_save(cluster, node);
}

uint32_t ending_seconds_ago(const struct cluster *cluster, const struct node *node,
                            const NodeAlloc *alloc, const Ending *ending)
{
    bool same_boot = alloc->node_incarnation == node->record->incarnation;
    int64_t date = same_boot ? uptime_date(cluster, node, ending->uptime_seconds) : 0;
    int64_t age = MAX(cluster->now - date, 0);
    return date && ABS(age - ending->seconds_ago) > UPTIME_ERROR_SECONDS ? (uint32_t)age
                                                                         : ending->seconds_ago;
}
