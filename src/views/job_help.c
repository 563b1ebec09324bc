#include "views/job_help.h"

#include <stdio.h>
#include <stdlib.h>

enum { NAMES_PER_LINE = 4 };

static void name_print(const char *name, size_t index, size_t count)
{
    bool ends_line = (index + 1) % NAMES_PER_LINE == 0 || index + 1 == count;
    printf("%-19s%c", name, ends_line ? '\n' : ' ');
}

void field_names_print(const struct field_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        name_print(set->fields[i].name, i, set->count);
}

static G_GNUC_NORETURN void enum_help(const ProtobufCEnumDescriptor *type)
{
    for (size_t i = 0; i < type->n_values; i++)
        name_print(type->values[i].name, i, type->n_values);
    exit(EXIT_SUCCESS);
}

bool option_help_states(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    enum_help(&job__state__descriptor);
}

bool option_help_reasons(void *target, const struct option_def *option, const char *value,
                         GError **error)
{
    enum_help(&job__reason__descriptor);
}
