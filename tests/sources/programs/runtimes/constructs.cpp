// What C++ adds: copy constructors of a task's data, exceptions, and threads with teams of their
// own.
#include <omp.h>
#include <pthread.h>

#include "tally.h"

namespace
{
int copies_alive;

struct Counted {
    long value;
    explicit Counted(long first) : value(first)
    {
        __atomic_add_fetch(&copies_alive, 1, __ATOMIC_SEQ_CST);
    }
    Counted(const Counted &other) : Counted(other.value)
    {
    }
    ~Counted()
    {
        __atomic_sub_fetch(&copies_alive, 1, __ATOMIC_SEQ_CST);
    }
};

void throw_and_catch(long value)
{
    try {
        throw Counted(value);
    } catch (const Counted &caught) {
        expect("the exception", caught.value, value);
    }
}

void use_objects()
{
    Counted object(5);
#pragma omp parallel num_threads(2) firstprivate(object)
    {
        tally_part(omp_get_thread_num());
        throw_and_catch(object.value);
#pragma omp task firstprivate(object)
        tally("task"), throw_and_catch(object.value), expect("the copy", object.value, 5);
#pragma omp taskloop num_tasks(2) firstprivate(object)
        for (int i = 0; i < 2; i++)
            tally("task"), expect("the loop's copy", object.value, 5);
        tally("taskwait");
    }
}

// LLVM's runtime 14 crashes if a thread ends that has created tasks.
void *run_thread(void *)
{
    Counted unwound(0);
#pragma omp parallel num_threads(2)
    tally_part(omp_get_thread_num()), throw_and_catch(1);
    pthread_exit(nullptr);
}
} // namespace

extern "C" void in_cxx()
{
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, nullptr, run_thread, nullptr);
        use_objects();
        pthread_join(thread, nullptr);
    }
    expect("objects that were not destroyed", copies_alive, 0);
}
