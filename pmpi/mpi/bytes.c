#include "pmpi/mpi/bytes.h"

_Atomic uint64_t bytes_epoch = 1;

OUT_OF_LINE uint64_t bytes_query_type_size(MPI_Datatype type)
{
    /* Asking about a null type would call the wrong error handler, which may be fatal. */
    MPI_Count size = 0;
    if (type && type != MPI_DATATYPE_NULL)
        PMPI_Type_size_x(type, &size);
    return size < 0 ? 0 : size;
}

uint64_t bytes_in_block(const struct call *call, const struct blocks *blocks, uint32_t index)
{
    if (!blocks->count_size)
        return bytes_of(call, blocks->count, blocks->type);
    if (!blocks->counts || (blocks->has_type_array && !blocks->types))
        return 0; /* the MPI will refuse this call */
    MPI_Count count = blocks->count_size == sizeof(int)
                          ? ((const int *)blocks->counts)[index]
                          : ((const MPI_Count *)blocks->counts)[index];
    return bytes_of(call, count, blocks->has_type_array ? blocks->types[index] : blocks->type);
}
