/*
 *   whole = term { ("&" | "," | "|") term }
 *   term  = group [ "*" count ]  |  "[" whole "]"
 *   group = name  |  "(" whole ")"
 *
 * As in Slurm, operators have no precedence and apply from left to right. Within the one pair of
 * brackets, "|" separates alternatives and "&" separates counted groups.
 */
#include "model/constraint.h"

#include "base/fault.h"
#include "base/units.h"

#define MAX_DEPTH 32
#define MAX_BRACKETED 1024U /* Each alternative or count can cost a search of its own. */

struct parser {
    const char *at;
    GHashTable *features;
    size_t node_count;
    struct constraint *constraint;
    unsigned depth;
    bool had_brackets;
    GError **error;
};

static struct bitmap *whole_parse(struct parser *parser);

static void *refuse(const struct parser *parser, const char *problem)
{
    if (*parser->at)
        fault_set(parser->error, FAULT__CODE__INVALID_FEATURE, "%s at '%.20s'", problem,
                  parser->at);
    else
        fault_set(parser->error, FAULT__CODE__INVALID_FEATURE, "%s at the end", problem);
    return NULL;
}

static bool mark_skip(struct parser *parser, char mark)
{
    bool found = *parser->at == mark;
    parser->at += found;
    return found;
}

static bool and_skip(struct parser *parser)
{
    return mark_skip(parser, '&') || mark_skip(parser, ',');
}

static struct bitmap *every_node(size_t count)
{
    struct bitmap *nodes = bitmap_new(count);
    for (size_t node = 0; node < count; node++)
        bitmap_set(nodes, node);
    return nodes;
}

static struct bitmap *name_parse(struct parser *parser)
{
    size_t length = strcspn(parser->at, "&,|*()[]");
    if (length == 0)
        return refuse(parser, "expected a feature");
    g_autofree char *name = g_strndup(parser->at, length);
    parser->at += length;
    const struct bitmap *nodes = g_hash_table_lookup(parser->features, name);
    if (nodes && bitmap_next(nodes, 0) < nodes->size)
        return bitmap_copy(nodes);
    fault_set(parser->error, FAULT__CODE__INVALID_FEATURE, "no node has the feature '%.100s'",
              name);
    return NULL;
}

static struct bitmap *group_parse(struct parser *parser)
{
    if (!mark_skip(parser, '('))
        return name_parse(parser);
    if (++parser->depth > MAX_DEPTH)
        return refuse(parser, "parentheses nest more than " G_STRINGIFY(MAX_DEPTH) " deep");
    g_autoptr(Bitmap) nodes = whole_parse(parser);
    if (nodes && !mark_skip(parser, ')'))
        return refuse(parser, "expected ')'");
    parser->depth--;
    return g_steal_pointer(&nodes);
}

/* Reads what follows a "*". */
static bool quota_parse(struct parser *parser, const struct bitmap *nodes)
{
    uint64_t count;
    if (parser->depth > 0)
        return refuse(parser, "a count cannot be within parentheses");
    if (!digits_read(&parser->at, &count) || count == 0 || count > UINT32_MAX)
        return refuse(parser, "expected a number of nodes");
    if (parser->constraint->quotas->len == MAX_BRACKETED)
        return refuse(parser, "too many counts");
    struct constraint_quota quota = { .nodes = bitmap_copy(nodes), .count = count };
    g_array_append_val(parser->constraint->quotas, quota);
    return true;
}

/* Reads what follows a "[", and returns the nodes that it leaves possible. */
static struct bitmap *brackets_parse(struct parser *parser)
{
    GPtrArray *alternatives = parser->constraint->alternatives;
    if (parser->had_brackets || parser->depth > 0)
        return refuse(parser, "only one pair of brackets is allowed, outside parentheses,");
    parser->had_brackets = true;
    g_autoptr(Bitmap) possible = bitmap_new(parser->node_count);
    bool counted = false;
    do {
        g_autoptr(Bitmap) nodes = group_parse(parser);
        if (!nodes)
            return NULL;
        bitmap_or(possible, nodes);
        if (alternatives->len == 0 && mark_skip(parser, '*')) {
            counted = true;
            if (!quota_parse(parser, nodes))
                return NULL;
        } else if (counted) {
            return refuse(parser, "expected '*' and a number of nodes");
        } else if (alternatives->len == MAX_BRACKETED) {
            return refuse(parser, "too many alternatives");
        } else {
            g_ptr_array_add(alternatives, g_steal_pointer(&nodes));
        }
    } while (counted ? and_skip(parser) : mark_skip(parser, '|'));
    if (!mark_skip(parser, ']'))
        return refuse(parser, "brackets hold 'a|b' or 'a*1&b*2': expected ']'");
    return counted ? every_node(parser->node_count) : g_steal_pointer(&possible);
}

static struct bitmap *term_parse(struct parser *parser)
{
    if (mark_skip(parser, '['))
        return brackets_parse(parser);
    g_autoptr(Bitmap) nodes = group_parse(parser);
    if (!nodes || !mark_skip(parser, '*'))
        return g_steal_pointer(&nodes);
    /* A count binds only that many of the job's nodes. */
    return quota_parse(parser, nodes) ? every_node(parser->node_count) : NULL;
}

static struct bitmap *whole_parse(struct parser *parser)
{
    g_autoptr(Bitmap) nodes = term_parse(parser);
    bool had_or = false;
    while (nodes) {
        bool is_or = mark_skip(parser, '|');
        if (!is_or && !and_skip(parser))
            break;
        g_autoptr(Bitmap) next = term_parse(parser);
        if (!next)
            return NULL;
        had_or |= is_or;
        (is_or ? bitmap_or : bitmap_and)(nodes, next);
        if (had_or && parser->depth == 0 &&
            (parser->had_brackets || parser->constraint->quotas->len > 0))
            return refuse(parser, "beside brackets or counts, '|' needs parentheses,");
    }
    return g_steal_pointer(&nodes);
}

static void quota_clear(void *quota)
{
    g_free(((struct constraint_quota *)quota)->nodes);
}

struct constraint *constraint_parse(const char *text, GHashTable *features, size_t node_count,
                                    GError **error)
{
    g_autoptr(Constraint) constraint = g_new0(struct constraint, 1);
    constraint->alternatives = g_ptr_array_new_with_free_func(g_free);
    constraint->quotas = g_array_new(false, false, sizeof(struct constraint_quota));
    g_array_set_clear_func(constraint->quotas, quota_clear);
    struct parser parser = {
        .at = text,
        .features = features,
        .node_count = node_count,
        .constraint = constraint,
        .error = error,
    };
    constraint->nodes = whole_parse(&parser);
    if (!constraint->nodes)
        return NULL;
    if (*parser.at)
        return refuse(&parser, "expected '&' or '|'");
    return g_steal_pointer(&constraint);
}

void constraint_free(struct constraint *constraint)
{
    if (!constraint)
        return;
    g_free(constraint->nodes);
    g_ptr_array_unref(constraint->alternatives);
    g_array_unref(constraint->quotas);
    g_free(constraint);
}
