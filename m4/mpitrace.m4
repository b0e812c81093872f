# MPITRACE_REQUIRE(PREFIX, MODULE, NAME, PACKAGES): a library that the build cannot do without.
AC_DEFUN([MPITRACE_REQUIRE],
    [PKG_CHECK_MODULES([$1], [$2], [],
        [AC_MSG_ERROR([$3 was not found. Install $4, add its folder to PKG_CONFIG_PATH, or set $1_CFLAGS and $1_LIBS.])])])

# MPITRACE_OPTIONAL(PREFIX, MODULE, PACKAGES, [CHECK]): sets have_PREFIX, and HAVE_PREFIX for make
# and C. CHECK runs if the module was found, and may set have_PREFIX to a reason against it.
AC_DEFUN([MPITRACE_OPTIONAL],
    [AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [do not use $2])])
     AS_CASE([$with_$2], [''|yes|no], [],
        [AC_MSG_WARN([the value of --with-$2 is ignored. Name its folder in PKG_CONFIG_PATH, or set $1_CFLAGS and $1_LIBS.])])
     have_$1="no (--without-$2)"
     AS_IF([test "x$with_$2" != xno],
        [PKG_CHECK_MODULES([$1], [$2],
            [have_$1=yes
             $4],
            [have_$1="no (install $3)"])])
     AS_IF([test "${with_$2:-no}" != no && test "$have_$1" != yes],
        [AC_MSG_WARN([$2 was asked for, but will not be used: $have_$1])])
     AS_IF([test "$have_$1" = yes], [AC_DEFINE([HAVE_$1], [1], [Whether $2 is built in.])])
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

# MPITRACE_SONAME(PREFIX, NAME, FUNCTION): defines PREFIX_SONAME, the name by which a program that
# was linked to libNAME would load it. It is empty if there is no such shared library.
AC_DEFUN([MPITRACE_SONAME],
    [AC_CHECK_TOOL([OBJDUMP], [objdump])
     AC_MSG_CHECKING([the soname of lib$2])
     saved_LIBS=$LIBS LIBS="$$1_LIBS $LIBS" soname=
     AC_LINK_IFELSE([AC_LANG_CALL([], [$3])],
        [soname=`$OBJDUMP -p conftest$EXEEXT | sed -n 's/^ *NEEDED  *\(lib$2\..*\)/\1/p'`])
     LIBS=$saved_LIBS
     AC_MSG_RESULT([${soname:-none}])
     AC_DEFINE_UNQUOTED([$1_SONAME], ["$soname"], [The name by which lib$2 is loaded.])])

# MPITRACE_ADOPT_MPI(PREFIX): keeps the compiler wrapper under test, if it is the first of its ABI.
AC_DEFUN([MPITRACE_ADOPT_MPI],
    [AS_IF([test -z "$$1_MPICC"],
        [eval "$CC -fPIC -shared -Wl,-z,defs $LDFLAGS -o conftest.so $mpi_cppflags conftest_call.c $mpi_libs" \
            2>&AS_MESSAGE_LOG_FD ||
            AC_MSG_ERROR([the shared MPI library of $wrapper cannot be linked. See config.log, or name other wrappers with --with-mpi.])
         $1_MPICC=$mpicc $1_CPPFLAGS=$mpi_cppflags $1_LIBS=$mpi_libs])])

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
            [the MPIs to build for, by compiler wrapper or folder (default: those in PATH);
             --without-mpi builds the offline commands alone])],
        [], [with_mpi=yes])
     AC_ARG_VAR([MPICC], [an MPI compiler wrapper to try before those in PATH])
     AS_CASE([$with_mpi],
        [yes], [mpi_wrappers=${MPICC:+$MPICC,}mpicc,mpicc.mpich,mpicc.openmpi,mpicc_abi],
        [no], [mpi_wrappers=],
        [mpi_wrappers=$with_mpi])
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
     printf '%s\n' '@%:@include <mpi.h>' 'int call(void) { return MPI_Finalize(); }' >conftest_call.c
     saved_IFS=$IFS IFS=,
     for wrapper in $mpi_wrappers; do
        IFS=$saved_IFS
        AS_CASE([$wrapper], [*/*], [test ! -d "$wrapper" || wrapper=$wrapper/bin/mpicc])
        AC_MSG_CHECKING([the MPI behind $wrapper])
        mpi_abi=
        AS_IF([mpicc=`command -v "$wrapper"`],
            [mpi_cppflags=`"$PYTHON" "$srcdir/m4/mpi_flags.py" compile "$mpicc" 2>&AS_MESSAGE_LOG_FD`
             mpi_libs=`"$PYTHON" "$srcdir/m4/mpi_flags.py" link "$mpicc" 2>&AS_MESSAGE_LOG_FD`
             AS_ECHO(["$mpicc adds: $mpi_cppflags $mpi_libs"]) >&AS_MESSAGE_LOG_FD
             mpi_abi=`eval "$CC -E $mpi_cppflags conftest.c" 2>&AS_MESSAGE_LOG_FD | sed -n 's/^mpitrace_abi //p'`],
            [test "$with_mpi" = yes || AC_MSG_ERROR([$wrapper was not found.])])
        AC_MSG_RESULT([${mpi_abi:-none}])
        AS_CASE([$mpi_abi],
            [mpich], [MPITRACE_ADOPT_MPI([MPICH])],
            [openmpi], [MPITRACE_ADOPT_MPI([OPENMPI])],
            [standard], [MPITRACE_ADOPT_MPI([MPIABI])],
            [test "$with_mpi" = yes ||
                AC_MSG_ERROR([$wrapper is not the compiler wrapper of MPICH, Open MPI or the standard ABI. See config.log.])])
     done
     IFS=$saved_IFS
     rm -f conftest.c conftest_call.c conftest.so
     AS_IF([test "$with_mpi" != no && test -z "$MPICH_MPICC$OPENMPI_MPICC$MPIABI_MPICC"],
        [AC_MSG_ERROR([no MPI was found. Load an MPI module, install libmpich-dev or libopenmpi-dev, or give --with-mpi=MPICC.])])
     MPITRACE_MPI_ABI([MPICH])
     MPITRACE_MPI_ABI([OPENMPI])
     MPITRACE_MPI_ABI([MPIABI])
     AM_CONDITIONAL([HAVE_MPI], [test "$with_mpi" != no])])
