/* What the parts of sacctmgr share. */
#pragma once

#include "base/text.h"
#include "client/client.h"
#include "format/table.h"
#include "model/entity.h"

struct sacctmgr_options {
    bool immediate;
    bool json;
    bool no_header;
    bool quiet;
    bool read_only;
    bool with_associations;
    struct table_layout layout;
};

/* The words after a command's verb and entity. */
struct entity_command {
    AccountEdit *edit;
    AccountQuery query; /* Its selector is the edit's. */
    const char *format;
    protobuf_c_boolean as_tree;
    protobuf_c_boolean only_defaults;
    protobuf_c_boolean without_limits;
};

static inline bool matches_abbreviation(const char *word, const char *typed)
{
    return *typed && text_has_prefix(word, typed);
}

/* sacctmgr.c */
AccountEdit *edit_new(AccountEdit__Verb verb, Selector__Subject subject); /* Caller frees. */
void where_add(AccountEdit *edit, const char *key, const char *value);
void where_add_word(AccountEdit *edit, const char *word); /* "Key=value", or a bare name. */
Reply *edits_send(AccountEdit **edits, size_t count, bool rehearse, GError **error);
bool commit_confirm(const struct sacctmgr_options *chosen);

/* show.c */
Reply *accounts_fetch(AccountQuery *query, GError **error); /* Each row has an entity. */
bool entities_show(const struct sacctmgr_options *chosen, struct entity_command *command,
                   GError **error);
bool resources_show(const struct sacctmgr_options *chosen, const char *format, GError **error);

/* events.c */
bool events_show(const struct sacctmgr_options *chosen, const struct entity_command *command,
                 GError **error);

/* transactions.c */
bool transactions_show(const struct sacctmgr_options *chosen, const struct entity_command *command,
                       GError **error);

/* problems.c */
bool problems_show(const struct sacctmgr_options *chosen, const char *format, GError **error);
bool runaways_show(GError **error);

/* json.c */
void entities_json_show(Selector__Subject subject, const Reply *reply);

/* file.c */
bool accounts_dump(const char *cluster, const char *path, GError **error);
bool accounts_load(const struct sacctmgr_options *chosen, const char *path, GError **error);
