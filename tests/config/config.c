#include <glib/gstdio.h>
#include <sys/resource.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "config/config.h"
#include "proto/message.h"

enum {
    HARMLESS_LIMITS = 1 << RLIMIT_CORE | 1 << RLIMIT_FSIZE | 1 << RLIMIT_NOFILE | 1 << RLIMIT_STACK,
};

/* Each test runs in an empty folder of its own. */
static char *folder;

static void file_write(const char *name, const char *text)
{
    g_assert_true(g_file_set_contents(name, text, -1, NULL));
}

static void folder_enter(void *fixture, const void *unused)
{
    /* The brackets would be a wildcard, if an Include took the folder's name as a pattern. */
    folder = g_dir_make_tmp("drover-[config]-XXXXXX", NULL);
    g_assert_cmpint(g_chdir(folder), ==, 0);
}

static void folder_leave(void *fixture, const void *unused)
{
    g_autoptr(GDir) dir = g_dir_open(".", 0, NULL);
    for (const char *name; (name = g_dir_read_name(dir));)
        g_remove(name);
    g_assert_cmpint(g_chdir("/"), ==, 0);
    g_assert_cmpint(g_rmdir(folder), ==, 0);
    g_free(folder);
}

static struct config *parse(const char *text)
{
    g_autoptr(GError) error = NULL;
    struct config *config = config_parse(text, "slurm.conf", &error);
    g_assert_no_error(error);
    return config;
}

static void assert_refused(const char *text, Fault__Code code, const char *pattern)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(config_parse(text, "slurm.conf", &error));
    g_assert_error(error, FAULT_DOMAIN, (int)code);
    if (!g_pattern_match_simple(pattern, error->message))
        g_assert_cmpstr(error->message, ==, pattern);
}

static const struct node_config *node(const struct config *config, const char *name)
{
    int index = config_node_find(config, name);
    g_assert_cmpint(index, >=, 0);
    return &g_array_index(config->nodes, struct node_config, index);
}

static const PartitionInfo *partition(const struct config *config, const char *name)
{
    int index = config_partition_find(config, name);
    g_assert_cmpint(index, >=, 0);
    return g_array_index(config->partitions, struct partition_config, index).info;
}

static void assert_shown(const struct config *config, const char *key, const char *expected)
{
    AUTO_MESSAGE Settings *settings = config_describe(config);
    const char *shown = NULL;
    for (size_t i = 0; i < settings->n_settings; i++)
        if (strcmp(settings->settings[i]->key, key) == 0)
            shown = settings->settings[i]->value;
    g_assert_cmpstr(shown, ==, expected);
}

static void test_defaults(void)
{
    g_autoptr(Config) config = parse("NodeName=n1\nPartitionName=p Nodes=n1");
    const NodeSettings *settings = config->node_settings;
    g_assert_true(settings->constrain_cpus && settings->constrain_memory);
    g_assert_true(settings->constrain_swap && settings->memory_is_scheduled);
    g_assert_cmpuint(settings->allowed_memory_percent, ==, 100);
    g_assert_cmpuint(settings->propagated_limits, ==, HARMLESS_LIMITS);
    g_assert_cmpint(config->select_unit, ==, SELECT_CORE);
    g_assert_cmpuint(node(config, "n1")->size.cpus, ==, 0);
    g_assert_cmpuint(node(config, "n1")->weight, ==, 1);
    g_assert_cmpuint(partition(config, "p")->max_time, ==, MINUTES_UNLIMITED);
    g_assert_cmpint(config_partition_default(config), ==, -1);
    assert_shown(config, "MinJobAge", "300 sec");
    assert_shown(config, "SchedulerTimeSlice", "30 sec");
    assert_shown(config, "AcctGatherNodeFreq", "0 sec");
    assert_shown(config, "DefMemPerNode", "UNLIMITED");
    assert_shown(config, "DefMemPerCPU", NULL);
}

