#include "agent/attempt.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>

#include "agent/hooks.h"
#include "base/fault.h"
#include "base/fd.h"
#include "base/input_limits.h"
#include "daemon/channel.h"
#include "node/cpufreq.h"
#include "node/kill_report.h"
#include "node/user.h"
#include "proto/message.h"
#include "proto/shepherd.pb-c.h"

enum {
    USER_LOOKUP_SECONDS = 60,
    OWN_LOOKUP_US = 2 * G_USEC_PER_SEC, /* For a user whom the launch describes too. */
    MIN_HANG_SECONDS = 5,
    PINGS_PER_HANG = 2, /* So that one clock jump kills no shepherd. */
    FIRST_PAUSE_US = 1000,
    LONGEST_PAUSE_US = 512000,
};

/*
 * Until it has an Ending, an attempt has a user_wait, or a shepherd, or `orphans`: the cgroup that
 * a dead shepherd left. With none of these it is reconnecting: its job directory is locked, but no
 * shepherd listens yet. An Ending that names unkillable processes keeps `orphans` too, until they
 * exit.
 */
struct attempt {
    AttemptId id;
    struct runtime *runtime;
    struct user_wait *user_wait;
    Launch *launch; /* Kept during the user_wait. */
    gid_t gid;
    struct channel *shepherd;
    GSList *unsent; /* Each a ToShepherd, latest first. */
    struct event *ping;
    unsigned unanswered_pings;
    bool told_to_end;
    bool shepherd_hung;
    struct cgroup *orphans;
    int64_t orphans_deadline;
    struct event *wake;
    int pause_us;
    GHashTable *step_endings; /* By step, until each is forgotten. NULL before the first. */
    Ending *ending;
    int64_t ended_at;
};

