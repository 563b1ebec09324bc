/* What survives of scontrol's changes to partitions, in the store and when the files change. */
#include "config/source.h"
#include "proto/message.h"

#define NODES "NodeName=n[1-4]\n"

static struct config *parse(const char *text)
{
    g_autoptr(GError) error = NULL;
    struct config *config = config_parse(text, "slurm.conf", &error);
    g_assert_no_error(error);
    return config;
}

/* As in "a State=DOWN MaxTime=5". A name that begins with + or - is created or deleted. */
static bool command_run(struct config *config, const char *command)
{
    g_auto(GStrv) words = g_strsplit_set(command, " =", -1);
    g_autoptr(Arena) arena = arena_new();
    PartitionUpdate update = PARTITION_UPDATE__INIT;
    update.action = *command == '+'   ? PARTITION_UPDATE__ACTION__CREATE
                    : *command == '-' ? PARTITION_UPDATE__ACTION__DELETE
                                      : PARTITION_UPDATE__ACTION__UPDATE;
    update.name = words[0] + (update.action != PARTITION_UPDATE__ACTION__UPDATE);
    update.settings = arena_alloc(arena, g_strv_length(words) * sizeof(Setting *));
    for (char **word = words + 1; *word; word += 2) {
        Setting *setting = arena_alloc(arena, sizeof(*setting));
        *setting = (Setting){ PROTOBUF_C_MESSAGE_INIT(&setting__descriptor), word[0], word[1] };
        update.settings[update.n_settings++] = setting;
    }
    return config_partition_update(config, &update, NULL);
}

/* Every key of every partition. */
static char *describe(const struct config *config)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < config->partitions->len; i++) {
        const PartitionInfo *info = config_partition(config, i)->info;
        AUTO_MESSAGE Settings *keys = config_partition_describe(info);
        g_string_append(text, info->name);
        for (size_t k = 0; k < keys->n_settings; k++)
            g_string_append_printf(text, " %s=%s", keys->settings[k]->key,
                                   keys->settings[k]->value);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}

static void assert_alike(const struct config *actual, const struct config *expected)
{
    g_autofree char *got = describe(actual), *wanted = describe(expected);
    g_assert_cmpstr(got, ==, wanted);
}

static void test_merge(void)
{
    static const struct {
        const char *before, *command, *after, *result;
    } cases[] = {
        { NODES "PartitionName=a MaxTime=5", "a State=DOWN MaxTime=7",
          NODES "PartitionName=a MaxTime=9", NODES "PartitionName=a MaxTime=9 State=DOWN" },
        /* ALL follows the nodes, unless a command has chosen. */
        { NODES "PartitionName=a Nodes=ALL", "a Hidden=YES",
          "NodeName=n[1-5]\nPartitionName=a Nodes=ALL",
          "NodeName=n[1-5]\nPartitionName=a Nodes=ALL Hidden=YES" },
        { NODES "PartitionName=a Nodes=ALL", "a Nodes=n[1-2]",
          "NodeName=n[2-5]\nPartitionName=a Nodes=ALL", NODES "PartitionName=a Nodes=n2" },
        { NODES "PartitionName=a Nodes=ALL", "a Nodes=n1", NODES "PartitionName=a Nodes=n3",
          NODES "PartitionName=a Nodes=n3" },
        { NODES "PartitionName=a DefMemPerCPU=10", "a DefMemPerNode=500",
          NODES "PartitionName=a DefMemPerCPU=20", NODES "PartitionName=a DefMemPerCPU=20" },
        { NODES "PartitionName=a", "a OverSubscribe=FORCE:2",
          NODES "PartitionName=a OverSubscribe=EXCLUSIVE",
          NODES "PartitionName=a OverSubscribe=EXCLUSIVE" },
        { "PartitionName=a Default=YES\nPartitionName=b\nPartitionName=c", "b Default=YES",
          "PartitionName=a Default=YES\nPartitionName=b\nPartitionName=c Hidden=YES",
          "PartitionName=a\nPartitionName=b Default=YES\nPartitionName=c Hidden=YES" },
        { "PartitionName=a\nPartitionName=b\nPartitionName=c Default=YES", "b Default=YES",
          "PartitionName=a Default=YES\nPartitionName=b\nPartitionName=c",
          "PartitionName=a Default=YES\nPartitionName=b\nPartitionName=c" },
        /* One that was created follows the cluster's keys, and may be written down later. */
        { NODES "DefMemPerCPU=10", "+a Nodes=n1", NODES "DefMemPerCPU=20",
          NODES "DefMemPerCPU=20\nPartitionName=a Nodes=n1" },
        { NODES, "+a Nodes=n1 State=DOWN", NODES "PartitionName=a Nodes=n2 MaxTime=5",
          NODES "PartitionName=a Nodes=n2 MaxTime=5 State=DOWN" },
        { "PartitionName=a", "-a", "PartitionName=a\nPartitionName=b", "PartitionName=b" },
        { "PartitionName=a", "-a", "PartitionName=a MaxTime=5", "PartitionName=a MaxTime=5" },
        { "PartitionName=a", "a State=DOWN", "PartitionName=b", "PartitionName=b" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Config) running = parse(cases[i].before);
        g_autoptr(Config) config = parse(cases[i].after);
        g_autoptr(Config) expected = parse(cases[i].result);
        g_assert_true(command_run(running, cases[i].command));
        g_assert_true(config_partitions_merge(config, running, NULL));
        assert_alike(config, expected);
    }
}

