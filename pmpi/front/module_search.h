/* Looks into one loaded module for a library that may have been linked into it. For sections. */
#ifndef MPITRACE_FRONT_MODULE_SEARCH_H
#define MPITRACE_FRONT_MODULE_SEARCH_H

#include <link.h>
#include <stdbool.h>

/* The module that holds an address. Returns false if none does. */
bool module_search_at(const void *address, struct dl_phdr_info *module);

/*
 * Sets each of `functions` to the module's function of that name, or to NULL. Unless the module
 * exports the first, they are taken from the symbol table of its file.
 */
void module_search_functions(const struct dl_phdr_info *module, const char *const *names,
                             size_t count, void **functions);

/* Whether its constants include this string. */
bool module_search_has_text(const struct dl_phdr_info *module, const char *text);

/* The same for the segment that holds another constant, reading no further than it must. */
bool module_search_has_text_beside(const char *constant, const char *text);

#endif
