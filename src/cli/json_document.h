/* --json: a listing as one document on standard output. Each record is printed as it comes. */
#pragma once

#include "cli/options.h"
#include "format/json_record.h"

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
