/* A library in front of libgomp, which returns from every 300th region only after a heartbeat. */
#include <dlfcn.h>
#include <unistd.h>

void GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags)
{
    static __typeof__(GOMP_parallel) *next;
    static int count;
    if (!next)
        next = (__typeof__(next))dlsym(RTLD_NEXT, "GOMP_parallel");
    next(body, data, threads, flags);
    if (count++ % 300 == 150)
        usleep(60000);
}
