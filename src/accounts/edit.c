/* Additions, modifications and deletions. Each goes through change(), which checks it. */
#include "accounts/private.h"

enum { MAX_TOUCHED = 20000 };

struct editor {
    struct registry *registry;
    const struct requester *requester;
    AccountEdit__Verb verb;
    const struct choice *where;
    const struct choice *set; /* For an addition, the same as `where`. */
    AccountRows *touched;
    GError **error;
};

static bool refuse(const struct editor *editor, const char *why)
{
    return fault_set(editor->error, FAULT__CODE__BAD_INPUT, "%s", why);
}

/* What PrivateData hides is never chosen, so no refusal names it. */
static GPtrArray *visible_choose(const struct editor *editor, const struct choice *choice,
                                 Entity__Kind kind)
{
    GPtrArray *chosen = choice_entities(choice, editor->registry, kind);
    guint kept = 0;
    for (guint i = 0; i < chosen->len; i++)
        if (entity_is_visible(editor->registry, editor->requester, chosen->pdata[i]))
            chosen->pdata[kept++] = chosen->pdata[i];
    g_ptr_array_set_size(chosen, (int)kept);
    return chosen;
}

/* Takes `after`. */
static bool change(const struct editor *editor, const Entity *before, Entity *after)
{
    AUTO_MESSAGE Entity *owned = after;
    if (editor->touched->n_rows >= MAX_TOUCHED)
        return fault_set(editor->error, FAULT__CODE__TOO_LARGE,
                         "one command may change at most %d records", MAX_TOUCHED);
    if (!right_check(editor->registry, editor->requester, before, after, editor->error))
        return false;
    rows_add(editor->touched, after ?: before);
    if (!after) {
        registry_drop(editor->registry, before);
        return true;
    }
    registry_put(editor->registry, g_steal_pointer(&owned));
    return entity_validate(editor->registry, after, editor->error);
}

/* Takes the draft, and gives it the command's settings. */
static bool draft_apply(const struct editor *editor, const Entity *before, Entity *draft)
{
    AUTO_MESSAGE Entity *owned = draft;
    const char *parent = editor->set->names[BY_PARENT];
    if (parent && draft->kind == ENTITY__KIND__ACCOUNT)
        message_text_set(&draft->account, parent);
    return choice_apply(editor->set, draft, editor->error) &&
           change(editor, before, g_steal_pointer(&owned));
}

/* Takes the entity. One that is there already is left alone, except by a load. */
static bool entity_add(const struct editor *editor, Entity *entity)
{
    const Entity *before = registry_find_same(editor->registry, entity);
    if (!before)
        return draft_apply(editor, NULL, entity);
    AUTO_MESSAGE Entity *unused = entity;
    if (!entity_is_visible(editor->registry, editor->requester, before))
        return right_check(editor->registry, editor->requester, NULL, entity, editor->error) &&
               refuse(editor, "that name is taken");
    return editor->verb != ACCOUNT_EDIT__VERB__LOAD ||
           draft_apply(editor, before, message_copy(before));
}

/* Even an empty list has one name. Caller frees. */
static char **names_split(const char *list)
{
    return list && *list ? g_strsplit(list, ",", -1) : g_strdupv((char *[]){ "", NULL });
}

static bool account_add(const struct editor *editor, const char *name)
{
    const char *parent = editor->set->names[BY_PARENT] ?: ROOT_ACCOUNT;
    Entity *account = entity_new(ENTITY__KIND__ACCOUNT, name, parent, NULL);
    message_text_set(&account->organization, g_str_equal(parent, ROOT_ACCOUNT) ? name : parent);
    return entity_add(editor, account);
}

static bool qos_add(const struct editor *editor, const char *name)
{
    return entity_add(editor, entity_new(ENTITY__KIND__QOS, name, NULL, NULL));
}

static bool user_add(const struct editor *editor, const char *name)
{
    g_auto(GStrv) accounts = names_split(editor->set->names[BY_ACCOUNT]);
    g_auto(GStrv) partitions = names_split(editor->set->names[BY_PARTITION]);
    AUTO_MESSAGE Entity *user = entity_new(ENTITY__KIND__USER, name, accounts[0], NULL);
    if (!choice_apply(editor->set, user, editor->error))
        return false;
    if (!*user->account)
        return refuse(editor, "a user is added to an account: give Account=");
    if (!editor->set->names[BY_ACCOUNT]) {
        g_free(accounts[0]);
        accounts[0] = g_strdup(user->account);
    }
    const Entity *before = registry_find_same(editor->registry, user);
    /* A dump may name a default account ahead of the line that adds it. */
    bool is_early =
        editor->verb == ACCOUNT_EDIT__VERB__LOAD && !registry_parent(editor->registry, user);
    if (!before || choice_has_key_of(editor->set, ENTITY__KIND__USER)) {
        AUTO_MESSAGE Entity *draft = message_copy(before ?: user);
        choice_apply(editor->set, draft, NULL);
        if (is_early)
            message_text_set(&draft->account, accounts[0]);
        if (!change(editor, before, g_steal_pointer(&draft)))
            return false;
    }
    for (char **account = accounts; *account; account++)
        for (char **partition = partitions; *partition; partition++)
            if (!entity_add(editor,
                            entity_new(ENTITY__KIND__ASSOCIATION, name, *account, *partition)))
                return false;
    return true;
}

