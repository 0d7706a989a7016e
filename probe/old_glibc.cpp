// What a recent libstdc++ takes from a recent glibc. These private copies let a probe that was
// built on a new system load inside an older container.
extern "C" {

// Set, it would let libstdc++ skip atomic operations.
char __libc_single_threaded = 0;

unsigned long first_strtoul(const char*, char**, int) asm("strtoul");

unsigned long __isoc23_strtoul(const char* text, char** end, int base) noexcept {
  return first_strtoul(text, end, base);
}
}
