/* sacctmgr: parses its commands. The controller interprets the keys and finds the entities. */
#include "cmd/sacctmgr/sacctmgr.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/names.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/json_document.h"
#include "cli/tool.h"
#include "cmd/commands.h"

enum { CONFIRM_SECONDS = 30 };

#define FLAG(member) NULL, NULL, option_set_flag, offsetof(struct sacctmgr_options, member)
#define LAYOUT(kind)                                                                               \
    NULL, NULL, option_set_constant, offsetof(struct sacctmgr_options, layout.parsable), kind

static const struct option_def options[] = {
    { "associations", 's', FLAG(with_associations), .help = "List associations too." },
    { "immediate", 'i', FLAG(immediate), .help = "Make changes without asking." },
    JSON_OPTION(struct sacctmgr_options),
    { "noheader", 'n', FLAG(no_header), .help = "Leave out the headings." },
    { "parsable", 'p', LAYOUT(TABLE_TERMINATED), .help = "Put | after each field." },
    { "parsable2", 'P', LAYOUT(TABLE_SEPARATED), .help = "Put | between fields." },
    { "quiet", 'Q', FLAG(quiet), .help = "Do not say what has changed." },
    { "readonly", 'r', FLAG(read_only), .help = "Refuse every change." },
    { "verbose", 'v', .support = SUPPORT_NOT_NEEDED, .help = "An error gives its cause anyway." },
    { "yaml", .support = SUPPORT_UNSUPPORTED, .help = "Use --json." },
};

const struct option_table sacctmgr_option_table = {
    .command = "sacctmgr",
    .synopsis =
        "[OPTION...] add|modify|delete|show ENTITY [KEY=VALUE...] | dump | load FILE\n\n"
        "An ENTITY is account, association, cluster, coordinator, event, qos, transaction, tres\n"
        "or user. `man sacctmgr` lists the keys. For example:\n\n"
        "sacctmgr modify user ada set MaxJobs=10",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
    .has_short_help = true,
};

/* A word that may be cut down to `shortest` letters. A table ends in a row with no name. */
struct word {
    const char *name;
    size_t shortest;
    int meaning;
};

enum { VERB_SHOW = 100, VERB_DUMP, VERB_LOAD, VERB_VERSION, VERB_EXIT };
/* These can only be listed. */
enum {
    SUBJECT_TRES = 100,
    SUBJECT_EVENTS,
    SUBJECT_PROBLEMS,
    SUBJECT_RUNAWAYS,
    SUBJECT_TRANSACTIONS
};

static const struct word verbs[] = {
    { "add", 3, ACCOUNT_EDIT__VERB__ADD },
    { "create", 3, ACCOUNT_EDIT__VERB__ADD },
    { "modify", 1, ACCOUNT_EDIT__VERB__MODIFY },
    { "update", 1, ACCOUNT_EDIT__VERB__MODIFY },
    { "delete", 3, ACCOUNT_EDIT__VERB__DELETE },
    { "remove", 3, ACCOUNT_EDIT__VERB__DELETE },
    { "list", 3, VERB_SHOW },
    { "show", 3, VERB_SHOW },
    { "dump", 3, VERB_DUMP },
    { "load", 2, VERB_LOAD },
    { "version", 4, VERB_VERSION },
    { "exit", 4, VERB_EXIT },
    { "quit", 4, VERB_EXIT },
    { 0 },
};

static const struct word subjects[] = {
    { "accounts", 2, SELECTOR__SUBJECT__ACCOUNT },
    { "acct", 4, SELECTOR__SUBJECT__ACCOUNT },
    { "associations", 2, SELECTOR__SUBJECT__ASSOCIATION },
    { "clusters", 2, SELECTOR__SUBJECT__CLUSTER },
    { "coordinators", 2, SELECTOR__SUBJECT__COORDINATOR },
    { "events", 1, SUBJECT_EVENTS },
    { "problems", 1, SUBJECT_PROBLEMS },
    { "qos", 1, SELECTOR__SUBJECT__QOS },
    { "runawayjobs", 2, SUBJECT_RUNAWAYS },
    { "transactions", 1, SUBJECT_TRANSACTIONS },
    { "tres", 3, SUBJECT_TRES },
    { "txn", 2, SUBJECT_TRANSACTIONS },
    { "users", 1, SELECTOR__SUBJECT__USER },
    { 0 },
};