static bool each_add(const struct editor *editor, enum naming naming,
                     bool (*add)(const struct editor *editor, const char *name))
{
    if (!editor->where->names[naming])
        return refuse(editor, "nothing is named to be added");
    g_auto(GStrv) names = names_split(editor->where->names[naming]);
    for (char **name = names; *name; name++)
        if (!add(editor, *name))
            return false;
    return true;
}

static bool users_check(const struct editor *editor, const char *users)
{
    g_auto(GStrv) names = names_split(users);
    for (char **name = names; *name; name++)
        if (!registry_find(editor->registry, ENTITY__KIND__USER, *name))
            return fault_set(editor->error, FAULT__CODE__INVALID_USER, "there is no user \"%.80s\"",
                             *name);
    return true;
}

static bool coordinators_edit(const struct editor *editor)
{
    const char *users = editor->where->names[BY_USER];
    bool adds = editor->verb != ACCOUNT_EDIT__VERB__DELETE;
    if (adds && !(users && editor->where->names[BY_ACCOUNT]))
        return refuse(editor, "a coordinator needs both Account= and Names=");
    struct choice by_account = *editor->where;
    by_account.names[BY_USER] = NULL;
    g_autoptr(GPtrArray) accounts = visible_choose(editor, &by_account, ENTITY__KIND__ACCOUNT);
    for (guint i = 0; i < accounts->len; i++) {
        const Entity *before = accounts->pdata[i];
        AUTO_MESSAGE Entity *after = message_copy(before);
        (adds ? names_add : names_remove)(&after->coordinators, users ?: before->coordinators);
        if (!g_str_equal(before->coordinators, after->coordinators) &&
            !change(editor, before, g_steal_pointer(&after)))
            return false;
    }
    /* Last, since only one who may name coordinators may learn which users there are. */
    return !adds || !accounts->len || users_check(editor, users);
}

static bool kind_modify(const struct editor *editor, Entity__Kind kind)
{
    g_autoptr(GPtrArray) chosen = visible_choose(editor, editor->where, kind);
    for (guint i = 0; i < chosen->len; i++)
        if (!draft_apply(editor, chosen->pdata[i], message_copy(chosen->pdata[i])))
            return false;
    return true;
}

static bool root_modify(const struct editor *editor)
{
    const Entity *root = registry_find(editor->registry, ENTITY__KIND__ACCOUNT, ROOT_ACCOUNT);
    return !editor->set->others->len || draft_apply(editor, root, message_copy(root));
}

/* The users whom the command speaks of, directly and through their associations. */
static GPtrArray *users_choose(const struct editor *editor)
{
    GPtrArray *users = visible_choose(editor, editor->where, ENTITY__KIND__USER);
    if (!choice_narrows_associations(editor->where))
        return users;
    g_autoptr(GPtrArray) associations =
        visible_choose(editor, editor->where, ENTITY__KIND__ASSOCIATION);
    g_ptr_array_set_size(users, 0);
    for (guint i = 0; i < associations->len; i++) {
        const Entity *user = registry_find(editor->registry, ENTITY__KIND__USER,
                                           ((Entity *)associations->pdata[i])->name);
        if (!users->len || users->pdata[users->len - 1] != user)
            g_ptr_array_add(users, (void *)user);
    }
    return users;
}

static bool users_modify(const struct editor *editor)
{
    g_autoptr(GPtrArray) users =
        choice_has_key_of(editor->set, ENTITY__KIND__USER) ? users_choose(editor) : NULL;
    if (choice_has_key_of(editor->set, ENTITY__KIND__ASSOCIATION) &&
        !kind_modify(editor, ENTITY__KIND__ASSOCIATION))
        return false;
    for (guint i = 0; users && i < users->len; i++)
        if (!draft_apply(editor, users->pdata[i], message_copy(users->pdata[i])))
            return false;
    return true;
}

