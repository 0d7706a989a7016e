// Binds to the first versions of functions that glibc 2.34 gave new ones, so that a probe built
// on a recent system still loads inside an older container. Include it wherever they are called.
#pragma once

#if defined(__x86_64__)
#define GRIDWRIGHT_FIRST_GLIBC "GLIBC_2.2.5"
#else
#define GRIDWRIGHT_FIRST_GLIBC "GLIBC_2.17"
#endif

#define GRIDWRIGHT_OLD(name) asm(".symver " #name ", " #name "@" GRIDWRIGHT_FIRST_GLIBC)

GRIDWRIGHT_OLD(dlerror);
GRIDWRIGHT_OLD(dlopen);
GRIDWRIGHT_OLD(dlvsym);
GRIDWRIGHT_OLD(pthread_create);
GRIDWRIGHT_OLD(pthread_detach);
GRIDWRIGHT_OLD(pthread_sigmask);
