/* What `drover doctor` can check without the controller: programs, daemons and their files. */
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "base/filesystem.h"
#include "cmd/doctor/doctor.h"
#include "config/config.h"
#include "daemon/key.h"
#include "ipc/local.h"
#include "ipc/paths.h"

enum { MIN_FREE_MIB = 100, MIN_FREE_FILES = 1000 };

static void programs_check(void)
{
    static const char *const names[] = {
        "drover-controller", "drover-agent", "drover-shepherd", "drover-probe", "drover-copy",
        "drover-pmi",        "drover-hook",  "drover-store",    "drover-gpu",   "drover-anchor",
    };
    bool is_whole = true;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = local_program_path(names[i]);
        if (access(path, X_OK) == 0)
            continue;
        doctor_problem("programs", "cannot run %s: %s", path, g_strerror(errno));
        doctor_advise("install Drover again, with all of its programs in one directory");
        is_whole = false;
    }
    g_autofree char *own = local_program_path("drover");
    g_autofree char *dir = g_path_get_dirname(own);
    g_autofree char *found = g_find_program_in_path("sbatch");
    g_autofree char *target = found ? realpath(found, NULL) : NULL;
    if (is_whole)
        doctor_ok("programs", "Drover " DROVER_VERSION " is in %s", dir);
    if (g_strcmp0(target, own) == 0)
        return;
    if (found)
        doctor_note("programs", "the sbatch on PATH is %s, which is not this Drover's", found);
    else
        doctor_note("programs", "there is no sbatch on PATH");
    doctor_advise("put %s first on PATH", dir);
}

/* Says so if the file is there and only its daemon's user can check it. */
static bool file_is_private(const char *topic, const char *path)
{
    if (access(path, R_OK) == 0 || errno != EACCES)
        return false;
    doctor_note(topic, "%s was not checked, since you may not read it", path);
    return true;
}

static void key_check(const char *path)
{
    if (file_is_private("key", path))
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) key = key_load(path, &error);
    if (key) {
        doctor_ok("key", "%s is private", path);
        return;
    }
    doctor_problem("key", "%s", error->message);
    doctor_advise("every host needs a copy, with mode 400, of the one that drover init wrote");
}

/* Returns NULL unless it loads. */
static struct config *config_check(const char *path)
{
    if (file_is_private("configuration", path))
        return NULL;
    g_autoptr(GError) error = NULL;
    struct config *config = config_load(path, &error);
    if (config) {
        doctor_ok("configuration", "%s is valid", path);
        for (guint i = 0; i < config->notes->len; i++)
            doctor_note("configuration", "%s", (char *)config->notes->pdata[i]);
        return config;
    }
    g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
    for (char **line = lines; *line; line++)
        doctor_problem("configuration", "%s", *line);
    doctor_advise("correct it: until then, the controller keeps the configuration in its store");
    return NULL;
}

static void dir_check(const char *topic, const char *path, const char *option, bool runs_scripts)
{
    struct statfs disk;
    if (statfs(path, &disk) < 0) {
        int number = errno;
        if (file_is_private(topic, path))
            return;
        doctor_problem(topic, "cannot look at %s: %s", path, g_strerror(number));
        doctor_advise("restore it, and restart its daemon");
        return;
    }
    uint64_t free_mib = (uint64_t)disk.f_bavail * (uint64_t)disk.f_bsize >> 20;
    if (disk.f_flags & ST_RDONLY) {
        doctor_problem(topic, "%s is mounted read-only", path);
    } else if (runs_scripts && disk.f_flags & ST_NOEXEC) {
        doctor_problem(topic, "%s is mounted noexec, so no script can run", path);
    } else if (free_mib < MIN_FREE_MIB) {
        doctor_problem(topic, "%s has only %" PRIu64 " MiB free", path, free_mib);
    } else if (disk.f_files && disk.f_ffree < MIN_FREE_FILES) {
        doctor_problem(topic, "%s has room for only %ju more files", path, (uintmax_t)disk.f_ffree);
    } else if (filesystem_network_name(path)) {
        doctor_note(topic, "%s is on %s, a network file system, and stalls when that does", path,
                    filesystem_network_name(path));
    } else {
        doctor_ok(topic, "%s has %" PRIu64 " MiB free", path, free_mib);
        return;
    }
    doctor_advise("change that, or give %s a directory on a local disk", option);
}

static void files_check(const struct host_daemon *daemon, GHashTable *keys)
{
    char *key = daemon_path(daemon, "--key", SYSTEM_KEY_PATH);
    if (g_hash_table_add(keys, key))
        key_check(key);
    if (!daemon->is_agent) {
        g_autofree char *path = daemon_path(daemon, "--config", SYSTEM_CONFIG_PATH);
        g_autoptr(Config) config = config_check(path);
        if (!config && !daemon_option(daemon, "--state-dir"))
            return;
        const char *usual = config && config->state_dir ? config->state_dir : SYSTEM_STATE_DIR;
        g_autofree char *store = daemon_path(daemon, "--state-dir", usual);
        dir_check("store", store, "StateSaveLocation", false);
    } else if (!daemon_option(daemon, "--relay-only")) {
        g_autofree char *spool = daemon_path(daemon, "--spool-dir", SYSTEM_SPOOL_DIR);
        dir_check("spool", spool, "--spool-dir", true);
    }
}

static void daemon_check(const struct host_daemon *daemon, GHashTable *keys)
{
    const char *program = daemon_program(daemon);
    g_autofree char *log = daemon_log_path(daemon);
    if (daemon->words) {
        doctor_ok("daemons", "%s runs in %s, as process %d", program, daemon->run_dir, daemon->pid);
        files_check(daemon, keys);
    } else if (daemon->pid) {
        doctor_note("daemons", "%s runs in %s, but is hidden from you, so its files go unchecked",
                    program, daemon->run_dir);
    } else {
        doctor_problem("daemons", "%s no longer answers in %s", program, daemon->run_dir);
        if (log)
            doctor_advise("read why in %s, and run drover up again", log);
        else
            doctor_advise("read why with journalctl -u %1$s, and run systemctl start %1$s",
                          program);
    }
}

/* What would keep a daemon from starting with its defaults. */
static void no_daemons_check(const char *run_dir)
{
    doctor_problem("daemons", "no controller or agent runs in %s", run_dir);
    doctor_advise("start drover-agent or drover-controller, as drover init describes; for a "
                  "cluster on this machine alone, run drover up");
    g_autofree char *dir = g_path_get_dirname(SYSTEM_KEY_PATH);
    if (access(dir, F_OK) == 0)
        key_check(SYSTEM_KEY_PATH);
    if (access(SYSTEM_CONFIG_PATH, F_OK) == 0)
        config_free(config_check(SYSTEM_CONFIG_PATH));
}

void doctor_host_check(const GPtrArray *daemons, const char *run_dir)
{
    programs_check();
    if (daemons->len == 0)
        no_daemons_check(run_dir);
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < daemons->len; i++)
        daemon_check(daemons->pdata[i], keys);
}