static bool entity_delete(const struct editor *editor, const Entity *entity)
{
    bool is_built_in = entity->kind == ENTITY__KIND__QOS
                           ? g_str_equal(entity->name, NORMAL_QOS)
                           : g_str_equal(entity->name, "root") && !*entity->partition &&
                                 (entity->kind != ENTITY__KIND__ASSOCIATION ||
                                  g_str_equal(entity->account, ROOT_ACCOUNT));
    if (is_built_in)
        return refuse(editor, "the account and user root, and the QOS normal, are built in");
    return change(editor, entity, NULL);
}

static bool kind_delete(const struct editor *editor, Entity__Kind kind)
{
    g_autoptr(GPtrArray) chosen = visible_choose(editor, editor->where, kind);
    for (guint i = 0; i < chosen->len; i++)
        if (!entity_delete(editor, chosen->pdata[i]))
            return false;
    return true;
}

/* Takes from a list the names of entities that are gone. */
static void list_prune(const struct registry *registry, char **list, Entity__Kind kind)
{
    g_auto(GStrv) names = g_strsplit(*list, ",", -1);
    for (char **name = names; *name; name++)
        if (!registry_find(registry, kind, *name + (**name == '+' || **name == '-')))
            names_remove(list, *name);
}

/* What follows from a deletion needs no right of its own. */
static bool entity_references_prune(const struct editor *editor, const Entity *entity)
{
    struct registry *registry = editor->registry;
    if (entity->kind != ENTITY__KIND__QOS && *entity->account &&
        !registry_parent(registry, entity)) {
        if (entity->kind == ENTITY__KIND__ACCOUNT)
            return fault_set(editor->error, FAULT__CODE__BAD_INPUT,
                             "account %s still has account %s beneath it", entity->account,
                             entity->name);
        rows_add(editor->touched, entity);
        registry_drop(registry, entity);
        return true;
    }
    if (*entity->default_qos && !registry_find(registry, ENTITY__KIND__QOS, entity->default_qos))
        return fault_set(editor->error, FAULT__CODE__BAD_INPUT, "QOS %s is the default of %s",
                         entity->default_qos, entity->name);
    if (!*entity->qos && !*entity->preempt && !*entity->coordinators)
        return true;
    AUTO_MESSAGE Entity *tidied = message_copy(entity);
    list_prune(registry, &tidied->qos, ENTITY__KIND__QOS);
    list_prune(registry, &tidied->preempt, ENTITY__KIND__QOS);
    list_prune(registry, &tidied->coordinators, ENTITY__KIND__USER);
    if (entity__get_packed_size(tidied) != entity__get_packed_size(entity))
        registry_put(registry, g_steal_pointer(&tidied));
    return true;
}

static bool kind_tidy(const struct editor *editor, Entity__Kind kind)
{
    g_autoptr(GPtrArray) all = registry_all(editor->registry, kind);
    for (guint i = 0; i < all->len; i++)
        if (!entity_references_prune(editor, all->pdata[i]))
            return false;
    return true;
}

/* A user with no association is dropped, and any other needs one in the default account. */
static bool users_tidy(const struct editor *editor)
{
    g_autoptr(GPtrArray) users = registry_all(editor->registry, ENTITY__KIND__USER);
    g_autoptr(GPtrArray) associations = registry_all(editor->registry, ENTITY__KIND__ASSOCIATION);
    Entity *const *association = (Entity *const *)associations->pdata;
    Entity *const *end = association + associations->len;
    for (guint i = 0; i < users->len; i++) {
        const Entity *user = users->pdata[i];
        bool has_any = false, has_default = false;
        for (; association < end && g_str_equal((*association)->name, user->name); association++) {
            has_any = true;
            has_default |= g_str_equal((*association)->account, user->account);
        }
        if (has_any && !has_default)
            return default_account_refuse(user, editor->error);
        if (has_any)
            continue;
        if (user->level > editor->requester->level)
            return right_check(editor->registry, editor->requester, user, NULL, editor->error);
        rows_add(editor->touched, user);
        registry_drop(editor->registry, user);
    }
    return true;
}

static bool addition_make(const struct editor *editor)
{
    switch (editor->where->subject) {
    case SELECTOR__SUBJECT__ACCOUNT:
        return each_add(editor, BY_ACCOUNT, account_add);
    case SELECTOR__SUBJECT__USER:
        return each_add(editor, BY_USER, user_add) &&
               (editor->verb == ACCOUNT_EDIT__VERB__LOAD ||
                !choice_has_key_of(editor->set, ENTITY__KIND__USER) || users_tidy(editor));
    case SELECTOR__SUBJECT__QOS:
        return each_add(editor, BY_QOS, qos_add);
    case SELECTOR__SUBJECT__COORDINATOR:
        return coordinators_edit(editor);
    case SELECTOR__SUBJECT__CLUSTER:
        return root_modify(editor);
    default:
        return refuse(editor, "an association is added with its account or user");
    }
}

