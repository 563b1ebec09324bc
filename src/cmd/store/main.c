/* drover backup, restore, move-store and import, which reach the store with no controller. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/filesystem.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "cmd/store/import.h"
#include "config/config.h"
#include "ipc/paths.h"
#include "process/pid_file.h"
#include "store/copy.h"
#include "store/lease.h"

#define IMPORTER "drover import" /* As the holder of the lease. */

struct args {
    const struct config *config;
    const char *config_path;
    const char *state_dir;
    const char *last_job_id;
    const char *file;
    const char *url;  /* NULL for a cluster on SQLite. */
    char *local_file; /* SQLite's. */
};

enum { TOOL_BACKUP = 1, TOOL_RESTORE = 2, TOOL_MOVE = 4, TOOL_IMPORT = 8, TOOL_ANY = 15 };

#define TEXT(member) .set = option_set_text, .offset = offsetof(struct args, member)
static const struct option_def options[] = {
    { "config", .argument = "FILE", TEXT(config_path), .tools = TOOL_ANY,
      .help = "The configuration that names the store, instead of " SYSTEM_CONFIG_PATH "." },
    { "state-dir", .argument = "DIR", TEXT(state_dir), .tools = TOOL_ANY,
      .help = "The directory of the store on SQLite, as the controller is given it." },
    { "last-job-id", .argument = "ID", TEXT(last_job_id), .tools = TOOL_RESTORE,
      .help = "The highest id that was ever given. Without it, ids skip far ahead." },
};

static bool dir_sync(const char *file, GError **error)
{
    g_autofree char *dir = g_path_get_dirname(file);
    AUTO_FD int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || fault_set_errno(error, "cannot sync %s", dir);
}

/* Also refuses a leftover WAL file, which SQLite would apply to the new database. */
static bool path_unused_check(const char *file, GError **error)
{
    g_autofree char *log = g_strconcat(file, "-wal", NULL);
    const char *taken = access(file, F_OK) == 0 ? file : access(log, F_OK) == 0 ? log : NULL;
    return !taken || fault_set(error, FAULT__CODE__BAD_INPUT,
                               "%s exists, and is never replaced: move it aside", taken);
}

/* The file gets its name only once it is whole. */
static bool file_fill(struct copy *copy, const char *file, GError **error)
{
    g_autofree char *partial = g_strconcat(file, ".partial", NULL);
    if (!path_unused_check(file, error) || !path_unused_check(partial, error))
        return false;
    copy->to = partial;
    if (store_copy(copy, error) &&
        (rename(partial, file) == 0 || fault_set_errno(error, "cannot rename %s", partial)))
        return dir_sync(file, error);
    unlink(partial);
    return false;
}

/* The controller could not use a store that root had made. */
static bool owner_check(const char *dir, GError **error)
{
    struct stat status;
    if (stat(dir, &status) < 0)
        return fault_set_errno(error, "cannot find %s", dir);
    if (geteuid() != 0 || status.st_uid == 0)
        return true;
    return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                     "%s belongs to %s: run this as that user, who must own what it writes", dir,
                     user_name(status.st_uid));
}

static bool dir_claim(const char *dir, GError **error)
{
    if (!owner_check(dir, error))
        return false;
    if (pid_file_claim(dir, STORE_LOCK_FILE, error))
        return true;
    g_prefix_error(error, "stop the controller first: ");
    return false;
}

/* On a network file system the controller keeps the store to itself, and must make the copy. */
static bool controller_copy_take(const struct args *args, struct copy *copy, GError **error)
{
    g_autofree char *name = g_strdup_printf(HANDED_BACKUP_PREFIX "%08x", g_random_int());
    g_autofree char *path = g_build_filename(args->state_dir, name, NULL);
    if (!tool_call(&REQUEST(BACKUP, backup, name), error)) {
        g_prefix_error(error, "on %s only the controller can read the store: ",
                       filesystem_network_name(args->state_dir));
        return false;
    }
    copy->from = path;
    bool done = file_fill(copy, args->file, error);
    unlink(path);
    return done;
}

static bool backup(const struct args *args, GError **error)
{
    struct copy copy = { COPY_BACKUP, args->url ?: args->local_file, .now = time(NULL) };
    bool is_held = !args->url && filesystem_network_name(args->state_dir) &&
                   pid_file_holder(args->state_dir, STORE_LOCK_FILE);
    if (!(is_held ? controller_copy_take(args, &copy, error) : file_fill(&copy, args->file, error)))
        return false;
    printf("Wrote %" PRIu64 " records to %s.\n", copy.rows, args->file);
    return true;
}

static bool restore(const struct args *args, GError **error)
{
    struct copy copy = { COPY_RESTORE, args->file, args->url, time(NULL) };
    if (args->last_job_id &&
        !count_parse(args->last_job_id, 1, INT64_MAX / 2, &copy.last_job_id, error)) {
        g_prefix_error(error, "--last-job-id: ");
        return false;
    }
    if (!args->url && g_mkdir_with_parents(args->state_dir, 0700) < 0)
        return fault_set_errno(error, "cannot make %s", args->state_dir);
    if (!(args->url
              ? store_copy(&copy, error)
              : dir_claim(args->state_dir, error) && file_fill(&copy, args->local_file, error)))
        return false;
    printf("Restored %" PRIu64 " records to %s. New jobs get ids after %" PRIu64 ".\n", copy.rows,
           args->url ?: args->local_file, copy.last_job_id);
    return true;
}

