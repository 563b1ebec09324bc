#include "controller/state/leadership.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/fault.h"
#include "controller/state/clock.h"
#include "controller/support/log_ratelimit.h"
#include "controller/support/workers.h"
#include "ipc/local.h"
#include "store/lease.h"

#define STARTUP_VARIABLE "DROVER_STARTUP" /* "PORT URL" */

enum {
    BEAT_US = 200000,
    POLL_US = 100000,
    STUCK_US = 120000000, /* If the loop hangs this long, the lease is not renewed. */
    RELEASE_US = 1000000,
    SLOW_POLL_US = 4000000,
    PROBE_MS = 400,
    ISOLATED_PROBES = 4, /* Hand over after this many in which only a standby has nodes. */
};

struct leadership {
    struct controller *controller;
    const struct startup *startup;
    char *program;
    char **argv;
    char **addresses;
    leadership_won *won;
    struct event *timer;
    struct event *probe_timer;
    int64_t last_probe_us;
    int64_t poll_began; /* 0 unless one is under way, and not yet complained of. */
    unsigned isolated_probes;
    bool is_stopping;

    /* Used by one thread at a time: the one that polls the lease, then the one that renews it. */
    struct workers *candidate;
    struct store *store;
    struct lease seen;
    int64_t seen_since;
    bool has_seen_leader;
    uint64_t epoch;

    uint64_t announced_epoch;
    _Atomic int64_t held_until;
    _Atomic int64_t loop_ran_us;
    _Atomic bool reaches_nodes;
    _Atomic bool has_successor; /* Only asked while this one leads and reaches no node. */
    GAsyncQueue *release_asked;
    GAsyncQueue *released;
};

G_GNUC_NORETURN static void step_down(const struct leadership *leadership, const char *cause)
{
    g_warning("this controller no longer leads: %s", cause);
    /* Not exit(): its handlers would tear down libraries that other threads are still using. */
    if (leadership->is_stopping)
        _exit(EXIT_FAILURE);
    const struct startup *startup = leadership->startup;
    char *inherited = g_strdup_printf("%u %s", startup->port, startup->store_location);
    execve(leadership->program, leadership->argv,
           g_environ_setenv(g_get_environ(), STARTUP_VARIABLE, inherited, true));
    g_warning("cannot run %s again: %s", leadership->program, g_strerror(errno));
    _exit(EXIT_FAILURE);
}

bool startup_inherit(struct startup *startup)
{
    const char *inherited = g_getenv(STARTUP_VARIABLE);
    if (!inherited || !strchr(inherited, ' '))
        return false;
    *startup = (struct startup){ g_strdup(strchr(inherited, ' ') + 1),
                                 (uint16_t)g_ascii_strtoull(inherited, NULL, 10), true };
    g_unsetenv(STARTUP_VARIABLE);
    return true;
}

void leadership_check(struct controller *controller)
{
    const struct leadership *leadership = controller->leadership;
    if (leadership && boot_now_us() >= leadership->held_until)
        step_down(leadership, "its lease was not renewed in time");
}

void leadership_abandon(struct controller *controller, const GError *cause)
{
    if (controller->leadership && fault_code(cause) == FAULT__CODE__STORE)
        step_down(controller->leadership, cause->message);
    g_warning("%s", cause->message);
    leadership_release(controller);
    exit(EXIT_FAILURE);
}

void leadership_hand_over(struct controller *controller, const char *cause)
{
    signal(SIGTERM, SIG_DFL); /* The loop will not turn again. */
    leadership_release(controller);
    /* So that this one does not win the lease back. Agents hear of the new leader meanwhile. */
    g_usleep(RELEASE_US);
    step_down(controller->leadership, cause);
}

/*
 * Hands over if this leader reaches no node and a standby does. If no controller reaches one, the
 * nodes are at fault, and the leader stays to report that. It counts probes and not seconds, since
 * a busy loop sends no probe and so gets no answer.
 */
static void nodes_probe(evutil_socket_t unused, short what, void *data)
{
    struct leadership *leadership = data;
    int64_t now = boot_now_us();
    unsigned within_ms = (unsigned)((now - leadership->last_probe_us) / 1000) + PROBE_MS;
    leadership->last_probe_us = now;
    if (leadership->poll_began && now - leadership->poll_began > SLOW_POLL_US) {
        g_warning(
            "this controller cannot take the lead, since PostgreSQL has not answered for %d s: "
            "it may be waiting for a synchronous replica or a frozen disk",
            SLOW_POLL_US / G_USEC_PER_SEC);
        leadership->poll_began = 0;
    }
    struct controller *controller = leadership->controller;
    leadership->reaches_nodes = controller->events->nodes_probe(controller, within_ms);
    if (leadership->reaches_nodes || !leadership->has_successor)
        leadership->isolated_probes = 0;
    else if (++leadership->isolated_probes == ISOLATED_PROBES)
        leadership_hand_over(controller, "it reaches no node, and a standby does");
}

static bool successor_is_there(struct leadership *leadership)
{
    bool is_there;
    return lease_successor_find(leadership->store, &is_there, NULL) && is_there;
}

