/* scontrol: finds the handler of a command, from its arguments or from each line of its input. */
#include "cmd/scontrol/scontrol.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/impersonation.h"
#include "cli/input.h"
#include "cli/json_document.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "client/client.h"
#include "cmd/commands.h"

#define ANY UINT_MAX

/* A verb, or an entity that follows one. A list of these ends with one that has no name. */
struct keyword {
    const char *name;
    size_t shortest;          /* How many of its letters must be typed. */
    scontrol_handler *handle; /* If it has none of these three, it is unsupported. */
    const struct keyword *entities;
    const char *option; /* The option that it repeats, for the commands that follow. */
    unsigned min_words;
    unsigned max_words;
    const char *help;   /* What it does, or why it is unsupported. NULL hides it. */
    const char *listed; /* The key of its records with --json, if it has that form. */
};

static bool all_unset(void *target, const struct option_def *option, const char *value,
                      GError **error)
{
    ((struct scontrol *)target)->all = false;
    return true;
}

static bool user_set(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    return user_become(value, NULL, error);
}

#define FLAG(member) .set = option_set_flag, .offset = offsetof(struct scontrol, member)
#define NO_FEDERATION "Clusters do not federate."

static const struct option_def options[] = {
    { "all", 'a', NULL, "SCONTROL_ALL", FLAG(all),
      .help = "Show hidden partitions and their jobs too." },
    { "cluster", 0, "NAME", .set = option_set_cluster },
    { "clusters", 'M', "NAME", "SLURM_CLUSTERS", option_set_cluster,
      .help = "Act only if the cluster has this name." },
    { "details", 'd', NULL, NULL, FLAG(details), .help = "Show more about each record." },
    { "federation", 0, NULL, "SCONTROL_FEDERATION", .support = SUPPORT_NOT_NEEDED,
      .help = NO_FEDERATION },
    { "future", 'F', NULL, "SCONTROL_FUTURE", FLAG(future),
      .help = "Show nodes in the state FUTURE too." },
    { "hide", .set = all_unset, .help = "Leave out hidden partitions and their jobs." },
    JSON_OPTION(struct scontrol),
    { "local", 0, NULL, "SCONTROL_LOCAL", .support = SUPPORT_NOT_NEEDED, .help = NO_FEDERATION },
    { "oneliner", 'o', NULL, NULL, FLAG(oneliner), .help = "Show each record on one line." },
    { "quiet", 'Q', NULL, NULL, FLAG(quiet), .help = "Print no remarks." },
    { "sibling", 0, NULL, "SCONTROL_SIBLING", .support = SUPPORT_NOT_NEEDED,
      .help = NO_FEDERATION },
    { "uid", 'u', "USER", NULL, user_set,
      .help = "Act as this user, with only that user's rights. For root." },
    { "verbose", 'v', NULL, NULL, FLAG(verbose), .help = "Show every note." },
    { "yaml", 0, "[FORM]", .support = SUPPORT_UNSUPPORTED, .help = "Use --json." },
};

static const struct option_table table = {
    .command = "scontrol",
    .synopsis = "[OPTION...] [COMMAND]\n\n"
                "Shows and changes jobs, nodes and partitions. With no command, reads them from\n"
                "standard input. `scontrol help` lists the commands.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
    .has_short_help = true,
};

bool scontrol_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) safe = g_string_new(NULL);
    text_append_safe(safe, text);
    fflush(stdout);
    fprintf(stderr, "%s\n", safe->str);
    return false;
}

bool scontrol_word_refuse(const char *word)
{
    scontrol_error("Update of this parameter is not supported: %s", word);
    return scontrol_error("Request aborted");
}

bool scontrol_key_refuse(const char *word, const char *const *first_name, size_t count,
                         size_t stride)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(names, G_STRUCT_MEMBER(char *, first_name, i *stride));
    g_autofree char *key = g_strndup(word, strcspn(word, "+-="));
    tool_suggest(key, names);
    return scontrol_word_refuse(word);
}

