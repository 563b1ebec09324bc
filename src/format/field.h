/* A listing's fields, declared once. A row drives every format language, sorting and the docs. */
#pragma once

#include "base/support.h"
#include "format/cell.h"

/* `row` is whatever the command lists. */
typedef struct cell field_getter(const void *row);

struct field {
    const char *name;    /* For -O and for sacct's -o, in any case. NULL if it has only a letter. */
    char letter;         /* For -o and -S. */
    const char *heading; /* NULL means the name. */
    field_getter *get;
    const char *fixed;   /* In place of `get`: what every row shows, as Drover has no such thing. */
    int width;           /* Its default in sacct's language, where a negative one is flush left. */
    unsigned needs;      /* The command's own mask of what `get` reads: see table_needs(). */
    field_getter *order; /* What it sorts by, if that is not what it shows. */
    field_getter *place; /* What it sorts by after a "#", as in sinfo's "#P". */
    const char *alias;   /* Another name that it answers to. */
    /* In place of `get`, for fields that are made from the rows of another table. */
    struct cell (*get_keyed)(const struct field *field, const void *row);
    const void *key;
};

struct field_set {
    const char *section; /* Its heading in docs/compatibility.md, such as "squeue fields". */
    const struct field *fields;
    size_t count;
};

/* Each fails with an error that names what was asked for. */
const struct field *field_find_letter(const struct field_set *set, char letter, GError **error);
/*
 * With `abbreviated`, a name that is no field's stands for the first that begins with it. A failure
 * may add "did you mean ..." to `notes`, which owns its strings or is NULL.
 */
const struct field *field_find_name(const struct field_set *set, const char *name, bool abbreviated,
                                    GPtrArray *notes, GError **error);

void fields_visit(const struct field_set *set, support_visitor *visit, void *context);

static inline struct cell field_get(const struct field *field, const void *row)
{
    if (field->get_keyed)
        return field->get_keyed(field, row);
    return field->get ? field->get(row) : cell_text(field->fixed);
}

static inline const char *field_heading(const struct field *field)
{
    return field->heading ?: field->name;
}
