/* Sorts the clauses of a command into names and settings, and finds what they speak of. */
#include "accounts/private.h"
#include "base/text.h"

static const struct {
    const char *key;
    size_t shortest;
} namings[NAMING_COUNT] = {
    [BY_ACCOUNT] = { "Accounts", 2 },     [BY_USER] = { "Users", 1 },
    [BY_PARTITION] = { "Partitions", 4 }, [BY_PARENT] = { "Parents", 3 },
    [BY_CLUSTER] = { "Clusters", 1 },
};

static const struct {
    enum naming name; /* What "Name=" stands for. */
    unsigned kinds;   /* Whose keys it has. */
    const char *word;
} subjects[] = {
    [SELECTOR__SUBJECT__ACCOUNT] = { BY_ACCOUNT, OF_ACCOUNT, "an account" },
    [SELECTOR__SUBJECT__USER] = { BY_USER, OF_USER | OF_ASSOCIATION, "a user" },
    [SELECTOR__SUBJECT__ASSOCIATION] = { BY_ACCOUNT, OF_ASSOCIATION, "an association" },
    [SELECTOR__SUBJECT__QOS] = { BY_QOS, OF_QOS, "a QOS" },
    [SELECTOR__SUBJECT__COORDINATOR] = { BY_USER, 0, "a coordinator" },
    [SELECTOR__SUBJECT__CLUSTER] = { BY_CLUSTER, OF_ACCOUNT, "a cluster" },
};

static bool abbreviates(const char *typed, const char *key, size_t shortest)
{
    return key && strlen(typed) >= shortest && text_has_prefix(key, typed);
}

static enum naming naming_of(Selector__Subject subject, const char *key)
{
    if (abbreviates(key, "Names", 1) ||
        (subject == SELECTOR__SUBJECT__QOS && abbreviates(key, "QosLevel", 1)))
        return subjects[subject].name;
    if (subject == SELECTOR__SUBJECT__QOS)
        return NAMING_COUNT;
    enum naming naming = 0;
    while (naming < NAMING_COUNT &&
           !abbreviates(key, namings[naming].key, namings[naming].shortest))
        naming++;
    return abbreviates(key, "Acct", 4) ? BY_ACCOUNT : naming;
}

struct choice *choice_new(Selector__Subject subject, Clause *const *clauses, size_t count)
{
    struct choice *choice = g_new(struct choice, 1);
    *choice = (struct choice){ .subject = subject, .others = g_ptr_array_new() };
    for (size_t i = 0; i < count; i++) {
        enum naming naming = naming_of(subject, clauses[i]->key);
        if (naming == NAMING_COUNT) {
            g_ptr_array_add(choice->others, clauses[i]);
            continue;
        }
        const char *value = clauses[i]->value;
        g_autofree char *names =
            naming == BY_PARTITION ? g_strdup(value) : g_ascii_strdown(value, -1);
        g_autofree char *before = choice->names[naming];
        choice->names[naming] = before ? g_strconcat(before, ",", names, NULL) : g_strdup(names);
    }
    return choice;
}

void choice_free(struct choice *choice)
{
    for (size_t i = 0; i < NAMING_COUNT; i++)
        g_free(choice->names[i]);
    g_ptr_array_unref(choice->others);
    g_free(choice);
}

static const struct entity_key *clause_key(const struct choice *choice, guint index)
{
    const Clause *clause = choice->others->pdata[index];
    return entity_key_find(clause->key, subjects[choice->subject].kinds);
}

static bool key_refuse(const struct choice *choice, const char *typed, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const struct entity_key *key = entity_keys; key->name; key++)
        if (key->kinds & subjects[choice->subject].kinds)
            g_ptr_array_add(names, (char *)key->name);
    fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not a key of %s here", typed,
              subjects[choice->subject].word);
    return fault_suggest(error, typed, names);
}

bool choice_keys_check(const struct choice *choice, GError **error)
{
    for (guint i = 0; i < choice->others->len; i++)
        if (!clause_key(choice, i))
            return key_refuse(choice, ((Clause *)choice->others->pdata[i])->key, error);
    return true;
}

