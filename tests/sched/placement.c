/* Where jobs are placed, and what is said of those that cannot be. */
#include "sched/placement.h"

#include "base/fault.h"

#define NODES                                                                                      \
    "NodeName=n[1-2] Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=4000 Features=a,ssd\n" \
    "NodeName=n[3-4] Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=8000 Features=b\n"
#define THREADED "NodeName=n[1-2] Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=8000\n"
#define CORES "SelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=100\n"

#define SHAPE(...)                                                                                 \
    &(Shape)                                                                                       \
    {                                                                                              \
        .base = PROTOBUF_C_MESSAGE_INIT(&shape__descriptor), __VA_ARGS__                           \
    }
#define EXACTLY(nodes) .min_nodes = (nodes), .max_nodes = (nodes)
#define PER_NODE(mib) .memory_scope = SHAPE__MEMORY_SCOPE__PER_NODE, .memory_mib = (mib)
#define PER_CPU(mib) .memory_scope = SHAPE__MEMORY_SCOPE__PER_CPU, .memory_mib = (mib)
#define WHOLE .sharing = SHAPE__SHARING__EXCLUSIVE

static struct config *config;
static struct inventory *inventory;
static uint32_t uid;

static void site_close(void)
{
    g_clear_pointer(&inventory, inventory_free);
    g_clear_pointer(&config, config_free);
}

static void site_open(const char *lines, const char *partition_keys)
{
    site_close();
    g_autoptr(GError) error = NULL;
    g_autofree char *text = g_strconcat("ClusterName=test\n", lines, "PartitionName=p Nodes=ALL ",
                                        partition_keys, NULL);
    config = config_parse(text, "/nowhere/slurm.conf", &error);
    g_assert_no_error(error);
    inventory = inventory_new(config);
    for (size_t node = 0; node < config->nodes->len; node++)
        inventory_node_open(inventory, node, true);
    uid = 1000;
}

static struct demand *demand_of(Shape *shape)
{
    char **texts[] = { &shape->partitions, &shape->constraint, &shape->prefer,
                       &shape->required_nodes, &shape->excluded_nodes };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = *texts[i] ?: "";
    return demand_new(inventory, &g_array_index(config->partitions, struct partition_config, 0),
                      shape);
}

/* "NODE:TASKS@CPUS/MEMORY" for each node, "waits", or the cause. */
static char *outcome(Shape *shape, bool claim)
{
    g_autoptr(Demand) demand = demand_of(shape);
    if (demand->fault)
        return g_strdup(demand->fault->message);
    g_autoptr(Placement) placement = placement_find(inventory, demand, uid, NULL);
    GString *text = g_string_new(placement ? "" : "waits");
    for (size_t i = 0; placement && i < placement->count; i++) {
        const NodeAlloc *alloc = placement->allocs[i];
        g_autoptr(Bitmap) cpus = bitmap_unpack(alloc->cpu_ids, 64);
        g_string_append_printf(text, "%sn%u:%u@", i ? " " : "", placement->nodes[i] + 1,
                               alloc->tasks);
        bitmap_format(text, cpus);
        g_string_append_printf(text, "/%" G_GUINT64_FORMAT, alloc->memory_mib);
        struct tenant tenant = { uid, demand->excludes_other_users };
        if (claim)
            inventory_claim(inventory, placement->nodes[i], alloc, tenant, CLAIM_ALL);
    }
    return g_string_free(text, false);
}

#define CHECK(claim, expected, ...)                                                                \
    do {                                                                                           \
        g_autofree char *got = outcome(SHAPE(__VA_ARGS__), claim);                                 \
        g_assert_cmpstr(got, ==, expected);                                                        \
    } while (0)
#define WOULD_GET(...) CHECK(false, __VA_ARGS__)
#define TAKES(...) CHECK(true, __VA_ARGS__)

