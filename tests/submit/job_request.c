/* #SBATCH lines, the values of options, their precedence and the environment that they export. */
#include "submit/job_request.h"

#include <stdlib.h>

#include "base/input_limits.h"
#include "cli/tool.h"
#include "submit/propagate.h"
#include "submit/script.h"

#define SHEBANG "#!/bin/sh\n"

static int script_apply(struct job_request *request, const char *text, GError **error)
{
    g_ptr_array_set_size(tool_notes(), 0);
    g_autoptr(GString) script = g_string_new(text);
    if (!script_prepare(script, error))
        return EXIT_FAILURE;
    return script_directives_apply(script, request, error)
               ?: script_foreign_apply(script, request, error);
}

static struct job_request *script_read(const char *text)
{
    struct job_request *request = job_request_new();
    g_autoptr(GError) error = NULL;
    script_apply(request, text, &error);
    g_assert_no_error(error);
    return request;
}

static void option_give(struct job_request *request, enum option_source source, const char *name,
                        const char *value)
{
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct option_use));
    g_array_append_vals(uses, &(struct option_use){ job_option_find(name), value }, 1);
    g_assert_cmpint(job_request_apply(request, sbatch_options(), source, uses, NULL), ==, 0);
}

static void test_quoting(void)
{
    static const char *const cases[][2] = {
        { "-J plain # remark", "plain" },
        { "-J half#remark", "half" },
        { "--job-name=\"two words\"", "two words" },
        { "-J 'a # b'", "a # b" },
        { "-J \"it's\"", "it's" },
        { "-J a\\#b\\ c", "a#b c" },
        { "-J \"a\\\"b\"", "a\"b" },
        { "-J ''", "" },
        { "-J first\t-HJsecond", "second" },
        { "-J 2020\u20132024", "2020\u20132024" },
        { "-J \"Ada\u2019s\"", "Ada\u2019s" },
        { "-J $HOME", "$HOME" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(SHEBANG "#SBATCH ", cases[i][0], NULL);
        g_autoptr(JobRequest) request = script_read(text);
        g_assert_cmpstr(request->terms.name, ==, cases[i][1]);
    }
}

static void test_a_value_with_optional_parts_may_follow_a_space(void)
{
    g_autoptr(JobRequest) request = script_read(SHEBANG "#SBATCH --signal B:USR1@90\n");
    g_assert_cmpuint(request->warning.seconds_before, ==, 90);
}

static void test_unread_lines(void)
{
    g_autoptr(JobRequest) request = script_read(
        SHEBANG
        "\n  # remark\n#SBATCH -t 5\n  #SBATCH -t 6\n##SBATCH -t 7\nset -e\n#SBATCH -t 8\n");
    g_assert_cmpuint(request->terms.time_limit, ==, 5);
    g_assert_cmpuint(tool_notes()->len, ==, 2);
    g_assert_true(g_pattern_match_simple("line 5 *indented", tool_notes()->pdata[0]));
    g_assert_true(g_pattern_match_simple("line 8 *first command", tool_notes()->pdata[1]));
}

static void test_lsf_lines(void)
{
    g_autoptr(JobRequest) request = script_read(
        SHEBANG "#BSUB -J \"scan[1-9:2]%3\" -q long -x\n#BSUB -n 8,16 -W 1:30 -m 'n1 n2' -B -N\n"
                "#BSUB -R \"span[ptile=4] rusage[mem=2GB]\"\n#BSUB -oo out.%J.%I -e err.%J\n");
    g_assert_cmpstr(request->terms.name, ==, "scan");
    g_assert_cmpstr(request->array, ==, "1-9:2%3");
    g_assert_cmpstr(request->shape.partitions, ==, "long");
    g_assert_cmpint(request->shape.sharing, ==, SHAPE__SHARING__EXCLUSIVE);
    g_assert_cmpuint(request->shape.tasks, ==, 8);
    g_assert_cmpuint(request->shape.tasks_per_node, ==, 4);
    g_assert_cmpuint(request->shape.memory_mib, ==, 2048);
    g_assert_cmpuint(request->terms.time_limit, ==, 90);
    g_assert_cmpstr(request->shape.required_nodes, ==, "n1,n2");
    g_assert_cmpuint(request->details.mail_types, ==,
                     DETAILS__MAIL__BEGIN | DETAILS__MAIL__END | DETAILS__MAIL__FAIL);
    g_assert_cmpstr(request->details.output, ==, "out.%A.%a");
    g_assert_cmpstr(request->details.error, ==, "err.%j");
}

static void test_refusals(void)
{
    static const struct {
        const char *text;
        int status;
        const char *message;
    } cases[] = {
        { "", 1, "*empty*" },
        { "true\n", 1, "*first line*" },
        { "\xFF\xFE#", 1, "*UTF-16*" },
        { "#!/bin/sh\rtrue\r", 1, "*carriage return*" },
        { SHEBANG "#BSUB -w done(7)\n", 255, "line 2 *\"-w\" is not supported" },
        { SHEBANG "#BSUB -R select[type==X]\n", 255, "*\"select\" is not supported*" },
        { SHEBANG "#BSUB -R span[stripe=2]\n", 255, "*\"stripe=2\" is not supported" },
        { SHEBANG "#BSUB -W\n", 255, "*-W needs a value" },
        { SHEBANG "#SBATCH --cpu-freq=high-low\n", 255, "*--cpu-freq: \"high-low\" is not*" },
        { SHEBANG "#SBATCH --cpu-freq=low:ondemand\n", 255, "*is not GOVERNOR*" },
        { SHEBANG "#SBATCH --cpu-freq=1-2:../x\n", 255, "*is not GOVERNOR*" },
        { SHEBANG "#PBS -l nodes=1+2\n", 255, "line 2 *must be alike" },
        { SHEBANG "#PBS -l colour=red\n", 255, "*\"colour=red\" is not supported" },
        { SHEBANG "#PBS -q\n", 255, "*-q needs a value" },
        { SHEBANG "#SBATCH \u2013time=5\n", 255, "line 2 *en dash (U+2013)*" },
        { SHEBANG "\n#SBATCH -J \u201Cname\u201D\n", 255, "line 3 *curly quote*" },
        { SHEBANG "#SBATCH -t\u00A05\n", 255, "*no-break space*" },
        { SHEBANG "#SBATCH -D /data/my runs\n", 255, "*(#SBATCH -D /data/my runs)*quotes*" },
        { SHEBANG "#SBATCH -J 'open\n", 255, "*not closed" },
        { SHEBANG "#SBATCH hetjob\n", 255, "*heterogeneous*" },
        { SHEBANG "#SBATCH --wrap true\n", 1, "*command line" },
        { SHEBANG "#SBATCH --bb=x\n", 1, "*--bb is not supported*" },
        { SHEBANG "#SBATCH -n 0\n", 1, "*--ntasks: \"0\"*" },
        { SHEBANG "#SBATCH -N 3-2\n", 255, "*--nodes*" },
        { SHEBANG "#SBATCH -B 1:2:3:4\n", 255, "*SOCKETS*" },
        { SHEBANG "#SBATCH --mem=99999999999999999999G\n", 255, "*over the limit*" },
        { SHEBANG "#SBATCH --signal=B:NONE@5\n", 255, "*not a signal*" },
        { SHEBANG "#SBATCH --mail-type=END,LATER\n", 255, "*\"LATER\" is not one of*" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(JobRequest) request = job_request_new();
        g_autoptr(GError) error = NULL;
        g_assert_cmpint(script_apply(request, cases[i].text, &error), ==, cases[i].status);
        if (!g_pattern_match_simple(cases[i].message, error->message))
            g_assert_cmpstr(error->message, ==, cases[i].message);
    }
}

#define BYTES(text) text, sizeof(text) - 1

static void prepared_check(const char *text, size_t size, const char *expected,
                           size_t expected_size)
{
    g_autoptr(GString) script = g_string_new_len(text, (gssize)size);
    g_assert_true(script_prepare(script, NULL));
    g_assert_cmpmem(script->str, script->len, expected, expected_size);
}

static void test_line_ends(void)
{
    prepared_check(BYTES("\xEF\xBB\xBF#!/bin/sh\r\ntrue\r\n"), BYTES(SHEBANG "true\n"));
    prepared_check(BYTES(SHEBANG "true\r\n"), BYTES(SHEBANG "true\n"));
    prepared_check(BYTES(SHEBANG "exit\n\x89PNG\r\n\0\r\n"),
                   BYTES(SHEBANG "exit\n\x89PNG\r\n\0\r\n"));
    prepared_check(BYTES("#!/bin/sh\r\nexit\r\n\x1F\0\r\n"), BYTES(SHEBANG "exit\n\x1F\0\r\n"));
}

static void test_values(void)
{
    g_autoptr(JobRequest) request = script_read(
        SHEBANG "#SBATCH -N 2-1k -t 0 --mem=1.5G --nice --signal=B:USR1 -o none -B '*:2'\n"
                "#SBATCH --mail-type=begin --mail-type=FAIL --exclusive=user --open-mode=a\n");
    g_assert_true(job_request_finalize(request, NULL));
    g_assert_cmpuint(request->shape.min_nodes, ==, 2);
    g_assert_cmpuint(request->shape.max_nodes, ==, 1024);
    g_assert_cmpuint(request->shape.tasks, ==, 4);
    g_assert_cmpuint(request->shape.memory_mib, ==, 1536);
    g_assert_cmpint(request->shape.sharing, ==, SHAPE__SHARING__EXCLUSIVE_USER);
    g_assert_cmpuint(request->terms.time_limit, ==, MINUTES_UNLIMITED);
    g_assert_cmpint(request->terms.nice, ==, 100);
    g_assert_true(request->details.warning->batch_only);
    g_assert_cmpuint(request->details.warning->seconds_before, ==, 60);
    g_assert_cmpstr(request->details.output, ==, "/dev/null");
    g_assert_cmpuint(request->details.mail_types, ==, DETAILS__MAIL__BEGIN | DETAILS__MAIL__FAIL);
    g_assert_cmpint(request->details.open_mode, ==, DETAILS__OPEN_MODE__APPEND);
}

static void test_memory_precedence(void)
{
    g_autoptr(JobRequest) request =
        script_read(SHEBANG "#SBATCH --mem=1G\n#SBATCH --mem-per-cpu=2\n");
    g_assert_false(job_request_finalize(request, NULL));

    option_give(request, SOURCE_ENVIRONMENT, "mem-per-cpu", "200");
    option_give(request, SOURCE_COMMAND_LINE, "mem", "4GiB");
    g_assert_true(job_request_finalize(request, NULL));
    g_assert_cmpint(request->shape.memory_scope, ==, SHAPE__MEMORY_SCOPE__PER_NODE);
    g_assert_cmpuint(request->shape.memory_mib, ==, 4096);
}

static void test_variables(void)
{
    g_setenv("SBATCH_TIMELIMIT", "7", true);
    g_setenv("SBATCH_WAIT", "0", true);
    g_autoptr(JobRequest) request = script_read(SHEBANG "#SBATCH -t 5 -J kept\n");
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct option_use));
    options_scan_environment(sbatch_options(), uses);
    g_assert_cmpint(job_request_apply(request, sbatch_options(), SOURCE_ENVIRONMENT, uses, NULL),
                    ==, 0);
    g_assert_cmpuint(request->terms.time_limit, ==, 7);
    g_assert_cmpstr(request->terms.name, ==, "kept");
    g_assert_false(request->wait);
}

