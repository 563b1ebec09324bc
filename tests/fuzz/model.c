/* slurm.conf and the small languages. What is parsed and printed must parse to the same again. */
#include "base/hostlist.h"
#include "base/units.h"
#include "config/config.h"
#include "fuzz.h"
#include "model/binding.h"
#include "model/constraint.h"
#include "model/dependency.h"
#include "model/gres.h"
#include "model/job.h"
#include "model/license.h"
#include "model/tasks/set.h"
#include "model/tres.h"
#include "proto/message.h"

enum { NOW = 1800000000, NODES = 70 };

static void config_take(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_parse(text, "/nonexistent/slurm.conf", &error);
    if (verdict_check(config != NULL, &error))
        message_free(config_describe(config));
}

static void hostlist_take(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) names = hostlist_parse(text, &error);
    verdict_check(names != NULL, &error);
    if (!names || !names->len)
        return;
    g_autofree char *first = hostlist_first(text);
    g_assert_cmpstr(first, ==, names->pdata[0]);
    g_autoptr(GString) folded = g_string_new(NULL);
    hostlist_format(folded, (const char *const *)names->pdata, names->len);
    g_autoptr(GPtrArray) again = hostlist_parse(folded->str, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(again->len, ==, names->len);
    for (guint i = 0; i < names->len; i++)
        g_assert_cmpstr(again->pdata[i], ==, names->pdata[i]);
}

static void task_set_take(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    uint32_t throttle;
    g_autoptr(TaskSet) set = task_set_parse(text, &throttle, &error);
    if (!verdict_check(set != NULL, &error) || !task_set_count(set))
        return;
    g_autoptr(GString) printed = g_string_new(NULL);
    task_set_format(printed, set);
    g_autoptr(TaskSet) again = task_set_parse(printed->str, NULL, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(task_set_count(again), ==, task_set_count(set));
    g_autoptr(TaskSet) common = task_set_extract(again, set);
    g_assert_cmpuint(task_set_count(again), ==, 0);
    g_assert_cmpuint(task_set_max(common), ==, task_set_max(set));
}

static void dependency_take(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(DependencyList) list = dependency_list_parse(text, &error);
    if (!verdict_check(list != NULL, &error))
        return;
    g_autoptr(GString) printed = g_string_new(NULL);
    dependency_list_format(printed, list);
    g_autoptr(DependencyList) again = dependency_list_parse(printed->str, &error);
    g_assert_no_error(error);
    g_assert_cmpint(dependency_list_state(again), ==, dependency_list_state(list));
}

static void constraint_take(const char *text, size_t size)
{
    g_autoptr(GHashTable) features = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_hash_table_insert(features, "a", bitmap_parse("0-40", NODES, NULL));
    g_hash_table_insert(features, "b", bitmap_parse("30-69", NODES, NULL));
    g_hash_table_insert(features, "c", bitmap_parse("1,65", NODES, NULL));
    g_autoptr(GError) error = NULL;
    g_autoptr(Constraint) constraint = constraint_parse(text, features, NODES, &error);
    verdict_check(constraint != NULL, &error);
    if (constraint)
        g_assert_cmpuint(bitmap_count(constraint->nodes), <=, NODES);
}

static void date_take(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) printed = g_string_new(NULL);
    int64_t date;
    if (verdict_check(date_parse(text, NOW, size % 2, &date, &error), &error))
        date_format(printed, date);
}

static void units_take(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) printed = g_string_new(NULL);
    uint64_t large;
    uint32_t small, again;
    if (verdict_check(minutes_parse(text, &small, &error), &error)) {
        minutes_format(printed, small, DURATION_FULL);
        g_assert_true(minutes_parse(printed->str, &again, NULL));
        g_assert_cmpuint(again, ==, small);
    }
    if (verdict_check(memory_parse(text, &large, &error), &error))
        memory_format(printed, large);
    verdict_check(seconds_parse(text, &small, &error), &error);
    verdict_check(signal_parse(text, &small, &error), &error);
    verdict_check(count_parse(text, 1, UINT32_MAX, &large, &error), &error);
    verdict_check(gres_count_parse(text, &large, &error), &error);
}