#define IN_COMMAND(member) offsetof(struct entity_command, member)
static const struct word switches[] = {
    { "onlydefaults", 5, IN_COMMAND(only_defaults) },
    { "tree", 4, IN_COMMAND(as_tree) },
    { "withassociations", 5, IN_COMMAND(query.with_associations) },
    { "withcoordinators", 5, IN_COMMAND(query.with_coordinators) },
    { "withdeleted", 5, IN_COMMAND(query.with_deleted) },
    { "withrawqoslevel", 5, IN_COMMAND(query.as_set) },
    { "withsubaccounts", 5, IN_COMMAND(query.with_subaccounts) },
    { "wolimits", 4, IN_COMMAND(without_limits) },
    { "woplimits", 4, IN_COMMAND(query.as_set) },
    { 0 },
};

static const struct word *word_find(const struct word *words, const char *typed)
{
    for (; words->name; words++)
        if (strlen(typed) >= words->shortest && text_has_prefix(words->name, typed))
            return words;
    return NULL;
}

static const struct word *word_require(const struct word *words, const char *typed, GError **error)
{
    const struct word *word = word_find(words, typed ?: "");
    if (word)
        return word;
    g_autoptr(GString) known = g_string_new(NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; words->name; words++) {
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", words->name);
        g_ptr_array_add(names, (char *)words->name);
    }
    fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not supported here, only: %s",
              typed ?: "", known->str);
    fault_suggest(error, typed ?: "", names);
    return NULL;
}

AccountEdit *edit_new(AccountEdit__Verb verb, Selector__Subject subject)
{
    AccountEdit *edit = message_new(&account_edit__descriptor);
    edit->verb = verb;
    edit->selector = message_new(&selector__descriptor);
    edit->selector->subject = subject;
    return edit;
}

static Clause *clause_add(Clause ***clauses, size_t *count, const char *key, const char *value)
{
    size_t length = strlen(value);
    bool is_quoted = length >= 2 && strchr("'\"", *value) && value[length - 1] == *value;
    g_autofree char *bare = is_quoted ? g_strndup(value + 1, length - 2) : g_strdup(value);
    *clauses = g_renew(Clause *, *clauses, *count + 1);
    Clause *clause = (*clauses)[(*count)++] = message_new(&clause__descriptor);
    message_text_set(&clause->key, key);
    message_text_set(&clause->value, bare);
    return clause;
}

static void clause_parse(Clause ***clauses, size_t *count, const char *word)
{
    const char *equals = strchr(word, '=');
    if (!equals) {
        clause_add(clauses, count, "Name", word);
        return;
    }
    bool is_signed = equals > word && strchr("+-", equals[-1]);
    g_autofree char *key = g_strndup(word, (size_t)(equals - word - is_signed));
    Clause *clause = clause_add(clauses, count, key, equals + 1);
    if (is_signed)
        clause->sign = equals[-1] == '+' ? CLAUSE__OPERATOR__ADD : CLAUSE__OPERATOR__REMOVE;
}

void where_add(AccountEdit *edit, const char *key, const char *value)
{
    clause_add(&edit->selector->where, &edit->selector->n_where, key, value);
}

void where_add_word(AccountEdit *edit, const char *word)
{
    clause_parse(&edit->selector->where, &edit->selector->n_where, word);
}

/* What follows "KEY=" in the word, or NULL. */
static const char *value_of(const char *word, const char *key)
{
    size_t length = strcspn(word, "=");
    return length && word[length] && g_ascii_strncasecmp(word, key, length) == 0 ? word + length + 1
                                                                                 : NULL;
}