bool scontrol_key_is(const char *word, const char *key, size_t shortest)
{
    size_t length = strcspn(word, "=");
    return length >= shortest && g_ascii_strncasecmp(word, key, length) == 0;
}

static bool version_show(const struct scontrol *scontrol, char **words)
{
    tool_version_print();
    return true;
}

static bool reconfigure(const struct scontrol *scontrol, char **words)
{
    g_autoptr(GError) error = NULL;
    if (tool_call(&REQUEST(RECONFIGURE, reconfigure, &(Nothing)NOTHING__INIT), &error))
        return true;
    tool_fault("slurm_reconfigure error: ", error);
    return false;
}

static bool cluster_choose(const struct scontrol *scontrol, char **words)
{
    client_cluster_set(tool_client(), words[0] ?: "");
    return true;
}

/* In the order in which they claim a command: a job also has a Partition, and a partition Nodes. */
static const struct keyword updated[] = {
    { "JobId", 3, scontrol_job_update },     { "JobName", 4, scontrol_job_update },
    { "StepId", 4, scontrol_step_update },   { "ReservationName", 3, scontrol_reservation_update },
    { "NodeName", 3, scontrol_node_update }, { "PartitionName", 3, scontrol_partition_update },
    { "Name", 4, scontrol_job_update },      { 0 },
};

/* "job 7 comment late" stands for "job=7 comment=late". */
static GStrv pairs_join(char **words)
{
    GPtrArray *joined = g_ptr_array_new();
    while (*words) {
        bool is_pair = words[1] && !strchr(words[0], '=') && !strchr(words[1], '=');
        g_ptr_array_add(joined,
                        is_pair ? g_strjoin("=", words[0], words[1], NULL) : g_strdup(*words));
        words += 1 + is_pair;
    }
    g_ptr_array_add(joined, NULL);
    return (GStrv)g_ptr_array_free(joined, false);
}

static bool update(const struct scontrol *scontrol, char **typed)
{
    g_auto(GStrv) words = pairs_join(typed);
    for (const struct keyword *entity = updated; entity->name; entity++) {
        for (char **word = words; *word; word++) {
            if (scontrol_key_is(*word, entity->name, entity->shortest))
                return entity->handle(scontrol, words);
        }
    }
    return scontrol_error("No valid entity in update command: give JobId, StepId, NodeName, "
                          "PartitionName or ReservationName");
}

static bool create(const struct scontrol *scontrol, char **words)
{
    for (char **word = words; *word; word++)
        if (scontrol_key_is(*word, "ReservationName", 3))
            return scontrol_reservation_create(scontrol, words);
    return scontrol_partition_create(scontrol, words);
}

static bool delete (const struct scontrol *scontrol, char **words)
{
    g_autofree char *joined = g_strjoinv("=", words);
    char *word[] = { joined, NULL };
    return scontrol_key_is(joined, "ReservationName", 3)
               ? scontrol_reservation_delete(scontrol, word)
               : scontrol_partition_delete(scontrol, word);
}

static scontrol_handler help_show;

#define TAKES(min, max) .min_words = (min), .max_words = (max)

