/* drover compatibility: prints docs/compatibility.md from the tables that the programs run on. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/options.h"
#include "cmd/commands.h"
#include "cmd/sacct/sacct.h"
#include "cmd/scontrol/scontrol.h"
#include "cmd/sinfo/sinfo.h"
#include "cmd/squeue/squeue.h"
#include "config/config.h"
#include "submit/job_request.h"

static const struct option_table table = {
    .command = "drover compatibility",
    .synopsis = "\n\nLists Slurm's options, fields and configuration keys, and what Drover does "
                "with each.",
    .usage_status = 2,
    .has_short_help = true,
};

static const char introduction[] =
    "# Compatibility with Slurm\n\n"
    "`drover compatibility` prints this page from the tables that drive the commands and the\n"
    "configuration reader. Each option, field and key is in one of three classes:\n\n"
    "- **works**: it is carried out.\n"
    "- **not needed**: it is accepted and has no effect here, for the reason given.\n"
    "- **unsupported**: it is refused by name.\n\n";

static const char *const class_names[] = {
    [SUPPORT_WORKS] = "works",
    [SUPPORT_NOT_NEEDED] = "not needed",
    [SUPPORT_UNSUPPORTED] = "unsupported",
};

struct section {
    char *title;
    GString *rows;
    unsigned counts[G_N_ELEMENTS(class_names)];
};

static void section_free(void *pointer)
{
    struct section *section = pointer;
    g_free(section->title);
    g_string_free(section->rows, true);
    g_free(section);
}

static struct section *section_get(GPtrArray *sections, const char *title)
{
    for (guint i = 0; i < sections->len; i++) {
        struct section *section = sections->pdata[i];
        if (strcmp(section->title, title) == 0)
            return section;
    }
    struct section *section = g_new(struct section, 1);
    *section = (struct section){ g_strdup(title), g_string_new(NULL) };
    g_ptr_array_add(sections, section);
    return section;
}

static void markdown_append(GString *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text == '\n' ? ' ' : *text);
    }
}

static void row_add(const struct support_row *row, void *sections)
{
    struct section *section = section_get(sections, row->section);
    section->counts[row->support]++;
    g_string_append(section->rows, "| `");
    markdown_append(section->rows, row->name + strspn(row->name, " "), "|");
    g_string_append_printf(section->rows, "` | %s | ", class_names[row->support]);
    markdown_append(section->rows, row->remark ?: "", "|<*\\");
    g_string_append(section->rows, " |\n");
}

static void contents_print(const GPtrArray *sections)
{
    puts("| Section | Works | Not needed | Unsupported |\n|---|--:|--:|--:|");
    for (guint i = 0; i < sections->len; i++) {
        const struct section *section = sections->pdata[i];
        printf("| [%s](#", section->title);
        for (const char *next = section->title; *next; next++)
            if (g_ascii_isalnum(*next) || strchr(" -_", *next))
                putchar(*next == ' ' ? '-' : g_ascii_tolower(*next));
        printf(") | %u | %u | %u |\n", section->counts[SUPPORT_WORKS],
               section->counts[SUPPORT_NOT_NEEDED], section->counts[SUPPORT_UNSUPPORTED]);
    }
}

int compatibility_main(int argc, char **argv)
{
    options_parse_all(&table, argc, argv, NULL);
    g_autoptr(GPtrArray) sections = g_ptr_array_new_with_free_func(section_free);
    options_visit(sbatch_options(), row_add, sections);
    options_visit(srun_options(), row_add, sections);
    options_visit(salloc_options(), row_add, sections);
    squeue_visit(row_add, sections);
    sinfo_visit(row_add, sections);
    options_visit(&scancel_options, row_add, sections);
    sacct_visit(row_add, sections);
    sacctmgr_visit(row_add, sections);
    options_visit(&sreport_option_table, row_add, sections);
    sprio_visit(row_add, sections);
    sshare_visit(row_add, sections);
    scontrol_visit(row_add, sections);
    sstat_visit(row_add, sections);
    options_visit(&sattach_options, row_add, sections);
    options_visit(&sbcast_options, row_add, sections);
    options_visit(&sdiag_options, row_add, sections);
    options_visit(&seff_options, row_add, sections);
    config_keys_visit(row_add, sections);

    fputs(introduction, stdout);
    contents_print(sections);
    for (guint i = 0; i < sections->len; i++) {
        const struct section *section = sections->pdata[i];
        printf("\n## %s\n\n| Name | Class | Remark |\n|---|---|---|\n%s", section->title,
               section->rows->str);
    }
    return EXIT_SUCCESS;
}
