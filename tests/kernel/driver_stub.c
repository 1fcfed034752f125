// Stands for libcuda.so.1. It prints what a real driver would be given, and checks the handles.

#include <assert.h>
#include <stdio.h>
#include <string.h>

typedef unsigned long long Handle;
enum { LIBRARY = 11, KERNEL, FUNCTION, CONTEXT, STREAM = 0x7F0012345678, OUT_OF_RESOURCES = 701 };
static Handle current;

static int init(unsigned flags) { return flags; }
static int device_get(int* device, int ordinal) { return *device = 40 + ordinal, 0; }
static int attribute(int* value, int which, int device) {
  return *value = which == 75 ? 7 : which == 76 ? 5 : which == 16 ? 40 : which == 97 ? 65536 : -1, 0;
}
static int load(Handle* library, const char* code) {
  assert(!memcmp(code, "\177ELF", 4));
  return *library = LIBRARY, 0;
}
static int unload(Handle library) { return printf("unload %d\n", library == LIBRARY), 0; }
static int get_kernel(Handle* kernel, Handle library, const char* name) {
  assert(library == LIBRARY && !strcmp(name, "fused"));
  return *kernel = KERNEL, 0;
}
static int set_attribute(int which, int value, Handle kernel, int device) {
  assert(which == 8 && kernel == KERNEL);
  return printf("allow %d bytes on device %d\n", value, device), 0;
}
static int context_of(Handle stream, Handle* context) {
  assert(stream == STREAM);
  return *context = CONTEXT, 0;
}
static int push(Handle context) { return current = context, 0; }
static int pop(Handle* context) { return printf("pop\n"), *context = current, current = 0; }
static int get_function(Handle* function, Handle kernel) {
  assert(kernel == KERNEL && current == CONTEXT);
  return *function = FUNCTION, 0;
}
static int launch(Handle function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned ty,
                  unsigned tz, unsigned shared, Handle stream, Handle** parameters, void* extra) {
  assert(function == FUNCTION && stream == STREAM && y * z * ty * tz == 1 && !extra);
  printf("launch %u x %u with %u bytes: %llx %llx %llx\n", x, threads, shared, *parameters[0],
         *parameters[1], *parameters[2]);
  return x > 100 ? OUT_OF_RESOURCES : 0;
}

static const struct { const char* name; void* function; } FUNCTIONS[] = {
  {"cuInit", init}, {"cuDeviceGet", device_get}, {"cuDeviceGetAttribute", attribute},
  {"cuLibraryLoadData", load}, {"cuLibraryUnload", unload}, {"cuLibraryGetKernel", get_kernel},
  {"cuKernelSetAttribute", set_attribute}, {"cuCtxPushCurrent", push}, {"cuCtxPopCurrent", pop},
  {"cuStreamGetCtx", context_of}, {"cuKernelGetFunction", get_function}, {"cuLaunchKernel", launch},
};

int cuGetProcAddress_v2(const char* name, void** function, int version, Handle flags, int* status) {
  setbuf(stdout, NULL);
  *function = NULL;
  for (size_t n = 0; n < sizeof FUNCTIONS / sizeof *FUNCTIONS; n++)
    if (!strcmp(name, FUNCTIONS[n].name)) *function = FUNCTIONS[n].function;
  return 0;
}