#define JUDGED(kind, why, code, cause, ...)                                                        \
    do {                                                                                           \
        g_autoptr(Demand) judged = demand_of(SHAPE(__VA_ARGS__));                                  \
        g_assert_error(judged->fault, FAULT_DOMAIN, FAULT__CODE__##code);                          \
        g_assert_cmpstr(judged->fault->message, ==, cause);                                        \
        g_assert_cmpint(judged->verdict, ==, VERDICT_##kind);                                      \
        g_assert_cmpint(judged->reason, ==, JOB__REASON__##why);                                   \
    } while (0)
#define NEVER(...) JUDGED(NEVER, BadConstraints, __VA_ARGS__)

static void test_tasks(void)
{
    site_open(CORES NODES, "");
    WOULD_GET("n1:1@0/100");
    WOULD_GET("n1:3@0-1,4/300", .tasks = 3);
    WOULD_GET("n1:8@0-7/800 n2:2@0,4/200", .tasks = 10);
    WOULD_GET("n1:4@0-1,4-5/400 n2:1@0/100", EXACTLY(2), .tasks = 5);
    WOULD_GET("n1:2@0-2,4-6/600 n2:1@0-2/300", .tasks = 3, .cpus_per_task = 3);
    WOULD_GET("n1:3@0-1,4/300 n2:2@0-1,4/300", EXACTLY(2), .tasks = 5, .tasks_per_node = 3);
    WOULD_GET("n1:2@0,4/200 n2:2@0,4/200", .tasks = 4, .tasks_per_socket = 1);
    WOULD_GET("n1:3@0-1,4/300", .min_cpus_per_node = 3);
    WOULD_GET("n1:10@0/100 n2:10@0/100", EXACTLY(2), .tasks = 20, .overcommit = true);
    WOULD_GET("n1:2@0,4/200 n2:2@0,4/200 n3:1@0/100 n4:1@0/100", .tasks = 6, .spread = true);
    WOULD_GET("n1:4@0-7/800", WHOLE, .cpus_per_task = 2);
    WOULD_GET("n1:5@0-7/800 n2:5@0-7/800", WHOLE, .tasks = 10);
}

static void test_node_choice(void)
{
    site_open(CORES NODES, "");
    WOULD_GET("n1:1@0/100 n2:1@0/100 n3:1@0/100", .min_nodes = 1, .max_nodes = 3);
    WOULD_GET("n1:1@0/100", .min_nodes = 1, .max_nodes = 3, .use_min_nodes = true);
    WOULD_GET("n2:1@0/100 n3:1@0/100", EXACTLY(2), .required_nodes = "n2");
    WOULD_GET("n3:1@0/100", EXACTLY(1), .required_nodes = "n[3-4]");
    WOULD_GET("n3:1@0/100 n4:1@0/100", EXACTLY(2), .excluded_nodes = "n2", .contiguous = true);
    TAKES("n3:5@0-2,4-5/500", .required_nodes = "n3", .tasks = 5);
    TAKES("n2:2@0,4/200", .required_nodes = "n2", .tasks = 2);
    TAKES("n3:1@3/100", .tasks = 1);
    TAKES("n2:3@1-2,5/300", .tasks = 3);
    WOULD_GET("n1:8@0-7/800 n4:8@0-7/800", EXACTLY(2), .tasks = 16);
    WOULD_GET("waits", EXACTLY(2), .tasks = 16, .contiguous = true);
}

static void test_weights_and_load(void)
{
    site_open("NodeName=n1 CPUs=2 RealMemory=9 Weight=30\nNodeName=n2 CPUs=2 RealMemory=9 "
              "Weight=10\nNodeName=n3 CPUs=2 RealMemory=9 Weight=20\nSelectTypeParameters=CR_CPU\n",
              "");
    TAKES("n2:2@0-1/0", .tasks = 2);
    TAKES("n3:2@0-1/0", .tasks = 2);
    TAKES("n1:2@0-1/0", .tasks = 2);
    WOULD_GET("waits");

    site_open(CORES THREADED, "LLN=YES");
    TAKES("n1:2@0-1/200");
    TAKES("n2:2@0-1/200");
    TAKES("n1:2@2-3/200");
}

static void test_constraints(void)
{
    site_open(CORES NODES, "");
    WOULD_GET("n1:1@0/100", .constraint = "a&ssd");
    WOULD_GET("n3:1@0/100", .constraint = "(a&b)|b");
    WOULD_GET("n3:1@0/100 n4:1@0/100", EXACTLY(2), .constraint = "[a|b]", .excluded_nodes = "n1");
    WOULD_GET("n1:1@0/100 n3:1@0/100 n4:1@0/100", .constraint = "[(a&ssd)*1&b*2]");
    WOULD_GET("n2:1@0/100 n3:1@0/100 n4:1@0/100", EXACTLY(3), .constraint = "b*2");
    TAKES("n3:8@0-7/800 n4:8@0-7/800", .tasks = 16, .prefer = "b");
    WOULD_GET("n1:1@0/100", .prefer = "b");

    NEVER(INVALID_FEATURE, "--constraint: no node has the feature 'c'", .constraint = "a|c");
    NEVER(INVALID_FEATURE, "--prefer: expected ')' at the end", .prefer = "(a|b");
    NEVER(NODE_CONFIG, "needs 3 nodes; only 2 in partition p would suit it (n[1-2])", EXACTLY(3),
          .constraint = "b|a&ssd");
    char *malformed[] = { "&", "a&", "[a&b]", "[a*1|b]", "[a][b]", "a*0", "a*", "(a*2)", "a*1|b" };
    for (size_t i = 0; i < G_N_ELEMENTS(malformed); i++) {
        g_autoptr(Demand) demand = demand_of(SHAPE(.constraint = malformed[i]));
        g_assert_error(demand->fault, FAULT_DOMAIN, FAULT__CODE__INVALID_FEATURE);
    }
}

static void test_units(void)
{
    site_open(CORES THREADED, "");
    WOULD_GET("n1:3@0-1,4-5/400", .tasks = 3);
    WOULD_GET("n1:2@0-1,4-5/400", .tasks = 2, .tasks_per_core = 1);
    WOULD_GET("n1:1@0-3/200", .cpus_per_task = 2, .threads_per_core = 1);
    site_open("SelectTypeParameters=CR_CPU\n" THREADED, "");
    WOULD_GET("n1:1@0/0");
    site_open("SelectTypeParameters=CR_Socket\n" THREADED, "");
    WOULD_GET("n1:1@0-3/0", .tasks = 1);
    site_open("SelectType=select/linear\n" THREADED, "");
    WOULD_GET("n1:1@0-7/0", .tasks = 1);
}

static void test_memory(void)
{
    site_open(CORES NODES, "");
    WOULD_GET("n1:4@0-1,4-5/4000 n2:4@0-1,4-5/4000", .tasks = 8, PER_CPU(1000), .constraint = "a");
    TAKES("n3:1@0/6000", PER_NODE(6000));
    TAKES("n4:1@0/8000", PER_NODE(0), .constraint = "b");
    WOULD_GET("waits", PER_NODE(6000));

    site_open("SelectTypeParameters=CR_Core\n" THREADED, "");
    TAKES("n1:2@0-1/8000", PER_NODE(8000));
    TAKES("n1:2@2-3/8000", PER_NODE(8000));

    site_open(CORES NODES, "MaxMemPerCPU=500");
    WOULD_GET("n1:1@0-2/1200", PER_CPU(1200));
    WOULD_GET("n1:3@0-1,4/1200", PER_NODE(1200));
    WOULD_GET("n1:8@0-7/4000", PER_NODE(0));
}

static void test_sharing(void)
{
    site_open(CORES THREADED, "");
    TAKES("n1:2@0-1/200", .sharing = SHAPE__SHARING__EXCLUSIVE_USER);
    TAKES("n1:2@2-3/200");
    uid++;
    TAKES("n2:2@0-1/200");
    uid++;
    WOULD_GET("waits", .sharing = SHAPE__SHARING__EXCLUSIVE_USER);
    WOULD_GET("waits", WHOLE);

    site_open(CORES NODES, "MaxCPUsPerNode=6");
    TAKES("n1:1@0-3/400", .cpus_per_task = 4);
    WOULD_GET("waits", .cpus_per_task = 3, .required_nodes = "n1");
}

static void test_resuming_onto_used_cpus(void)
{
    site_open(CORES NODES, "");
    uint8_t all = 0xff;
    NodeAlloc alloc = { .cpus = 8, .memory_mib = 3000, .cpu_ids = { 1, &all } };
    struct tenant tenant = { .uid = uid };
    inventory_claim(inventory, 0, &alloc, tenant, CLAIM_ALL);
    inventory_release(inventory, 0, &alloc, tenant, CLAIM_CPUS);
    WOULD_GET("waits", .required_nodes = "n1", PER_NODE(1001));
    TAKES("n1:1@0/100", .required_nodes = "n1");
    inventory_claim(inventory, 0, &alloc, tenant, CLAIM_CPUS);
    inventory_release(inventory, 0, &alloc, tenant, CLAIM_ALL);
    g_assert_cmpuint(inventory_cpus_used(inventory, 0), ==, 1);
    g_assert_cmpuint(inventory_memory_used(inventory, 0), ==, 100);
}

static void test_refusals(void)
{
    site_open(CORES NODES, "");
    NEVER(NODE_CONFIG, "asks for 9 CPUs on a node; the most in partition p is 8",
          .cpus_per_task = 9);
    NEVER(NODE_CONFIG, "asks for 1T of memory on a node; the most in partition p is 8000M",
          PER_NODE(1 << 20));
    NEVER(NODE_CONFIG, "asks for 6000M of memory on a node; the most on n1 is 4000M",
          PER_NODE(6000), .required_nodes = "n1");
    NEVER(NODE_CONFIG,
          "asks for 17 tasks on at most 2 node(s); a node of partition p holds at most 8 of them",
          EXACTLY(2), .tasks = 17);
    NEVER(INVALID_NODE, "--nodelist=n1 and --exclude=n[1-2] have a node in common",
          .required_nodes = "n1", .excluded_nodes = "n[1-2]");
    JUDGED(OVER_LIMIT, PartitionNodeLimit, INVALID_NODE_COUNT,
           "asks for 5 nodes; partition p has 4", EXACTLY(5));
    JUDGED(OVER_LIMIT, PartitionConfig, TOO_MANY_CPUS, "asks for 33 CPUs; partition p has 32",
           .tasks = 33);
    inventory_node_open(inventory, 1, false);
    JUDGED(UNAVAILABLE, ReqNodeNotAvail, NODES_UNAVAILABLE,
           "needs nodes that are down, drained or not responding: n2", .tasks = 32);
    JUDGED(UNAVAILABLE, TooFewNodesUp, NODES_UNAVAILABLE,
           "needs nodes that are down, drained or not responding: n2", EXACTLY(4));

    site_open(CORES NODES, "MaxMemPerCPU=400");
    NEVER(NODE_CONFIG,
          "asks for all of a node's memory, but MaxMemPerCPU of partition p allows 400M for each "
          "CPU that it can have",
          PER_NODE(0));

    site_open(CORES NODES, "MaxNodes=2 MaxMemPerNode=1000");
    JUDGED(OVER_LIMIT, PartitionNodeLimit, INVALID_NODE_COUNT,
           "needs 3 nodes; MaxNodes of partition p is 2", .tasks = 17);
    JUDGED(OVER_LIMIT, MaxMemPerLimit, INVALID_MEMORY,
           "asks for 2000M of memory on a node; MaxMemPerNode of partition p is 1000M",
           PER_NODE(2000));
}

static void test_size_learnt_later(void)
{
    site_open(CORES "NodeName=n1\n", "");
    WOULD_GET("needs nodes that are down, drained or not responding: n1", .tasks = 64);
    uint64_t before = inventory_revision(inventory);
    Hardware size = { .sockets = 1, .cores_per_socket = 4, .cpus = 4, .memory_mib = 1000 };
    inventory_node_set(inventory, 0, &size, 1, "new");
    g_assert_cmpuint(inventory_revision(inventory), ==, before + 1);
    inventory_node_set(inventory, 0, &size, 1, "new");
    g_assert_cmpuint(inventory_revision(inventory), ==, before + 1);
    WOULD_GET("n1:4@0-3/400", .tasks = 4, .constraint = "new");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/placement/tasks", test_tasks);
    g_test_add_func("/placement/node-choice", test_node_choice);
    g_test_add_func("/placement/weights-and-load", test_weights_and_load);
    g_test_add_func("/placement/constraints", test_constraints);
    g_test_add_func("/placement/units", test_units);
    g_test_add_func("/placement/memory", test_memory);
    g_test_add_func("/placement/sharing", test_sharing);
    g_test_add_func("/placement/resuming-onto-used-cpus", test_resuming_onto_used_cpus);
    g_test_add_func("/placement/refusals", test_refusals);
    g_test_add_func("/placement/size-learnt-later", test_size_learnt_later);
    int status = g_test_run();
    site_close();
    return status;
}
