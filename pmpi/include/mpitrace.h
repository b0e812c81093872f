/*
 * Marks named, nested regions and steps of a program, in C and C++. There is no library to link:
 * a marker does nothing unless the program runs under mpitrace. Define MPITRACE_DISABLE to compile
 * the markers away.
 *
 *     mpitrace_step_begin("time step");
 *     mpitrace_region_begin("solver");
 *     ...
 *     mpitrace_region_end("solver");
 *     mpitrace_step_end("time step");
 */
#ifndef MPITRACE_H
#define MPITRACE_H

#include <stdint.h>

/*
 * The C library has the two hooks of -finstrument-functions as empty functions, and the preloaded
 * tracer replaces them. A marker passes its name, and as the call site one of these numbers, at
 * which no code can lie.
 */
enum { MPITRACE_MARK_REGION = 0x6d0, MPITRACE_MARK_STEP, MPITRACE_MARK_END };

#ifdef __GNUC__
#define MPITRACE_INLINE static __inline__ __attribute__((unused, no_instrument_function))
#else
#define MPITRACE_INLINE static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GLIBC__) && !defined(MPITRACE_DISABLE)
void __cyg_profile_func_enter(void *function, void *site);
void __cyg_profile_func_exit(void *function, void *site);

MPITRACE_INLINE void mpitrace_mark(const char *name, uintptr_t kind)
{
    /* Another tool's hooks see a call that returns at once. */
    __cyg_profile_func_enter((void *)(uintptr_t)name, (void *)kind);
    __cyg_profile_func_exit((void *)(uintptr_t)name, (void *)kind);
}
#else
MPITRACE_INLINE void mpitrace_mark(const char *name, uintptr_t kind)
{
    (void)name, (void)kind;
}
#endif

MPITRACE_INLINE void mpitrace_region_begin(const char *name)
{
    mpitrace_mark(name, MPITRACE_MARK_REGION);
}

MPITRACE_INLINE void mpitrace_region_end(const char *name)
{
    mpitrace_mark(name, MPITRACE_MARK_END);
}

/* A step is a region that is one pass through the program's main loop. */
MPITRACE_INLINE void mpitrace_step_begin(const char *name)
{
    mpitrace_mark(name, MPITRACE_MARK_STEP);
}

MPITRACE_INLINE void mpitrace_step_end(const char *name)
{
    mpitrace_mark(name, MPITRACE_MARK_END);
}

#ifdef __cplusplus
}

/* A region that ends with its scope. The name must live as long. */
class mpitrace_scope
{
  public:
    explicit mpitrace_scope(const char *region) : name(region)
    {
        mpitrace_region_begin(name);
    }
    ~mpitrace_scope()
    {
        mpitrace_region_end(name);
    }

  private:
    mpitrace_scope(const mpitrace_scope &);
    mpitrace_scope &operator=(const mpitrace_scope &);
    const char *name;
};
#endif

#endif
