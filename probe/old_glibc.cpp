#include "old_glibc.h"

// libstdc++ reads this flag of glibc 2.32 to skip atomic operations. Ours never allows that.
extern "C" {
char __libc_single_threaded = 0;
}
