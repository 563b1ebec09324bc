#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fault.h"
#include "base/units.h"
#include "cli/tool.h"

/* What getopt_long returns: a letter, one of these, or FIRST_ROW plus the index of a row. */
enum { CODE_HELP = UCHAR_MAX + 1, CODE_VERSION, FIRST_ROW };
enum { HELP_COLUMN = 30 };

static bool table_has(const struct option_table *table, const struct option_def *option)
{
    return !table->tool || !option->tools || option->tools & table->tool;
}

static int argument_kind(const struct option_def *option)
{
    if (!option->argument)
        return no_argument;
    /* "[B:]SIGNAL" is required, though a part of it is not. */
    bool is_optional = option->argument[0] == '[' && strchr(option->argument, ']')[1] == '\0';
    return is_optional ? optional_argument : required_argument;
}

static char *option_spelling(const struct option_def *option)
{
    return option->name ? g_strconcat("--", option->name, NULL)
                        : g_strdup_printf("-%c", option->letter);
}

static void option_help_print(const struct option_def *option)
{
    g_autoptr(GString) line = g_string_new("      ");
    if (option->letter)
        g_string_printf(line, "  -%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        g_string_append_printf(line, "--%s", option->name);
    if (argument_kind(option) == optional_argument)
        g_string_append_printf(line, "[=%s", option->argument + 1);
    else if (option->argument)
        g_string_append_printf(line, "%c%s", option->name ? '=' : ' ', option->argument);
    if (line->len >= HELP_COLUMN)
        printf("%s\n%*s%s\n", line->str, HELP_COLUMN, "", option->help);
    else
        printf("%-*s%s\n", HELP_COLUMN, line->str, option->help);
}

static void help_print(const struct option_table *table)
{
    printf("Usage: %s %s\n\n", table->command, table->synopsis);
    for (size_t i = 0; i < table->count; i++) {
        const struct option_def *option = &table->options[i];
        if (table_has(table, option) && option->support == SUPPORT_WORKS && option->help)
            option_help_print(option);
    }
    option_help_print(&(struct option_def){ .name = "help", .help = "Show this text." });
    option_help_print(
        &(struct option_def){ .name = "version", .letter = 'V', .help = "Show the version." });
}

static const struct option_def *option_for_code(const struct option_table *table, int code)
{
    if (code >= FIRST_ROW)
        return &table->options[code - FIRST_ROW];
    for (size_t i = 0; i < table->count; i++)
        if (table->options[i].letter == code && table_has(table, &table->options[i]))
            return &table->options[i];
    return NULL;
}

static struct option *getopt_tables_make(const struct option_table *table, GString *letters)
{
    static const struct option common[] = {
        { "help", no_argument, NULL, CODE_HELP },
        { "usage", no_argument, NULL, CODE_HELP },
        { "version", no_argument, NULL, CODE_VERSION },
        { 0 },
    };
    struct option *names = g_new(struct option, table->count + G_N_ELEMENTS(common));
    struct option *next = names;
    g_string_append(letters, table->stop_at_operand ? "+V" : "V");
    g_string_append(letters, table->has_short_help ? "h" : "");
    for (size_t i = 0; i < table->count; i++) {
        const struct option_def *option = &table->options[i];
        if (!table_has(table, option))
            continue;
        int kind = argument_kind(option);
        if (option->name)
            *next++ = (struct option){ option->name, kind, NULL, FIRST_ROW + (int)i };
        if (option->letter)
            g_string_append_len(g_string_append_c(letters, option->letter), "::", kind);
    }
    memcpy(next, common, sizeof(common));
    return names;
}

/* getopt_long has itself listed what an ambiguous abbreviation may stand for. */
static void option_suggest(const struct option *names, const char *word)
{
    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    g_autoptr(GPtrArray) spellings = g_ptr_array_new_with_free_func(g_free);
    for (; names->name; names++) {
        g_ptr_array_add(spellings, g_strconcat("--", names->name, NULL));
        if (g_str_has_prefix(spellings->pdata[spellings->len - 1], typed))
            return;
    }
    tool_suggest(typed, spellings);
    tool_notes_show(true);
}

int options_scan(const struct option_table *table, int argc, char **argv, GArray *uses)
{
    g_autoptr(GString) letters = g_string_new(NULL);
    g_autofree struct option *names = getopt_tables_make(table, letters);
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters->str, names, NULL)) != -1;) {
        if (code == '?') {
            if (!optopt)
                option_suggest(names, argv[optind - 1]);
            fprintf(stderr, "Try \"%s --help\" for more information\n", table->command);
            return -1;
        }
        struct option_use use = { option_for_code(table, code), optarg };
        if (use.option) {
            g_array_append_val(uses, use);
            continue;
        }
        if (code == CODE_VERSION || code == 'V')
            tool_version_print();
        else
            help_print(table);
        exit(EXIT_SUCCESS);
    }
    return optind;
}

