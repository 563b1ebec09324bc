/* drover doctor: checks a host from its programs to a real job, and says how to mend what fails. */
#include "cmd/doctor/doctor.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/tool.h"
#include "client/client.h"
#include "cmd/commands.h"
#include "process/probe.h"

enum { COMMAND_SECONDS = 60 };

struct chosen {
    const char *bundle;
    bool no_job;
};

static bool bundle_set(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    return option_set_text(target, option, value ?: "drover-bundle.txt", error);
}

static const struct option_def options[] = {
    { "bundle", .argument = "[FILE]", .set = bundle_set, .offset = offsetof(struct chosen, bundle),
      .help = "Also write what a support request needs, to drover-bundle.txt or FILE." },
    { "no-job", .set = option_set_flag, .offset = offsetof(struct chosen, no_job),
      .help = "Run no trial job." },
};

static const struct option_table table = {
    .command = "drover doctor",
    .synopsis = "[OPTION...]\n\nChecks this host, and says how to fix what is wrong. Exits with 1 "
                "if anything is.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

static struct {
    GString *text;
    unsigned problems;
} report;

G_GNUC_PRINTF(3, 0)
static void finding_print(const char *grade, const char *topic, const char *format,
                          va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    size_t start = report.text->len;
    g_string_append_printf(report.text, "%-8s %s: ", grade, topic);
    text_append_safe(report.text, text);
    g_string_append_c(report.text, '\n');
    fputs(report.text->str + start, stdout);
    fflush(stdout); /* The next check may take a while. */
}

#define FINDING_PRINT(grade, topic, format)                                                        \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        finding_print(grade, topic, format, arguments);                                            \
        va_end(arguments);                                                                         \
    } while (false)

void doctor_ok(const char *topic, const char *format, ...)
{
    FINDING_PRINT("ok", topic, format);
}

void doctor_note(const char *topic, const char *format, ...)
{
    FINDING_PRINT("note", topic, format);
}

void doctor_problem(const char *topic, const char *format, ...)
{
    report.problems++;
    FINDING_PRINT("PROBLEM", topic, format);
}

void doctor_advise(const char *format, ...)
{
    FINDING_PRINT("", "  fix", format);
}

char *doctor_command_run(const char *const *words, GError **error)
{
    static const char *const merger[] = { "/bin/sh", "-c", "exec \"$0\" \"$@\" 2>&1 </dev/null" };
    g_autoptr(GArray) line = g_array_new(true, false, sizeof(char *));
    g_array_append_vals(line, merger, G_N_ELEMENTS(merger));
    g_array_append_vals(line, words, g_strv_length((char **)words));
    GByteArray *output = g_byte_array_new();
    probe_run((char **)line->data, COMMAND_SECONDS, output, error);
    g_byte_array_append(output, (const guint8 *)"", 1);
    return g_strchomp((char *)g_byte_array_free(output, false));
}

/* The user's defaults, or a job that this runs in, must not change what the commands do. */
static void slurm_variables_unset(void)
{
    static const char *const prefixes[] = { "SLURM_", "SRUN_", "SINFO_", "SQUEUE_", "SCONTROL_" };
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
            if (g_str_has_prefix(*name, prefixes[i]))
                g_unsetenv(*name);
}

int doctor_main(int argc, char **argv)
{
    struct chosen chosen = { 0 };
    options_parse_all(&table, argc, argv, &chosen);
    slurm_variables_unset();
    g_autoptr(GString) text = report.text = g_string_new(NULL);

    const char *run_dir = client_run_dir_find(tool_client());
    g_autoptr(GPtrArray) daemons = daemons_find(run_dir);
    doctor_host_check(daemons, run_dir);
    doctor_cluster_check(daemons, !chosen.no_job);
    if (report.problems)
        printf("\nFound %u problem%s.\n", report.problems, report.problems == 1 ? "" : "s");
    else
        puts("\nFound no problem.");

    GError *error = NULL;
    if (chosen.bundle && !doctor_bundle_write(chosen.bundle, text->str, daemons, &error)) {
        tool_failure(error);
        return EXIT_FAILURE;
    }
    if (chosen.bundle)
        printf("Wrote %s. It names hosts and users, so read it before you send it.\n",
               chosen.bundle);
    return report.problems ? EXIT_FAILURE : EXIT_SUCCESS;
}
