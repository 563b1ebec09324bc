#include "format/ordering.h"

#include "proto/message.h"

struct sort_key {
    const struct field *field;
    field_getter *get; /* NULL to sort by what the field shows. */
    bool descending;
};

/* A row's keys are one string of bytes, so a comparison is one memcmp(). */
struct entry {
    void *item;
    uint32_t size;
    char key[];
};

struct ordering {
    GArray *keys; /* struct sort_key */
    GString *scratch;
    struct arena *arena;
    GPtrArray *entries;
    bool disordered; /* Listings often arrive in order, and then there is nothing to sort. */
};

static bool key_add(struct ordering *ordering, const struct field_set *fields, const char *word,
                    GPtrArray *notes, GError **error)
{
    size_t marks = strspn(word, "+-#%");
    const char *name = word + marks;
    const struct field *field = strlen(name) == 1
                                    ? field_find_letter(fields, *name, error)
                                    : field_find_name(fields, name, false, notes, error);
    if (!field)
        return false;
    field_getter *place = memchr(word, '#', marks) ? field->place : NULL;
    struct sort_key key = { field, place ?: field->order, memchr(word, '-', marks) };
    if (key.get || field->get || field->get_keyed)
        g_array_append_val(ordering->keys, key);
    return true;
}

struct ordering *ordering_parse(const struct field_set *fields, const char *keys, GPtrArray *notes,
                                GError **error)
{
    g_autoptr(Ordering) ordering = g_new(struct ordering, 1);
    *ordering = (struct ordering){
        .keys = g_array_new(false, false, sizeof(struct sort_key)),
        .scratch = g_string_new(NULL),
        .arena = arena_new(),
        .entries = g_ptr_array_new(),
    };
    g_auto(GStrv) words = g_strsplit(keys, ",", -1);
    for (char **word = words; *word; word++)
        if (*g_strstrip(*word) && !key_add(ordering, fields, *word, notes, error))
            return NULL;
    return g_steal_pointer(&ordering);
}

void ordering_free(struct ordering *ordering)
{
    g_array_unref(ordering->keys);
    g_string_free(ordering->scratch, true);
    arena_free(ordering->arena);
    g_ptr_array_unref(ordering->entries);
    g_free(ordering);
}

unsigned ordering_needs(const struct ordering *ordering)
{
    unsigned needs = 0;
    for (guint i = 0; i < ordering->keys->len; i++)
        needs |= g_array_index(ordering->keys, struct sort_key, i).field->needs;
    return needs;
}

static int entry_compare(const void *first_pointer, const void *second_pointer)
{
    const struct entry *first = *(struct entry *const *)first_pointer;
    const struct entry *second = *(struct entry *const *)second_pointer;
    return memcmp(first->key, second->key, MIN(first->size, second->size));
}

void ordering_add(struct ordering *ordering, const void *row, void *item)
{
    GString *bytes = g_string_truncate(ordering->scratch, 0);
    for (guint i = 0; i < ordering->keys->len; i++) {
        const struct sort_key *key = &g_array_index(ordering->keys, struct sort_key, i);
        struct cell cell = key->get ? key->get(row) : field_get(key->field, row);
        size_t start = bytes->len;
        cell_key_append(bytes, &cell);
        for (; key->descending && start < bytes->len; start++)
            bytes->str[start] = (char)~bytes->str[start];
    }
    struct entry *entry = arena_alloc(ordering->arena, offsetof(struct entry, key) + bytes->len);
    entry->item = item;
    entry->size = (uint32_t)bytes->len;
    memcpy(entry->key, bytes->str, bytes->len);

    GPtrArray *entries = ordering->entries;
    if (entries->len > 0 && !ordering->disordered)
        ordering->disordered = entry_compare(&entries->pdata[entries->len - 1], &entry) > 0;
    g_ptr_array_add(entries, entry);
}

void ordering_drain(struct ordering *ordering, GFunc each, void *context)
{
    if (ordering->disordered)
        g_ptr_array_sort(ordering->entries, entry_compare);
    for (guint i = 0; i < ordering->entries->len; i++)
        each(((struct entry *)ordering->entries->pdata[i])->item, context);
    g_ptr_array_set_size(ordering->entries, 0);
    arena_reset(ordering->arena);
    ordering->disordered = false;
}

static void row_place(void *row, void *cursor)
{
    void ***next = cursor;
    *(*next)++ = row;
}

void ordering_sort(struct ordering *ordering, GPtrArray *rows)
{
    for (guint i = 0; i < rows->len; i++)
        ordering_add(ordering, rows->pdata[i], rows->pdata[i]);
    void **next = rows->pdata;
    ordering_drain(ordering, row_place, &next);
}