static void test_conflict(void)
{
    g_autoptr(Config) running = parse("PartitionName=a");
    g_autoptr(Config) config = parse("PartitionName=a MaxNodes=2");
    g_autoptr(GError) error = NULL;
    g_assert_true(command_run(running, "a MinNodes=3"));
    g_assert_false(config_partitions_merge(config, running, &error));
    g_assert_cmpstr(
        error->message, ==,
        "with what scontrol has changed in partition a: MinNodes=3 is above MaxNodes=2");
}

static void commands_run_at_random(struct config *config, GRand *random)
{
    static const char *const names[] = { "a", "b", "c", "+c", "+d", "d", "-d" };
    static const char *const settings[] = {
        "State=DOWN",       "State=UP",          "MaxTime=5",           "MaxTime=60",
        "DefaultTime=30",   "Default=YES",       "Default=NO",          "Nodes=n2",
        "Nodes=ALL",        "DefMemPerNode=9",   "DefMemPerCPU=7",      "OverSubscribe=FORCE:3",
        "OverSubscribe=NO", "AllowAccounts=x,y", "PreemptMode=REQUEUE", "Priority=4",
    };
    for (int i = g_rand_int_range(random, 1, 12); i > 0; i--) {
        g_autofree char *command =
            g_strjoin(" ", names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))],
                      settings[g_rand_int_range(random, 0, G_N_ELEMENTS(settings))], NULL);
        command_run(config, command);
    }
}

/* Neither the store nor a file that has changed elsewhere alters any key of any partition. */
static void test_histories(void)
{
#define FILES                                                                                      \
    NODES "DefMemPerCPU=10\nPartitionName=a Nodes=ALL Default=YES\nPartitionName=b Nodes=n1\n"
    for (guint32 seed = 1; seed <= 500; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Config) running = parse(FILES);
        commands_run_at_random(running, random);
        AUTO_MESSAGE PartitionTable *table = config_partition_table(running);
        g_autoptr(Config) restored = config_restore(config_source(running), table, NULL);
        assert_alike(restored, running);

        g_autoptr(Config) edited = parse(FILES "MinJobAge=9");
        g_assert_true(config_partitions_merge(edited, restored, NULL));
        assert_alike(edited, running);
    }
}

static char *digest_of(const char *text)
{
    g_autoptr(Config) config = parse(text);
    return config_source_digest(config_source(config));
}

static void test_digest(void)
{
    g_autofree char *plain = digest_of("KillWait=3\nMinJobAge=4\n");
    g_autofree char *retyped = digest_of("# Ours.\r\n\r\nKillWait=3 \r\nMinJobAge=\"4\"");
    g_autofree char *changed = digest_of("KillWait=3\nMinJobAge=5\n");
    g_assert_cmpstr(plain, ==, retyped);
    g_assert_cmpstr(plain, !=, changed);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/config-merge/merge", test_merge);
    g_test_add_func("/config-merge/conflict", test_conflict);
    g_test_add_func("/config-merge/histories", test_histories);
    g_test_add_func("/config-merge/digest", test_digest);
    return g_test_run();
}