static void export_check(const char *export, const char *caller, const char *expected, bool login)
{
    g_autoptr(JobRequest) request = job_request_new();
    request->export = export;
    g_auto(GStrv) variables = g_strsplit(caller, " ", -1);
    g_autoptr(GString) packed = environment_export(request, variables, NULL);
    for (size_t i = 0; i < packed->len; i++)
        packed->str[i] = (char)(packed->str[i] ?: ' ');
    g_assert_cmpstr(g_strchomp(packed->str), ==, expected);

    ProtobufCBinaryData bytes = invocation_pack(request, (char *[]){ NULL });
    const Invocation *invocation =
        message_unpack(&invocation__descriptor, bytes.data, bytes.len, request->arena);
    g_assert_cmpint(invocation->login_environment, ==, login);
}

static void test_export(void)
{
    export_check(NULL, "A=1 B=2", "A=1 B=2", false);
    export_check("ALL,C=3", "A=1", "A=1 C=3 SLURM_EXPORT_ENV=ALL,C=3", false);
    export_check("NONE", "A=1 SLURM_X=2", "SLURM_X=2 SLURM_EXPORT_ENV=NONE", true);
    export_check("NIL", "A=1", "SLURM_EXPORT_ENV=NIL", false);
    export_check("B,Z,C='x,y'", "A=1 B=2", "B=2 C='x,y' SLURM_EXPORT_ENV=B,Z,C='x,y'", true);
    export_check(NULL, "SLURM_JOB_ID=7 SLURM_NTASKS=2 SLURM_EXPORT_ENV=NONE SLURM_X=1 A=1",
                 "SLURM_X=1 A=1", false);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/directives/quoting", test_quoting);
    g_test_add_func("/directives/unread-lines", test_unread_lines);
    g_test_add_func("/directives/lsf", test_lsf_lines);
    g_test_add_func("/directives/refusals", test_refusals);
    g_test_add_func("/script/line-ends", test_line_ends);
    g_test_add_func("/options/values", test_values);
    g_test_add_func("/options/memory-precedence", test_memory_precedence);
    g_test_add_func("/options/variables", test_variables);
    g_test_add_func("/options/export", test_export);
    g_test_add_func("/job-request/optional-parts",
                    test_a_value_with_optional_parts_may_follow_a_space);
    return g_test_run();
}
