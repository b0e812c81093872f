# MPITRACE_REQUIRE(PREFIX, MODULE, NAME, PACKAGES): a library that the build cannot do without.
AC_DEFUN([MPITRACE_REQUIRE],
    [PKG_CHECK_MODULES([$1], [$2], [],
        [AC_MSG_ERROR([$3 was not found. Install $4, add its folder to PKG_CONFIG_PATH, or set $1_CFLAGS and $1_LIBS.])])])

# MPITRACE_OPTIONAL(PREFIX, MODULE, PACKAGES): sets have_PREFIX, and HAVE_PREFIX for make and C.
AC_DEFUN([MPITRACE_OPTIONAL],
    [AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [do not use $2])])
     have_$1="no (--without-$2)"
     AS_IF([test "x$with_$2" != xno],
        [PKG_CHECK_MODULES([$1], [$2],
            [have_$1=yes
             AC_DEFINE([HAVE_$1], [1], [Whether $2 is built in.])],
            [have_$1="no (install $3)"])])
     AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])])

# MPITRACE_RPATH(VARIABLE, LIBS, MODULES): linker flags that find these very libraries at run time.
AC_DEFUN([MPITRACE_RPATH],
    [for flag in $2 $LDFLAGS; do
        AS_CASE([$flag], [-L/*], [$1="$$1 -Wl,-rpath,`echo "$flag" | cut -c3-`"])
     done
     for module in $3; do
        folder=`$PKG_CONFIG --variable=libdir $module 2>/dev/null`
        AS_IF([test -n "$folder"], [$1="$$1 -Wl,-rpath,$folder"])
     done
     AC_SUBST([$1])])

# MPITRACE_ADOPT_MPI(PREFIX): keeps the compiler wrapper under test, if it is the first of its ABI.
AC_DEFUN([MPITRACE_ADOPT_MPI],
    [AS_IF([test -z "$$1_MPICC"],
        [$1_MPICC=$mpicc $1_CPPFLAGS=$mpi_cppflags $1_LIBS=$mpi_libs])])

# MPITRACE_MPI_ABI(PREFIX): publishes what was found for one ABI.
AC_DEFUN([MPITRACE_MPI_ABI],
    [AC_SUBST([$1_MPICC])
     AC_SUBST([$1_CPPFLAGS])
     AC_SUBST([$1_LIBS])
     AM_CONDITIONAL([HAVE_$1], [test -n "$$1_MPICC"])])

# MPITRACE_FIND_MPIS: sorts the given or found compiler wrappers by the ABI of their mpi.h.
AC_DEFUN([MPITRACE_FIND_MPIS],
    [AC_ARG_WITH([mpi],
        [AS_HELP_STRING([--with-mpi=MPICC,...],
            [the MPI compiler wrappers to build for (default: those in PATH);
             --without-mpi builds the offline commands alone])],
        [], [with_mpi=yes])
     AS_CASE([$with_mpi],
        [yes], [mpi_wrappers="mpicc mpicc.mpich mpicc.openmpi mpicc_abi"],
        [no], [mpi_wrappers=],
        [mpi_wrappers=`echo "$with_mpi" | tr , ' '`])
     cat >conftest.c <<_EOF
#include <mpi.h>
#if defined(MPI_ABI_VERSION) && MPI_ABI_VERSION > 0
mpitrace_abi standard
#elif defined(OPEN_MPI)
mpitrace_abi openmpi
#elif defined(MPICH_VERSION) || defined(I_MPI_VERSION)
mpitrace_abi mpich
#endif
_EOF
     for wrapper in $mpi_wrappers; do
        AC_MSG_CHECKING([the MPI behind $wrapper])
        mpi_cppflags= mpi_libs=
        mpicc=`command -v "$wrapper"`
        # Cray's compiler driver answers to the second option.
        for flag in `"$wrapper" -show 2>/dev/null || "$wrapper" --cray-print-opts=all 2>/dev/null`; do
            value=`echo "$flag" | cut -c3-`
            AS_CASE([$flag],
                [-I/usr/include], [],
                [-I*], [mpi_cppflags="$mpi_cppflags -isystem $value"],
                [-D*], [mpi_cppflags="$mpi_cppflags $flag"],
                [-L*], [mpi_libs="$mpi_libs $flag -Wl,-rpath,$value"],
                [-l*], [mpi_libs="$mpi_libs $flag"])
        done
        mpi_abi=
        AS_IF([test -n "$mpicc"],
            [mpi_abi=`$CC -E $mpi_cppflags conftest.c 2>/dev/null | sed -n 's/^mpitrace_abi //p'`])
        AC_MSG_RESULT([${mpi_abi:-none}])
        AS_CASE([$mpi_abi],
            [mpich], [MPITRACE_ADOPT_MPI([MPICH])],
            [openmpi], [MPITRACE_ADOPT_MPI([OPENMPI])],
            [standard], [MPITRACE_ADOPT_MPI([MPIABI])],
            [test "$with_mpi" = yes ||
                AC_MSG_ERROR([$wrapper is not the compiler wrapper of MPICH, Open MPI or the standard ABI.])])
     done
     rm -f conftest.c
     AS_IF([test "$with_mpi" != no && test -z "$MPICH_MPICC$OPENMPI_MPICC$MPIABI_MPICC"],
        [AC_MSG_ERROR([no MPI was found. Load an MPI module, install libmpich-dev or libopenmpi-dev, or give --with-mpi=MPICC.])])
     MPITRACE_MPI_ABI([MPICH])
     MPITRACE_MPI_ABI([OPENMPI])
     MPITRACE_MPI_ABI([MPIABI])
     AM_CONDITIONAL([HAVE_MPI], [test "$with_mpi" != no])])
