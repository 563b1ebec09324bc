/* Prints each row of the table of job fields on a line, for tests/model/job-field-table.sh. */
#include <stdio.h>
#include <stdlib.h>

#include "model/job_field.h"

static const char *const type_names[] = {
    [JOB_FIELD_OTHER] = "other",     [JOB_FIELD_TEXT] = "text",
    [JOB_FIELD_WORDS] = "text",      [JOB_FIELD_FLAG] = "flag",
    [JOB_FIELD_COUNT] = "number",    [JOB_FIELD_INTEGER] = "number",
    [JOB_FIELD_SECONDS] = "seconds", [JOB_FIELD_MINUTES] = "minutes",
    [JOB_FIELD_DATE] = "date",       [JOB_FIELD_MEMORY] = "memory",
};

static void row_print(const struct job_field *field)
{
    const char *columns[] = {
        field->path,       type_names[field->type], field->option.name, field->option.variable,
        field->update.key, field->show.key,         field->squeue.name, field->sacct.name,
        field->json.queue, field->json.history,     field->lua.name,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        printf("%s%c", columns[i] ?: "", i + 1 < G_N_ELEMENTS(columns) ? '|' : '\n');
}

/* It goes by the messages, so that it fails for a field that has no row. */
int main(void)
{
    for (unsigned i = 0; i < job_spec__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *part = &job_spec__descriptor.fields[i];
        const ProtobufCMessageDescriptor *type = part->descriptor;
        for (unsigned k = 0; k < type->n_fields; k++) {
            g_autofree char *path = g_strjoin(".", part->name, type->fields[k].name, NULL);
            const struct job_field *field = job_field_find(path);
            if (!field) {
                fprintf(stderr, "%s has no row\n", path);
                return EXIT_FAILURE;
            }
            row_print(field);
        }
    }
    return EXIT_SUCCESS;
}
