/* Records as JSON in the shape of Slurm's, from the getters that the text listings use. */
#pragma once

#include "base/json.h"
#include "format/field.h"

struct json_member;
typedef void json_writer(GString *out, const struct json_member *member, const void *row);

/* A list of these ends with one that has no key. */
struct json_member {
    const char *key;
    json_writer *write;
    field_getter *get;
    const struct json_member *members; /* For json_nested. */
    int constant;                      /* For a writer that serves several members. */
};

json_writer json_as_text, json_count, json_as_flag;
json_writer json_as_words;     /* An array, from text with commas. */
json_writer json_as_exit_code; /* From cell_exit_code(). */
json_writer json_as_tres;      /* An array of amounts, from "cpu=2,mem=1G". */
json_writer json_nested;

/* Each of these is {"set", "infinite", "number"}. A cell that holds no number is not set. */
json_writer json_as_limit;
json_writer json_as_minutes; /* The same, from a duration. */
json_writer json_as_amount;  /* What is unknown or unlimited is 0, as Slurm has it for dates. */

#define JSON_OBJECT(name, ...)                                                                     \
    {                                                                                              \
        (name), json_nested, .members = (const struct json_member[])                               \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                0                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

void json_object_append(GString *out, const char *key, const struct json_member *members,
                        const void *row);
void json_limit_append(GString *out, const char *key, struct cell cell);
void json_real_limit_append(GString *out, const char *key, double number);
void json_tres_append(GString *out, const char *type, const char *name, uint64_t count);
void json_tres_item_append(GString *out, const char *resource, uint64_t count); /* "gres/gpu" */