static bool command_parse(struct entity_command *command, char **words, bool lists, GError **error)
{
    AccountEdit *edit = command->edit;
    bool sets = false;
    for (; *words; words++) {
        const struct word *flag = lists ? word_find(switches, *words) : NULL;
        if (names_contain("where,set", *words))
            sets = names_contain("set", *words) && edit->verb == ACCOUNT_EDIT__VERB__MODIFY;
        else if (flag)
            G_STRUCT_MEMBER(protobuf_c_boolean, command, flag->meaning) = true;
        else if (lists && value_of(*words, "format"))
            command->format = value_of(*words, "format");
        else if (lists && names_contain("wopinfo", *words))
            return fault_set(error, FAULT__CODE__BAD_INPUT, "%s is not supported", *words);
        else if (sets)
            clause_parse(&edit->set, &edit->n_set, *words);
        else
            where_add_word(edit, *words);
    }
    return true;
}

Reply *edits_send(AccountEdit **edits, size_t count, bool rehearse, GError **error)
{
    AccountChange change = ACCOUNT_CHANGE__INIT;
    change.edits = edits;
    change.n_edits = count;
    change.rehearse = rehearse;
    Reply *reply = tool_call(&REQUEST(ACCOUNT_CHANGE, account_change, &change), error);
    if (!reply || reply->body_case == REPLY__BODY_ACCOUNTS)
        return reply;
    fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller did not say what it changed");
    return NULL;
}

bool commit_confirm(const struct sacctmgr_options *chosen)
{
    if (chosen->immediate)
        return true;
    printf("Would you like to commit changes? (You have %d seconds to decide)\n(N/y): ",
           CONFIRM_SECONDS);
    fflush(stdout);
    char answer[16] = "";
    if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, CONFIRM_SECONDS * 1000) > 0 &&
        fgets(answer, sizeof(answer), stdin) && g_ascii_tolower(*answer) == 'y')
        return true;
    puts(" Changes Discarded");
    return false;
}

static const struct {
    const char *nothing;
    const char *headings[4]; /* By kind. */
} reports[] = {
    [ACCOUNT_EDIT__VERB__ADD] = { "Nothing new added.",
                                  { "Adding Account(s)", "Adding User(s)",
                                    "Associations =", "Adding QOS(s)" } },
    [ACCOUNT_EDIT__VERB__MODIFY] = { "Nothing modified",
                                     { "Modified account associations...", "Modified users...",
                                       "Modified user associations...", "Modified qos..." } },
    [ACCOUNT_EDIT__VERB__DELETE] = { "Nothing deleted",
                                     { "Deleting accounts...", "Deleting users...",
                                       "Deleting user associations...", "Deleting QOS(s)..." } },
};

static void changes_print(const AccountEdit *edit, const Reply *reply)
{
    bool coordinates = edit->selector->subject == SELECTOR__SUBJECT__COORDINATOR;
    for (Entity__Kind kind = 0; kind <= ENTITY__KIND__QOS; kind++) {
        const char *heading =
            coordinates ? "Changing the coordinators of..." : reports[edit->verb].headings[kind];
        for (size_t i = 0; i < reply->accounts->n_rows; i++) {
            const Entity *entity = reply->accounts->rows[i]->entity;
            if (!entity || entity->kind != kind)
                continue;
            if (heading)
                printf(" %s\n", heading);
            heading = NULL;
            if (kind == ENTITY__KIND__ASSOCIATION)
                printf("  C = %-10s A = %-20s U = %-9s%s%s\n", reply->cluster, entity->account,
                       entity->name, *entity->partition ? " P = " : "", entity->partition);
            else
                printf("  %s\n", entity->name);
        }
    }
}

static bool edit_make(const struct sacctmgr_options *chosen, AccountEdit *edit, GError **error)
{
    const Reply *reply = edits_send(&edit, 1, !chosen->immediate, error);
    if (!reply)
        return false;
    if (!reply->accounts->n_rows) {
        printf(" %s\n", reports[edit->verb].nothing);
        return false;
    }
    if (!chosen->quiet)
        changes_print(edit, reply);
    return chosen->immediate || !commit_confirm(chosen) || edits_send(&edit, 1, false, error);
}