#define TO_SHEPHERD_OF(body, member)                                                               \
    (&(ToShepherd){ PROTOBUF_C_MESSAGE_INIT(&to_shepherd__descriptor),                             \
                    .body_case = TO_SHEPHERD__BODY_##body, member })

static void shepherd_reconnect(evutil_socket_t unused, short what, void *context);
static void orphans_kill(evutil_socket_t unused, short what, void *context);
static void shepherd_ping(evutil_socket_t unused, short what, void *context);

static struct timeval timeval_from_us(int64_t microseconds)
{
    return (struct timeval){ microseconds / G_USEC_PER_SEC, microseconds % G_USEC_PER_SEC };
}

static void ping_schedule(struct attempt *attempt)
{
    int64_t seconds = MAX(unkillable_seconds(attempt->runtime->settings), MIN_HANG_SECONDS);
    struct timeval pause = timeval_from_us(seconds * G_USEC_PER_SEC / PINGS_PER_HANG);
    event_add(attempt->ping, &pause);
}

struct attempt *attempt_new(struct runtime *runtime, const AttemptId *id)
{
    struct attempt *attempt = g_new(struct attempt, 1);
    *attempt =
        (struct attempt){ .id = ATTEMPT_ID__INIT, .runtime = runtime, .pause_us = FIRST_PAUSE_US };
    attempt->id.job_id = id->job_id;
    attempt->id.attempt = id->attempt;
    attempt->ping = evtimer_new(runtime->loop, shepherd_ping, attempt);
    ping_schedule(attempt);
    return attempt;
}

static void attempt_warn(const struct attempt *attempt, const char *text)
{
    g_warning("%s: %s", attempt_name(&attempt->id).text, text);
}

/* Calls back when fd, unless it is -1, is readable, and at the latest after that long. */
static void wake_set(struct attempt *attempt, event_callback_fn callback, int fd, int64_t after_us)
{
    g_clear_pointer(&attempt->wake, event_free);
    attempt->wake = event_new(attempt->runtime->loop, fd, fd < 0 ? 0 : EV_READ, callback, attempt);
    struct timeval pause = timeval_from_us(after_us);
    event_add(attempt->wake, &pause);
}

static void retry_set(struct attempt *attempt, event_callback_fn callback, int fd)
{
    wake_set(attempt, callback, fd, attempt->pause_us);
    attempt->pause_us = MIN(2 * attempt->pause_us, LONGEST_PAUSE_US);
}

static void waits_end(struct attempt *attempt)
{
    g_clear_pointer(&attempt->wake, event_free);
    g_clear_pointer(&attempt->user_wait, user_wait_cancel);
    g_clear_pointer(&attempt->launch, message_free);
    g_clear_pointer(&attempt->orphans, cgroup_free);
    g_slist_free_full(g_steal_pointer(&attempt->unsent), message_free);
}

static void orphans_adopt(struct attempt *attempt)
{
    const struct attempt_name name = attempt_name(&attempt->id);
    g_warning("%s: cannot kill %s", name.text, attempt->ending->unkillable);
    unkillable_program_run(attempt->runtime->hooks, &attempt->id);
    g_autoptr(GError) error = NULL;
    attempt->orphans = cgroup_open(attempt->runtime->cgroups, name.text, &error);
    if (attempt->orphans)
        retry_set(attempt, orphans_kill, -1);
    else
        attempt_warn(attempt, error->message);
}

/* For an Ending of this boot, which may have waited here or in a socket since it was written. */
static void ending_age_refresh(Ending *ending)
{
    struct sysinfo system;
    sysinfo(&system);
    if (!ending->uptime_seconds)
        ending->uptime_seconds = (uint64_t)system.uptime - ending->seconds_ago;
    /* Two whole readings may be a second apart though no time has passed. */
    int64_t age = system.uptime - (int64_t)ending->uptime_seconds;
    if (age > (int64_t)ending->seconds_ago + 1)
        ending->seconds_ago = (uint32_t)age;
}

/* The controller must have these before it judges the job, whichever message it gets first. */
static void step_endings_enclose(const struct attempt *attempt, Ending *ending)
{
    if (ending->n_steps || !attempt->step_endings)
        return;
    g_autoptr(GList) reports = g_hash_table_get_values(attempt->step_endings);
    ending->steps = g_renew(StepEnding *, ending->steps, g_list_length(reports));
    for (const GList *link = reports; link; link = link->next)
        ending->steps[ending->n_steps++] = message_copy((StepEnding *)link->data);
}

/* Takes the Ending. */
static void ending_take(struct attempt *attempt, Ending *ending)
{
    waits_end(attempt);
    step_endings_enclose(attempt, ending);
    attempt->ending = ending;
    attempt->ended_at = g_get_monotonic_time() - (int64_t)ending->seconds_ago * G_USEC_PER_SEC;
    if (ending->kind == ENDING__KIND__NODE_FAULT || ending->kind == ENDING__KIND__SHEPHERD_LOST)
        attempt_warn(attempt, ending->cause);
    if (*ending->unkillable)
        orphans_adopt(attempt);
    attempt->runtime->attempt_ended(attempt->runtime->context, attempt);
}

static void ending_spool(struct attempt *attempt)
{
    g_autoptr(GError) error = NULL;
    if (!spool_ending_write(&attempt->runtime->spool, attempt_ending(attempt), &error))
        attempt_warn(attempt, error->message);
}

/* Ends an attempt that has no shepherd to report its end. */
static void attempt_end(struct attempt *attempt, Ending ending)
{
    /* If its job directory cannot be made, it never ran, and a later agent may launch it. */
    AUTO_FD int job_dir = spool_job_dir_create(&attempt->runtime->spool, &attempt->id, NULL);
    ending.id = &attempt->id;
    ending_age_refresh(&ending);
    ending_take(attempt, message_copy(&ending));
    ending_spool(attempt);
}

static void attempt_fail(struct attempt *attempt, const GError *error)
{
    Ending ending = ENDING__INIT;
    /*
     * A problem with one user must not drain the node. But an old controller, which sends no user,
     * cannot requeue one job away from this node either, and would fail all of that user's jobs.
     */
    bool can_requeue_elsewhere = attempt->launch && attempt->launch->user;
    ending.may_start_elsewhere =
        fault_code(error) == FAULT__CODE__ACCESS_DENIED ||
        (fault_code(error) == FAULT__CODE__INVALID_USER && can_requeue_elsewhere);
    ending.kind =
        ending.may_start_elsewhere ? ENDING__KIND__LAUNCH_FAILED : ENDING__KIND__NODE_FAULT;
    ending.cause = error->message;
    attempt_end(attempt, ending);
}

void attempt_cancel_early(struct attempt *attempt)
{
    Ending ending = ENDING__INIT;
    ending.kind = ENDING__KIND__ORDERED;
    attempt_end(attempt, ending);
}

static void shepherd_loss_report(struct attempt *attempt, Usage usage, char *unkillable)
{
    Ending ending = ENDING__INIT;
    ending.kind = ENDING__KIND__SHEPHERD_LOST;
    ending.wait_status = SIGKILL;
    ending.usage = &usage;
    ending.cause = attempt->shepherd_hung ? "its shepherd hung, so its processes were killed"
                                          : "its shepherd died, so its processes were killed";
    ending.unkillable = unkillable ?: "";
    attempt_end(attempt, ending);
}

static void orphans_await(struct attempt *attempt, int watch)
{
    bool overdue = !attempt->ending && g_get_monotonic_time() >= attempt->orphans_deadline;
    g_autofree char *survivors = overdue ? unkillable_describe(attempt->orphans) : NULL;
    if (survivors)
        shepherd_loss_report(attempt, cgroup_usage(attempt->orphans), survivors);
    else
        retry_set(attempt, orphans_kill, watch);
}

static void orphans_kill(evutil_socket_t unused, short what, void *context)
{
    struct attempt *attempt = context;
    int watch = cgroup_watch(attempt->orphans, NULL);
    cgroup_kill(attempt->orphans);
    if (!cgroup_is_empty(attempt->orphans)) {
        orphans_await(attempt, watch);
        return;
    }
    g_clear_pointer(&attempt->wake, event_free);
    Usage usage = cgroup_usage(attempt->orphans);
    g_autoptr(GError) error = NULL;
    if (!cgroup_remove(attempt->orphans, &error))
        attempt_warn(attempt, error->message);
    if (!attempt->ending) {
        shepherd_loss_report(attempt, usage, NULL);
        return;
    }
    waits_end(attempt);
    message_text_set(&attempt->ending->unkillable, NULL);
    attempt->runtime->attempt_ended(attempt->runtime->context, attempt);
}

static void shepherd_loss_handle(struct attempt *attempt)
{
    governors_recover(attempt->runtime->spool.fd, attempt_name(&attempt->id).text);
    Ending *spooled = spool_ending_read(&attempt->runtime->spool, &attempt->id);
    if (spooled) {
        ending_take(attempt, spooled);
        return;
    }
    g_autoptr(GError) error = NULL;
    attempt->orphans =
        cgroup_open(attempt->runtime->cgroups, attempt_name(&attempt->id).text, &error);
    if (attempt->orphans) {
        attempt->orphans_deadline =
            g_get_monotonic_time() +
            (int64_t)unkillable_seconds(attempt->runtime->settings) * G_USEC_PER_SEC;
        orphans_kill(-1, 0, attempt);
        return;
    }
    if (attempt->pause_us < LONGEST_PAUSE_US)
        attempt_warn(attempt, error->message);
    retry_set(attempt, shepherd_reconnect, -1);
}

static void step_ending_take(struct attempt *attempt, const StepEnding *report)
{
    if (report->ending)
        ending_age_refresh(report->ending);
    if (!attempt->step_endings)
        attempt->step_endings = g_hash_table_new_full(NULL, NULL, NULL, message_free);
    g_hash_table_insert(attempt->step_endings, GUINT_TO_POINTER(report->step),
                        message_copy(report));
    attempt->runtime->step_ended(attempt->runtime->context, report);
}

static void shepherd_received(void *context, const uint8_t *frame, size_t size)
{
    struct attempt *attempt = context;
    AUTO_MESSAGE FromShepherd *message =
        message_unpack(&from_shepherd__descriptor, frame, size, NULL);
    attempt->unanswered_pings = 0;
    if (message && message->body_case == FROM_SHEPHERD__BODY_ADOPTION)
        attempt->runtime->adoption_answered(attempt->runtime->context, message->adoption);
    if (!message || attempt->ending)
        return;
    if (message->body_case == FROM_SHEPHERD__BODY_STEP_ENDING)
        step_ending_take(attempt, message->step_ending);
    if (message->body_case != FROM_SHEPHERD__BODY_ENDING)
        return;
    Ending *ending = g_steal_pointer(&message->ending);
    /* A fork server that cannot fork answers without knowing for which attempt. */
    if (!ending->id)
        ending->id = message_copy(&attempt->id);
    ending_age_refresh(ending);
    ending_take(attempt, ending);
}

static void shepherd_closed(void *context, const GError *error)
{
    struct attempt *attempt = context;
    channel_free(g_steal_pointer(&attempt->shepherd));
    if (attempt->ending) {
        ending_spool(attempt);
        attempt->runtime->attempt_ended(attempt->runtime->context, attempt);
    } else {
        retry_set(attempt, shepherd_reconnect, -1);
    }
}

/* Takes the socket. */
static void shepherd_attach(struct attempt *attempt, int socket, const Assignment *assignment)
{
    static const struct channel_handler handler = { .received = shepherd_received,
                                                    .closed = shepherd_closed };
    attempt->shepherd = channel_new(attempt->runtime->loop, socket, &handler, attempt);
    if (assignment)
        channel_send(attempt->shepherd, assignment);
    attempt->unsent = g_slist_reverse(attempt->unsent);
    for (const GSList *link = attempt->unsent; link; link = link->next)
        channel_send(attempt->shepherd, link->data);
    waits_end(attempt);
}

static void shepherd_reconnect(evutil_socket_t unused, short what, void *context)
{
    struct attempt *attempt = context;
    if (attempt->shepherd_hung ||
        !spool_job_dir_is_locked(&attempt->runtime->spool, &attempt->id)) {
        shepherd_loss_handle(attempt);
        return;
    }
    int socket = spool_socket_connect(&attempt->runtime->spool, &attempt->id);
    if (socket >= 0)
        shepherd_attach(attempt, socket, NULL);
    else
        retry_set(attempt, shepherd_reconnect, -1);
}

void attempt_recover(struct attempt *attempt)
{
    shepherd_reconnect(-1, 0, attempt);
}

/*
 * NULL unless the controller sent the user, and the site lets nodes use the groups that it sends.
 */
static const User *sent_user(const struct attempt *attempt, const Launch *launch)
{
    bool is_usable =
        launch->user && *launch->user->name && !attempt->runtime->settings->ignores_sent_groups;
    return is_usable ? launch->user : NULL;
}

/* PAM's limits can come only from this node. */
static bool sent_user_suffices(const struct attempt *attempt)
{
    return sent_user(attempt, attempt->launch) && !attempt->runtime->settings->uses_pam;
}

/* `own` is the user as this node looked it up, or NULL to rely on the one in the Launch. */
static bool shepherd_start(struct attempt *attempt, const Launch *launch, const User *own,
                           GError **error)
{
    struct runtime *runtime = attempt->runtime;
    AUTO_FD int job_dir = spool_job_dir_create(&runtime->spool, &attempt->id, error);
    if (job_dir < 0)
        return false;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fault_set_errno(error, "cannot make a socket for a shepherd");
    AUTO_FD int ours = ends[0];
    struct fork_request request = { .agent = ends[1], .job_dir = fd_take(&job_dir) };
    if (!fork_server_ask(runtime->fork_server, request, error))
        return false;

    AUTO_MESSAGE User *user = user_merge(own, sent_user(attempt, launch), attempt->gid);
    Assignment assignment = ASSIGNMENT__INIT;
    assignment.id = &attempt->id;
    assignment.launch = (Launch *)launch;
    assignment.user = user;
    assignment.settings = runtime->settings;
    assignment.topology = runtime->topology;
    assignment.run_dir = (char *)runtime->run_dir;
    shepherd_attach(attempt, fd_take(&ours), &assignment);
    return true;
}

static void stall_report(struct attempt *attempt, const char *text)
{
    Ending status = ENDING__INIT;
    status.id = &attempt->id;
    status.cause = (char *)text;
    StepEnding report = STEP_ENDING__INIT;
    report.step = STEP_STALL;
    report.ending = &status;
    step_ending_take(attempt, &report);
}

static void user_arrived(void *context, const User *user, const GError *failure)
{
    struct attempt *attempt = context;
    attempt->user_wait = NULL;
    if (attempt->step_endings) /* Before there is a shepherd, that can only be a stall. */
        stall_report(attempt, "");
    g_autoptr(GError) error = NULL;
    if (failure && !sent_user_suffices(attempt))
        attempt_fail(attempt, failure);
    else if (!shepherd_start(attempt, attempt->launch, user, &error))
        attempt_fail(attempt, error);
}

static void user_lookup_timed_out(evutil_socket_t unused, short what, void *attempt)
{
    g_autoptr(GError) error = NULL;
    fault_set(&error, FAULT__CODE__TIMED_OUT,
              "the name service has not said who the job's user is after %d s",
              USER_LOOKUP_SECONDS);
    attempt_fail(attempt, error);
}

static void user_lookup_slow(evutil_socket_t unused, short what, void *context)
{
    struct attempt *attempt = context;
    if (sent_user_suffices(attempt)) {
        user_wait_cancel(attempt->user_wait);
        user_arrived(attempt, NULL, NULL);
        return;
    }
    g_autofree char *text = g_strdup_printf(
        "it has not begun: it is still waiting for the name service%s to say who its user is, for "
        "at most %d s",
        attempt->runtime->settings->uses_pam ? " or PAM" : "", USER_LOOKUP_SECONDS);
    stall_report(attempt, text);
    wake_set(attempt, user_lookup_timed_out, -1,
             (int64_t)(USER_LOOKUP_SECONDS - STALL_SECONDS) * G_USEC_PER_SEC);
}

static bool launch_begin(struct attempt *attempt, const Launch *launch, GError **error)
{
    AUTO_MESSAGE Job *job =
        message_unpack(&job__descriptor, launch->job.data, launch->job.len, NULL);
    if (!job)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the order to launch it is malformed");
    attempt->gid = job->gid;
    struct user_cache *users = attempt->runtime->users;
    bool uses_pam = attempt->runtime->settings->uses_pam;
    const User *user = user_cache_find(users, job->uid, job->gid, uses_pam);
    if (user)
        return shepherd_start(attempt, launch, user, error);

    attempt->user_wait =
        user_cache_await(users, job->uid, job->gid, uses_pam, user_arrived, attempt, error);
    if (!attempt->user_wait)
        return false;
    attempt->launch = message_copy(launch);
    int64_t timeout_us = sent_user_suffices(attempt)
                             ? OWN_LOOKUP_US - user_wait_lookup_us(attempt->user_wait)
                             : (int64_t)STALL_SECONDS * G_USEC_PER_SEC;
    wake_set(attempt, user_lookup_slow, -1, MAX(timeout_us, 0));
    return true;
}

void attempt_launch(struct attempt *attempt, const Launch *launch)
{
    g_autoptr(GError) error = NULL;
    if (!launch_begin(attempt, launch, &error))
        attempt_fail(attempt, error);
}

static void hung_shepherd_kill(struct attempt *attempt)
{
    pid_t shepherd = spool_job_dir_holder(&attempt->runtime->spool, &attempt->id);
    if (shepherd > 0)
        kill(shepherd, SIGKILL);
    else if (attempt->shepherd) /* It has not even been forked. */
        fork_server_kill(attempt->runtime->fork_server);
    attempt->shepherd_hung = true;
    channel_free(g_steal_pointer(&attempt->shepherd));
    shepherd_loss_handle(attempt);
}

/*
 * A shepherd enforces the time limit and other deadlines only while its loop runs, and the kernel
 * has no event for a hung loop, so it is pinged. One that is not connected may be healthy and
 * merely unreachable, as on a full spool, so it is not killed until its job has been told to end.
 */
static void shepherd_ping(evutil_socket_t unused, short what, void *context)
{
    struct attempt *attempt = context;
    if (attempt->ending || attempt->orphans || attempt->shepherd_hung)
        return;
    if ((attempt->shepherd || attempt->told_to_end) &&
        attempt->unanswered_pings++ == PINGS_PER_HANG) {
        hung_shepherd_kill(attempt);
        return;
    }
    if (attempt->shepherd)
        channel_send(attempt->shepherd, TO_SHEPHERD_OF(PING, .ping = &(Nothing)NOTHING__INIT));
    ping_schedule(attempt);
}

static void shepherd_send(struct attempt *attempt, const ToShepherd *message, bool ends_it)
{
    if (attempt->ending || attempt->orphans)
        return;
    attempt->told_to_end |= ends_it;
    if (attempt->user_wait && ends_it)
        attempt_cancel_early(attempt);
    else if (attempt->shepherd)
        channel_send(attempt->shepherd, message);
    else
        attempt->unsent = g_slist_prepend(attempt->unsent, message_copy(message));
}

void attempt_order(struct attempt *attempt, const Order *order)
{
    shepherd_send(attempt, TO_SHEPHERD_OF(ORDER, .order = (Order *)order),
                  order->body_case == ORDER__BODY_TERMINATE && !order->has_step);
}

static void step_deny(struct runtime *runtime, const Order *order)
{
    Ending ending = ENDING__INIT;
    ending.id = order->id;
    ending.kind = ENDING__KIND__ORDERED;
    ending.cause = "its job is no longer running on this node";
    StepEnding report = STEP_ENDING__INIT;
    report.step = order->step;
    report.ending = &ending;
    runtime->step_ended(runtime->context, &report);
}

void attempt_step_order(struct runtime *runtime, struct attempt *attempt, const Order *order)
{
    void *key = GUINT_TO_POINTER(order->step);
    GHashTable *endings = attempt ? attempt->step_endings : NULL;
    if (endings && order->body_case == ORDER__BODY_FORGET)
        g_hash_table_remove(endings, key);
    const StepEnding *known = endings ? g_hash_table_lookup(endings, key) : NULL;
    switch (step_decision(order, attempt_phase(attempt), known)) {
    case STEP_DECISION_NONE:
        break;
    case STEP_DECISION_FORWARD:
        g_assert(attempt); /* Only a live one has this decision. */
        attempt_order(attempt, order);
        break;
    case STEP_DECISION_REPEAT:
        runtime->step_ended(runtime->context, known);
        break;
    case STEP_DECISION_DENY:
        step_deny(runtime, order);
    }
}

static void step_ending_repeat(void *unused, void *value, void *context)
{
    const struct runtime *runtime = context;
    const StepEnding *report = value;
    if (report->ending)
        ending_age_refresh(report->ending);
    runtime->step_ended(runtime->context, report);
}

void attempt_step_endings_repeat(struct attempt *attempt)
{
    if (attempt->step_endings)
        g_hash_table_foreach(attempt->step_endings, step_ending_repeat, attempt->runtime);
}

void attempt_kill(struct attempt *attempt)
{
    shepherd_send(attempt, TO_SHEPHERD_OF(KILL, .kill = &(Nothing)NOTHING__INIT), true);
}

void attempt_connect_request(struct attempt *attempt, const ConnectRequest *request)
{
    shepherd_send(attempt, TO_SHEPHERD_OF(CONNECT, .connect = (ConnectRequest *)request), false);
}

bool attempt_adoption_offer(struct attempt *attempt, const Adoption *adoption)
{
    shepherd_send(attempt, TO_SHEPHERD_OF(ADOPTION, .adoption = (Adoption *)adoption), false);
    return !attempt->ending && !attempt->orphans;
}

enum attempt_phase attempt_phase(const struct attempt *attempt)
{
    if (!attempt)
        return ATTEMPT_UNKNOWN;
    return attempt->ending ? ATTEMPT_ENDED : attempt->orphans ? ATTEMPT_ORPHANED : ATTEMPT_LIVE;
}

AttemptId *attempt_id(struct attempt *attempt)
{
    return &attempt->id;
}

Ending *attempt_ending(struct attempt *attempt)
{
    if (attempt->ending)
        attempt->ending->seconds_ago =
            (uint32_t)((g_get_monotonic_time() - attempt->ended_at) / G_USEC_PER_SEC);
    return attempt->ending;
}

bool attempt_shepherd_release(struct attempt *attempt)
{
    if (attempt->ending && attempt->shepherd)
        shutdown(channel_socket(attempt->shepherd), SHUT_WR);
    return attempt->ending && !attempt->shepherd;
}

void attempt_forget(struct attempt *attempt)
{
    g_autoptr(GError) error = NULL;
    /* Remove the job directory first, so that the shepherd cannot spool the Ending on hang-up. */
    if (!spool_job_dir_remove(&attempt->runtime->spool, &attempt->id, &error))
        attempt_warn(attempt, error->message);
    waits_end(attempt);
    channel_free(attempt->shepherd);
    event_free(attempt->ping);
    g_clear_pointer(&attempt->step_endings, g_hash_table_unref);
    message_free(attempt->ending);
    g_free(attempt);
}