static const struct keyword shown[] = {
    { "aliases", 2, .help = "A node has one name." },
    { "assoc_mgr", 2, scontrol_assoc_mgr_show, TAKES(0, ANY),
      .help = "Show the limits of associations and QOS, beside what is used of them." },
    { "bbstat", 2, .help = "There are no burst buffers." },
    { "burstbuffer", 2, .help = "There are no burst buffers." },
    { "config", 1, scontrol_config_show, TAKES(0, 1), .help = "Show the settings in force." },
    { "daemons", 1, .help = "Ask the host's service manager." },
    { "dwstat", 2, .help = "There are no burst buffers." },
    { "federation", 1, .help = NO_FEDERATION },
    { "hostnames", 5, scontrol_hostnames_show, TAKES(0, 1),
      .help = "Expand a host list, or the job's own, to one name a line." },
    { "hostlist", 5, scontrol_hostlist_show, TAKES(1, 1),
      .help = "Fold names, or those in a file, into a host list." },
    { "hostlistsorted", 9, scontrol_sorted_hostlist_show, TAKES(1, 1),
      .help = "The same, sorted." },
    { "jobs", 1, scontrol_job_show, TAKES(0, 1), .listed = "jobs",
      .help = "Show one job, or all." },
    { "jobid", 4, scontrol_job_show, TAKES(0, 1), .listed = "jobs" },
    { "licenses", 1, scontrol_license_show, TAKES(0, 1), .listed = "licenses",
      .help = "Show one licence, or all." },
    { "nodes", 1, scontrol_node_show, TAKES(0, 1), .listed = "nodes",
      .help = "Show the nodes of a host list, or all." },
    { "nodename", 5, scontrol_node_show, TAKES(0, 1), .listed = "nodes" },
    { "partitions", 2, scontrol_partition_show, TAKES(0, 1), .listed = "partitions",
      .help = "Show one partition, or all." },
    { "partitionname", 10, scontrol_partition_show, TAKES(0, 1), .listed = "partitions" },
    { "reservations", 1, scontrol_reservation_show, TAKES(0, 1), .listed = "reservations",
      .help = "Show one reservation, or all." },
    { "reservationname", 12, scontrol_reservation_show, TAKES(0, 1), .listed = "reservations" },
    { "slurmd", 2, .help = "Use show node." },
    { "steps", 2, scontrol_step_show, TAKES(0, 1), .listed = "steps",
      .help = "Show one running step, those of one job, or all." },
    { "topology", 1, scontrol_topology_show, TAKES(0, 1),
      .help = "Show one switch, those above a node, or all." },
    { 0 },
};

static const struct keyword written[] = {
    { "batch_script", 5, scontrol_script_write, TAKES(1, 2),
      .help = "Save a job's script in a file, or with - print it." },
    { "config", 6, .help = "Use show config." },
    { 0 },
};

#define JOBS TAKES(1, ANY)
#define LOGGING "The daemons have one level of logging."