static bool move(const struct args *args, GError **error)
{
    if (!args->url)
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "%s has no StoreURL to move the store to", args->config_path);
    struct copy copy = { COPY_MOVE, args->local_file, args->url };
    g_autofree char *retired = g_build_filename(args->state_dir, MOVED_STORE_FILE, NULL);
    if (!dir_claim(args->state_dir, error) || !store_copy(&copy, error))
        return false;
    if (rename(args->local_file, retired) < 0)
        return fault_set_errno(error, "the store was moved, but cannot rename %s",
                               args->local_file);
    printf("Moved %" PRIu64 " records to %s. The old store is now %s.\n", copy.rows, args->url,
           retired);
    return dir_sync(retired, error);
}

/* The claim fails if the beat has moved, as it does under a leader that is alive. */
static bool lease_take(struct store *store, uint64_t *epoch, GError **error)
{
    struct lease seen;
    if (!lease_read(store, IMPORTER, false, &seen, error))
        return false;
    if (*seen.holder)
        g_usleep(LEASE_US);
    return lease_claim(store, &seen, IMPORTER, epoch, error) &&
           (*epoch || fault_set(error, FAULT__CODE__STORE, "stop every controller first: %s leads",
                                *seen.holder ? seen.holder : "one"));
}

/* The lease is not renewed. A controller that starts meanwhile takes it, and fails the commit. */
static bool shared_import(const struct args *args, GError **error)
{
    uint64_t epoch;
    g_autoptr(Store) leases = lease_connect(args->url, error);
    if (!leases || !lease_take(leases, &epoch, error))
        return false;
    g_autoptr(Store) store = store_open_fenced(args->url, epoch, error);
    bool is_done = store && history_import(store, args->config, args->file, error);
    lease_release(leases, epoch, NULL);
    return is_done;
}

static bool import(const struct args *args, GError **error)
{
    if (args->url)
        return shared_import(args, error);
    if (!dir_claim(args->state_dir, error))
        return false;
    g_autoptr(Store) store = store_open(args->state_dir, STORE_WRITE, error);
    return store && history_import(store, args->config, args->file, error);
}

static const struct {
    const char *command;
    unsigned tool;
    bool (*run)(const struct args *args, GError **error);
    const char *synopsis;
} commands[] = {
    { "drover backup", TOOL_BACKUP, backup,
      "[OPTION...] FILE\n\nCopies the store to a new file, while the cluster runs." },
    { "drover restore", TOOL_RESTORE, restore,
      "[OPTION...] FILE\n\nFills an empty store from a backup. Stop every controller first.\n"
      "Jobs that still run are ended, and no job id is given again." },
    { "drover move-store", TOOL_MOVE, move,
      "[OPTION...]\n\nMoves the store from SQLite to the empty database at StoreURL.\n"
      "Stop the controller first. Running jobs go on." },
    { "drover import", TOOL_IMPORT, import,
      "[OPTION...] FILE\n\nAdds the ended jobs in the output of Slurm's sacct -P to history and to "
      "fair share.\nLoad the accounts, and stop the controller, first." },
};

static bool args_run(struct args *args, size_t command, GError **error)
{
    /* As for the controller, --state-dir overrides the configuration. */
    g_autoptr(Config) config = NULL;
    if (!args->state_dir || commands[command].tool & (TOOL_MOVE | TOOL_IMPORT)) {
        config = config_load(args->config_path, error);
        if (!config)
            return false;
        args->config = config;
        args->url =
            args->state_dir && commands[command].tool != TOOL_MOVE ? NULL : config->store_url;
        args->state_dir = args->state_dir ?: config->state_dir;
    }
    g_autofree char *local_file = g_build_filename(args->state_dir, STORE_FILE, NULL);
    args->local_file = local_file;
    return commands[command].run(args, error);
}

static int command_run(size_t command, int argc, char **argv)
{
    const struct option_table table = {
        .command = commands[command].command,
        .synopsis = commands[command].synopsis,
        .options = options,
        .count = G_N_ELEMENTS(options),
        .tool = commands[command].tool,
        .usage_status = 2,
        .has_short_help = true,
    };
    struct args args = { .config_path = SYSTEM_CONFIG_PATH };
    int first = options_parse(&table, argc, argv, &args);
    bool takes_file = table.tool != TOOL_MOVE;
    if (argc - first != takes_file || (takes_file && store_is_shared(argv[first]))) {
        tool_error(takes_file ? "name one file; see --help" : "it takes no file; see --help");
        return table.usage_status;
    }
    args.file = argv[first];
    GError *error = NULL;
    return args_run(&args, command, &error) || tool_failure(error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    g_set_prgname(argv[0]);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_strcmp0(argv[0], commands[i].command) == 0)
            return command_run(i, argc, argv);
    tool_error("run this as drover backup, restore, move-store or import");
    return EXIT_FAILURE;
}
