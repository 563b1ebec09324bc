/* drover env: prints the lines that point a shell's commands at a cluster from `drover up`. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/options.h"
#include "cli/tool.h"
#include "cmd/commands.h"
#include "ipc/local.h"

static const struct option_def options[] = {
    { "dir", .argument = "DIR", .set = option_set_text,
      .help = "The cluster's directory, as given to drover up." },
};

static const struct option_table table = {
    .command = "drover env",
    .synopsis =
        "[OPTION...]\n\nPoints commands at a cluster from drover up: eval \"$(drover env)\"",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

/* Without a cluster of their own, users are served by root's. */
static char *usual_dir(void)
{
    g_autofree char *own = local_cluster_dir(geteuid());
    g_autofree char *roots = local_cluster_dir(0);
    return access(own, F_OK) < 0 && access(roots, F_OK) == 0 ? g_steal_pointer(&roots)
                                                             : g_steal_pointer(&own);
}

/* An sbatch earlier on the path may be Slurm's. */
static bool commands_are_on_path(const char *program)
{
    g_autofree char *found = g_find_program_in_path("sbatch");
    g_autofree char *target = found ? realpath(found, NULL) : NULL;
    return g_strcmp0(target, program) == 0;
}

int env_main(int argc, char **argv)
{
    const char *dir = NULL;
    options_parse_all(&table, argc, argv, &dir);
    g_autofree char *usual = usual_dir();
    g_autofree char *named = g_build_filename(dir ?: usual, "run", NULL);
    g_autofree char *run_dir = realpath(named, NULL);
    if (!run_dir) {
        tool_error("there is no cluster in %s: %s", dir ?: usual, g_strerror(errno));
        return EXIT_FAILURE;
    }
    g_autofree char *quoted = g_shell_quote(run_dir);
    printf("export " RUN_DIR_VARIABLE "=%s\n", quoted);

    g_autofree char *program = local_program_path("drover");
    if (!commands_are_on_path(program)) {
        g_autofree char *bin = g_path_get_dirname(program);
        g_autofree char *quoted_bin = g_shell_quote(bin);
        printf("export PATH=%s\"${PATH:+:$PATH}\"\n", quoted_bin);
    }
    return EXIT_SUCCESS;
}