static const struct keyword verbs[] = {
    { "abort", 5, .help = "Stop the controller through its service manager." },
    { "all", 2, .option = "all", .help = "As --all." },
    { "cancel_reboot", 3, scontrol_reboot_cancel, TAKES(1, 1),
      .help = "Call off the reboot of nodes that still wait for it." },
    { "cluster", 3, cluster_choose, TAKES(0, 1), .help = "As --clusters." },
    { "completing", 2, scontrol_completing_show,
      .help = "List the jobs that are completing, with the nodes that they have yet to leave." },
    { "create", 2, create, TAKES(1, ANY),
      .help = "Add a reservation, or a PartitionName, until slurm.conf is next read." },
    { "delete", 3, delete, TAKES(1, 2),
      .help = "Remove a ReservationName, or a PartitionName, until slurm.conf is next read." },
    { "details", 1, .option = "details", .help = "As --details." },
    { "errnumstr", 2, .help = "Errors have no numbers." },
    { "fsdampeningfactor", 3, .help = "Change slurm.conf, and reconfigure." },
    { "getaddrs", 8, .help = "Agents announce their own addresses." },
    { "gethost", 7, .help = "Use show node." },
    { "help", 2, help_show, .help = "Show this list." },
    { "hide", 2, .option = "hide", .help = "As --hide." },
    { "hold", 4, scontrol_job_hold, JOBS,
      .help = "Keep jobs from starting. Takes ids, or JobName=NAME." },
    { "holdu", 5, scontrol_job_user_hold, JOBS },
    { "listjobs", 5, .help = "Use squeue -w." },
    { "listpids", 5, scontrol_pids_list, TAKES(0, 2),
      .help = "List the processes in the cgroups of a job, a step or all jobs on this host." },
    { "liststeps", 5, .help = "Use show steps." },
    { "notify", 1, scontrol_job_notify, TAKES(2, ANY),
      .help = "Write a message in a batch job's output." },
    { "oneliner", 1, .option = "oneliner", .help = "As --oneliner." },
    { "pidinfo", 3, scontrol_pid_show, TAKES(1, 1),
      .help = "Name the job that a process on this host is in, and say when it ends." },
    { "ping", 3, scontrol_ping, .listed = "pings", .help = "Say whether the controller answers." },
    { "power", 2, .help = "Power is not managed." },
    { "quiet", 4, .option = "quiet", .help = "As --quiet." },
    { "reboot", 3, scontrol_reboot, TAKES(1, 4),
      .help = "Reboot nodes once idle: [ASAP] [nextstate=RESUME|DOWN] [reason=TEXT] NODES|ALL." },
    { "reconfigure", 3, reconfigure, .help = "Read slurm.conf again. A bad one changes nothing." },
    { "release", 3, scontrol_job_release, JOBS, .help = "Let held jobs start." },
    { "requeue", 3, scontrol_job_requeue, JOBS,
      .help = "Put running or ended jobs back in the queue." },
    { "requeuehold", 8, scontrol_job_requeue_hold, JOBS, .help = "Requeue jobs, and hold them." },
    { "resume", 3, scontrol_job_resume, JOBS, .help = "Let suspended jobs go on." },
    { "schedloglevel", 3, .help = LOGGING },
    { "setdebug", 3, .help = LOGGING },
    { "setdebugflags", 9, .help = LOGGING },
    { "show", 3, .entities = shown },
    { "shutdown", 8, .help = "Stop the daemons through their service manager." },
    { "suspend", 2, scontrol_job_suspend, JOBS, .help = "Pause running jobs." },
    { "takeover", 8, scontrol_takeover,
      .help = "Make the leader hand over to a standby, which cannot be chosen." },
    { "token", 3, .help = "There is no REST API." },
    { "top", 3, scontrol_job_top, TAKES(1, 1),
      .help = "Put jobs ahead of their user's others, by changing nice." },
    { "uhold", 2, scontrol_job_user_hold, JOBS,
      .help = "Hold jobs so that their owners can release them." },
    { "update", 1, update, TAKES(1, ANY),
      .help = "Change a JobId, StepId, NodeName, PartitionName or ReservationName." },
    { "verbose", 4, .option = "verbose", .help = "As --verbose." },
    { "version", 4, version_show, .help = "Show the version." },
    { "wait_job", 2, scontrol_job_wait, TAKES(1, 1), .help = "Wait until a job has its nodes." },
    { "write", 2, .entities = written },
    { 0 },
};

static void keyword_visit(const struct keyword *verb, const struct keyword *keyword,
                          support_visitor *visit, void *context)
{
    g_autofree char *name =
        g_strjoin(" ", verb->name, keyword == verb ? NULL : keyword->name, NULL);
    enum support support = keyword->handle || keyword->option ? SUPPORT_WORKS : SUPPORT_UNSUPPORTED;
    if (keyword->help)
        visit(&(struct support_row){ "scontrol commands", name, support, keyword->help }, context);
}

static void verbs_visit(support_visitor *visit, void *context)
{
    for (const struct keyword *verb = verbs; verb->name; verb++) {
        keyword_visit(verb, verb, visit, context);
        for (const struct keyword *entity = verb->entities; entity && entity->name; entity++)
            keyword_visit(verb, entity, visit, context);
    }
}

void scontrol_visit(support_visitor *visit, void *context)
{
    options_visit(&table, visit, context);
    verbs_visit(visit, context);
    scontrol_job_keys_visit(visit, context);
    scontrol_node_keys_visit(visit, context);
    scontrol_reservation_keys_visit(visit, context);
}

static void help_row_print(const struct support_row *row, void *context)
{
    if (row->support == SUPPORT_WORKS)
        printf("  %-22s %s\n", row->name, row->remark);
}

static bool help_show(const struct scontrol *scontrol, char **words)
{
    puts("Commands may be abbreviated, and written in any case.\n");
    verbs_visit(help_row_print, NULL);
    return true;
}

