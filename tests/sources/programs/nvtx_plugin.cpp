// A library with NVTX's C++ interface. It also checks our declarations against the real headers.
#include <nvtx3/nvtx3.hpp>

#include "pmpi/front/nvtx_abi.h"

#define SAME(ours, theirs) static_assert(int(ours) == int(theirs), #ours)
SAME(NVTX_CALLBACKS_TABLE, NVTX_ETID_CALLBACKS);
SAME(NVTX_NO_LEVEL, NVTX_NO_PUSH_POP_TRACKING);
SAME(sizeof(nvtx_callbacks), sizeof(NvtxExportTableCallbacks));
SAME(offsetof(nvtx_event, message_type), offsetof(nvtxEventAttributes_t, messageType));
SAME(offsetof(nvtx_event, message), offsetof(nvtxEventAttributes_t, message));

struct library {
    static constexpr const char *name{"library"};
};

extern "C" void annotate()
{
    {
        NVTX3_FUNC_RANGE_IN(library);
        nvtx3::scoped_range scoped{"scoped", nvtx3::rgb{1, 2, 3}, nvtx3::payload{42}};
    }
    nvtxRangePushA("outlives its library");
}
