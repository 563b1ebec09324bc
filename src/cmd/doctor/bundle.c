/*
 * What a support request needs, as one text that its sender can read first. Only what is listed
 * here goes in, so never the key, the store, or a job's script, environment or name.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/fault.h"
#include "cmd/doctor/doctor.h"
#include "ipc/local.h"
#include "ipc/paths.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define LOG_LINES "500"

/* Where the first word that announces a secret ends, or NULL. */
static const char *secret_find(const char *line)
{
    static const char *const signs[] = { "pass", "secret", "token", "credential",
                                         "_key", "apikey", "://" };
    const char *first = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        const char *sign = strcasestr(line, signs[i]);
        if (sign && (!first || sign + strlen(signs[i]) < first))
            first = sign + strlen(signs[i]);
    }
    return first;
}

/*
 * Redacts the rest of a line after a secret's key, since the value may have spaces. Drops comments
 * too.
 */
static void section_write(FILE *out, const char *title, const char *text, bool has_comments)
{
    fprintf(out, "==== %s\n", title);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    bool is_continued = false;
    for (char **line = lines; *line; line++) {
        if (has_comments)
            (*line)[strcspn(*line, "#")] = '\0';
        const char *secret = is_continued ? *line : secret_find(*line);
        is_continued = secret && g_str_has_suffix(g_strchomp(*line), "\\");
        if (secret)
            fprintf(out, "%.*s [left out]\n", (int)(secret - *line), *line);
        else if (**line)
            fprintf(out, "%s\n", *line);
    }
    fputc('\n', out);
}

static void file_write(FILE *out, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, &error) ||
        !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        section_write(out, path, text ?: error->message, true);
}

static void command_write(FILE *out, const char *const *words)
{
    g_autofree char *title = g_strjoinv(" ", (char **)words);
    g_autofree char *output = doctor_command_run(words, NULL);
    section_write(out, title, output, false);
}

static void daemon_write(FILE *out, const struct host_daemon *daemon)
{
    if (daemon->words) {
        g_autofree char *line = g_strjoinv(" ", daemon->words);
        section_write(out, daemon_program(daemon), line, false);
        g_autofree char *cgroups = g_strdup_printf("/proc/%d/cgroup", daemon->pid);
        file_write(out, cgroups);
        g_autofree char *limits = g_strdup_printf("/proc/%d/limits", daemon->pid);
        file_write(out, limits);
    }
    g_autofree char *log = daemon_log_path(daemon);
    if (log)
        command_write(out, WORDS("tail", "-n", LOG_LINES, log));
    else
        command_write(out, WORDS("journalctl", "-n", LOG_LINES, "-u", daemon_program(daemon)));
    if (daemon->is_agent)
        return;
    g_autofree char *config = daemon_path(daemon, "--config", SYSTEM_CONFIG_PATH);
    g_autofree char *dir = g_path_get_dirname(config);
    file_write(out, config);
    for (const char *const *name = WORDS("cgroup.conf", "gres.conf", "topology.conf"); *name;
         name++) {
        g_autofree char *path = g_build_filename(dir, *name, NULL);
        file_write(out, path);
    }
}

static void cluster_write(FILE *out)
{
    g_autofree char *drover = local_program_path("drover");
    command_write(out, WORDS(drover, "scontrol", "show", "config"));
    command_write(out, WORDS(drover, "scontrol", "-a", "-o", "show", "partitions"));
    command_write(out, WORDS(drover, "scontrol", "-a", "-o", "show", "nodes"));
    command_write(out, WORDS(drover, "squeue", "-a", "-o", "%i %P %T %r %M %l %D %C %N"));
}

bool doctor_bundle_write(const char *path, const char *report, const GPtrArray *daemons,
                         GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        return fault_set_errno(error, "cannot create %s", path);
    section_write(out, "drover doctor", report, false);
    command_write(out, WORDS("uname", "-a"));
    command_write(out, WORDS("grep", "cgroup", "/proc/mounts"));
    file_write(out, "/etc/os-release");
    file_write(out, "/proc/meminfo");
    for (guint i = 0; i < daemons->len; i++)
        daemon_write(out, daemons->pdata[i]);
    if (daemons->len > 0)
        cluster_write(out);
    bool is_whole = !ferror(out);
    return (fclose(out) == 0 && is_whole) || fault_set_errno(error, "cannot write %s", path);
}
