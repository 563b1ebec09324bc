/*
 * --json: a listing as one document on standard output, in the shape of Slurm's. Each record is
 * written as it comes, on a line of its own, from the getters that the text listings use.
 */
#pragma once

#include "base/json.h"
#include "cli/options.h"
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

/* `path` leads to the records, as in "jobs" or "shares.shares". It lasts until the end. */
void json_document_begin(const char *path);
void json_record_append(GString *out, const struct json_member *members, const void *row);
/* Flush the records first. With a `failure` the document is still whole, and lists it. */
void json_document_end(const char *failure);
/* For one that is no list: prints `out`, which begins it, and the members that all have. */
void json_document_finish(GString *out, const char *failure);

option_setter option_set_json; /* A bool. */
#define JSON_OPTION(type)                                                                          \
    {                                                                                              \
        "json", 0, "[VERSION]", NULL, option_set_json, offsetof(type, json),                       \
            .help = "Print JSON, with every field. Options that lay out text do not apply."        \
    }
