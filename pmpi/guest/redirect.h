/*
 * Sends the linker's stub that jumps through an import slot to another function, while the slot
 * stays as it is for those that read the function's address from it. Only on x86-64.
 */
#ifndef MPITRACE_GUEST_REDIRECT_H
#define MPITRACE_GUEST_REDIRECT_H

#include "pmpi/guest/elf_object.h"

/*
 * `distance` is that of a use which looks like a call. Returns false if it was left alone, as it is
 * no stub, or the system lets no code be written. For a callback of dl_iterate_phdr(), whose lock
 * it relies on.
 */
bool redirect_stub(const struct elf_object *object, const uint8_t *distance, void *function);

#endif
