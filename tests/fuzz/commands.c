/* What users give to commands: scripts, options, format strings and the patterns of file names. */
#include "cli/tool.h"
#include "cmd/sacct/sacct.h"
#include "cmd/squeue/squeue.h"
#include "format/ordering.h"
#include "format/table.h"
#include "fuzz.h"
#include "model/file_pattern.h"
#include "submit/script.h"
#include "views/job_row.h"

static void request_finish(struct job_request *request, int status, GError **error)
{
    if (verdict_check(status == 0, error) &&
        verdict_check(job_request_finalize(request, error), error))
        g_assert_true(protobuf_c_message_check(&request->spec.base));
    g_ptr_array_set_size(tool_notes(), 0);
}

static void script_take(const char *bytes, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) script = g_string_new_len(bytes, (gssize)size);
    if (!verdict_check(script_prepare(script, &error), &error))
        return;
    g_autoptr(JobRequest) request = job_request_new();
    int status = script_directives_apply(script, request, &error)
                     ?: script_foreign_apply(script, request, &error);
    request_finish(request, status, &error);
}

/* A word on each line. The first is the command's name, whose length picks the table. */
static void options_take(const char *text, size_t size)
{
    const struct option_table *const tables[] = { srun_options(), salloc_options(),
                                                  sbatch_options() };
    if (!*text)
        return;
    g_auto(GStrv) words = g_strsplit(text, "\n", -1);
    const struct option_table *table = tables[strlen(words[0]) % G_N_ELEMENTS(tables)];
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct option_use));
    if (options_scan(table, (int)g_strv_length(words), words, uses) < 0)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(JobRequest) request = job_request_new();
    request_finish(request, job_request_apply(request, table, SOURCE_COMMAND_LINE, uses, &error),
                   &error);
}

static void table_try(const struct field_set *fields, enum table_language language,
                      const char *format, const struct job_row *row)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Table) table =
        table_parse(fields, language, format, &(struct table_layout){ 0 }, tool_notes(), &error);
    if (!verdict_check(table != NULL, &error))
        return;
    g_autoptr(GString) out = g_string_new(NULL);
    table_fit(table, row);
    table_append_heading(table, out);
    table_append_partial_row(table, out, row, JOB_STEP | JOB_USAGE);
}

static void format_take(const char *text, size_t size)
{
    Terms terms = TERMS__INIT;
    terms.name = "na\u00efve \033[1m\u65e5\u672c%j/..";
    Job job = JOB__INIT;
    job.id = 7;
    job.terms = &terms;
    const struct job_view view = { .no_text = "", .no_date = "", .cluster = "c" };
    const struct job_row row = { &view, &job, &(Shape)SHAPE__INIT, &(Details)DETAILS__INIT };
    table_try(squeue_job_fields(), TABLE_LETTERS, text, &row);
    table_try(squeue_job_fields(), TABLE_NAMES, text, &row);
    table_try(sacct_fields(), TABLE_ACCOUNTING, text, &row);

    g_autoptr(GError) error = NULL;
    g_autoptr(Ordering) ordering = ordering_parse(squeue_job_fields(), text, tool_notes(), &error);
    verdict_check(ordering != NULL, &error);
    g_free(file_pattern_path(text, "/work", &(struct pattern_values){ &job, "ada", "n1" }));
}

const struct fuzzer command_fuzzers[] = {
    { "script",
      script_take,
      { SEED("\xEF\xBB\xBF#!/bin/sh\r\n#SBATCH -J 'a b' -t 5 # c\r\n #SBATCH -H\r\nls\r\n\0\1"),
        SEED("#!/bin/sh\n#SBATCH --mem=1G -N2-4 --gres=gpu:a:2 -o \"x\\\"%j\"\n#SBATCH \u2013n\n"),
        SEED("#!/bin/sh\n#PBS -l nodes=2:ppn=4,walltime=1:00:00,mem=4gb -m abe -r n -v A=1\n"
             "#PBS -l select=2:ncpus=4:mpiprocs=2 -W depend=afterok:7 -J 1-4\n#BSUB -n 1\n") } },
    { "options",
      options_take,
      { SEED("sb\n-a1-9%2\n--begin=now+5\n--signal=B:USR1@60\n--mail-type=END,FAIL\n-B2:4:1\n"
             "--export=ALL,A=1\n--propagate=CORE\n--nice=-3\n--switches=1@5\n-wn[1-2]\n"),
        SEED("run\n-n4\n-c2\n-mblock:cyclic\n--cpu-bind=cores\n--gpus-per-task=a:1\n-K1\n"
             "--hint=nomultithread\n--mem-per-cpu=2G\n--open-mode=append\n--exclusive=user\nls"),
        SEED("s\n-I5\n-G2\n--ntasks-per-gpu=2\n-Ca&b\n-dafterok:7\n-Lx:2\n--tmp=1T\n"
             "--deadline=noon\n--gres-flags=enforce-binding\n--kill-command=TERM") } },
    { "format",
      format_take,
      { SEED("%.18i %9P|%#j %.3j%%"), SEED("%all"), SEED("JobID:.7|,Name:3x,tres-alloc:"),
        SEED("jobid%-20,jobname%4,ela"), SEED("ALL"), SEED("P,-t,+i"), SEED("%x/%4A_%a.%N\\%u") } },
    { NULL },
};
