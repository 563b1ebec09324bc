#include "model/job_environment.h"

#include <string.h>

static char **batch_variables(const Shape *shape, ArrayPart *array)
{
    NodeAlloc allocs[] = { { .cpus = 6, .tasks = 2 },
                           { .cpus = 6, .tasks = 2 },
                           { .cpus = 4, .tasks = 1 } };
    Run run = RUN__INIT;
    run.nodes = "n[2-4]";
    run.partition = "main";
    run.start_time = 1000;
    run.allocs = (NodeAlloc *[]){ &allocs[0], &allocs[1], &allocs[2] };
    run.n_allocs = G_N_ELEMENTS(allocs);
    Terms terms = TERMS__INIT;
    terms.name = "a=b";
    terms.time_limit = 2;
    Job job = JOB__INIT;
    job.id = 7;
    job.terms = &terms;
    job.run = &run;
    job.array = array;
    Details details = DETAILS__INIT;
    details.distribution = "plane=2";

    g_autoptr(GString) packed = g_string_new(NULL);
    batch_environment_add(packed, &(struct job_facts){ &job, shape, &details, "lab", "ada", "n2" });
    g_autofree char **borrowed =
        environment_merge(&(ProtobufCBinaryData){ packed->len, (uint8_t *)packed->str }, 1);
    return g_strdupv(borrowed);
}

#define EXPECT(variables, name, value) g_assert_cmpstr(g_environ_getenv(variables, name), ==, value)

static void test_bare(void)
{
    g_auto(GStrv) variables = batch_variables(&(Shape)SHAPE__INIT, NULL);
    EXPECT(variables, "SLURM_JOBID", "7");
    EXPECT(variables, "SLURM_JOB_NAME", "a=b");
    EXPECT(variables, "SLURM_JOB_CPUS_PER_NODE", "6(x2),4");
    EXPECT(variables, "SLURM_TASKS_PER_NODE", "2(x2),1");
    EXPECT(variables, "SLURM_JOB_END_TIME", "1120");
    EXPECT(variables, "SLURM_DIST_PLANESIZE", "2");
    EXPECT(variables, "SLURM_NTASKS", NULL);
    EXPECT(variables, "SLURM_CPUS_PER_TASK", NULL);
    EXPECT(variables, "SLURM_ARRAY_TASK_ID", NULL);
    EXPECT(variables, "SLURM_RESTART_COUNT", NULL);
}

static void test_everything_asked(void)
{
    Shape shape = SHAPE__INIT;
    shape.tasks = 5;
    shape.cpus_per_task = 3;
    shape.tasks_per_core = shape.threads_per_core = 1;
    shape.overcommit = true;
    shape.memory_scope = SHAPE__MEMORY_SCOPE__PER_NODE;
    shape.memory_mib = 1024;
    ArrayPart array = { .job_id = 5, .task = 0, .count = 3, .min = 0, .max = 8, .step = 4 };
    g_auto(GStrv) variables = batch_variables(&shape, &array);
    EXPECT(variables, "SLURM_NPROCS", "5");
    EXPECT(variables, "SLURM_TASKS_PER_NODE", "2(x2),1");
    EXPECT(variables, "SLURM_MEM_PER_NODE", "1024");
    EXPECT(variables, "SLURM_MEM_PER_CPU", NULL);
    EXPECT(variables, "SLURM_ARRAY_TASK_ID", "0");
    EXPECT(variables, "SLURM_ARRAY_TASK_STEP", "4");
    for (char **variable = variables; *variable; variable++)
        g_assert_cmpint(job_variable_is_generated(*variable), ==,
                        g_str_has_prefix(*variable, "SLURM"));
}

static void test_users_variables(void)
{
    static const char *const kept[] = { "SLURM_CONF=/x",  "SLURM_TIME_FORMAT",
                                        "SLURM_JOBIDS=1", "SBATCH_ACCOUNT=a",
                                        "SLURM_",         "" };
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        g_assert_false(job_variable_is_generated(kept[i]));
}

static void test_merge(void)
{
    static char first[] = "A=1\0AB=2\0nameless\0\0C=3";
    static char second[] = "A=4=5\0CUT=6";
    const ProtobufCBinaryData layers[] = {
        { sizeof(first), (uint8_t *)first },
        { 0 },
        { sizeof(second) - 1, (uint8_t *)second },
    };
    g_autofree char **merged = environment_merge(layers, G_N_ELEMENTS(layers));
    g_autofree char *text = g_strjoinv(" ", merged);
    g_assert_cmpstr(text, ==, "A=4=5 AB=2 C=3");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/job-environment/bare", test_bare);
    g_test_add_func("/job-environment/everything-asked", test_everything_asked);
    g_test_add_func("/job-environment/users-variables", test_users_variables);
    g_test_add_func("/job-environment/merge", test_merge);
    return g_test_run();
}
