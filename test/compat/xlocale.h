/* The headers of conda-forge's Postgres include this file, which glibc has dropped. */
#include <locale.h>
