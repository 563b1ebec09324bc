/* drover-controller: owns the queue, the nodes and history. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "controller/agents/agents.h"
#include "controller/agents/payload_cache.h"
#include "controller/calls/commands.h"
#include "controller/environment_purge.h"
#include "controller/events.h"
#include "controller/purge.h"
#include "controller/rpc/reconfigure.h"
#include "controller/rpc/requests.h"
#include "controller/rpc/waits.h"
#include "controller/site/hooks.h"
#include "controller/site/job_log.h"
#include "controller/site/job_submit_lua.h"
#include "controller/site/notifications.h"
#include "controller/state/diagnostics.h"
#include "controller/state/leadership.h"
#include "controller/state/outages.h"
#include "controller/state/recovery.h"
#include "controller/state/store_marks.h"
#include "daemon/address.h"
#include "daemon/awake_clock.h"
#include "daemon/daemon.h"
#include "daemon/key.h"
#include "ipc/local.h"
#include "ipc/paths.h"
#include "process/pid_file.h"
#include "store/lease.h"

enum { READERS = 2, FETCHERS = 2, MAILERS = 4, USAGE_STATUS = 2 };
enum { AWAKE_TICK_US = 500000 };

static struct {
    char *config;
    char *state_dir;
    char *run_dir;
    char *key;
    char *listen;
    gboolean version;
} chosen;

static struct startup startup;
static struct config_files first_files; /* As they were when the process started. */

static const GOptionEntry options[] = {
    { "config", 0, 0, G_OPTION_ARG_FILENAME, &chosen.config,
      "The cluster's configuration (" SYSTEM_CONFIG_PATH ")", "FILE" },
    { "state-dir", 0, 0, G_OPTION_ARG_FILENAME, &chosen.state_dir,
      "Keep the store here, in SQLite (StoreURL, else StateSaveLocation, else " SYSTEM_STATE_DIR
      ")",
      "DIR" },
    { "run-dir", 0, 0, G_OPTION_ARG_FILENAME, &chosen.run_dir,
      "Where commands find the socket (" SYSTEM_RUN_DIR ")", "DIR" },
    { "key", 0, 0, G_OPTION_ARG_FILENAME, &chosen.key, "The cluster's key (" SYSTEM_KEY_PATH ")",
      "FILE" },
    { "listen", 0, 0, G_OPTION_ARG_FILENAME, &chosen.listen,
      "Where agents connect (every address, at SlurmctldPort)", "HOST:PORT" },
    { "version", 0, 0, G_OPTION_ARG_NONE, &chosen.version, "Print the version" },
    { NULL },
};

static bool dir_claim(const char *dir, int mode, const char *lock, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(dir);
    if (g_mkdir_with_parents(parent, 0755) < 0 || g_mkdir_with_parents(dir, mode) < 0)
        return fault_set_errno(error, "cannot make the directory %s", dir);
    return pid_file_claim(dir, lock, error);
}

static bool workers_start(struct controller *controller, const char *location, GError **error)
{
    const struct {
        struct workers **workers;
        int threads;
        const char *location;
    } pools[] = {
        { &controller->readers, READERS, location }, { &controller->fetchers, FETCHERS, location },
        { &controller->config_reader, 1, NULL },     { &controller->name_resolvers, 2 },
        { &controller->mailers, MAILERS, NULL },     { &controller->completion_writer, 1, NULL },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pools); i++) {
        *pools[i].workers =
            workers_new(controller->loop, pools[i].threads, pools[i].location, error);
        if (!*pools[i].workers)
            return false;
    }
    controller->payloads = payloads_new(controller->loop, controller->fetchers);
    return true;
}

static bool port_open(struct controller *controller, const struct config *config, GError **error)
{
    g_autofree char *host = NULL;
    uint16_t usual = startup.port ?: (uint16_t)config->controller_port;
    if (!address_split(chosen.listen ?: "", usual, &host, &startup.port, error))
        return false;
    controller->agents =
        agents_new(controller, host, startup.port, chosen.key ?: SYSTEM_KEY_PATH, error);
    return controller->agents;
}

static bool file_exists(const char *dir, const char *name)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    return access(path, F_OK) == 0;
}

static bool may_be_standby(const struct config *config)
{
    g_auto(GStrv) hosts = g_strsplit(config->controller_host ?: "", ",", 2);
    return g_strv_length(hosts) > 1 && !lease_names_match(hosts[0], g_get_host_name());
}

static bool store_location_choose(const struct config *config, GError **error)
{
    const char *dir = chosen.state_dir ?: config->state_dir ?: SYSTEM_STATE_DIR;
    const char *url = chosen.state_dir ? NULL : config->store_url;
    startup.store_location = g_strdup(url ?: dir);
    /* The key that names the store may be the one at fault, so none is made. */
    if (first_files.failure && !url && !file_exists(dir, STORE_FILE)) {
        g_propagate_error(error, g_steal_pointer(&first_files.failure));
        return false;
    }
    if (url)
        return !file_exists(dir, STORE_FILE) ||
               fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "StoreURL is set, but %s still holds a store: run `drover move-store`",
                         dir);
    if (!chosen.state_dir && may_be_standby(config))
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "SlurmctldHost names %s, and standbys need a store in PostgreSQL: set "
                         "StoreURL, or run the controller on the first host alone",
                         config->controller_host);
    if (file_exists(dir, MOVED_STORE_FILE) && !file_exists(dir, STORE_FILE))
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "the store in %s was moved to PostgreSQL: set StoreURL, and give no "
                         "--state-dir",
                         dir);
    return dir_claim(dir, 0700, STORE_LOCK_FILE, error);
}