static const char *variable_get(const struct option_table *table, const char *word, size_t length)
{
    size_t command = strcspn(word, ": ");
    if (command < length && strncmp(word, table->command, command) != 0)
        return NULL;
    size_t start = command < length ? command + 1 : 0;
    char name[64];
    size_t used = g_strlcpy(name, word[start] == '_' ? table->variable_prefix : "", sizeof(name));
    g_strlcpy(name + used, word + start, MIN(length - start + 1, sizeof(name) - used));
    return getenv(name);
}

/* Of several variables for one option, the first that is set counts. */
static const char *variable_value(const struct option_table *table, const char *names)
{
    while (*names) {
        size_t length = strcspn(names, " ");
        const char *value = variable_get(table, names, length);
        if (value)
            return value;
        names += length + (names[length] == ' ');
    }
    return NULL;
}

static bool means_no(const char *value)
{
    return strcmp(value, "0") == 0 || g_ascii_strcasecmp(value, "no") == 0 ||
           g_ascii_strcasecmp(value, "false") == 0;
}

void options_scan_environment(const struct option_table *table, GArray *uses)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct option_def *option = &table->options[i];
        if (!option->variable || !table_has(table, option))
            continue;
        const char *value = variable_value(table, option->variable);
        int kind = argument_kind(option);
        if (!value ||
            (kind == no_argument ? means_no(value) : kind == required_argument && !*value))
            continue;
        struct option_use use = { option, kind != no_argument && *value ? value : NULL };
        g_array_append_val(uses, use);
    }
}

const struct option_use *option_use_find(const GArray *uses, const char *name)
{
    for (guint i = uses->len; i > 0; i--) {
        const struct option_use *use = &g_array_index(uses, struct option_use, i - 1);
        if (g_strcmp0(use->option->name, name) == 0)
            return use;
    }
    return NULL;
}

bool option_apply(const struct option_use *use, void *target, GError **error)
{
    const struct option_def *option = use->option;
    if (option->support == SUPPORT_WORKS && option->set(target, option, use->value, error))
        return true;

    g_autofree char *spelling = option_spelling(option);
    if (option->support == SUPPORT_NOT_NEEDED) {
        tool_note("%s is not needed. %s", spelling, option->help);
        return true;
    }
    if (option->support == SUPPORT_UNSUPPORTED)
        return fault_set(error, FAULT__CODE__UNSUPPORTED, "%s is not supported. %s", spelling,
                         option->help);
    g_prefix_error(error, "%s: ", spelling);
    return false;
}

int options_parse(const struct option_table *table, int argc, char **argv, void *target)
{
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct option_use));
    options_scan_environment(table, uses);
    int first_operand = options_scan(table, argc, argv, uses);
    if (first_operand < 0)
        exit(table->usage_status);
    for (guint i = 0; i < uses->len; i++) {
        g_autoptr(GError) error = NULL;
        if (!option_apply(&g_array_index(uses, struct option_use, i), target, &error)) {
            tool_error("%s", error->message);
            exit(g_array_index(uses, struct option_use, i).option->status ?: table->usage_status);
        }
    }
    return first_operand;
}

void options_parse_all(const struct option_table *table, int argc, char **argv, void *target)
{
    int first_operand = options_parse(table, argc, argv, target);
    if (first_operand == argc)
        return;
    tool_error("\"%s\" is not an option; see --help", argv[first_operand]);
    exit(table->usage_status);
}

void options_visit(const struct option_table *table, support_visitor *visit, void *context)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct option_def *option = &table->options[i];
        if (!table_has(table, option) || !option->help)
            continue;
        g_autofree char *name = option_spelling(option);
        visit(&(struct support_row){ table->command, name, option->support, option->help },
              context);
    }
}

bool option_set_flag(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    *(bool *)option_member(target, option) = true;
    return true;
}

bool option_set_constant(void *target, const struct option_def *option, const char *value,
                         GError **error)
{
    *(int *)option_member(target, option) = option->constant;
    return true;
}

bool option_set_text(void *target, const struct option_def *option, const char *value,
                     GError **error)
{
    *(const char **)option_member(target, option) = value ?: "";
    return true;
}

bool option_extend_list(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    static GHashTable *lists;
    if (!lists)
        lists = g_hash_table_new(NULL, NULL);
    const char **member = option_member(target, option);
    GString *list = g_hash_table_lookup(lists, member) ?: g_string_new(NULL);
    g_hash_table_insert(lists, member, list);
    *member = g_string_append(g_string_append(list, list->len ? "," : ""), value)->str;
    return true;
}

bool option_set_count(void *target, const struct option_def *option, const char *value,
                      GError **error)
{
    uint64_t count;
    if (!count_parse(value, (uint64_t)option->constant, INT32_MAX, &count, error))
        return false;
    *(uint32_t *)option_member(target, option) = (uint32_t)count;
    return true;
}

bool option_set_cluster(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    client_cluster_set(tool_client(), value);
    return true;
}