static const struct keyword *keyword_find(const struct keyword *keywords, const char *word)
{
    for (const struct keyword *keyword = keywords; keyword->name; keyword++)
        if (scontrol_key_is(word, keyword->name, keyword->shortest))
            return keyword;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; keywords->name; keywords++)
        g_ptr_array_add(names, (char *)keywords->name);
    tool_suggest(word, names);
    return NULL;
}

static bool option_repeat(struct scontrol *scontrol, const char *name)
{
    const struct option_def *option = options;
    while (strcmp(option->name, name) != 0)
        option++;
    return option->set(scontrol, option, NULL, NULL);
}

static bool json_run(struct scontrol scontrol, const struct keyword *keyword, char **words)
{
    if (!keyword->listed)
        return scontrol_error("--json is not supported for %s", keyword->name);
    scontrol.quiet = true;
    json_document_begin(keyword->listed);
    bool worked = keyword->handle(&scontrol, words);
    const GPtrArray *notes = tool_notes();
    json_document_end(worked ? NULL : notes->len ? notes->pdata[0] : "there is no such record");
    return worked;
}

/* `words` begins with the keyword itself, and is rewritten: "job=7" stands for "job 7". */
static bool keyword_run(struct scontrol *scontrol, const struct keyword *keyword, char **words)
{
    char *attached = strchr(words[0], '=');
    if (attached)
        words[0] = attached + 1;
    else
        words++;
    if (!keyword->handle && !keyword->option)
        return scontrol_error("%s is not supported. %s", keyword->name, keyword->help);
    unsigned count = g_strv_length(words);
    if (count < keyword->min_words || count > keyword->max_words)
        return scontrol_error("too %s arguments for keyword:%s",
                              count < keyword->min_words ? "few" : "many", keyword->name);
    if (keyword->option)
        return option_repeat(scontrol, keyword->option);
    return scontrol->json ? json_run(*scontrol, keyword, words) : keyword->handle(scontrol, words);
}

static bool command_run(struct scontrol *scontrol, char **words)
{
    const struct keyword *verb = keyword_find(verbs, words[0]);
    if (!verb)
        return scontrol_error("invalid keyword: %s", words[0]);
    if (!verb->entities)
        return keyword_run(scontrol, verb, words);
    if (!words[1])
        return scontrol_error("too few arguments for keyword:%s", verb->name);
    const struct keyword *entity = keyword_find(verb->entities, words[1]);
    if (!entity)
        return scontrol_error("invalid entity:%s for keyword:%s", words[1], verb->name);
    return keyword_run(scontrol, entity, words + 1);
}

static bool line_run(struct scontrol *scontrol, const char *line)
{
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    int count;
    if (!g_shell_parse_argv(line, &count, &words, &error))
        return error->code == G_SHELL_ERROR_EMPTY_STRING || scontrol_error("%s", error->message);
    /* Handlers may point the words elsewhere, so they get a vector that owns none of them. */
    g_autofree char **borrowed = g_new(char *, count + 1);
    return command_run(scontrol, memcpy(borrowed, words, (size_t)(count + 1) * sizeof(*words)));
}

static bool input_run(struct scontrol *scontrol)
{
    bool all_ok = true;
    g_autofree char *previous = g_strdup("");
    for (;;) {
        g_autofree char *line = input_command_read();
        if (!line || scontrol_key_is(line, "exit", 2) || scontrol_key_is(line, "quit", 4))
            return all_ok;
        if (strcmp(line, "!!") != 0) {
            g_free(previous);
            previous = g_strdup(line);
        }
        bool worked = line_run(scontrol, previous);
        tool_notes_show(!worked || scontrol->verbose);
        all_ok &= worked;
    }
}

int scontrol_main(int argc, char **argv)
{
    struct scontrol scontrol = { 0 };
    int first = options_parse(&table, argc, argv, &scontrol);
    bool worked = first == argc ? input_run(&scontrol) : command_run(&scontrol, argv + first);
    if (scontrol.verbose)
        tool_notes_show(true);
    return worked ? EXIT_SUCCESS : EXIT_FAILURE;
}
