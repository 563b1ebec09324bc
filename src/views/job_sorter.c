#include "views/job_sorter.h"

#include "base/text.h"
#include "cli/tool.h"
#include "format/table.h"
#include "model/tasks/set.h"
#include "proto/message.h"

struct job_sorter {
    struct ordering *ordering;
    bool each_task;
    job_line_writer *write;
    void *context;
    struct arena *arena;
    size_t count;
    GString *scratch;
    GString *out; /* While it is printed. */
};

struct entry {
    const struct job_row *tasks; /* The record, if it is still to be written for each task. */
    uint32_t size;
    char text[];
};

struct job_sorter *job_sorter_new(struct ordering *ordering, bool each_task, job_line_writer *write,
                                  void *context)
{
    struct job_sorter *sorter = g_new(struct job_sorter, 1);
    *sorter = (struct job_sorter){
        ordering, each_task, write, context, arena_new(), .scratch = g_string_new(NULL),
    };
    return sorter;
}

void job_sorter_free(struct job_sorter *sorter)
{
    arena_free(sorter->arena);
    g_string_free(sorter->scratch, true);
    g_free(sorter);
}

static void *part_keep(const void *message, struct arena *arena)
{
    ProtobufCBinaryData packed = message_pack_in(message, arena);
    return message_unpack(((const ProtobufCMessage *)message)->descriptor, packed.data, packed.len,
                          arena);
}

static const struct job_row *row_keep(const struct job_row *row, struct arena *arena)
{
    struct job_row *kept = arena_alloc(arena, sizeof(*kept));
    *kept = (struct job_row){
        .view = row->view,
        .job = part_keep(row->job, arena),
        .shape = part_keep(row->shape, arena),
        .details = part_keep(row->details, arena),
    };
    return kept;
}

void job_sorter_add(struct job_sorter *sorter, const struct job_row *row)
{
    bool later = sorter->each_task && row->job->array && *row->job->array->tasks;
    GString *text = g_string_truncate(sorter->scratch, 0);
    if (!later)
        sorter->write(text, row, sorter->context);
    struct entry *entry = arena_alloc(sorter->arena, offsetof(struct entry, text) + text->len);
    entry->tasks = later ? row_keep(row, sorter->arena) : NULL;
    entry->size = (uint32_t)text->len;
    memcpy(entry->text, text->str, text->len);
    ordering_add(sorter->ordering, row, entry);
    sorter->count++;
}

size_t job_sorter_count(const struct job_sorter *sorter)
{
    return sorter->count;
}

static void tasks_print(const struct job_sorter *sorter, struct job_row row)
{
    Job job = *row.job;
    ArrayPart array = *job.array;
    g_autoptr(TaskSet) tasks = task_set_parse(array.tasks, NULL, NULL);
    array.tasks = "";
    job.array = &array;
    row.job = &job;
    for (uint32_t from = 0; tasks && task_set_next(tasks, from, &array.task);
         from = array.task + 1) {
        sorter->write(sorter->out, &row, sorter->context);
        output_flush_if_full(sorter->out);
    }
}

static void entry_print(void *item, void *context)
{
    const struct entry *entry = item;
    const struct job_sorter *sorter = context;
    if (entry->tasks)
        tasks_print(sorter, *entry->tasks);
    text_append_bytes(sorter->out, entry->text, entry->size);
    output_flush_if_full(sorter->out);
}

void job_sorter_print(struct job_sorter *sorter, GString *out)
{
    sorter->out = out;
    ordering_drain(sorter->ordering, entry_print, sorter);
    output_flush(out);
    arena_reset(sorter->arena);
    sorter->count = 0;
}
