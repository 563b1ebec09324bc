/* One binary that is every command: by the name that it is called by, or as `drover COMMAND`. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/tool.h"
#include "cmd/commands.h"

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
};

/* Those from sbatch on are Slurm's, and are also installed under their own names. */
static const struct command commands[] = {
    { "up", up_main, "Start a cluster on this machine" },
    { "env", env_main, "Print the lines that point a shell at that cluster" },
    { "down", down_main, "Cancel its jobs and stop it" },
    { "init", init_main, "Write the key and a first slurm.conf for a real cluster" },
    { "backup", store_main, "Copy the store to a file, while the cluster runs" },
    { "restore", store_main, "Fill an empty store from a backup" },
    { "recover", recover_main, "Go on after the store has lost jobs or changes" },
    { "move-store", store_main, "Move the store from SQLite to PostgreSQL" },
    { "import", store_main, "Add Slurm's past jobs to history and fair share" },
    { "check", check_main, "Say what Drover would make of a site's slurm.conf" },
    { "compatibility", compatibility_main, "List what works of Slurm's options and keys" },
    { "wait", wait_main, "Wait until jobs have ended" },
    { "events", events_main, "Print each change of a job or a node as it happens" },
    { "web", web_main, "Serve a dashboard, and metrics for Prometheus" },
    { "why", why_main, "Say why a job waits or ended, or why a node is out of service" },
    { "doctor", doctor_main, "Check this host, and say how to fix what is wrong" },
    { "simulate", simulate_main, "Replay a trace of jobs through the scheduler" },
    { "sbatch", sbatch_main, "Submit a batch script" },
    { "srun", srun_main, "Run tasks in parallel" },
    { "salloc", salloc_main, "Hold an allocation for a command or a shell" },
    { "squeue", squeue_main, "List the jobs that wait or run" },
    { "sinfo", sinfo_main, "List the nodes and partitions" },
    { "sacct", sacct_main, "List past and present jobs, and what they used" },
    { "sacctmgr", sacctmgr_main, "Show and change accounts, users and qualities of service" },
    { "sprio", sprio_main, "Show what the priorities of waiting jobs are made of" },
    { "sreport", sreport_main, "Report who used the cluster" },
    { "sshare", sshare_main, "Show shares and usage" },
    { "scancel", scancel_main, "End or signal jobs" },
    { "scontrol", scontrol_main, "Show and change jobs, nodes and partitions" },
    { "sdiag", sdiag_main, "Show the controller's counts and timings" },
    { "seff", seff_main, "Show how much of its CPUs and memory a job used" },
    { "sstat", sstat_main, "Show what running steps have used so far" },
    { "sattach", sattach_main, "Print the output of a running step" },
    { "sbcast", sbcast_main, "Copy a file to each node of a job" },
};

static const struct command *command_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static int usage_print(FILE *stream)
{
    fputs("Usage: drover COMMAND [OPTION...]\n\n", stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-14s %s\n", commands[i].name, commands[i].summary);
    fputs("\nEach command explains itself with --help.\n", stream);
    return stream == stdout ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int command_run(const struct command *command, int argc, char **argv)
{
    bool is_slurms = command->name[0] == 's' && command->run != simulate_main;
    g_autofree char *name = g_strconcat(is_slurms ? "" : "drover ", command->name, NULL);
    g_set_prgname(name);
    argv[0] = (char *)tool_name();
    return command->run(argc, argv);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 1)
        return usage_print(stderr);
    const struct command *command = command_find(basename(argv[0]));
    if (command)
        return command_run(command, argc, argv);
    if (argc < 2)
        return usage_print(stderr);
    bool asks_help = strcmp(argv[1], "help") == 0;
    if (asks_help && argc > 2) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    command = command_find(argv[1]);
    if (command)
        return command_run(command, argc - 1, argv + 1);

    g_set_prgname("drover");
    if ((asks_help && argc == 2) || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return usage_print(stdout);
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
        tool_version_print();
        return EXIT_SUCCESS;
    }
    tool_error("there is no command \"%s\"", argv[1]);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        g_ptr_array_add(names, (char *)commands[i].name);
    tool_suggest(argv[1], names);
    return usage_print(stderr);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        tool_error("cannot write to standard output: %s", g_strerror(errno));
        status = status ?: EXIT_FAILURE;
    }
    tool_notes_show(status != EXIT_SUCCESS);
    return status;
}
