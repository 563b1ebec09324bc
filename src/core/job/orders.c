/* The orders for agents. Each is made from the job's record alone, so it can be made again. */
#include "core/job/job.h"
#include "model/outline.h"

static const Nothing nothing = NOTHING__INIT;

/* A copy of a message on the stack that lasts until the order is sent. */
static void *message_keep(struct cluster *cluster, const void *message)
{
    size_t size = ((const ProtobufCMessage *)message)->descriptor->sizeof_message;
    return memcpy(arena_alloc(effects_arena(cluster), size), message, size);
}

static ProtobufCBinaryData bytes_keep(struct cluster *cluster, GBytes *bytes)
{
    ProtobufCBinaryData kept = binary_borrow(bytes);
    if (kept.len)
        kept.data = memcpy(arena_alloc(effects_arena(cluster), kept.len), kept.data, kept.len);
    return kept;
}

static Order order_of(Order__BodyCase body)
{
    Order order = ORDER__INIT;
    order.body_case = body;
    return order;
}

static void order_send(struct cluster *cluster, const struct node *node, uint64_t job_id,
                       uint32_t attempt, Order order, uint64_t payload_id)
{
    bool launches =
        order.body_case == ORDER__BODY_LAUNCH || order.body_case == ORDER__BODY_STEP_LAUNCH;
    if (!node || !node->connected || (launches && node_awaits_detection(cluster, node)))
        return;
    AttemptId id = ATTEMPT_ID__INIT;
    id.job_id = job_id;
    id.attempt = attempt;
    order.id = message_keep(cluster, &id);
    order.incarnation = node->agent->incarnation;
    effect_order(cluster, node, message_keep(cluster, &order), payload_id);
}

struct span {
    size_t first, end;
};

static struct span span_of(size_t count, size_t alloc_index)
{
    if (alloc_index == EVERY_ALLOC)
        return (struct span){ 0, count };
    return (struct span){ alloc_index, alloc_index + 1 };
}

static void order_spread(struct cluster *cluster, const struct job *job, size_t alloc_index,
                         Order order)
{
    struct span span = span_of(job->record.run->n_allocs, alloc_index);
    for (size_t i = span.first; i < span.end; i++)
        order_send(cluster, job->nodes[i], job->record.id, job->record.attempt, order, 0);
}

static Countdown *countdown_of(struct cluster *cluster, const struct job *job, int64_t left)
{
    uint32_t grace = job_grace_minutes(cluster, job);
    Countdown countdown = COUNTDOWN__INIT;
    countdown.limit_minutes = job_terms(job)->time_limit;
    countdown.unlimited =
        job_terms(job)->time_limit == MINUTES_UNLIMITED || grace == MINUTES_UNLIMITED;
    countdown.seconds_left = (uint32_t)CLAMP(left, 0, INT32_MAX);
    countdown.grace_seconds = (uint32_t)CLAMP(60 * (int64_t)grace + MIN(left, 0), 0, INT32_MAX);
    return message_keep(cluster, &countdown);
}

/* Takes the allocations out of the copy of a record, if it has several. */
static Outline *allocs_outline(struct cluster *cluster, NodeAlloc **allocs, size_t *count)
{
    if (*count == 1)
        return NULL;
    Outline *outline = outline_of(allocs, *count, effects_arena(cluster));
    *count = 0;
    return outline;
}

static NodeAlloc *own_alloc(struct cluster *cluster, NodeAlloc **allocs, size_t count, size_t index)
{
    if (count == 1)
        return NULL;
    ProtobufCBinaryData packed = message_pack_in(allocs[index], effects_arena(cluster));
    return message_unpack(&node_alloc__descriptor, packed.data, packed.len, effects_arena(cluster));
}