/* Has its own thread, since restoring a long queue blocks the loop for longer than a lease. */
static void *lease_renew_thread(void *data)
{
    struct leadership *leadership = data;
    bool was_failing = false;
    while (!g_async_queue_timeout_pop(leadership->release_asked, BEAT_US)) {
        int64_t asked = boot_now_us();
        if (asked - leadership->loop_ran_us > STUCK_US)
            continue;
        g_autoptr(GError) error = NULL;
        bool is_held;
        if (lease_renew(leadership->store, leadership->epoch, &is_held, &error))
            leadership->held_until = is_held ? asked + LEASE_US : 0;
        else if (!was_failing)
            g_warning("cannot renew the lease: %s", error->message);
        was_failing = error != NULL;
        leadership->has_successor =
            !error && !leadership->reaches_nodes && successor_is_there(leadership);
    }
    lease_release(leadership->store, leadership->epoch, NULL);
    g_async_queue_push(leadership->released, leadership);
    return NULL;
}

static void lease_watch(evutil_socket_t unused, short what, void *data)
{
    struct leadership *leadership = data;
    leadership->loop_ran_us = boot_now_us();
    leadership_check(leadership->controller);
}

static bool poll_work(void *data, struct store *unused, GError **error)
{
    struct leadership *leadership = data;
    const char *host = g_get_host_name();
    struct lease lease;
    leadership->store =
        leadership->store ?: lease_connect(leadership->startup->store_location, error);
    int64_t asked = boot_now_us();
    if (!leadership->store ||
        !lease_read(leadership->store, host, leadership->reaches_nodes, &lease, error))
        return false;
    bool has_moved = lease.epoch != leadership->seen.epoch || lease.beat != leadership->seen.beat;
    leadership->has_seen_leader |= has_moved && leadership->seen_since;
    if (has_moved || !leadership->seen_since)
        leadership->seen_since = boot_now_us();
    leadership->seen = lease;
    if (*lease.holder && asked - leadership->seen_since < LEASE_US)
        return true;
    leadership->held_until = boot_now_us() + LEASE_US;
    return lease_claim(leadership->store, &lease, host, &leadership->epoch, error);
}

static void lead_begin(struct leadership *leadership)
{
    struct controller *controller = leadership->controller;
    g_message("this controller takes the lead, with epoch %" PRIu64, leadership->epoch);
    controller->epoch = leadership->epoch;
    leadership->loop_ran_us = boot_now_us();
    leadership->release_asked = g_async_queue_new();
    leadership->released = g_async_queue_new();
    g_thread_unref(g_thread_new("lease", lease_renew_thread, leadership));
    event_free(leadership->timer);
    leadership->timer = event_new(controller->loop, -1, EV_PERSIST, lease_watch, leadership);
    event_add(leadership->timer, &(struct timeval){ .tv_usec = POLL_US });
    leadership->won(controller, leadership->startup->has_led || leadership->has_seen_leader);
}

static void poll_done(void *data, const GError *error)
{
    struct leadership *leadership = data;
    const struct lease *seen = &leadership->seen;
    leadership->poll_began = 0;
    if (error && fault_code(error) != FAULT__CODE__STORE)
        leadership_abandon(leadership->controller, error);
    if (error) {
        log_ratelimited("cannot reach the store, still trying: %s", error->message);
    } else if (leadership->epoch) {
        lead_begin(leadership);
        return;
    } else if (*seen->holder && seen->epoch != leadership->announced_epoch) {
        g_message("standing by while %s leads, with epoch %" PRIu64, seen->holder, seen->epoch);
        leadership->announced_epoch = seen->epoch;
    }
    event_add(leadership->timer, &(struct timeval){ .tv_usec = POLL_US });
}

static void poll_begin(evutil_socket_t unused, short what, void *data)
{
    struct leadership *leadership = data;
    leadership->poll_began = boot_now_us();
    workers_run(leadership->candidate, poll_work, poll_done, leadership);
}

bool leadership_start(struct controller *controller, const struct startup *startup, char **argv,
                      leadership_won *won, GError **error)
{
    struct leadership *leadership = controller->leadership = g_new(struct leadership, 1);
    *leadership = (struct leadership){
        .controller = controller,
        .startup = startup,
        .program = local_program_path("drover-controller"),
        .argv = argv,
        .won = won,
        .last_probe_us = boot_now_us(),
        .timer = evtimer_new(controller->loop, poll_begin, leadership),
        .probe_timer = event_new(controller->loop, -1, EV_PERSIST, nodes_probe, leadership),
        .candidate = workers_new(controller->loop, 1, NULL, error),
    };
    event_active(leadership->timer, EV_TIMEOUT, 0);
    event_add(leadership->probe_timer, &(struct timeval){ .tv_usec = PROBE_MS * 1000L });
    return leadership->candidate;
}

void leadership_stop_begin(struct controller *controller)
{
    if (controller->leadership)
        controller->leadership->is_stopping = true;
}

void leadership_release(struct controller *controller)
{
    struct leadership *leadership = controller->leadership;
    if (!leadership || !leadership->release_asked)
        return;
    g_async_queue_push(leadership->release_asked, leadership);
    g_async_queue_timeout_pop(leadership->released, RELEASE_US);
}

void leadership_addresses_set(struct controller *controller, const struct config *config)
{
    if (!controller->leadership)
        return;
    char **addresses = g_strsplit(config->controller_addresses ?: "", ",", -1);
    for (char **entry = addresses; *entry; entry++) {
        g_autofree char *host = *entry;
        *entry =
            g_strdup_printf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, config->controller_port);
    }
    g_strfreev(controller->leadership->addresses);
    controller->leadership->addresses = addresses;
}

char **leadership_addresses(const struct controller *controller)
{
    return controller->leadership ? controller->leadership->addresses : NULL;
}
