#include "cmd/srun/multi_prog.h"

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "cli/input.h"
#include "client/job_call.h"
#include "model/tasks/set.h"

static bool line_add(GPtrArray *programs, struct task_set *named, const char *line, char **extra,
                     GError **error)
{
    g_auto(GStrv) words = NULL;
    int count;
    if (!g_shell_parse_argv(line, &count, &words, error))
        return false;
    if (count < 2)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "no program follows the ranks");
    bool is_rest = strcmp(words[0], "*") == 0;
    g_autoptr(TaskSet) ranks = is_rest ? task_set_new() : task_set_parse(words[0], NULL, error);
    if (!ranks)
        return false;
    if (task_set_intersects(named, ranks))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "an earlier line has some of the ranks %.80s", words[0]);
    task_set_merge(named, ranks);

    TaskProgram *program = message_new(&task_program__descriptor);
    message_text_set(&program->ranks, is_rest ? NULL : words[0]);
    program->arguments = g_new(char *, (size_t)count + g_strv_length(extra));
    for (char **word = words + 1; *word; word++)
        program->arguments[program->n_arguments++] = g_strdup(*word);
    for (; *extra; extra++)
        program->arguments[program->n_arguments++] = g_strdup(*extra);
    g_ptr_array_add(programs, program);
    return true;
}

GPtrArray *multi_prog_read(const char *path, char **extra, GError **error)
{
    g_autoptr(GString) text = input_file_read(path, MAX_SPEC_BYTES, error);
    if (!text)
        return NULL;
    text_normalise(text);
    g_autoptr(GPtrArray) programs = messages_new();
    g_autoptr(TaskSet) named = task_set_new();
    char *rest = text->str;
    for (unsigned number = 1; rest; number++) {
        char *line = rest;
        char *end = strchrnul(line, '\n');
        for (; *end && end > line && end[-1] == '\\'; number++)
            end = strchrnul(end + 1, '\n');
        rest = *end ? end + 1 : NULL;
        *end = '\0';
        if (*g_strchug(line) && *line != '#' && !line_add(programs, named, line, extra, error)) {
            g_prefix_error(error, "%s, line %u: ", path, number);
            return NULL;
        }
    }
    if (programs->len)
        return g_steal_pointer(&programs);
    fault_set(error, FAULT__CODE__BAD_INPUT, "%s names no program", path);
    return NULL;
}

static struct task_set *ranks_gather(const GPtrArray *programs, bool *has_rest)
{
    struct task_set *named = task_set_new();
    *has_rest = false;
    for (guint i = 0; i < programs->len; i++) {
        const TaskProgram *program = programs->pdata[i];
        g_autoptr(TaskSet) ranks =
            *program->ranks ? task_set_parse(program->ranks, NULL, NULL) : NULL;
        if (ranks)
            task_set_merge(named, ranks);
        else
            *has_rest = true;
    }
    return named;
}

uint32_t multi_prog_task_count(const GPtrArray *programs)
{
    bool has_rest;
    g_autoptr(TaskSet) named = ranks_gather(programs, &has_rest);
    return has_rest ? 0 : task_set_max(named) + 1;
}

bool multi_prog_check(const GPtrArray *programs, uint32_t task_count, GError **error)
{
    bool has_rest;
    g_autoptr(TaskSet) named = ranks_gather(programs, &has_rest);
    uint32_t rank;
    if (task_set_next(named, task_count, &rank))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "--multi-prog names rank %u, but the step has %u tasks", rank, task_count);
    for (rank = 0; !has_rest && rank < task_count; rank++)
        if (!task_set_contains(named, rank))
            return fault_set(error, FAULT__CODE__BAD_INPUT, "--multi-prog gives rank %u no program",
                             rank);
    return true;
}
