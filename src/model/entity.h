/* The records of the registry of accounts, and the keys by which sacctmgr sets and shows them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/accounts.pb-c.h"

#define ROOT_ACCOUNT "root"
#define NORMAL_QOS "normal"
#define SHARES_OF_PARENT UINT32_MAX
#define NO_UID UINT32_MAX

/* Masks of kinds. */
enum {
    OF_ACCOUNT = 1 << ENTITY__KIND__ACCOUNT,
    OF_USER = 1 << ENTITY__KIND__USER,
    OF_ASSOCIATION = 1 << ENTITY__KIND__ASSOCIATION,
    OF_QOS = 1 << ENTITY__KIND__QOS,
    OF_TREE = OF_ACCOUNT | OF_ASSOCIATION,
};

struct entity_key {
    const char *name;    /* As in a dump. Any beginning of it will do, and the first row wins. */
    const char *heading; /* Which is a name too. NULL means the same. */
    int width;
    unsigned kinds;
    const struct key_type *type;
    size_t place;         /* The member's offset, or the kind of limit. */
    const char *resource; /* For a key such as GrpCPUs, which is one resource of a limit. */
    const char *alias;
};

extern const struct entity_key entity_keys[]; /* Ends in a row with no name. */

const struct entity_key *entity_key_find(const char *name, unsigned kinds); /* Or NULL. */
const struct entity_key *entity_limit_key(Entity__Kind owner, Limit__Kind kind);
bool entity_key_apply(const struct entity_key *key, Entity *entity, const Clause *clause,
                      GError **error);
/* Appends nothing for one that is not set. `for_file` gives the form that a dump has. */
void entity_key_format(GString *out, const struct entity_key *key, const Entity *entity,
                       bool for_file);

/* With the defaults of its kind. Caller frees. */
Entity *entity_new(Entity__Kind kind, const char *name, const char *account, const char *partition);
char *entity_label(const Entity *entity); /* As in "user ada in account physics". Caller frees. */
const Limit *entity_limit(const Entity *entity, Limit__Kind kind); /* NULL if it is not set. */
/* Each that is not bounds the sum over an account and all beneath it. */
bool limit_is_inherited(Limit__Kind kind);
/* Fills in what an account or association leaves to its parent, which has been filled in. */
void entity_inherit(Entity *entity, const Entity *parent);

static inline const char *qos_name_shown(const char *name)
{
    return *name ? name : NORMAL_QOS;
}
