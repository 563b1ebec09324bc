#include "controller/effects.h"

#include "base/input_limits.h"
#include "controller/agents/agents.h"
#include "controller/environment_purge.h"
#include "controller/rpc/feed.h"
#include "controller/rpc/requests.h"
#include "controller/rpc/transactions.h"
#include "controller/rpc/waits.h"
#include "controller/site/hooks.h"
#include "controller/site/job_log.h"
#include "controller/site/jobcomp.h"
#include "controller/site/mail.h"
#include "controller/state/clock.h"
#include "controller/state/configuration.h"
#include "controller/state/outages.h"
#include "controller/state/rounds.h"

static void job_save(void *controller, const struct job_record *record)
{
    batch_job_put(rounds_batch(controller), record);
    completion_post(controller, record);
    job_log_add(((struct controller *)controller)->job_log, record);
    feed_job_add(controller, record->job);
}

static void step_save(void *controller, const Step *step)
{
    batch_step_put(rounds_batch(controller), step, uptime_now(controller));
}

static void node_save(void *controller, const NodeRecord *record)
{
    batch_node_put(rounds_batch(controller), record);
    outage_record(controller, record);
    feed_node_add(controller, record);
}

static void usage_save(void *controller, const UsageRecord *record, bool exists)
{
    batch_usage_put(rounds_batch(controller), record, exists);
}

static void entity_save(void *controller, const Entity *entity)
{
    batch_entity_put(rounds_batch(controller), entity);
}

static void timeline_add(void *controller, const TimelineEntry *entry)
{
    batch_timeline_put(rounds_batch(controller), entry);
}

static void order_send(void *context, const char *node, const Order *order, uint64_t payload_id)
{
    const struct controller *controller = context;
    agents_order(controller->agents, node, order, payload_id);
}

static void job_progress(void *context, uint64_t job_id)
{
    const struct controller *controller = context;
    waits_job_wake(controller->waits, job_id);
}

static void mail_send(void *controller, const struct job_record *record, struct mail_news news)
{
    mail_post(controller, record, news);
}

static void submission_leave(void *controller, uint64_t id)
{
    environments_job_left(id);
}

int64_t effects_carry_out(struct controller *controller, int64_t wait_us)
{
    struct cluster *cluster = rounds_core(controller);
    /* A session that ends on its update leaves its step a deadline, no sooner than this. */
    for (struct call *call; (call = cluster_session_changed_next(cluster));) {
        session_notify(call);
        wait_us = (int64_t)MIN((uint64_t)wait_us, SESSION_TIMEOUT_SECONDS * G_USEC_PER_SEC);
    }
    hooks_reconcile(controller, cluster);
    agents_silent_commands_ask(controller->agents, cluster);
    const struct effect_sink sink = { job_save,     step_save,        node_save,
                                      timeline_add, order_send,       job_progress,
                                      mail_send,    submission_leave, controller };
    cluster_effects_take(cluster, &sink);
    configuration_save(controller);
    transactions_save(controller);
    registry_changes_take(cluster_registry(cluster), entity_save, controller);
    AUTO_MESSAGE Reservations *reservations = cluster_reservations_take(cluster);
    if (reservations) {
        batch_reservations_put(rounds_batch(controller), reservations);
        maintenance_note(controller);
    }
    ledger_changes_take(cluster_ledger(cluster), usage_save, controller);
    return wait_us;
}