static bool entity_command_run(const struct sacctmgr_options *chosen, int verb, char **words,
                               GError **error)
{
    const struct word *subject = word_require(subjects, *words, error);
    if (!subject)
        return false;
    bool lists = verb == VERB_SHOW;
    AUTO_MESSAGE AccountEdit *edit = edit_new(lists ? 0 : verb, subject->meaning);
    struct entity_command command = { edit, ACCOUNT_QUERY__INIT };
    command.query.selector = edit->selector;
    command.query.with_associations = chosen->with_associations;
    if (!command_parse(&command, words + 1, lists, error))
        return false;
    if (subject->meaning < SUBJECT_TRES)
        return lists ? entities_show(chosen, &command, error) : edit_make(chosen, edit, error);
    bool has_filters =
        subject->meaning == SUBJECT_EVENTS || subject->meaning == SUBJECT_TRANSACTIONS;
    if (!lists || (edit->selector->n_where && !has_filters))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s can only be listed%s", subject->name,
                         has_filters ? "" : ", all at once");
    if (subject->meaning == SUBJECT_TRES)
        return resources_show(chosen, command.format, error);
    if (chosen->json)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "--json is not supported for %s",
                         subject->name);
    if (subject->meaning == SUBJECT_EVENTS)
        return events_show(chosen, &command, error);
    if (subject->meaning == SUBJECT_TRANSACTIONS)
        return transactions_show(chosen, &command, error);
    return subject->meaning == SUBJECT_PROBLEMS ? problems_show(chosen, command.format, error)
                                                : runaways_show(error);
}

static bool file_command_run(const struct sacctmgr_options *chosen, int verb, char **words,
                             GError **error)
{
    const char *path = NULL, *cluster = NULL;
    for (; *words; words++) {
        const char **bare = verb == VERB_DUMP ? &cluster : &path;
        if (value_of(*words, "file"))
            path = value_of(*words, "file");
        else if (verb == VERB_DUMP && value_of(*words, "cluster"))
            cluster = value_of(*words, "cluster");
        else if (!*bare && !strchr(*words, '=') && !names_contain("clean", *words))
            *bare = *words;
        else
            return fault_set(error, FAULT__CODE__BAD_INPUT, "%.80s is not supported", *words);
    }
    if (verb == VERB_DUMP)
        return accounts_dump(cluster, path, error);
    return path ? accounts_load(chosen, path, error)
                : fault_set(error, FAULT__CODE__BAD_INPUT, "load needs a file");
}

static bool command_run(const struct sacctmgr_options *chosen, char **words, GError **error)
{
    const struct word *verb = word_require(verbs, *words, error);
    if (!verb)
        return false;
    if (chosen->read_only && (verb->meaning < VERB_SHOW || verb->meaning == VERB_LOAD))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "--readonly forbids \"%s\"", verb->name);
    if (chosen->json && verb->meaning != VERB_SHOW)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "--json is not supported for %s",
                         verb->name);
    if (verb->meaning == VERB_DUMP || verb->meaning == VERB_LOAD)
        return file_command_run(chosen, verb->meaning, words + 1, error);
    if (verb->meaning == VERB_VERSION)
        tool_version_print();
    return verb->meaning >= VERB_VERSION ||
           entity_command_run(chosen, verb->meaning, words + 1, error);
}

static bool command_report(const struct sacctmgr_options *chosen, char **words)
{
    g_autoptr(GError) error = NULL;
    if (command_run(chosen, words, &error))
        return true;
    if (error && fault_code(error) == FAULT__CODE__BAD_INPUT)
        tool_error("%s", error->message);
    else if (error)
        tool_fault("sacctmgr: error: ", error);
    return false;
}

static bool input_run(const struct sacctmgr_options *chosen)
{
    bool succeeded = true;
    for (;;) {
        g_autofree char *line = input_command_read();
        if (!line || names_contain("exit,quit", line))
            return succeeded;
        g_auto(GStrv) words = NULL;
        GError *error = NULL;
        succeeded &= g_shell_parse_argv(line, NULL, &words, &error) ? command_report(chosen, words)
                                                                    : tool_failure(error);
    }
}

int sacctmgr_main(int argc, char **argv)
{
    struct sacctmgr_options chosen = { 0 };
    int first = options_parse(&sacctmgr_option_table, argc, argv, &chosen);
    /* So that poll() sees an answer that follows a command on standard input. */
    setvbuf(stdin, NULL, _IONBF, 0);
    bool succeeded = first < argc ? command_report(&chosen, argv + first) : input_run(&chosen);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
