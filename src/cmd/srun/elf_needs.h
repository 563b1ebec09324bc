/* The libraries that a program or library names in its dynamic section. Safe on any file. */
#pragma once

#include <glib.h>

struct elf_needs {
    GPtrArray *libraries; /* Names, as in "libc.so.6". */
    char *search_path;    /* Its RUNPATH or RPATH, or NULL. */
};
typedef struct elf_needs ElfNeeds;

/* NULL unless it is a dynamically linked file of this machine's word size. */
struct elf_needs *elf_needs_read(const char *path);
void elf_needs_free(struct elf_needs *needs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfNeeds, elf_needs_free)
