/* drover-agent: each host's daemon. It runs the node's jobs, and relays the host's commands. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "agent/host.h"
#include "agent/jobs_unit.h"
#include "agent/relay.h"
#include "agent/streams/streams.h"
#include "agent/worker.h"
#include "base/fault.h"
#include "base/fd.h"
#include "daemon/daemon.h"
#include "daemon/key.h"
#include "ipc/local.h"
#include "ipc/login.h"
#include "ipc/paths.h"
#include "process/pid_file.h"

enum { EXIT_USAGE = 2 };

static struct {
    char *controller;
    char *node;
    char *listen;
    char *key;
    char *spool_dir;
    char *run_dir;
    char *jobs_unit;
    gboolean relay_only;
    gboolean emulate;
    gboolean version;
} options;

/* As file names, values are taken as they are, whatever the locale. */
static const GOptionEntry option_table[] = {
    { "controller", 0, 0, G_OPTION_ARG_FILENAME, &options.controller,
      "Where the controller and any standbys listen", "HOST[:PORT],..." },
    { "node", 0, 0, G_OPTION_ARG_FILENAME, &options.node,
      "This node's name in slurm.conf (the short host name)", "NAME" },
    { "listen", 0, 0, G_OPTION_ARG_FILENAME, &options.listen,
      "Where other agents reach this one (every address, at SlurmdPort; with HOST alone, a free "
      "port)",
      "HOST[:PORT]" },
    { "relay-only", 0, 0, G_OPTION_ARG_NONE, &options.relay_only,
      "Relay commands and run no jobs, as on a login host" },
    { "key", 0, 0, G_OPTION_ARG_FILENAME, &options.key, "The cluster's key (" SYSTEM_KEY_PATH ")",
      "FILE" },
    { "spool-dir", 0, 0, G_OPTION_ARG_FILENAME, &options.spool_dir,
      "A local directory for scripts and results (" SYSTEM_SPOOL_DIR ")", "DIR" },
    { "run-dir", 0, 0, G_OPTION_ARG_FILENAME, &options.run_dir,
      "The directory for the socket that commands use (" SYSTEM_RUN_DIR ")", "DIR" },
    { "jobs-unit", 0, 0, G_OPTION_ARG_FILENAME, &options.jobs_unit,
      "The delegated systemd unit in which any jobs run (the agent's own cgroup)", "UNIT" },
    { "emulate", 0, 0, G_OPTION_ARG_NONE, &options.emulate,
      "Be scheduled as configured, even beyond the hardware" },
    { "version", 0, 0, G_OPTION_ARG_NONE, &options.version, "Print the version" },
    { NULL },
};

/* Everything here lasts as long as the process. */
static struct {
    struct event_base *loop;
    struct event *quit;
    struct uplink *uplink;
    struct relay *relay;
    struct streams *streams;
    struct worker *worker; /* NULL on a host that only relays. */
    int64_t started;
} agent;

static bool options_parse(int count, char **words, GError **error)
{
    if (!daemon_options_parse("Runs this node's jobs and relays this host's commands.\n"
                              "SIGTERM leaves jobs running. SIGQUIT ends them.",
                              option_table, count, words, error))
        return false;
    if (!options.controller && !options.version)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "--controller HOST[:PORT] is needed");
    if (options.relay_only && (options.node || options.listen || options.emulate))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "--relay-only runs no jobs, so it takes no --node, --listen or --emulate");
    if (options.node && !*options.node)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "--node needs a name");
    return true;
}

static void agent_registration_fill(Registration *registration, struct arena *arena)
{
    host_describe(registration, arena);
    registration->agent_uptime_seconds =
        (uint64_t)(g_get_monotonic_time() - agent.started) / G_USEC_PER_SEC;
    streams_registration_fill(agent.streams, registration);
    if (agent.worker) {
        worker_registration_fill(agent.worker, registration, arena);
        registration->spool_dir = options.spool_dir;
    } else {
        g_autofree char *name = g_strjoin(":", g_get_host_name(), options.run_dir, NULL);
        registration->relay_name = arena_strdup(arena, name);
    }
}

static bool agent_welcomed(const Welcome *welcome, GError **error)
{
    if (agent.worker && !worker_welcome_take(agent.worker, welcome, error))
        return false;
    streams_welcome_take(agent.streams, welcome);
    return true;
}

static void agent_link_up(void)
{
    if (agent.worker)
        worker_state_report(agent.worker);
}

static void agent_ordered(const Order *order)
{
    if (agent.worker)
        worker_order_take(agent.worker, order);
}

static void silent_command_check(SilentCommand *command)
{
    if (local_process_is_stopped(command->pid, command->uid))
        uplink_send(agent.uplink, FROM_AGENT_OF(STOPPED_COMMAND, .stopped_command = command));
}

