#include "shepherd/stall.h"

#include "base/input_limits.h"
#include "model/job.h"

static struct {
    const struct allocation *allocation;
    struct agent_link *agent_link;
    bool suspended;
    GQueue noticed; /* The controller is told of the first. */
} stalls;

void stalls_prepare(const struct allocation *allocation, struct agent_link *agent_link)
{
    stalls.allocation = allocation;
    stalls.agent_link = agent_link;
}

void stalls_suspension_set(bool suspended)
{
    stalls.suspended = suspended;
}

static void stall_report(void)
{
    const struct stall *first = g_queue_peek_head(&stalls.noticed);
    agent_link_status_deliver(stalls.agent_link, STEP_STALL, first ? first->text : "");
}

void stall_end(struct stall *stall)
{
    watch_cancel(&stall->watch);
    g_clear_pointer(&stall->text, g_free);
    bool was_reported = g_queue_peek_head(&stalls.noticed) == stall;
    g_queue_remove(&stalls.noticed, stall);
    if (was_reported)
        stall_report();
}

static uint32_t deadline_seconds(void)
{
    return stalls.allocation->assignment->settings->launch_seconds ?: DEFAULT_LAUNCH_SECONDS;
}

static GString *subject_of(const struct stall *stall)
{
    if (stall->step == STEP_BATCH)
        return g_string_new("its script");
    GString *subject = g_string_new("step ");
    step_id_format(subject, stall->step);
    return subject;
}

static void stall_notice(struct stall *stall, const char *action, bool has_own_deadline)
{
    g_autoptr(GString) text = subject_of(stall);
    g_string_append_printf(text, " has not begun: it is still waiting to %s", action);
    if (!has_own_deadline)
        g_string_append_printf(text, ", for at most %u s (LaunchTimeout)", deadline_seconds());
    if (g_strcmp0(stall->text, text->str) == 0)
        return;
    if (!stall->text)
        g_queue_push_tail(&stalls.noticed, stall);
    g_free(stall->text);
    stall->text = g_strdup(text->str);
    if (g_queue_peek_head(&stalls.noticed) == stall)
        stall_report();
    if (stall->handler->noticed)
        stall->handler->noticed(stall->context, stall->text);
}

static void stall_expire(struct stall *stall, const char *action)
{
    g_autoptr(GString) cause = subject_of(stall);
    g_string_append_printf(cause, " never began: it could not %s within %u s (LaunchTimeout)",
                           action, deadline_seconds());
    stall_end(stall);
    stall->handler->expired(stall->context, cause->str);
}

static void stall_check(void *context)
{
    struct stall *stall = context;
    watch_until(&stall->watch, seconds_from_now(1));
    bool has_own_deadline = false;
    g_autofree char *action = stall->handler->describe(stall->context, &has_own_deadline);
    if (!action) {
        stall_end(stall);
        return;
    }
    if (stalls.suspended)
        return;
    stall->seconds++;
    if (has_own_deadline)
        stall->seconds = MIN(stall->seconds, STALL_SECONDS);
    if (!has_own_deadline && stall->seconds >= deadline_seconds())
        stall_expire(stall, action);
    else if (stall->seconds >= STALL_SECONDS)
        stall_notice(stall, action, has_own_deadline);
}

void stall_watch(struct stall *stall)
{
    stall_end(stall);
    stall->seconds = 0;
    stall->watch = (struct watch){ stall_check, stall };
    watch_until(&stall->watch, seconds_from_now(1));
}
