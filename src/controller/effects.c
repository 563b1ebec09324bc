#include "controller/effects.h"

#include "base/input_limits.h"
#include "controller/agents/agents.h"
#include "controller/environment_purge.h"
#include "controller/rpc/feed.h"
#include "controller/rpc/requests.h"
#include "controller/rpc/waits.h"
#include "controller/site/hooks.h"
#include "controller/site/job_log.h"
#include "controller/site/jobcomp.h"
#include "controller/site/mail.h"
#include "controller/state/clock.h"
#include "controller/state/configuration.h"
#include "controller/state/outages.h"
#include "controller/state/rounds.h"
#include "store/transactions.h"

static void session_changed(void *controller, void *call)
{
    session_notify(call);
    /* A session that ends with its news leaves its step a deadline, no sooner than this. */
    rounds_wake_within(controller, SESSION_TIMEOUT_SECONDS * G_TIME_SPAN_SECOND);
}

static void hook_changed(void *controller, uint64_t job_id)
{
    job_hook_reconcile(controller, rounds_core(controller), job_id);
}

static void command_probe(void *context, const char *relay, const SilentCommand *command)
{
    struct controller *controller = context;
    agents_command_probe(controller->agents, rounds_core(controller), relay, command);
}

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

static void transaction_save(void *controller, const Transaction *transaction)
{
    batch_transaction_put(rounds_batch(controller), transaction);
}

static void reservations_save(void *controller, const Reservations *all)
{
    batch_reservations_put(rounds_batch(controller), all);
    maintenance_note(controller);
}

static void last_job_id_save(void *controller, uint64_t id)
{
    rounds_last_job_id_save(controller, id);
}

static void clock_save(void *controller, const ClockRecord *record)
{
    clock_record_save(rounds_batch(controller), record);
}

static bool has_changes(void *controller)
{
    return !batch_is_empty(rounds_batch(controller));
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

void effects_carry_out(struct controller *controller)
{
    const struct effect_sink sink = {
        .context = controller,
        .session_changed = session_changed,
        .hook_changed = hook_changed,
        .command_probe = command_probe,
        .job_save = job_save,
        .step_save = step_save,
        .node_save = node_save,
        .timeline_add = timeline_add,
        .transaction_save = transaction_save,
        .entity_save = entity_save,
        .usage_save = usage_save,
        .reservations_save = reservations_save,
        .last_job_id_save = last_job_id_save,
        .clock_save = clock_save,
        .has_changes = has_changes,
        .order_send = order_send,
        .job_progress = job_progress,
        .mail_send = mail_send,
        .submission_leave = submission_leave,
    };
    configuration_save(controller);
    cluster_effects_take(rounds_core(controller), &sink);
    isolation_log(cluster_is_isolated(rounds_core(controller)));
}