void order_launch(struct cluster *cluster, struct job *job, size_t alloc_index)
{
    if (job->record.run->owes_prolog)
        return;
    struct job_copy copy;
    Job record = *job_view(job, &copy);
    Run run = *record.run;
    record.run = &run;
    Launch launch = LAUNCH__INIT;
    User user = USER__INIT; /* The driver looks it up. */
    user.uid = record.uid;
    user.name = record.user;
    launch.user = message_keep(cluster, &user);
    launch.outline = allocs_outline(cluster, run.allocs, &run.n_allocs);
    launch.job = message_pack_in(&record, effects_arena(cluster));
    launch.shape = message_pack_in(job_shape_as_run(cluster, job), effects_arena(cluster));
    g_autoptr(GBytes) details = job_details_pack(job);
    launch.details = bytes_keep(cluster, details);
    /* The whole limit, even if the launch is late: the wall clock may have jumped meanwhile. */
    launch.countdown = countdown_of(cluster, job, 60 * (int64_t)job_terms(job)->time_limit);

    Order order = order_of(ORDER__BODY_LAUNCH);
    struct span span = span_of(job->record.run->n_allocs, alloc_index);
    if (span.first == 0 && job_awaits_prologs(job))
        span.first = 1;
    for (size_t i = span.first; i < span.end; i++) {
        launch.node_index = (uint32_t)i;
        launch.alloc = own_alloc(cluster, run.allocs, job->record.run->n_allocs, i);
        order.launch = message_keep(cluster, &launch);
        order_send(cluster, job->nodes[i], job->record.id, job->record.attempt, order,
                   i == 0 && job->record.run->batch ? job_submission_id(&job->record) : 0);
    }
}

static Order termination(struct cluster *cluster, Terminate__Why why)
{
    Terminate terminate = TERMINATE__INIT;
    terminate.why = why;
    Order order = order_of(ORDER__BODY_TERMINATE);
    order.terminate = message_keep(cluster, &terminate);
    return order;
}

static Terminate__Why why_terminated(const Job *job)
{
    if (*job->run->failed_node)
        return TERMINATE__WHY__NODE_FAILURE;
    switch (job->state) {
    case JOB__STATE__PENDING:
        return job->run->preemption_requeues ? TERMINATE__WHY__PREEMPTED : TERMINATE__WHY__REQUEUED;
    case JOB__STATE__PREEMPTED:
        return TERMINATE__WHY__PREEMPTED;
    case JOB__STATE__CANCELLED:
        return TERMINATE__WHY__CANCELLED;
    case JOB__STATE__TIMEOUT:
        return TERMINATE__WHY__TIME_LIMIT;
    default:
        return TERMINATE__WHY__JOB_OVER;
    }
}

void order_terminate(struct cluster *cluster, const struct job *job, size_t alloc_index)
{
    order_spread(cluster, job, alloc_index, termination(cluster, why_terminated(&job->record)));
}

void order_countdown(struct cluster *cluster, const struct job *job, size_t alloc_index)
{
    Order order = order_of(ORDER__BODY_COUNTDOWN);
    order.countdown = countdown_of(cluster, job, job_seconds_left(cluster, job));
    order_spread(cluster, job, alloc_index, order);
}

void order_suspension(struct cluster *cluster, const struct job *job, size_t alloc_index)
{
    bool suspended = job->record.state == JOB__STATE__SUSPENDED;
    Order order = order_of(suspended ? ORDER__BODY_SUSPEND : ORDER__BODY_RESUME);
    *(suspended ? &order.suspend : &order.resume) = message_keep(cluster, &nothing);
    order_spread(cluster, job, alloc_index, order);
}

static Order signalling(struct cluster *cluster, uint32_t number, JobAction__Scope scope)
{
    Signal signal = SIGNAL__INIT;
    signal.number = number;
    signal.scope = scope;
    Order order = order_of(ORDER__BODY_SIGNAL);
    order.signal = message_keep(cluster, &signal);
    return order;
}

void order_signal(struct cluster *cluster, const struct job *job, uint32_t number,
                  JobAction__Scope scope)
{
    order_spread(cluster, job, scope == JOB_ACTION__SCOPE__BATCH ? 0 : EVERY_ALLOC,
                 signalling(cluster, number, scope));
}

void order_notice(struct cluster *cluster, const struct job *job, const char *text)
{
    Order order = order_of(ORDER__BODY_NOTICE);
    order.notice = arena_strdup(effects_arena(cluster), text);
    order_spread(cluster, job, 0, order);
}

void order_stale_terminate(struct cluster *cluster, const struct node *node, const AttemptId *id)
{
    order_send(cluster, node, id->job_id, id->attempt,
               termination(cluster, TERMINATE__WHY__JOB_OVER), 0);
}