static void agent_answered(const ToAgent *message)
{
    if (message->body_case == TO_AGENT__BODY_REPLY)
        relay_reply_deliver(agent.relay, message->reply);
    else if (message->body_case == TO_AGENT__BODY_ROUTE)
        streams_route_take(agent.streams, message->route);
    else if (message->body_case == TO_AGENT__BODY_LOCATION)
        streams_location_take(agent.streams, message->location);
    else if (message->body_case == TO_AGENT__BODY_SILENT_COMMAND)
        silent_command_check(message->silent_command);
    else if (message->body_case == TO_AGENT__BODY_HEARTBEAT && agent.worker)
        worker_mark_take(agent.worker, message->heartbeat);
}

static void agent_lost(void)
{
    relay_calls_abandon(agent.relay);
    streams_uplink_lose(agent.streams);
}

static void agent_attempt_changed(const AttemptId *id)
{
    streams_attempt_notice(agent.streams, id);
}

static enum connect_result agent_connect_request(const ConnectRequest *request)
{
    return worker_connect_request(agent.worker, request);
}

static void agent_quit(evutil_socket_t signal_number, short what, void *unused)
{
    if (agent.worker)
        worker_quit_begin(agent.worker);
    else
        event_base_loopbreak(agent.loop);
}

/* Makes the directory, and replaces *path with its absolute path. */
static bool dir_prepare(char **path, const char *usual, GError **error)
{
    g_autofree char *given = g_steal_pointer(path) ?: g_strdup(usual);
    if (g_mkdir_with_parents(given, 0755) == 0)
        *path = realpath(given, NULL);
    return *path || fault_set_errno(error, "cannot make %s", given);
}

static bool node_start(GError **error)
{
    if (!dir_prepare(&options.spool_dir, SYSTEM_SPOOL_DIR, error) ||
        (options.jobs_unit && !jobs_unit_use(options.jobs_unit, error)))
        return false;
    const struct worker_options chosen = {
        .node = options.node ?: host_short_name(),
        .spool_dir = options.spool_dir,
        .run_dir = options.run_dir,
        .emulated = options.emulate,
        .attempt_changed = agent_attempt_changed,
    };
    agent.worker = worker_new(agent.loop, agent.uplink, &chosen);
    if (!worker_start(agent.worker, error))
        return false;
    const struct shepherds shepherds = { worker_spool(agent.worker), agent_connect_request };
    return streams_start(agent.streams, options.run_dir, options.listen, &shepherds, error);
}

static bool agent_run(GError **error)
{
    static const struct uplink_handler handler = {
        agent_registration_fill, agent_welcomed, agent_link_up, agent_ordered,
        agent_answered,          agent_lost,     host_load,
    };
    agent.started = g_get_monotonic_time();
    agent.loop = event_base_new();
    agent.quit = evsignal_new(agent.loop, SIGQUIT, agent_quit, NULL);
    event_add(agent.quit, NULL);
    agent.uplink = uplink_new(agent.loop, options.controller, options.key ?: SYSTEM_KEY_PATH,
                              !options.relay_only, &handler, error);
    if (!agent.uplink || !dir_prepare(&options.run_dir, SYSTEM_RUN_DIR, error) ||
        !pid_file_claim(options.run_dir, AGENT_PID_FILE, error))
        return false;
    struct quotas *quotas = quotas_new("this host's agent");
    agent.streams = streams_new(agent.loop, agent.uplink, quotas);
    if (options.relay_only ? !streams_start(agent.streams, options.run_dir, NULL, NULL, error)
                           : !node_start(error))
        return false;
    agent.relay = relay_new(agent.loop, options.run_dir, agent.uplink, quotas, error);
    if (!agent.relay)
        return false;

    daemon_run(agent.loop);
    return !agent.worker || worker_finish(agent.worker, error);
}

/* A descriptor that the agent opens must not be taken for a standard one by what it runs. */
static void inherited_state_reset(void)
{
    AUTO_FD int null = -1;
    do
        null = open("/dev/null", O_RDWR);
    while (null >= 0 && null <= STDERR_FILENO);
    /* Users must be able to reach their scripts and the socket. */
    umask(022);
    signal(SIGCHLD, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int main(int count, char **words)
{
    g_autoptr(GError) error = NULL;
    if (!options_parse(count, words, &error)) {
        fprintf(stderr, "drover-agent: %s; see --help\n", error->message);
        return EXIT_USAGE;
    }
    if (options.version) {
        puts("drover-agent " DROVER_VERSION);
        return EXIT_SUCCESS;
    }
    inherited_state_reset();
    daemon_setup();
    if (agent_run(&error))
        return EXIT_SUCCESS;
    g_warning("%s", error->message);
    return EXIT_FAILURE;
}
