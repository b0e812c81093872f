/* Another tool, which is preloaded to count GCC's parallel regions. */
#include <dlfcn.h>
#include <stdio.h>

typedef void parallel_function(void (*body)(void *), void *data, unsigned threads, unsigned flags);

void GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags)
{
    printf("the other tool saw a region\n");
    ((parallel_function *)dlsym(RTLD_NEXT, "GOMP_parallel"))(body, data, threads, flags);
}