static Order forgetting(struct cluster *cluster)
{
    Order order = order_of(ORDER__BODY_FORGET);
    order.forget = message_keep(cluster, &nothing);
    return order;
}

void order_forget(struct cluster *cluster, const struct node *node, const AttemptId *id)
{
    order_send(cluster, node, id->job_id, id->attempt, forgetting(cluster), 0);
}

void order_reboot(struct cluster *cluster, const struct node *node)
{
    Order order = order_of(ORDER__BODY_REBOOT);
    order.reboot = message_keep(cluster, &nothing);
    order_send(cluster, node, 0, 0, order, 0);
}

void order_health_check(struct cluster *cluster, const struct node *node)
{
    Order order = order_of(ORDER__BODY_HEALTH_CHECK);
    order.health_check = message_keep(cluster, &nothing);
    order_send(cluster, node, 0, 0, order, 0);
}

static Order for_step(Order order, uint32_t step)
{
    order.has_step = true;
    order.step = step;
    return order;
}

static void step_order_spread(struct cluster *cluster, const struct step *step, size_t alloc_index,
                              Order order)
{
    const Step *record = step->record;
    struct span span = span_of(record->n_allocs, alloc_index);
    for (size_t i = span.first; i < span.end; i++)
        if (!record->allocs[i]->released)
            order_spread(cluster, step->session_group.job, step_place(step, i),
                         for_step(order, record->id));
}

static Payload *payload_keep(struct cluster *cluster, const Payload *payload)
{
    Payload kept = PAYLOAD__INIT;
    kept.script = binary_copy_in(payload->script, effects_arena(cluster));
    kept.environment = binary_copy_in(payload->environment, effects_arena(cluster));
    kept.invocation = binary_copy_in(payload->invocation, effects_arena(cluster));
    return message_keep(cluster, &kept);
}

void order_step_launch(struct cluster *cluster, const struct step *step, size_t alloc_index)
{
    StepLaunch launch = STEP_LAUNCH__INIT;
    Step record = *step->record;
    launch.outline = allocs_outline(cluster, record.allocs, &record.n_allocs);
    launch.step = message_pack_in(&record, effects_arena(cluster));
    launch.payload = step->payload ? payload_keep(cluster, step->payload) : NULL;

    Order order = order_of(ORDER__BODY_STEP_LAUNCH);
    struct span span = span_of(step->record->n_allocs, alloc_index);
    for (size_t i = span.first; i < span.end; i++) {
        launch.node_index = (uint32_t)i;
        launch.alloc = own_alloc(cluster, record.allocs, step->record->n_allocs, i);
        order.step_launch = message_keep(cluster, &launch);
        step_order_spread(cluster, step, i, order);
    }
}

void order_step_terminate(struct cluster *cluster, const struct step *step, size_t alloc_index)
{
    bool node_failed = step->record->outcome == JOB__STATE__NODE_FAIL;
    step_order_spread(cluster, step, alloc_index,
                      termination(cluster, node_failed ? TERMINATE__WHY__NODE_FAILURE
                                                       : TERMINATE__WHY__CANCELLED));
}

/* It counts from the step's start, since only the node knows how long the step was suspended. */
void order_step_countdown(struct cluster *cluster, const struct step *step, size_t alloc_index)
{
    Countdown countdown = COUNTDOWN__INIT;
    countdown.unlimited = step->record->time_limit == 0;
    countdown.seconds_left = (uint32_t)MIN(60 * (int64_t)step->record->time_limit, INT32_MAX);
    Order order = order_of(ORDER__BODY_COUNTDOWN);
    order.countdown = message_keep(cluster, &countdown);
    step_order_spread(cluster, step, alloc_index, order);
}

void order_step_signal(struct cluster *cluster, const struct step *step, uint32_t number)
{
    step_order_spread(cluster, step, EVERY_ALLOC,
                      signalling(cluster, number, JOB_ACTION__SCOPE__STEPS));
}

void order_step_forget(struct cluster *cluster, const struct node *node, const AttemptId *id,
                       uint32_t step)
{
    order_send(cluster, node, id->job_id, id->attempt, for_step(forgetting(cluster), step), 0);
}
