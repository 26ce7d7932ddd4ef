/* The part of the CUDA driver's interface that gosion uses, so that building needs no toolkit.
 * testdata/check.c compares every line with NVIDIA's cuda.h. */
#include <stddef.h>
#include <stdint.h>

#ifndef CUDA_VERSION
typedef int CUresult, CUdevice, CUpointer_attribute;
typedef unsigned long long CUdeviceptr;
typedef struct { char bytes[16]; } CUuuid;
/* Handles are pointers in cuda.h. Go must not take them for such: two streams are 1 and 2. */
typedef uintptr_t CUcontext, CUstream, CUevent;
#endif

#define CONSTANTS(X) \
	X(CUDA_ERROR_NOT_INITIALIZED, 3) \
	X(CUDA_ERROR_DEINITIALIZED, 4) \
	X(CUDA_ERROR_STUB_LIBRARY, 34) \
	X(CUDA_ERROR_NO_DEVICE, 100) \
	X(CUDA_ERROR_INVALID_CONTEXT, 201) \
	X(CUDA_ERROR_NOT_FOUND, 500) \
	X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709) \
	X(CU_POINTER_ATTRIBUTE_CONTEXT, 1) \
	X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
	X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) \
	X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
	X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
	X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12) \
	X(CU_MEMORYTYPE_HOST, 1) \
	X(CU_STREAM_NON_BLOCKING, 1) \
	X(CU_EVENT_BLOCKING_SYNC, 1) \
	X(CU_EVENT_DISABLE_TIMING, 2) \
	X(CU_MEM_ATTACH_GLOBAL, 1) \
	X(CU_MEMHOSTALLOC_PORTABLE, 1) \
	X(CU_MEMHOSTREGISTER_PORTABLE, 1)

/* Name, suffix of its symbol, parameters, arguments. The driver exports the names without their
 * suffix too, but those are older functions, some with 32-bit sizes. */
#define FUNCTIONS(X) \
	X(cuInit, , (unsigned flags), (flags)) \
	X(cuGetErrorName, , (CUresult code, const char **name), (code, name)) \
	X(cuDeviceGetCount, , (int *n), (n)) \
	X(cuDeviceGet, , (CUdevice *d, int ordinal), (d, ordinal)) \
	X(cuDeviceGetUuid, _v2, (CUuuid *id, CUdevice d), (id, d)) \
	X(cuDevicePrimaryCtxRetain, , (CUcontext *c, CUdevice d), (c, d)) \
	X(cuDevicePrimaryCtxRelease, _v2, (CUdevice d), (d)) \
	X(cuCtxGetCurrent, , (CUcontext *c), (c)) \
	X(cuCtxPushCurrent, _v2, (CUcontext c), (c)) \
	X(cuCtxPopCurrent, _v2, (CUcontext *c), (c)) \
	X(cuCtxSynchronize, , (void), ()) \
	X(cuPointerGetAttributes, , (unsigned n, CUpointer_attribute *a, void **out, CUdeviceptr p), (n, a, out, p)) \
	X(cuStreamCreate, , (CUstream *s, unsigned flags), (s, flags)) \
	X(cuStreamGetCtx, , (CUstream s, CUcontext *c), (s, c)) \
	X(cuStreamSynchronize, , (CUstream s), (s)) \
	X(cuStreamDestroy, _v2, (CUstream s), (s)) \
	X(cuEventCreate, , (CUevent *e, unsigned flags), (e, flags)) \
	X(cuEventRecord, , (CUevent e, CUstream s), (e, s)) \
	X(cuEventSynchronize, , (CUevent e), (e)) \
	X(cuEventDestroy, _v2, (CUevent e), (e)) \
	X(cuMemHostRegister, _v2, (void *p, size_t n, unsigned flags), (p, n, flags)) \
	X(cuMemHostUnregister, , (void *p), (p)) \
	X(cuMemcpyAsync, , (CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s), (to, from, n, s)) \
	X(cuMemAlloc, _v2, (CUdeviceptr *p, size_t n), (p, n)) \
	X(cuMemAllocAsync, , (CUdeviceptr *p, size_t n, CUstream s), (p, n, s)) \
	X(cuMemAllocManaged, , (CUdeviceptr *p, size_t n, unsigned flags), (p, n, flags)) \
	X(cuMemFree, _v2, (CUdeviceptr p), (p)) \
	X(cuMemHostAlloc, , (void **p, size_t n, unsigned flags), (p, n, flags)) \
	X(cuMemFreeHost, , (void *p), (p)) \
	X(cuMemcpyHtoD, _v2, (CUdeviceptr to, const void *from, size_t n), (to, from, n)) \
	X(cuMemcpyDtoH, _v2, (void *to, CUdeviceptr from, size_t n), (to, from, n)) \
	X(cuMemsetD8Async, , (CUdeviceptr p, unsigned char value, size_t n, CUstream s), (p, value, n, s))