static void test_syntax(void)
{
    g_autoptr(Config) config = parse("\xEF\xBB\xBF"
                                     "clustername = Lab # A comment.\r\n"
                                     "  KILLWAIT=5\tMinJobAge= 7\r\n"
                                     "# Not continued: \\\n"
                                     "NodeName=a,\\\nb CPUs=2 \\ # Continued.\n"
                                     "    State=drain Reason=\"ticket \\#4, a\\\\b\"\n"
                                     "# Ends in a lone CR.\rPartitionName=p Nodes= Default=YES");
    g_assert_cmpstr(config->cluster_name, ==, "lab");
    assert_shown(config, "KillWait", "5 sec");
    g_assert_cmpuint(config->min_job_age_seconds, ==, 7);
    g_assert_cmpstr(node(config, "b")->reason, ==, "ticket #4, a\\b");
    g_assert_cmpint(node(config, "b")->state, ==, NODE_UPDATE__STATE__DRAIN);
    g_assert_cmpstr(partition(config, "p")->nodes, ==, "");
    g_assert_true(partition(config, "p")->is_default);
}

static void test_errors(void)
{
    static const char *const cases[][2] = {
        { "\nKilWait=3", "slurm.conf:2: KilWait: *did you mean KillWait?" },
        { "NodeNam=n1", "slurm.conf:1: NodeNam: *starts with NodeName?" },
        { "Xyzzy=1", "slurm.conf:1: Xyzzy: there is no such key here" },
        { "KillWait=soon", "slurm.conf:1: KillWait: \"soon\" is not a whole number*" },
        { "KillWait=4294967296", "slurm.conf:1: KillWait: *0 to 4294967295" },
        { "NodeName=a \\\n CPUs=1 \\\n Weigth=3 \\\n Port=1", "slurm.conf:3: Weigth: *Weight?" },
        { "SelectTypeParameters=CR_Core_Memroy", "*:1: SelectTypeParameters: *CR_Core_Memory?" },
        { "NodeName=a Reason=two words", "slurm.conf:1: words: expected Key=Value*" },
        { "NodeName=a Reason=\"open", "slurm.conf:1: Reason: the quote is never closed*" },
        { "NodeName=a[1-2]\nNodeName=a2", "slurm.conf:2: NodeName: a2 is defined twice" },
        { "NodeName=a\u00A0Weight=1", "slurm.conf:1: NodeName: *no-break space*" },
        { "NodeName=../x", "slurm.conf:1: NodeName: \"../x\" is not a name*" },
        { "NodeName=a[1-3] NodeAddr=b[1-2]", "*NodeAddr has 2 names for 3 nodes" },
        { "NodeName=a[1-99999999]", "slurm.conf:1: NodeName: *over the limit*" },
        { "NodeName=a Sockets=65536 CoresPerSocket=65536", "*at most 65535 CPUs" },
        { "PartitionName=p Nodes=a", "slurm.conf:1: PartitionName: there is no node \"a\"" },
        { "PartitionName=p\nPartitionName=p", "slurm.conf:2: PartitionName: p is defined twice" },
        { "Include absent.conf", "slurm.conf:1: Include: cannot read absent.conf: No such*" },
        { "Include /dev/zero", "slurm.conf:1: Include: /dev/zero is not a regular file*" },
        { "Include %c.conf", "slurm.conf:1: Include: %c needs a ClusterName*" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], FAULT__CODE__INVALID_CONFIG, cases[i][1]);
}

static void test_unsupported(void)
{
    assert_refused("SuspendProgram=/bin/off\nSchedulerParameters=bf_window=9,permit_job_expansion\n"
                   "NodeName=a State=CLOUD\nNodeName=b State=CLOUD\n"
                   "PartitionName=p ExclusiveTopo=YES",
                   FAULT__CODE__UNSUPPORTED,
                   "slurm.conf:1: SuspendProgram is not supported\n"
                   "slurm.conf:2: SchedulerParameters=permit_job_expansion is not supported\n"
                   "slurm.conf:3: State=CLOUD is not supported\n"
                   "slurm.conf:5: ExclusiveTopo is not supported");
    g_autoptr(Config) config =
        parse("PreemptMode=off\nPriorityWeightAge=0\nProlog=\nTaskPlugin=affinity,task/cgroup\n"
              "PartitionName=p AllowGroups=ALL OverSubscribe=FORCE:1");
    g_assert_false(partition(config, "p")->exclusive);
}

