/*
 * Each MPI function is a stub that jumps through a slot. Stubs are assembly because a C forwarder
 * cannot know the width of a handle, and because the callee must see the program's return address.
 */
#ifndef MPITRACE_FRONT_STUBS_H
#define MPITRACE_FRONT_STUBS_H

struct stub_slot {
    void *_Atomic target;
    const char *name; /* with PMPI_ */
};

/* Runs while a slot is still empty. Returns where this call goes, and may fill the slot. */
void *stub_resolve(struct stub_slot *slot);

#endif