static bool cluster_serve(struct controller *controller, bool is_takeover, GError **error)
{
    const char *run_dir = chosen.run_dir ?: SYSTEM_RUN_DIR;
    g_auto(ConfigFiles) files = first_files;
    first_files = (struct config_files){ 0 };
    controller->job_log = job_log_new(controller, error);
    if (!controller->job_log || !hooks_start(controller, run_dir, error) ||
        !submit_script_start(controller, run_dir, error))
        return false;
    struct store *store = rounds_start(controller, startup.store_location, error);
    if (!store || !outages_resume(controller, store, error) ||
        !notifications_resume(controller, store, error))
        return false;
    recovery_start(controller, is_takeover);
    if (is_takeover)
        reconfigure_in_background(controller, CONFIG_AT_TAKEOVER);
    else
        configuration_apply(controller, &files, CONFIG_AT_START, NULL, NULL);
    if (!commands_listen(controller, run_dir, error))
        return false;
    purge_start(controller);
    environments_start(controller);
    g_message("Drover " DROVER_VERSION " controls the cluster %s, on port %u and in %s",
              rounds_config(controller)->cluster_name, startup.port, run_dir);
    return true;
}

static void lead_take(struct controller *controller, bool is_takeover)
{
    g_autoptr(GError) error = NULL;
    if (!cluster_serve(controller, is_takeover, &error))
        leadership_abandon(controller, error);
    leadership_addresses_set(controller, rounds_config(controller));
    agents_lead_announce(controller->agents);
}

static bool controller_start(struct controller *controller, char **argv, GError **error)
{
    bool has_led = startup_inherit(&startup);
    controller->config_path = chosen.config ?: SYSTEM_CONFIG_PATH;
    first_files = config_files_read(controller->config_path);
    g_autoptr(Config) partial =
        first_files.config ? NULL : config_load_partial(controller->config_path);
    const struct config *config = first_files.config ?: partial;
    controller->configuration = configuration_new();
    controller->waits = waits_new();
    controller->diagnostics = diagnostics_new();
    const char *run_dir = chosen.run_dir ?: SYSTEM_RUN_DIR;
    if (!dir_claim(run_dir, 0755, CONTROLLER_PID_FILE, error) ||
        (!has_led && !store_location_choose(config, error)) ||
        !workers_start(controller, startup.store_location, error) ||
        !port_open(controller, config, error))
        return false;
    bool is_shared = store_is_shared(startup.store_location);
    controller->marks = store_marks_open(
        (const char *[]){ run_dir, is_shared ? NULL : startup.store_location, NULL });
    controller->recovery = recovery_new(controller->marks);
    if (!is_shared)
        return cluster_serve(controller, false, error);
    if (first_files.failure)
        g_warning("%s", first_files.failure->message);
    if (!leadership_start(controller, &startup, argv, lead_take, error))
        return false;
    leadership_addresses_set(controller, config);
    return true;
}

static void sighup_take(evutil_socket_t signal_number, short what, void *context)
{
    struct controller *controller = context;
    if (controller->rounds)
        reconfigure_in_background(controller, CONFIG_ON_RECONFIGURE);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) command_line = g_strdupv(argv); /* Reading the options changes argv. */
    if (!daemon_options_parse("Runs a Drover cluster. SIGHUP reconfigures it.", options, argc, argv,
                              &error)) {
        fprintf(stderr, "drover-controller: %s\n", error->message);
        return USAGE_STATUS;
    }
    if (chosen.version) {
        puts("drover " DROVER_VERSION);
        return EXIT_SUCCESS;
    }
    daemon_setup();
    umask(022);

    static struct controller controller = { &controller_events };
    controller.loop = event_base_new();
    awake_start(controller.loop, AWAKE_TICK_US);
    controller.calls = calls_new(controller.loop, request_dispatch);
    controller.own_uid = geteuid();
    event_add(evsignal_new(controller.loop, SIGHUP, sighup_take, &controller), NULL);
    if (!controller_start(&controller, command_line, &error)) {
        g_warning("%s", error->message);
        return EXIT_FAILURE;
    }
    daemon_run(controller.loop);
    leadership_stop_begin(&controller);
    if (controller.rounds && rounds_stop(&controller))
        while (job_log_is_busy(controller.job_log))
            event_base_loop(controller.loop, EVLOOP_ONCE);
    leadership_release(&controller);
    if (controller.must_restart) {
        execv(local_program_path("drover-controller"), command_line);
        g_warning("cannot run drover-controller again: %s", g_strerror(errno));
        return EXIT_FAILURE;
    }
    g_message("stopped");
    return EXIT_SUCCESS;
}
