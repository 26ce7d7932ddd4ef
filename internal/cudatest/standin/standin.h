/* The types and constants of the stand-in driver, and the calls that a C test needs to get and
 * check device memory. After NVIDIA's cuda.h, it checks its constants instead of defining them. */
#include <stddef.h>

#define RESULTS(X) \
	X(CUDA_SUCCESS, 0) \
	X(CUDA_ERROR_INVALID_VALUE, 1) \
	X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
	X(CUDA_ERROR_NOT_INITIALIZED, 3) \
	X(CUDA_ERROR_NO_DEVICE, 100) \
	X(CUDA_ERROR_INVALID_DEVICE, 101) \
	X(CUDA_ERROR_INVALID_CONTEXT, 201) \
	X(CUDA_ERROR_ECC_UNCORRECTABLE, 214) \
	X(CUDA_ERROR_INVALID_HANDLE, 400) \
	X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709) \
	X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712)

#define ATTRIBUTES(X) \
	X(CU_POINTER_ATTRIBUTE_CONTEXT, 1) \
	X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
	X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) \
	X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
	X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
	X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)

#define MEMORY_TYPES(X) X(CU_MEMORYTYPE_HOST, 1) X(CU_MEMORYTYPE_DEVICE, 2)

#ifdef CUDA_VERSION
#define CHECK(name, value) _Static_assert(name == value, #name);
RESULTS(CHECK) ATTRIBUTES(CHECK) MEMORY_TYPES(CHECK)
#else
#define DEFINE(name, value) name = value,
typedef enum { RESULTS(DEFINE) } CUresult;
typedef enum { ATTRIBUTES(DEFINE) } CUpointer_attribute;
enum { MEMORY_TYPES(DEFINE) };
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct { char bytes[16]; } CUuuid;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
#endif

CUresult cuInit(unsigned flags);
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuCtxPushCurrent_v2(CUcontext context);
CUresult cuCtxGetCurrent(CUcontext *context);
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size);
CUresult cuMemHostAlloc(void **p, size_t size, unsigned flags);
CUresult cuMemFree_v2(CUdeviceptr address);
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size);
CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size);
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream);
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream);

long standin_count(const char *name);
void standin_fail(const char *call, long skip, int result);
void standin_unmap(CUdeviceptr address, size_t size);
