#include "shepherd/agent_link.h"

#include <sys/socket.h>
#include <sys/sysinfo.h>

#include "base/fd.h"
#include "ipc/frame.h"

enum { RETRY_SECONDS = 1 };

struct held_ending {
    Ending *ending;
    int64_t ended_at;
};

static void agent_await(struct agent_link *agent_link);

static void warn_once(struct agent_link *agent_link, const GError *error)
{
    if (!agent_link->has_warned)
        g_warning("%s: %s", attempt_name(agent_link->id).text, error->message);
    agent_link->has_warned = true;
}

static Ending *ending_age_set(Ending *ending, int64_t ended_at)
{
    ending->seconds_ago = (uint32_t)((g_get_monotonic_time() - ended_at) / G_USEC_PER_SEC);
    struct sysinfo system;
    sysinfo(&system);
    ending->uptime_seconds = (uint64_t)system.uptime - ending->seconds_ago;
    return ending;
}

void agent_link_ending_send(int agent, Ending *ending)
{
    FromShepherd message = FROM_SHEPHERD__INIT;
    message.body_case = FROM_SHEPHERD__BODY_ENDING;
    message.ending = ending;
    frame_send(agent, &message, NULL);
}

void agent_link_adoption_answer(const struct agent_link *agent_link, Adoption *adoption)
{
    FromShepherd message = FROM_SHEPHERD__INIT;
    message.body_case = FROM_SHEPHERD__BODY_ADOPTION;
    message.adoption = adoption;
    frame_send(agent_link->agent, &message, NULL);
}

static StepEnding step_report(void *step, const struct held_ending *held)
{
    StepEnding report = STEP_ENDING__INIT;
    report.step = GPOINTER_TO_UINT(step);
    report.ending = ending_age_set(held->ending, held->ended_at);
    return report;
}

static void step_ending_send(void *step, void *held, void *context)
{
    const struct agent_link *agent_link = context;
    StepEnding report = step_report(step, held);
    FromShepherd message = FROM_SHEPHERD__INIT;
    message.body_case = FROM_SHEPHERD__BODY_STEP_ENDING;
    message.step_ending = &report;
    if (agent_link->agent >= 0)
        frame_send(agent_link->agent, &message, NULL);
}

static void pong_send(int agent)
{
    FromShepherd message = FROM_SHEPHERD__INIT;
    message.body_case = FROM_SHEPHERD__BODY_PONG;
    message.pong = &(Nothing)NOTHING__INIT;
    frame_send(agent, &message, NULL);
}

static void agent_listen(void *context)
{
    struct agent_link *agent_link = context;
    AUTO_MESSAGE ToShepherd *message =
        frame_receive(agent_link->agent, &to_shepherd__descriptor, NULL, NULL);
    if (!message) {
        agent_await(agent_link);
        return;
    }
    watch_input(&agent_link->watch, agent_link->agent, NEVER);
    if (message->body_case == TO_SHEPHERD__BODY_PING)
        pong_send(agent_link->agent);
    else
        agent_link->received(agent_link->context, message);
}

static void agent_adopt(struct agent_link *agent_link, int agent)
{
    agent_link->agent = agent;
    agent_link->watch.wake = agent_listen;
    watch_input(&agent_link->watch, agent, NEVER);
    /* If these fail, the next read does too. */
    if (agent_link->step_endings)
        g_hash_table_foreach(agent_link->step_endings, step_ending_send, agent_link);
    if (agent_link->ending)
        agent_link_ending_send(agent, ending_age_set(agent_link->ending, agent_link->ended_at));
}

/* The socket's directory admits only the agent's own user. */
static void agent_accept(void *context)
{
    struct agent_link *agent_link = context;
    int agent =
        agent_link->listener < 0 ? -1 : accept4(agent_link->listener, NULL, NULL, SOCK_CLOEXEC);
    if (agent >= 0)
        agent_adopt(agent_link, agent);
    else
        agent_await(agent_link);
}

static void step_report_add(void *step, void *held, void *reports)
{
    StepEnding report = step_report(step, held);
    g_ptr_array_add(reports, message_copy(&report));
}

/* The steps' endings go with the job's, since nobody stays to repeat them. */
static bool ending_spool(const struct agent_link *agent_link, GError **error)
{
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(message_free);
    if (agent_link->step_endings)
        g_hash_table_foreach(agent_link->step_endings, step_report_add, steps);
    Ending ending = *ending_age_set(agent_link->ending, agent_link->ended_at);
    ending.steps = (StepEnding **)steps->pdata;
    ending.n_steps = steps->len;
    return spool_ending_write(agent_link->spool, &ending, error);
}

/* With no agent, an Ending goes to the spool. While the disk is full, it is held for an agent. */
static void agent_await(struct agent_link *agent_link)
{
    g_autoptr(GError) error = NULL;
    if (agent_link->ending && ending_spool(agent_link, &error)) {
        watch_cancel(&agent_link->watch);
        return;
    }
    fd_close(&agent_link->agent);
    if (agent_link->listener < 0)
        agent_link->listener =
            spool_socket_listen(agent_link->spool, agent_link->id, error ? NULL : &error);
    if (error)
        warn_once(agent_link, error);
    agent_link->watch.wake = agent_accept;
    watch_input(&agent_link->watch, agent_link->listener,
                error ? seconds_from_now(RETRY_SECONDS) : NEVER);
}

void agent_link_open(struct agent_link *agent_link, int agent)
{
    agent_link->watch.context = agent_link;
    agent_link->listener = -1;
    agent_adopt(agent_link, agent);
}

void agent_link_ending_deliver(struct agent_link *agent_link, Ending *ending)
{
    agent_link->ending = ending;
    agent_link->ended_at = g_get_monotonic_time();
    if (agent_link->agent >= 0)
        agent_link_ending_send(agent_link->agent, ending_age_set(ending, agent_link->ended_at));
    else
        agent_await(agent_link);
}

static void held_ending_free(void *value)
{
    struct held_ending *held = value;
    message_free(held->ending);
    g_free(held);
}

void agent_link_step_ending_deliver(struct agent_link *agent_link, uint32_t step,
                                    const Ending *ending)
{
    if (!agent_link->step_endings)
        agent_link->step_endings = g_hash_table_new_full(NULL, NULL, NULL, held_ending_free);
    struct held_ending *held =
        g_hash_table_lookup(agent_link->step_endings, GUINT_TO_POINTER(step));
    if (!held) {
        held = g_new(struct held_ending, 1);
        *held = (struct held_ending){ message_copy(ending), g_get_monotonic_time() };
        g_hash_table_insert(agent_link->step_endings, GUINT_TO_POINTER(step), held);
    }
    step_ending_send(GUINT_TO_POINTER(step), held, agent_link);
}

void agent_link_step_ending_forget(struct agent_link *agent_link, uint32_t step)
{
    if (agent_link->step_endings)
        g_hash_table_remove(agent_link->step_endings, GUINT_TO_POINTER(step));
}

void agent_link_status_deliver(struct agent_link *agent_link, uint32_t step, const char *text)
{
    Ending update = ENDING__INIT;
    update.id = (AttemptId *)agent_link->id;
    update.cause = (char *)text;
    agent_link_step_ending_forget(agent_link, step);
    agent_link_step_ending_deliver(agent_link, step, &update);
}