struct choice *choice_select(const Selector *selector, GError **error)
{
    if (!selector || (size_t)selector->subject >= G_N_ELEMENTS(subjects)) {
        fault_set(error, FAULT__CODE__BAD_MESSAGE, "the request is about no known entity");
        return NULL;
    }
    g_autoptr(Choice) choice = choice_new(selector->subject, selector->where, selector->n_where);
    return choice_keys_check(choice, error) ? g_steal_pointer(&choice) : NULL;
}

bool choice_is_empty(const struct choice *choice)
{
    for (size_t i = 0; i < NAMING_COUNT; i++)
        if (choice->names[i])
            return false;
    return choice->others->len == 0;
}

bool choice_has_key_of(const struct choice *choice, Entity__Kind kind)
{
    for (guint i = 0; i < choice->others->len; i++)
        if (clause_key(choice, i)->kinds & 1u << kind)
            return true;
    return false;
}

bool choice_narrows_associations(const struct choice *choice)
{
    return choice->names[BY_ACCOUNT] || choice->names[BY_PARTITION] ||
           choice_has_key_of(choice, ENTITY__KIND__ASSOCIATION);
}

bool choice_apply(const struct choice *choice, Entity *entity, GError **error)
{
    for (guint i = 0; i < choice->others->len; i++) {
        const struct entity_key *key = clause_key(choice, i);
        if (key->kinds & 1u << entity->kind &&
            !entity_key_apply(key, entity, choice->others->pdata[i], error))
            return false;
    }
    return true;
}

/* As shown, or as it would be shown if it were set: "MaxWall=60" finds "01:00:00". */
static bool value_matches(const struct entity_key *key, const Entity *entity, const Clause *clause)
{
    AUTO_MESSAGE Entity *sample = entity_new(entity->kind, NULL, NULL, NULL);
    g_autoptr(GString) wanted = g_string_new(NULL);
    g_autoptr(GString) actual = g_string_new(NULL);
    if (!entity_key_apply(key, sample, clause, NULL))
        return false;
    entity_key_format(wanted, key, sample, false);
    entity_key_format(actual, key, entity, false);
    return g_string_equal(wanted, actual) || names_contain(wanted->str, actual->str) ||
           names_contain(actual->str, wanted->str);
}

static bool name_matches(const struct choice *choice, enum naming naming, const char *name)
{
    const char *list = choice->names[naming];
    return !list || (*list ? names_contain(list, name) : !*name);
}

static bool names_match(const struct choice *choice, const struct registry *registry,
                        const Entity *entity)
{
    if (entity->kind == ENTITY__KIND__QOS || entity->kind == ENTITY__KIND__USER)
        return name_matches(choice, entity->kind == ENTITY__KIND__QOS ? BY_QOS : BY_USER,
                            entity->name);
    bool is_account = entity->kind == ENTITY__KIND__ACCOUNT;
    const char *accounts = choice->names[BY_ACCOUNT];
    return name_matches(choice, BY_USER, is_account ? "" : entity->name) &&
           name_matches(choice, BY_PARTITION, entity->partition) &&
           name_matches(choice, BY_PARENT, is_account ? entity->account : "") &&
           (accounts && choice->with_subaccounts
                ? registry_is_within(registry, entity_account(entity), accounts)
                : name_matches(choice, BY_ACCOUNT, entity_account(entity)));
}

bool choice_holds(const struct choice *choice, struct registry *registry, const Entity *entity)
{
    if (!names_match(choice, registry, entity))
        return false;
    for (guint i = 0; i < choice->others->len; i++) {
        const struct entity_key *key = clause_key(choice, i);
        const Entity *holder = entity;
        if (key->kinds == OF_USER && entity->kind == ENTITY__KIND__ASSOCIATION)
            holder = registry_find(registry, ENTITY__KIND__USER, entity->name);
        else if (key->kinds == OF_ACCOUNT && entity->kind == ENTITY__KIND__ASSOCIATION)
            holder = registry_parent(registry, entity);
        if (OF_TREE & 1u << holder->kind)
            holder = registry_effective(registry, holder);
        if (key->kinds & 1u << holder->kind &&
            !value_matches(key, holder, choice->others->pdata[i]))
            return false;
    }
    return true;
}

GPtrArray *choice_entities(const struct choice *choice, struct registry *registry,
                           Entity__Kind kind)
{
    g_autoptr(GPtrArray) all = registry_all(registry, kind);
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++)
        if (choice_holds(choice, registry, all->pdata[i]))
            g_ptr_array_add(chosen, all->pdata[i]);
    return chosen;
}
