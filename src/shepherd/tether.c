#include "shepherd/tether.h"

#include <sys/socket.h>
#include <sys/sysinfo.h>

#include "link/frame.h"
#include "model/fd.h"

enum { RETRY_SECONDS = 1 };

struct held_ending {
    Ending *ending;
    int64_t ended_at;
};

static void agent_await(struct tether *tether);

static void complain(struct tether *tether, const GError *error)
{
    if (!tether->complained)
        g_warning("%s: %s", attempt_name(tether->id).text, error->message);
    tether->complained = true;
}

static Ending *ending_aged(Ending *ending, int64_t ended_at)
{
    ending->seconds_ago = (uint32_t)((g_get_monotonic_time() - ended_at) / G_USEC_PER_SEC);
    struct sysinfo system;
    sysinfo(&system);
    ending->uptime_seconds = (uint64_t)system.uptime - ending->seconds_ago;
    return ending;
}

void tether_ending_send(int agent, Ending *ending)
{
    FromShepherd message = FROM_SHEPHERD__INIT;
    message.body_case = FROM_SHEPHERD__BODY_ENDING;
    message.ending = ending;
    frame_send(agent, &message, NULL);
}

void tether_adoption_answer(const struct tether *tether, Adoption *adoption)
{
    FromShepherd message = FROM_SHEPHERD__INIT;
    message.body_case = FROM_SHEPHERD__BODY_ADOPTION;
    message.adoption = adoption;
    frame_send(tether->agent, &message, NULL);
}

static StepEnding step_report(void *step, const struct held_ending *held)
{
    StepEnding report = STEP_ENDING__INIT;
    report.step = GPOINTER_TO_UINT(step);
    report.ending = ending_aged(held->ending, held->ended_at);
    return report;
}

static void step_ending_send(void *step, void *held, void *context)
{
    const struct tether *tether = context;
    StepEnding report = step_report(step, held);
    FromShepherd message = FROM_SHEPHERD__INIT;
    message.body_case = FROM_SHEPHERD__BODY_STEP_ENDING;
    message.step_ending = &report;
    if (tether->agent >= 0)
        frame_send(tether->agent, &message, NULL);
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
    struct tether *tether = context;
    AUTO_MESSAGE ToShepherd *message =
        frame_receive(tether->agent, &to_shepherd__descriptor, NULL, NULL);
    if (!message) {
        agent_await(tether);
        return;
    }
    watch_input(&tether->watch, tether->agent, NEVER);
    if (message->body_case == TO_SHEPHERD__BODY_PING)
        pong_send(tether->agent);
    else
        tether->told(tether->context, message);
}

static void agent_adopt(struct tether *tether, int agent)
{
    tether->agent = agent;
    tether->watch.wake = agent_listen;
    watch_input(&tether->watch, agent, NEVER);
    /* If these fail, the next read does too. */
    if (tether->step_endings)
        g_hash_table_foreach(tether->step_endings, step_ending_send, tether);
    if (tether->ending)
        tether_ending_send(agent, ending_aged(tether->ending, tether->ended_at));
}

/* The socket's folder admits only the agent's own user. */
static void agent_accept(void *context)
{
    struct tether *tether = context;
    int agent = tether->listener < 0 ? -1 : accept4(tether->listener, NULL, NULL, SOCK_CLOEXEC);
    if (agent >= 0)
        agent_adopt(tether, agent);
    else
        agent_await(tether);
}

static void step_report_add(void *step, void *held, void *reports)
{
    StepEnding report = step_report(step, held);
    g_ptr_array_add(reports, message_copy(&report));
}

/* The steps' endings go with the job's, since nobody stays to repeat them. */
static bool ending_spool(const struct tether *tether, GError **error)
{
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(message_free);
    if (tether->step_endings)
        g_hash_table_foreach(tether->step_endings, step_report_add, steps);
    Ending ending = *ending_aged(tether->ending, tether->ended_at);
    ending.steps = (StepEnding **)steps->pdata;
    ending.n_steps = steps->len;
    return spool_ending_write(tether->spool, &ending, error);
}

/* With no agent, an Ending goes to the spool. While the disk is full, it is held for an agent. */
static void agent_await(struct tether *tether)
{
    g_autoptr(GError) error = NULL;
    if (tether->ending && ending_spool(tether, &error)) {
        watch_cancel(&tether->watch);
        return;
    }
    fd_close(&tether->agent);
    if (tether->listener < 0)
        tether->listener = spool_socket_listen(tether->spool, tether->id, error ? NULL : &error);
    if (error)
        complain(tether, error);
    tether->watch.wake = agent_accept;
    watch_input(&tether->watch, tether->listener, error ? seconds_from_now(RETRY_SECONDS) : NEVER);
}

void tether_open(struct tether *tether, int agent)
{
    tether->watch.context = tether;
    tether->listener = -1;
    agent_adopt(tether, agent);
}

void tether_ending_deliver(struct tether *tether, Ending *ending)
{
    tether->ending = ending;
    tether->ended_at = g_get_monotonic_time();
    if (tether->agent >= 0)
        tether_ending_send(tether->agent, ending_aged(ending, tether->ended_at));
    else
        agent_await(tether);
}

static void held_ending_free(void *value)
{
    struct held_ending *held = value;
    message_free(held->ending);
    g_free(held);
}

void tether_step_ending_deliver(struct tether *tether, uint32_t step, const Ending *ending)
{
    if (!tether->step_endings)
        tether->step_endings = g_hash_table_new_full(NULL, NULL, NULL, held_ending_free);
    struct held_ending *held = g_hash_table_lookup(tether->step_endings, GUINT_TO_POINTER(step));
    if (!held) {
        held = g_new(struct held_ending, 1);
        *held = (struct held_ending){ message_copy(ending), g_get_monotonic_time() };
        g_hash_table_insert(tether->step_endings, GUINT_TO_POINTER(step), held);
    }
    step_ending_send(GUINT_TO_POINTER(step), held, tether);
}

void tether_step_ending_forget(struct tether *tether, uint32_t step)
{
    if (tether->step_endings)
        g_hash_table_remove(tether->step_endings, GUINT_TO_POINTER(step));
}

void tether_news_deliver(struct tether *tether, uint32_t step, const char *text)
{
    Ending news = ENDING__INIT;
    news.id = (AttemptId *)tether->id;
    news.cause = (char *)text;
    tether_step_ending_forget(tether, step);
    tether_step_ending_deliver(tether, step, &news);
}