static bool modification_make(const struct editor *editor)
{
    for (enum naming naming = 0; naming < NAMING_COUNT; naming++)
        if (editor->set->names[naming] &&
            (naming != BY_PARENT || editor->set->subject != SELECTOR__SUBJECT__ACCOUNT))
            return refuse(editor, "names belong after \"where\", and cannot be set");
    if (choice_is_empty(editor->set))
        return refuse(editor, "nothing follows \"set\"");
    switch (editor->where->subject) {
    case SELECTOR__SUBJECT__ACCOUNT:
        return kind_modify(editor, ENTITY__KIND__ACCOUNT);
    case SELECTOR__SUBJECT__USER:
        return users_modify(editor) &&
               (!choice_has_key_of(editor->set, ENTITY__KIND__USER) || users_tidy(editor));
    case SELECTOR__SUBJECT__QOS:
        return kind_modify(editor, ENTITY__KIND__QOS);
    case SELECTOR__SUBJECT__CLUSTER:
        return root_modify(editor);
    default:
        return refuse(editor, "only an account, a user, a QOS or the cluster can be modified");
    }
}

static bool deletion_make(const struct editor *editor)
{
    Selector__Subject subject = editor->where->subject;
    if (choice_is_empty(editor->where))
        return refuse(editor, "nothing is named to be deleted");
    if (subject == SELECTOR__SUBJECT__COORDINATOR)
        return coordinators_edit(editor);
    if (subject == SELECTOR__SUBJECT__CLUSTER || subject == SELECTOR__SUBJECT__ASSOCIATION)
        return refuse(editor, "only an account, a user, a QOS or a coordinator can be deleted");
    return kind_delete(editor, subject == SELECTOR__SUBJECT__ACCOUNT ? ENTITY__KIND__ACCOUNT
                               : subject == SELECTOR__SUBJECT__QOS   ? ENTITY__KIND__QOS
                                                                     : ENTITY__KIND__ASSOCIATION) &&
           kind_tidy(editor, ENTITY__KIND__ASSOCIATION) && users_tidy(editor) &&
           kind_tidy(editor, ENTITY__KIND__ACCOUNT) && kind_tidy(editor, ENTITY__KIND__QOS);
}

/* One from whom records are hidden cannot be told that there is nothing to change. */
static bool visibility_check(const struct editor *editor)
{
    const struct requester *requester = editor->requester;
    return editor->touched->n_rows || requester->level ||
           !(requester->hides_users || requester->hides_accounts) ||
           fault_set(editor->error, FAULT__CODE__ACCESS_DENIED,
                     "that names nothing which is yours to change");
}

bool registry_edit(struct registry *registry, const struct requester *requester,
                   const AccountEdit *edit, AccountRows *touched, GError **error)
{
    g_autoptr(Choice) where = choice_select(edit->selector, error);
    if (!where)
        return false;
    if (where->names[BY_CLUSTER] && !names_contain(where->names[BY_CLUSTER], requester->cluster))
        return fault_set(error, FAULT__CODE__INVALID_CLUSTER,
                         "the only cluster is \"%s\", not \"%.80s\"", requester->cluster,
                         where->names[BY_CLUSTER]);
    g_autoptr(Choice) set = choice_new(where->subject, edit->set, edit->n_set);
    struct editor editor = { registry, requester, edit->verb, where, where, touched, error };
    switch (edit->verb) {
    case ACCOUNT_EDIT__VERB__ADD:
    case ACCOUNT_EDIT__VERB__LOAD:
        return addition_make(&editor);
    case ACCOUNT_EDIT__VERB__MODIFY:
        editor.set = set;
        return choice_keys_check(set, error) && modification_make(&editor) &&
               visibility_check(&editor);
    case ACCOUNT_EDIT__VERB__DELETE:
        return deletion_make(&editor) && visibility_check(&editor);
    default:
        return refuse(&editor, "this controller does not know that kind of edit");
    }
}

void edit_users_list(const AccountEdit *edit, GPtrArray *names)
{
    g_autoptr(Choice) where = choice_select(edit->selector, NULL);
    if (!where || where->subject != SELECTOR__SUBJECT__USER || !where->names[BY_USER] ||
        (edit->verb != ACCOUNT_EDIT__VERB__ADD && edit->verb != ACCOUNT_EDIT__VERB__LOAD))
        return;
    g_autofree char **users = g_strsplit(where->names[BY_USER], ",", -1);
    for (char **user = users; *user; user++)
        g_ptr_array_add(names, *user);
}
