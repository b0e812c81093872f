#include "pmpi/guest/guest.h"
