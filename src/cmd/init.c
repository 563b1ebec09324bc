/* drover init: writes the key and a first slurm.conf for a cluster of many hosts. */
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "cmd/commands.h"
#include "cmd/up/initial_config.h"
#include "daemon/key.h"

#define SERVICE_GROUP "drover"
#define AGENT_OPTIONS_FILE "agent.env"

static const struct option_def options[] = {
    { "dir", .argument = "DIR", .set = option_set_text,
      .help = "Write the files here instead of /etc/drover." },
};

static const struct option_table table = {
    .command = "drover init",
    .synopsis = "[OPTION...]\n\nWrites a key, a first slurm.conf and the agents' options.\nA file "
                "that exists is kept.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

static bool config_create(const char *path, GError **error)
{
    return initial_config_write(path, INITIAL_CONFIG_SITE, error);
}

/* The controller's unit runs it as the service user. */
static bool service_key_create(const char *path, GError **error)
{
    if (!key_create(path, error))
        return false;
    const struct group *service = geteuid() == 0 ? getgrnam(SERVICE_GROUP) : NULL;
    return !service || (chown(path, 0, service->gr_gid) == 0 && chmod(path, 0440) == 0) ||
           fault_set_errno(error, "cannot let the group " SERVICE_GROUP " read %s", path);
}

static bool agent_options_create(const char *path, GError **error)
{
    g_autofree char *text = g_strdup_printf(
        "# The options of drover-agent.service. On a login host, add --relay-only.\n"
        "OPTIONS=\"--controller %s\"\n",
        g_get_host_name());
    return g_file_set_contents(path, text, -1, error);
}

static bool file_provide(const char *path, bool (*create)(const char *, GError **), GError **error)
{
    bool exists = access(path, F_OK) == 0;
    if (!exists && !create(path, error))
        return false;
    printf(exists ? "Kept %s, which was already there.\n" : "Wrote %s.\n", path);
    return true;
}

static void next_steps_print(const char *config, const char *key)
{
    g_autofree char *config_word = g_shell_quote(config);
    g_autofree char *key_word = g_shell_quote(key);
    bool usual = strcmp(key, SYSTEM_KEY_PATH) == 0;
    g_autofree char *key_option = usual ? g_strdup("") : g_strconcat(" --key ", key_word, NULL);
    g_autofree char *controller_options =
        usual ? g_strdup("") : g_strconcat(" --config ", config_word, key_option, NULL);
    printf("\nNext:\n"
           "  1. List your nodes and partitions in %1$s. Only this host needs that file.\n"
           "  2. Copy %2$s to every node and login host, for root alone to read.\n"
           "  3. Here, run:                 drover-controller%3$s\n"
           "  4. On each node, run:         drover-agent --controller %4$s%5$s\n"
           "  5. On each login host, run:   drover-agent --controller %4$s%5$s --relay-only\n"
           "  6. See the nodes with sinfo.\n",
           config, key, controller_options, g_get_host_name(), key_option);
    if (usual)
        puts("With systemd, copy " AGENT_OPTIONS_FILE
             " along with the key, and for steps 3 to 5 run\n"
             "`systemctl enable --now` on drover-controller and drover-agent.");
}

static bool files_provide(const char *dir, GError **error)
{
    g_autofree char *real_dir = g_mkdir_with_parents(dir, 0755) == 0 ? realpath(dir, NULL) : NULL;
    if (!real_dir)
        return fault_set_errno(error, "cannot make %s", dir);
    g_autofree char *key = g_build_filename(real_dir, basename(SYSTEM_KEY_PATH), NULL);
    g_autofree char *config = g_build_filename(real_dir, "slurm.conf", NULL);
    g_autofree char *agent = g_build_filename(real_dir, AGENT_OPTIONS_FILE, NULL);
    if (!file_provide(key, service_key_create, error) ||
        !file_provide(config, config_create, error) ||
        !file_provide(agent, agent_options_create, error))
        return false;
    next_steps_print(config, key);
    return true;
}

int init_main(int argc, char **argv)
{
    g_autofree char *usual = g_path_get_dirname(SYSTEM_KEY_PATH);
    const char *dir = usual;
    options_parse_all(&table, argc, argv, &dir);
    umask(S_IWGRP | S_IWOTH); /* The service user reads these files. The key has its own mode. */
    GError *error = NULL;
    return files_provide(dir, &error) || tool_failure(error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