static void lists_take(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) printed = g_string_new(NULL);
    if (verdict_check(licenses_check(text, &error), &error))
        LICENSE_FOREACH(license, text)
            g_assert_cmpuint(licenses_count(text, license.name), ==, license.count);
    AUTO_MESSAGE Tres *tres = message_new(&tres__descriptor);
    if (verdict_check(tres_amend(tres, text, &error), &error))
        tres_format(printed, tres);
    g_autoptr(GArray) gres = gres_list_parse(text, NULL, &error);
    if (verdict_check(gres != NULL, &error))
        gres_list_format(printed, gres, ':');
    g_autoptr(Bitmap) bits = bitmap_parse(text, NODES, &error);
    verdict_check(bits != NULL, &error);
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(message_free);
    verdict_check(job_refs_parse(text, jobs, &error), &error);
}

static void binding_take(const char *text, size_t size)
{
    typeof(cpu_binding_parse) *const parsers[] = { cpu_binding_parse, memory_binding_parse,
                                                   gpu_binding_parse };
    for (size_t i = 0; i < G_N_ELEMENTS(parsers); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Binding) binding = parsers[i](text, &error);
        verdict_check(binding != NULL, &error);
    }
}

const struct fuzzer model_fuzzers[] = {
    { "config",
      config_take,
      { SEED("ClusterName=c # remark\nSlurmctldHost=h(10.0.0.1)\nInclude %c.conf\n"
             "NodeName=DEFAULT Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 \\\n RealMemory=900\n"
             "NodeName=n[1-4] NodeAddr=a[1-4] Features=\"a,b\" Weight=3 CpuSpecList=0-1\n"
             "NodeSet=s Feature=a\nPartitionName=p Nodes=s,n1 Default=YES MaxTime=1-0\n"),
        SEED("ClusterName=c\nGresTypes=gpu\nLicenses=x:2\nPrivateData=jobs,nodes\n"
             "SelectTypeParameters=CR_Core_Memory\nSchedulerParameters=bf_window=60,bf_continue\n"
             "PriorityType=priority/multifactor\nPriorityWeightTRES=CPU=1,Mem=2\n"
             "NodeName=g CPUs=4 Gres=gpu:a:2\nDownNodes=g State=DRAIN Reason=x\n"
             "PartitionName=p Nodes=ALL PreemptMode=CANCEL TRESBillingWeights=Mem=0.5G\n") } },
    { "hostlist", hostlist_take, { SEED("gpu[01-16,7],login n9,n10"), SEED("r[1-2]n[08-11]x") } },
    { "task-set", task_set_take, { SEED("[1,4-90:2,7-30:3]"), SEED("0-9,2147483647%4") } },
    { "dependency",
      dependency_take,
      { SEED("afterok:7:8_3,singleton,aftercorr:4(failed)"),
        SEED("after:7+5(unfulfilled)?afterany:9_*?afternotok:2") } },
    { "constraint", constraint_take, { SEED("a&(b|c)"), SEED("[a*2&(b|c)*4]"), SEED("c,[a|b]") } },
    { "date",
      date_take,
      { SEED("2037-03-04T05:06:07"), SEED("now+2hours"), SEED("now-3weeks"), SEED("teatime"),
        SEED("12/25/37-4:05 PM"), SEED("tomorrow"), SEED("122537") } },
    { "units",
      units_take,
      { SEED("1-12:00:00"), SEED("UNLIMITED"), SEED("1.5GiB"), SEED("1500K"), SEED("SIGUSR1") } },
    { "lists",
      lists_take,
      { SEED("matlab:2,ansys*3,matlab"), SEED("cpu=16,mem=2G,gres/gpu:a=4,node=-1"),
        SEED("gpu:a100:2K,fpga"), SEED("0-3,68"), SEED("7_[1-4],8.batch,9_2.0") } },
    { "binding",
      binding_take,
      { SEED("verbose,map_cpu:0,1*3"), SEED("mask_cpu:0xf0,3*2"), SEED("prefer,mask_mem:1"),
        SEED("map_gpu:0*2,1"), SEED("single:2"), SEED("per_task:1") } },
    { NULL },
};