static void test_include(void)
{
    file_write("slurm.conf", "ClusterName=lab\nINCLUDE %c.conf\ninclude *.nodes\nInclude *.none\n");
    file_write("lab.conf", "NodeName=DEFAULT Weight=3");
    file_write("1.nodes", "NodeName=a\nNodeName=DEFAULT Weight=4\n");
    file_write("2.nodes", "NodeName=b\n");
    g_autofree char *path = g_build_filename(folder, "slurm.conf", NULL);
    g_autoptr(Config) config = config_load(path, NULL);
    g_assert_cmpuint(node(config, "a")->weight, ==, 3);
    g_assert_cmpuint(node(config, "b")->weight, ==, 4);

    file_write("1.nodes", "Include 2.nodes");
    file_write("2.nodes", "\nInclude ./1.nodes");
    assert_refused("Include 1.nodes", FAULT__CODE__INVALID_CONFIG,
                   "2.nodes:2: Include: ./1.nodes includes itself");
}

static void test_node_sizes(void)
{
    static const char *const cases[][2] = {
        { "CPUs=8", "8 8:1:1" },
        { "Procs=8 CoresPerSocket=2", "8 4:2:1" },
        { "CPUs=8 ThreadsPerCore=2", "8 4:1:2" },
        { "CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", "8 2:4:2" },
        { "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", "16 2:4:2" },
        { "Boards=2 SocketsPerBoard=2 CoresPerSocket=3", "12 4:3:1" },
        { "Boards=2 Sockets=4 CoresPerSocket=3", "12 4:3:1" },
        { "CoresPerSocket=3", "3 1:3:1" },
        { "CPUs=8 Sockets=2", "2 2:1:1, noted" },
        { "CPUs=7 CoresPerSocket=2", "2 1:2:1, noted" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *line = g_strconcat("NodeName=n ", cases[i][0], NULL);
        g_autoptr(Config) config = parse(line);
        const Hardware *size = &node(config, "n")->size;
        g_autofree char *found =
            g_strdup_printf("%u %u:%u:%u%s", size->cpus, size->sockets, size->cores_per_socket,
                            size->threads_per_core, config->notes->len ? ", noted" : "");
        g_assert_cmpstr(found, ==, cases[i][1]);
    }
}

static void test_node_names(void)
{
    g_autoptr(Config) config =
        parse("PartitionName=p Nodes=fast,spare\nDownNodes=n9 Reason=fan\n"
              "NodeSet=fast Feature=ib\nNodeSet=spare Nodes=x.example.org\n"
              "NodeName=n[10,9] NodeHostname=h[1-2] NodeAddr=10.0.0.[7-8] Feature=ssd,ib\n"
              "NodeName=x.example.org\nNodeName=m Features=ibm");
    g_assert_cmpint(config_node_find(config, "n9"), ==, 1);
    g_assert_cmpint(config_node_find_by_host(config, "h1"), ==, 2);
    g_assert_cmpint(config_node_find_by_host(config, "x"), ==, 3);
    g_assert_cmpstr(node(config, "n9")->address, ==, "10.0.0.8");
    g_assert_cmpstr(node(config, "m")->address, ==, "m");
    g_assert_cmpint(node(config, "n9")->state, ==, NODE_UPDATE__STATE__DOWN);
    g_assert_cmpstr(node(config, "n9")->reason, ==, "fan");
    g_assert_cmpstr(partition(config, "p")->nodes, ==, "n[9-10],x.example.org");
}

static void test_partitions(void)
{
    g_autoptr(Config) config = parse("NodeName=n[1-3]\n"
                                     "PartitionName=DEFAULT Nodes=ALL DefaultTime=60\n"
                                     "PartitionName=DEFAULT Priority=7\n"
                                     "PartitionName=a Default=YES MaxNodes=1k Shared=EXCLUSIVE\n"
                                     "PartitionName=b Default=YES MaxTime=30 DefMemPerNode=2G\n"
                                     "DefMemPerCPU=100\nOverTimeLimit=5");
    const PartitionInfo *a = partition(config, "a");
    g_assert_cmpstr(a->nodes, ==, "n[1-3]");
    g_assert_true(a->exclusive && !a->is_default);
    g_assert_true(a->priority_tier == 7 && a->priority_job_factor == 7);
    g_assert_true(a->max_nodes == 1024 && a->default_time == 60 && a->over_time_limit == 5);
    g_assert_true(a->default_memory_per_cpu == 100 && a->default_memory_per_node == 0);
    const PartitionInfo *b = partition(config, "b");
    g_assert_true(b->is_default && b->default_time == 0);
    g_assert_true(b->default_memory_per_cpu == 0 && b->default_memory_per_node == 2048);
}

static bool update(struct config *config, char *key, char *value, GError **error)
{
    Setting first = SETTING__INIT;
    first.key = "MaxTime";
    first.value = "5";
    Setting second = SETTING__INIT;
    second.key = key;
    second.value = value;
    PartitionUpdate request = PARTITION_UPDATE__INIT;
    request.name = "a";
    request.n_settings = 2;
    request.settings = (Setting *[]){ &first, &second };
    return config_partition_update(config, &request, error);
}

static uint32_t gpu_sample_seconds(const char *text)
{
    g_autoptr(Config) config = parse(text);
    return config->node_settings->gpu_sample_seconds;
}

static void test_gpu_sampling(void)
{
    g_assert_cmpuint(gpu_sample_seconds(""), ==, 30);
    g_assert_cmpuint(gpu_sample_seconds("JobAcctGatherFrequency=0"), ==, 0);
    g_assert_cmpuint(gpu_sample_seconds("JobAcctGatherFrequency=Task=5,energy=9"), ==, 5);
    g_assert_cmpuint(gpu_sample_seconds("JobAcctGatherFrequency=energy=9"), ==, 30);
    g_assert_cmpuint(gpu_sample_seconds("JobAcctGatherParams=DisableGPUAcct"), ==, 0);
    g_assert_null(config_parse("JobAcctGatherFrequency=tusk=5", "slurm.conf", NULL));
}

static void test_partition_update(void)
{
    g_autoptr(Config) config =
        parse("NodeName=n[1-3]\nPartitionName=a Nodes=n1\nPartitionName=b Default=YES");
    static char *const refused[][2] = {
        { "Nodes", "n7" },      { "Topology", "t1" },     { "State", "ajar" },
        { "DefaultTime", "6" }, { "PartitionName", "c" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        g_assert_false(update(config, refused[i][0], refused[i][1], NULL));
        g_assert_cmpuint(partition(config, "a")->max_time, ==, MINUTES_UNLIMITED);
    }
    g_assert_true(update(config, "nodes", "n3,n2", NULL));
    g_assert_true(update(config, "Default", "yes", NULL));
    g_assert_cmpuint(partition(config, "a")->max_time, ==, 5);
    g_assert_cmpstr(partition(config, "a")->nodes, ==, "n[2-3]");
    g_assert_cmpint(config_partition_default(config), ==, 0);
    g_assert_false(partition(config, "b")->is_default);
}

static void test_cluster_keys(void)
{
    g_autoptr(Config) config =
        parse("SlurmctldHost=head(10.0.0.1)\nSlurmctldPort=7000-7003\nFastSchedule=2\n"
              "SelectType=select/cons_res\nSelectTypeParameters=CR_Pack_Nodes\n"
              "SelectTypeParameters=CR_CPU,CR_LLN\nPropagateResourceLimitsExcept=MEMLOCK\n"
              "EnforcePartLimits=YES\nMaxArraySize=1001\nDefMemPerCPU=100");
    g_assert_cmpstr(config->controller_host, ==, "head");
    g_assert_cmpstr(config->controller_address, ==, "10.0.0.1");
    g_assert_cmpuint(config->controller_port, ==, 7000);
    g_assert_true(config->trust_node_sizes && config->least_loaded && !config->pack_nodes);
    g_assert_cmpstr(config->notes->pdata[0], ==,
                    "slurm.conf:5: a later SelectTypeParameters replaces this one");
    g_assert_cmpint(config->select_unit, ==, SELECT_CPU);
    g_assert_false(config->node_settings->memory_is_scheduled);
    g_assert_cmpuint(config->node_settings->propagated_limits, ==, HARMLESS_LIMITS);
    g_assert_cmpint(config->enforce_partition_limits, ==, ENFORCE_ANY);
    assert_shown(config, "MaxArraySize", "1001");
    assert_shown(config, "DefMemPerCPU", "100");
    assert_shown(config, "DefMemPerNode", NULL);

    g_autoptr(Config) linear = parse("SelectType=select/linear");
    g_assert_cmpint(linear->select_unit, ==, SELECT_NODE);
    g_assert_false(linear->node_settings->memory_is_scheduled);
    g_autoptr(Config) with_memory = parse("SelectTypeParameters=CR_Memory\nSelectType=linear");
    g_assert_true(with_memory->node_settings->memory_is_scheduled);
}

static void test_cgroup_conf(void)
{
    file_write("cgroup.conf", "ConstrainCores=no\nAllowedRAMSpace=101.5\n");
    g_autoptr(Config) config = parse("");
    g_assert_false(config->node_settings->constrain_cpus);
    g_assert_true(config->node_settings->constrain_memory);
    g_assert_cmpuint(config->node_settings->allowed_memory_percent, ==, 102);

    file_write("cgroup.conf", "ConstrainRAMSpace=maybe");
    assert_refused("", FAULT__CODE__INVALID_CONFIG, "*cgroup.conf:1: ConstrainRAMSpace: *");
}

static void test_many_nodes(void)
{
    g_autoptr(GString) text = g_string_new("PartitionName=all Nodes=ALL\n");
    for (int i = 100000; i > 0; i--)
        g_string_append_printf(text, "NodeName=n%d CPUs=4\n", i);
    g_autoptr(Config) config = parse(text->str);
    g_assert_cmpint(config_node_find(config, "n100000"), ==, 99999);
    g_assert_cmpstr(partition(config, "all")->nodes, ==, "n[1-100000]");
}

/* Whatever is done to a file, the reader gives a configuration or an error with its place. */
static void test_damage(void)
{
    static const char sample[] =
        "ClusterName=a\nSlurmctldHost=h(a)\nSelectTypeParameters=CR_CPU\n"
        "NodeName=n[1-2] CPUs=2 \\\n Reason=\"a b\" # c\nNodeSet=s Nodes=n1\n"
        "DownNodes=s\nPartitionName=p Nodes=s MaxNodes=1k Shared=YES:1\n";
    static const char marks[] = "\\\"#= \n[],:()-0";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autofree char *text = g_strdup(sample);
        for (int i = 0; i < 2; i++)
            text[g_rand_int_range(random, 0, sizeof(sample) - 1)] =
                marks[g_rand_int_range(random, 0, sizeof(marks))];
        g_autoptr(GError) error = NULL;
        g_autoptr(Config) config = config_parse(text, "slurm.conf", &error);
        g_assert_true(config ? !error : g_str_has_prefix(error->message, "slurm.conf:"));
    }
}

static void row_check(const struct support_row *row, void *seen)
{
    g_assert_true(g_hash_table_add(seen, g_strconcat(row->section, " ", row->name, NULL)));
    g_assert_true(row->support != SUPPORT_NOT_NEEDED || *row->remark);
}

static void test_rows_are_distinct_and_explained(void)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    config_keys_visit(row_check, seen);
    g_assert_true(g_hash_table_contains(seen, "slurm.conf SelectTypeParameters=CR_LLN"));
}

static void test_run(void *fixture, const void *test)
{
    ((GTestFunc)test)();
}

#define ADD(name)                                                                                  \
    g_test_add_vtable("/config/" #name, 0, test_##name, folder_enter, test_run, folder_leave)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(defaults);
    ADD(syntax);
    ADD(errors);
    ADD(unsupported);
    ADD(include);
    ADD(node_sizes);
    ADD(node_names);
    ADD(partitions);
    ADD(gpu_sampling);
    ADD(partition_update);
    ADD(cluster_keys);
    ADD(cgroup_conf);
    ADD(many_nodes);
    ADD(damage);
    ADD(rows_are_distinct_and_explained);
    return g_test_run();
}
