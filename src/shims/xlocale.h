/*
 * conda-forge's server headers include <xlocale.h>, which glibc folded into <locale.h> in 2.26.
 * This directory is searched last, so a system that has the real header uses that.
 */
#include <locale.h>
