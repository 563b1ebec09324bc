#include "core/step/late_finish.h"

#include "core/step/private.h"
#include "core/step/relays.h"

enum {
    RECENT_SECONDS = 30,       /* A command that waits has called again by then. */
    LINK_SILENCE_SECONDS = 10, /* A link may have been dead for so long when it is broken. */
};

struct held_ending {
    char *node;
    Ending *ending;
};

static void held_ending_free(void *value)
{
    struct held_ending *held = value;
    g_free(held->node);
    message_free(held->ending);
    g_free(held);
}

/* The age of an outage that may still keep the command's word from the controller, or 0. */
static int64_t outage_seconds(const struct cluster *cluster, const struct job *job)
{
    struct relay_state relay = relay_state_get(cluster->steps->relays, job->record.relay);
    int64_t since = (cluster->clock.steady_us - relay.since_us) / G_USEC_PER_SEC;
    int64_t away = relay.away_us / G_USEC_PER_SEC;
    bool was_cut = !relay.is_linked || (away && since < RECENT_SECONDS);
    int64_t cut = was_cut ? since + away + LINK_SILENCE_SECONDS : 0;

    struct absence absence = clock_last_absence(cluster);
    bool was_absent = absence.seconds_since_end < RECENT_SECONDS + cut;
    return MAX(cut, was_absent ? absence.seconds_since_start : 0);
}

uint32_t late_finish_seconds_ago(const struct cluster *cluster, const struct job *job,
                                 const JobFinish *finish)
{
    if (!finish->milliseconds_since_start)
        return 0;
    int64_t end = job->record.run->start_time + (int64_t)(finish->milliseconds_since_start / 1000);
    int64_t age = cluster->now - end;
    /* Both dates are in whole seconds, so a report that is on time may seem a little late. */
    return age > 1 ? (uint32_t)MIN(age, outage_seconds(cluster, job)) : 0;
}

bool late_finish_is_awaited(const struct job *job)
{
    return job->session_group && job->session_group->held_endings;
}

bool late_finish_ending_hold(struct cluster *cluster, struct job *job, const char *node,
                             const Ending *ending)
{
    struct session_group *session_group = job->session_group;
    if (ending->kind != ENDING__KIND__TIME_LIMIT || job->record.kind != JOB__KIND__ATTENDED ||
        !job_is_active(job) || !session_group || session_group->has_released_endings ||
        !outage_seconds(cluster, job))
        return false;
    if (!session_group->held_endings) {
        session_group->held_endings = g_ptr_array_new_with_free_func(held_ending_free);
        session_timeout_set(cluster, session_group, LATE_FINISH_WAIT_SECONDS);
    }
    struct held_ending *held = g_new(struct held_ending, 1);
    *held = (struct held_ending){ g_strdup(node), message_copy(ending) };
    g_ptr_array_add(session_group->held_endings, held);
    return true;
}

void late_finish_endings_release(struct cluster *cluster, struct job *job)
{
    if (!late_finish_is_awaited(job))
        return;
    g_autoptr(GPtrArray) endings = g_steal_pointer(&job->session_group->held_endings);
    job->session_group->has_released_endings = true;
    for (guint i = 0; i < endings->len; i++) {
        const struct held_ending *held = endings->pdata[i];
        cluster->events->ending_released(cluster, held->node, held->ending);
    }
}
